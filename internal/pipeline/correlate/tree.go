package correlate

import (
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
)

const (
	maxProcesses = 32768
	// maxDepth bounds the ancestors that one process keeps in memory.
	maxDepth = 32
	// clockSkew is how far a source's timestamps may deviate from the order of events.
	clockSkew = 50 * time.Millisecond
)

// A scope is one source's view of one host. Two sources would each report a fork.
type scope struct {
	source, host string
	imported     bool
}

type processID struct {
	scope
	pid int64
}

// A process keeps the parent that created it, so reparenting changes nothing.
type process struct {
	pid              int64
	key, previousKey string
	parent, earlier  *process // earlier had the same pid.
	depth            int
	// startTime is when it was first observed, or its creation time if forked is set.
	startTime, ended time.Time
	forked           bool

	// isAgentExecutable is set once it has run a configured agent executable.
	isAgentExecutable bool
	// isPersistentShell is set for a shell that can run the commands of several calls.
	isPersistentShell bool
	hook              string
	// hasOwnCause is set if cause is not inherited from the parent.
	hasOwnCause bool
	cause       cause
}

// resolveAt returns the process that had p's pid at time t. Events are resent after a rejection.
func (p *process) resolveAt(t time.Time) *process {
	if p.earlier != nil && p.forked && t.Before(p.startTime) && (t.Before(p.startTime.Add(-clockSkew)) || !t.After(p.earlier.ended)) {
		return p.earlier
	}
	return p
}

func (p *process) hasKey(key string) bool { return key != "" && (key == p.key || key == p.previousKey) }

// matchesEvent reports whether an event with p's pid belongs to p.
func (p *process) matchesEvent(id reportedProcess, t time.Time, creation bool) bool {
	switch {
	case p.key != "" && id.Key != "":
		return p.hasKey(id.Key) || p.hasKey(id.PreviousKey)
	case creation && p.forked:
		return t.Equal(p.startTime)
	case creation:
		// A child's first event can be reported just before its creation.
		return !p.startTime.Before(t.Add(-clockSkew)) && (p.ended.IsZero() || !t.After(p.ended))
	}
	return p.ended.IsZero() || !t.After(p.ended.Add(clockSkew))
}

// findProcess returns the process of an event, which it adds to the tree if it is new.
func (c *Correlator) findProcess(s scope, id reportedProcess, t time.Time, creation bool) *process {
	return c.findProcessWithin(maxDepth, s, id, t, creation)
}

func (c *Correlator) findProcessWithin(remainingDepth int, s scope, id reportedProcess, t time.Time, creation bool) *process {
	p, known := c.processes.Get(processID{s, id.PID})
	switch {
	case known && p.earlier != nil && p.earlier.hasKey(id.Key):
		p = p.earlier
	case known && p.resolveAt(t).matchesEvent(id, t, creation):
		p = p.resolveAt(t)
	default:
		p = &process{pid: id.PID, startTime: t, earlier: p}
		if known {
			if p.earlier.earlier = nil; p.earlier.ended.IsZero() {
				p.earlier.ended = t.Add(-1)
			}
		}
		c.processes.Add(processID{s, id.PID}, p)
		if id.ParentPID == 0 && s.host == c.host && !s.imported {
			// It started before the source did, and may still be running.
			if info, err := c.processTable.Lookup(int(id.PID)); err == nil && !info.Start.After(t) {
				id.ParentPID, p.startTime = int64(info.Parent), info.Start
			}
		}
	}
	if id.Key != "" && !p.hasKey(id.Key) && len(id.Key) <= maxID {
		p.previousKey, p.key = p.key, strings.Clone(id.Key)
	}
	first := creation && !p.forked
	if first {
		p.startTime, p.forked = t, true
	}
	if (p.parent == nil || first) && id.ParentPID > 0 && id.ParentPID != id.PID && remainingDepth > 0 {
		// The parent's key is not used, since some sources change it at each execution.
		c.setParent(s, c.findProcessWithin(remainingDepth-1, s, reportedProcess{PID: id.ParentPID}, p.startTime, false), p)
	}
	return p
}

func (c *Correlator) setParent(s scope, parent, child *process) {
	if parent.depth >= maxDepth {
		// Attach to the ancestor that has the cause, and skip the processes in between.
		if parent = c.findPosition(s.host, parent, child.startTime).origin; parent == nil || parent.depth >= 2*maxDepth {
			return
		}
	}
	for p := range parent.ancestors {
		if p == child {
			return // Inconsistent events must not create a cycle.
		}
	}
	child.parent, child.depth = parent, parent.depth+1
}

// ancestors yields the process and its ancestors.
func (p *process) ancestors(yield func(*process) bool) {
	for n := 0; p != nil && n <= 2*maxDepth && yield(p); n++ {
		p = p.parent
	}
}

// A treePosition is a process's position in an agent's tree. It is zero outside any tree.
type treePosition struct {
	agent *agent
	// root is the agent's process. origin is the nearest one below it with a cause
	// of its own, or else its child.
	root, origin *process
}

func (c *Correlator) findPosition(host string, p *process, t time.Time) (found treePosition) {
	var origin *process
	for p := range p.ancestors {
		if a := c.findAgent(host, p, t); a != nil {
			return treePosition{a, p, origin}
		}
		// An ancestor that called hooks takes precedence over a matching executable.
		if p.isAgentExecutable {
			found = treePosition{c.getRemoteAgent(host), p, origin}
		}
		if origin == nil || !origin.hasOwnCause {
			origin = p
		}
		t = p.startTime
	}
	return found
}

// findAgent returns the agent that p was at time t, or nil.
func (c *Correlator) findAgent(host string, p *process, t time.Time) *agent {
	// Get refreshes the entry, so an agent with active descendants is not evicted.
	a, ok := c.agents.Get(agentID{host, p.pid})
	if !ok {
		return nil
	}
	started := a.Start.Add(-time.Second)
	if t.Before(started) || p.forked && p.startTime.Before(started) || !p.ended.IsZero() && p.ended.Before(a.firstSeen.Add(-clockSkew)) {
		return nil
	}
	if p.startTime.After(a.lastSeen) && !p.forked && !a.hasExited {
		now := c.now()
		if info, err := c.processTable.Lookup(a.PID); err == nil && info.IsSameProcess(a.Info) {
			a.lastSeen = now
		} else {
			a.hasExited = true
		}
	}
	if p.startTime.After(a.lastSeen) || p.forked && p.startTime.After(a.firstSeen) {
		return nil
	}
	return a
}

// A reportedProcess is a process as one host record identifies it. Its strings may
// share memory with the whole input, so they are cloned before they are cached.
type reportedProcess struct {
	PID, ParentPID               int64
	Key, PreviousKey, Executable string
}

func readProcess(r record.Record) reportedProcess {
	p := reportedProcess{
		Key: r.Get(schema.ProcessKey).Str(), PreviousKey: r.Get(schema.ProcessPreviousKey).Str(), Executable: r.Get(schema.ProcessExecutable).Str(),
	}
	p.PID, _ = r.Claim("process_id").Int()
	p.ParentPID, _ = r.Get(schema.ProcessParentPID).Or(r.Claim("parent_process_id")).Int()
	return p
}
