package correlate

import (
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// An observation is a host record's host, process and time. process is nil if the record has no pid.
type observation struct {
	host    string
	process *process
	time    time.Time
}

// labelHostRecords labels a batch, and returns the records that it removed.
func (c *Correlator) labelHostRecords(logs plog.Logs, origin *pipeline.Origin) (unattributed []bufferedRecord) {
	for list := range record.Lists(logs) {
		// The tree is updated first, so that a creation is labelled by the execution that follows it.
		observed := make([]observation, list.Len())
		var s scope
		for i, lr := range list.All() {
			r := record.Record{LogRecord: lr}
			if schema.KindOf(r.EventName()) != schema.Host {
				continue
			}
			if source, host := r.Get(record.Source).Str(), c.getHost(r, origin); source != s.source || host != s.host {
				s = scope{strings.Clone(source), strings.Clone(host), origin.Mode == pipeline.Imported}
			}
			observed[i] = c.observeRecord(s, r)
		}
		i := -1
		list.RemoveIf(func(lr plog.LogRecord) bool {
			i++
			r := record.Record{LogRecord: lr}
			// The sensor's records are already filtered in the kernel.
			if observed[i].process == nil || c.labelRecord(r, observed[i]) || c.KeepAll || origin.Mode == pipeline.Imported || r.Get(record.Source).Str() == schema.SensorSource {
				return false
			}
			switch host := observed[i].host; {
			case host == c.host && c.Lookback > 0:
				unattributed = append(unattributed, encodeRecord(lr, observed[i]))
			case host != c.host && len(c.Executables) == 0 && c.OnUnknownHost != nil:
				c.unknownHostOnce.Do(func() { c.OnUnknownHost(host) })
			}
			return true
		})
	}
	return unattributed
}

// observeRecord adds a record's process to the tree.
func (c *Correlator) observeRecord(s scope, r record.Record) observation {
	id, t, event := readProcess(r), r.Occurred(), r.EventName()
	if id.PID <= 0 {
		return observation{}
	}
	if t.IsZero() {
		t = c.now()
	}
	if !s.imported {
		c.hasHostRecords.Store(true)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.findProcess(s, id, t, event == schema.HostProcessCreation)
	// A new process still runs its parent's program.
	if inherited := p.parent != nil && p.parent.isAgentExecutable; !p.isAgentExecutable && !inherited {
		p.isAgentExecutable = c.isAgent(id.Executable)
	}
	switch outcome := r.Get(schema.HostOutcome).Str(); {
	case event == schema.HostProcessExit:
		p.ended = t
	case event == schema.HostProcessCreation && !p.hasOwnCause:
		c.resolveCause(s.host, p, nil, false)
	case event == schema.HostBeforeProgramExecution && outcome != schema.OutcomeFailure && outcome != schema.OutcomeBlocked:
		args := readArgs(r)
		p.isAgentExecutable = p.isAgentExecutable || c.isAgent(r.Claim("executable_path").Str())
		p.isPersistentShell = isPersistentShell(args) || len(args) == 0 && isPersistentShell([]string{id.Executable})
		if p.hook == "" {
			p.hook = findHookPath(args)
		}
		c.resolveCause(s.host, p, args, true)
	}
	return observation{s.host, p, t}
}

// resolveCause finds the cause of a process that the agent started directly or through a persistent shell. Every
// other process inherits its parent's cause.
func (c *Correlator) resolveCause(host string, p *process, args []string, executed bool) {
	if p.parent == nil || p.cause.basis == schema.ByCommand {
		return
	}
	position := c.findPosition(host, p.parent, p.startTime)
	if position.agent == nil {
		return
	}
	direct := position.origin == nil
	if !direct && (!p.parent.isPersistentShell || position.origin.cause.basis == schema.ByCommand || position.origin.cause.basis == schema.Ambiguous) {
		return
	}
	found := position.agent.findCallByCommand(p.startTime, args)
	if found.basis == "" && p.cause.basis != schema.Ambiguous {
		found = position.agent.findCallByTiming(p.startTime, func(open *call) bool {
			if !direct {
				return runsCommand(open)
			}
			// A call's command would appear in args, if the source reports them.
			return open.command == "" || executed && (args == nil || p.isPersistentShell)
		})
	}
	if p.hasOwnCause = true; found.basis != "" || p.cause.basis != schema.Ambiguous {
		p.cause = found
	}
}

// labelRecord sets the record's agent, session and call, and reports whether it is in an agent's tree.
func (c *Correlator) labelRecord(r record.Record, observed observation) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	position := c.findPosition(observed.host, observed.process, observed.time)
	if position.agent == nil {
		return false
	}
	attrs := r.AttributeMap()
	role, processCause := position.getRole(observed.process, observed.time)
	s, basis := position.findSession(processCause, observed.time)
	attrs.PutInt(schema.AgentPID, position.root.pid)
	attrs.PutStr(schema.ProcessRole, role)
	attrs.SetStr(schema.SessionBasis, basis)
	attrs.SetStr(schema.CallBasis, processCause.basis)
	if s != nil {
		r.SetSession(s.id)
		attrs.Set(record.Who, s.who)
	}
	if processCause.call != nil {
		attrs.SetStr("gen_ai.tool.call.id", processCause.call.id)
		attrs.SetStr("gen_ai.tool.name", processCause.call.tool)
		attrs.SetStr("gen_ai.agent.id", processCause.call.subagent)
		attrs.Set(record.Who, processCause.call.who)
	}
	// A nested agent's records also name the outer session, so calling hooks does not remove a process from it.
	for range maxDepth {
		parent, t := position.root.parent, position.root.startTime
		if position = c.findPosition(observed.host, parent, t); position.agent == nil {
			break
		}
		_, processCause := position.getRole(parent, t)
		if outer, _ := position.findSession(processCause, t); outer != nil {
			attrs.PutStr(schema.OuterSession, outer.id)
		}
	}
	return true
}

// getRole returns the role of a process at time t, and its cause.
func (position treePosition) getRole(actor *process, t time.Time) (string, cause) {
	switch p := position.origin; {
	case p == nil:
		return schema.RoleAgent, cause{}
	case p.cause.basis != schema.ByCommand && p.hook != "" && (p.hook == position.agent.hook || position.agent.PID == 0):
		return schema.RoleHook, cause{}
	case p == actor && p.isPersistentShell && p.cause.basis != schema.ByCommand:
		// A persistent shell performs the redirections of the call that is open.
		if processCause := position.agent.findCallByTiming(t, runsCommand); processCause.basis != "" {
			return schema.RoleTool, processCause
		}
	case p.cause.basis == schema.ByTiming && !runsCommand(p.cause.call) && !p.cause.call.covers(t, clockSkew, clockSkew):
		// It outlived a call without a command, so it is a shared server.
	case p.cause.basis != "":
		return schema.RoleTool, p.cause
	}
	return schema.RoleHelper, cause{}
}

func (position treePosition) findSession(processCause cause, t time.Time) (*session, string) {
	// An ambiguous process keeps the session in which it started.
	if processCause.basis == schema.Ambiguous && !position.origin.isPersistentShell {
		t = position.origin.startTime
	}
	s, basis := position.agent.findSessionAt(t)
	if processCause.call != nil && (processCause.call.session != s || basis != schema.ByProcessTree) {
		return processCause.call.session, processCause.basis
	}
	return s, basis
}
