package correlate

import (
	"slices"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// Limits on the state of one agent. Ended calls are kept, since host events can arrive late.
const (
	maxSessions = 32
	maxCalls    = 128
	maxID       = 256
	maxWho      = 4096
)

// An agent is a process that called hooks. With PID 0 it represents all agents of a host whose hooks arrived over
// the network, and so identified no process.
type agent struct {
	caller
	// It is known to have been running from firstSeen to lastSeen.
	firstSeen, lastSeen time.Time
	hasExited           bool
	sessions            []*session
	calls               []*call
}

// A span is open while its end is zero.
type span struct{ start, end time.Time }

func (s span) covers(t time.Time, before, after time.Duration) bool {
	return !t.Before(s.start.Add(-before)) && (s.end.IsZero() || !t.After(s.end.Add(after)))
}

type session struct {
	span
	id    string
	owner owner
	who   jsonvalue.Value
}

// An owner distinguishes the users of one session id, whose hooks an agent without a pid shares.
type owner struct{ user, assurance, issuer, sender string }

func getOwner(r record.Record) owner {
	who := r.Get(record.Who)
	o := owner{user: cloneBounded(who.Get("on_behalf_of")), assurance: cloneBounded(who.Get("assurance")), issuer: cloneBounded(who.Get("issuer"))}
	if o.assurance != schema.AssuranceToken && o.assurance != schema.AssuranceOS {
		o.assurance, o.sender = "", cloneBounded(r.Get(record.Via, "sender"))
	}
	return o
}

// matches treats a hook that names no user as that of any user of the same sender.
func (o owner) matches(other owner) bool {
	if o.user == "" || other.user == "" {
		o.user = other.user
	}
	return o == other
}

type call struct {
	span
	id, tool, command, subagent string
	session                     *session
	// who is set where it is not the session's, as in a subagent.
	who jsonvalue.Value
}

func cloneBounded(v jsonvalue.Value) string {
	if len(v.Str()) > maxID {
		return ""
	}
	return strings.Clone(v.Str())
}

// copyWho copies a record's who, which would otherwise keep the whole payload in memory.
func copyWho(r record.Record) (who jsonvalue.Value) {
	if text := r.Get(record.Who).Text(); len(text) <= maxWho {
		who, _ = jsonvalue.Parse(text) // A record without one gives none.
	}
	return who
}

// copyAgentWho is copyWho without subagents. After a restart, the first hook can be a subagent's.
func copyAgentWho(r record.Record) jsonvalue.Value {
	who := copyWho(r)
	var actors []string
	for actor := range who.Get("actor_chain").Items() {
		if !strings.HasPrefix(actor.Str(), schema.SubagentPrefix) {
			actors = append(actors, actor.Str())
		}
	}
	if len(actors) > 0 {
		m := jsonvalue.Map{Map: who.Raw().Map()}
		m.PutStr("actor", actors[0])
		m.SetStrings("actor_chain", actors)
	}
	return who
}

// appendBounded appends item. At limit it first evicts the oldest ended item, or else the oldest item.
func appendBounded[T any](list []T, item T, limit int, ended func(T) bool) []T {
	if len(list) == limit {
		i := max(0, slices.IndexFunc(list, ended))
		list = slices.Delete(list, i, i+1)
	}
	return append(list, item)
}

func (a *agent) findSession(r record.Record, now time.Time) *session {
	// Not every agent announces that a session is resumed.
	resumes := r.EventName() == schema.SessionStart || r.EventName() == schema.BeforeToolUse
	owner := getOwner(r)
	for _, s := range slices.Backward(a.sessions) {
		if s.id == r.Session() && s.owner.matches(owner) && (s.end.IsZero() || !resumes) {
			return s
		}
	}
	s := &session{span: span{start: now}, id: cloneBounded(r.Get(record.Where, "session_id")), owner: owner, who: copyAgentWho(r)}
	a.sessions = appendBounded(a.sessions, s, maxSessions, func(s *session) bool { return !s.end.IsZero() })
	return s
}

// addHookRecord updates the agent's sessions and calls, and returns the call that r opens, if any.
func (a *agent) addHookRecord(r record.Record, now time.Time) *call {
	s := a.findSession(r, now)
	id, tool, subagent := r.Get("gen_ai.tool.call.id"), r.Get("gen_ai.tool.name"), r.Get("gen_ai.agent.id")
	command := normalizeCallCommand(r.Claim("command").Or(r.Claim("tool_input").Get("command")).Str())
	// Without a call id, calls are matched by tool and command.
	isSameCall := func(c *call) bool {
		switch {
		case c.session != s || !c.end.IsZero():
			return false
		case id.Str() != "":
			return c.id == id.Str()
		}
		return c.command == command && (command != "" || c.tool == tool.Str())
	}
	switch event := r.EventName(); event {
	case schema.BeforeToolUse, schema.BeforeCommandExecution:
		if r.Get(record.Derived).Bool() && len(a.calls) > 0 && a.calls[len(a.calls)-1].start.Equal(now) {
			if c := a.calls[len(a.calls)-1]; command != "" {
				c.command = command
			}
			return nil
		}
		if (id.Str() != "" || event == schema.BeforeCommandExecution) && slices.ContainsFunc(a.calls, isSameCall) {
			return nil
		}
		c := &call{span: span{start: now}, id: cloneBounded(id), tool: cloneBounded(tool), command: command, subagent: cloneBounded(subagent), session: s}
		if r.Get(record.Who).Text() != s.who.Text() {
			c.who = copyWho(r)
		}
		a.calls = appendBounded(a.calls, c, maxCalls, func(c *call) bool { return !c.end.IsZero() })
		return c
	case schema.AfterToolUse, schema.AfterCommandExecution, schema.PostToolUseFailure, schema.PermissionDenied:
		if i := slices.IndexFunc(a.calls, isSameCall); i >= 0 && !r.Get(record.Derived).Bool() {
			a.calls[i].end = now
		}
	// A call that the user rejected or interrupted has no final hook.
	case schema.ToolBatchCompletion, schema.AgentCompletion, schema.SubagentCompletion:
		a.endCalls(now, func(c *call) bool { return c.session == s && c.subagent == subagent.Str() })
	case schema.SessionEnd:
		s.end = now
		a.endCalls(now, func(c *call) bool { return c.session == s })
	}
	return nil
}

func (a *agent) endCalls(now time.Time, matches func(*call) bool) {
	for _, c := range a.calls {
		if c.end.IsZero() && matches(c) {
			c.end = now
		}
	}
}

// findLast returns the last matching item and the number of matches.
func findLast[T any](list []T, matches func(T) bool) (found T, n int) {
	for _, item := range list {
		if matches(item) {
			found, n = item, n+1
		}
	}
	return found, n
}

// A cause is the call that started a process, and how that is known. The zero cause is none.
type cause struct {
	call  *call
	basis string
}

func newCause(c *call, candidates int, basis string) cause {
	switch candidates {
	case 0:
		return cause{}
	case 1:
		return cause{c, basis}
	}
	return cause{basis: schema.Ambiguous}
}

// findCallByCommand returns the call whose command is among a process's arguments.
func (a *agent) findCallByCommand(startTime time.Time, args []string) cause {
	// A source's clock can be coarse, and a background command can start after its call's end.
	early, late := 20*time.Millisecond, 2*time.Second
	if a.PID == 0 {
		early = late
	}
	line := normalizeCommand(strings.Join(args, " "), maxArgs)
	var candidates, open []*call
	for _, c := range a.calls {
		if c.covers(startTime, early, late) && containsCommand(line, c.command) {
			if candidates = append(candidates, c); c.covers(startTime, 0, 0) {
				open = append(open, c)
			}
		}
	}
	if len(open) > 0 {
		candidates = open
	}
	// The process of "make test" also contains "make", so the longest command wins.
	c, n := findLast(candidates, func(c *call) bool {
		return !slices.ContainsFunc(candidates, func(longer *call) bool {
			return longer.command != c.command && strings.Contains(longer.command, c.command)
		})
	})
	return newCause(c, n, schema.ByCommand)
}

// runsCommand reports whether the call has a shell command.
func runsCommand(c *call) bool { return c.command != "" }

// findCallByTiming returns the only candidate call that was open when a process started.
func (a *agent) findCallByTiming(startTime time.Time, isCandidate func(*call) bool) cause {
	if a.PID == 0 {
		return cause{} // The calls may be those of another agent on the host.
	}
	c, n := findLast(a.calls, func(c *call) bool { return c.covers(startTime, 0, 0) && isCandidate(c) })
	return newCause(c, n, schema.ByTiming)
}

// findSessionAt returns the agent's session at time t, and the basis of that attribution.
func (a *agent) findSessionAt(t time.Time) (*session, string) {
	if a.PID == 0 || len(a.sessions) == 0 {
		return nil, ""
	}
	s, n := findLast(a.sessions, func(s *session) bool { return s.covers(t, 0, 0) })
	switch n {
	case 1:
		return s, schema.ByProcessTree
	case 0:
		// Between sessions, use the next one, or else the last.
		next := slices.IndexFunc(a.sessions, func(s *session) bool { return s.start.After(t) })
		if next < 0 {
			next = len(a.sessions) - 1
		}
		return a.sessions[next], schema.ByProcessTree
	}
	s, n = findLast(a.sessions, func(s *session) bool {
		return slices.ContainsFunc(a.calls, func(c *call) bool { return c.session == s && c.covers(t, 0, 0) })
	})
	if n != 1 {
		return nil, schema.Ambiguous
	}
	return s, schema.ByTiming
}
