package callmatch

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// AddAgentRecord processes an agent record and returns its call, or nil. isNew is set if r is the
// call's first record.
func (t *Tracker) AddAgentRecord(r *query.Record) (c *Call, isNew bool) {
	if r.Derived {
		if r.ID != t.lastInputID || t.lastCall == nil || t.lastCall.Session != r.SessionKey() || !isCallEvent(r.Event) {
			return nil, false
		}
		t.lastCall.applyRecord(r)
		return t.lastCall, false
	}
	t.lastInputID, t.lastCall = r.ID, nil
	if !isCallEvent(r.Event) {
		t.endTurn(r)
		return nil, false
	}
	if c = t.findCall(r); c == nil {
		if r.Event == schema.PermissionRequest || r.Event == schema.BeforeFileAccess || r.Event == schema.AfterFileModification {
			return nil, false
		}
		c, isNew = newCall(r), true
		t.addCall(c)
	}
	t.lastCall = c
	c.applyRecord(r)
	outcome := getOutcome(r)
	switch {
	case outcome == "":
		return c, isNew
	case c.Outcome != Denied:
		c.Outcome = outcome
	case outcome == OK && c.Agent == nil:
		c.Agent = NewObservation(r)
	}
	t.endCall(c, r.Time())
	return c, isNew
}

func isCallEvent(event string) bool {
	e := schema.Lookup(event)
	return e != nil && e.Operation == "execute_tool"
}

func newCall(r *query.Record) *Call {
	c := &Call{
		Ref: r.Ref(), Session: r.SessionKey().Clone(), ID: strings.Clone(r.CallID()), Tool: strings.Clone(r.Tool()),
		Subagent: strings.Clone(SubagentName(r)), User: strings.Clone(r.User()), Source: strings.Clone(r.Source),
		Outcome: None, Imported: r.Imported(),
		principal: getPrincipal(r), inputHash: hashText(r.What.Raw("tool_input")), recordIDHash: hashText(r.ID),
	}
	c.untimed = c.Imported && r.Occurred.IsZero()
	if r.Action() != "mask" {
		c.arguments = hashArguments(r.What.Raw("tool_input"))
	}
	return c
}

// SubagentName returns the id or name of the subagent of r, or "".
func SubagentName(r *query.Record) string {
	if id := r.Attributes.Text("gen_ai.agent.id"); id != "" {
		return id
	}
	return r.Attributes.Text("gen_ai.agent.name")
}

func (c *Call) applyRecord(r *query.Record) {
	switch r.Event {
	case schema.BeforeCommandExecution, schema.AfterCommandExecution:
		if !c.Shell {
			c.Shell, c.commandHash = true, hashText(r.What.Text("command"))
			c.Programs = query.Object(strings.Clone(string(r.Attributes))).Texts("agentaudit.command.programs")
			for i, program := range c.Programs {
				c.Programs[i] = ProgramName(program)
			}
		}
	case schema.BeforeMCPExecution, schema.AfterMCPExecution:
		c.MCP = true
		if c.Outcome == OK && r.Attributes.Raw("error.type") != "" {
			c.Outcome = Failed
		}
	case schema.BeforeFileAccess:
		c.hasFileAccess = true
	case schema.PermissionRequest:
		c.approvalRequested = true
	}
	// Keep the first decision, unless a later one denies or withholds the call.
	if action := r.Action(); action != "" && (c.Decision == "" || action == "deny" || action == "withhold") && c.Decision != "deny" {
		c.Decision, c.Rule = strings.Clone(action), strings.Clone(r.Decision.Text("rule"))
		c.approvalRequested, c.DecisionAsserted = c.approvalRequested || action == "ask", r.DecisionAsserted()
	} else if action == "deny" && c.DecisionAsserted && !r.DecisionAsserted() {
		// A sender's assertion must not hide the collector's own denial.
		c.Rule, c.DecisionAsserted = strings.Clone(r.Decision.Text("rule")), false
	}
}

func getOutcome(r *query.Record) string {
	switch r.Event {
	case schema.AfterToolUse, schema.AfterCommandExecution, schema.AfterMCPExecution, schema.AfterFileModification:
		if r.Attributes.Raw("error.type") != "" {
			return Failed
		}
		return OK
	case schema.PostToolUseFailure:
		if r.What.Raw("is_interrupt") == "true" {
			return Interrupted
		}
		return Failed
	case schema.PermissionDenied:
		return Denied
	}
	if r.Action() == "deny" {
		return Denied
	}
	return ""
}

// findCall returns the tracked call that r belongs to. Some agents omit the call id in some or all of
// a call's hooks.
func (t *Tracker) findCall(r *query.Record) *Call {
	id, s := r.CallID(), t.sessions[r.SessionKey()]
	c := t.Lookup(r.SessionKey(), id)
	switch {
	case r.Event == schema.BeforeToolUse && (c == nil || !c.End.IsZero()):
		return findRedelivered(r, c, s)
	case c != nil || s == nil:
		return c
	}
	tool, input, command := r.Tool(), hashText(r.What.Raw("tool_input")), hashText(r.What.Text("command"))
	matchesName := func(c *Call) bool { return (id == "" || c.ID == "") && matchesToolName(c.Tool, tool) }
	same := func(c *Call) bool { return matchesName(c) && c.inputHash == input }
	switch r.Event {
	case schema.BeforeCommandExecution:
		return findLast(s.open, func(c *Call) bool { return !c.Shell && c.arguments.contains(command) })
	case schema.AfterCommandExecution:
		return findFirst(s.open, func(c *Call) bool { return c.commandHash == command })
	case schema.BeforeMCPExecution:
		return findLast(s.open, func(c *Call) bool { return !c.MCP && matchesName(c) })
	case schema.BeforeFileAccess:
		return findLast(s.open, func(c *Call) bool { return c.Tool == "Read" && !c.hasFileAccess })
	case schema.AfterFileModification:
		return findFirst(s.open, func(c *Call) bool { return c.Tool == "Write" })
	case schema.PermissionRequest:
		// One agent uses different tool names in permission requests.
		return cmp.Or(findLast(s.open, same), findLast(s.open, matchesName), findLast(s.open, func(c *Call) bool { return c.ID == "" }))
	}
	return cmp.Or(findFirst(s.open, same), findFirst(s.open, matchesName),
		findLast(s.ended, func(c *Call) bool { return same(c) && (c.Truncated || c.Outcome == Denied) }))
}

// findRedelivered returns the call of an input that is stored twice: as the collector received
// it, and with the hook's own denial after the response was lost. sameID has the call id of r, or is nil.
func findRedelivered(r *query.Record, sameID *Call, s *sessionCalls) *Call {
	if r.ID == "" || s == nil || sameID == nil && r.CallID() != "" {
		return nil
	}
	recordIDHash := hashText(r.ID)
	matches := func(c *Call) bool {
		return c.recordIDHash == recordIDHash && c.DecisionAsserted != r.DecisionAsserted() && c.ID == r.CallID() &&
			c.Tool == r.Tool() && c.inputHash == hashText(r.What.Raw("tool_input"))
	}
	return cmp.Or(findLast(s.open, matches), findLast(s.ended, matches))
}

// endTurn ends the open calls of the batch, turn or session that r completes.
func (t *Tracker) endTurn(r *query.Record) {
	switch r.Event {
	case schema.ToolBatchCompletion:
		for _, raw := range r.What.Texts("tool_calls") {
			c := t.Lookup(r.SessionKey(), query.Object(raw).Text("tool_use_id"))
			if c == nil || c.Outcome != None {
				continue
			}
			if t.endCall(c, r.Time()); !c.approvalRequested {
				c.Outcome = Returned
			}
		}
	case schema.AgentCompletion, schema.SubagentCompletion, schema.SessionEnd:
		for _, c := range slices.Clone(t.OpenCalls(r.SessionKey())) {
			if r.Event != schema.SessionEnd && c.Subagent != SubagentName(r) {
				continue
			}
			t.endCall(c, r.Time())
			if c.Truncated = true; r.What.Text("stop_reason") == "user_interrupt" {
				c.Outcome = Interrupted
			}
		}
	}
}

func findFirst(calls []*Call, matches func(*Call) bool) *Call {
	if i := slices.IndexFunc(calls, matches); i >= 0 {
		return calls[i]
	}
	return nil
}

func findLast(calls []*Call, matches func(*Call) bool) *Call {
	for _, c := range slices.Backward(calls) {
		if matches(c) {
			return c
		}
	}
	return nil
}
