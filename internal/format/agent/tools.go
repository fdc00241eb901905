package agent

import (
	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// A toolCall is one stage of a tool call.
type toolCall struct {
	// event is the draft's generic event for this stage.
	event           string
	name            string
	input, response jsonvalue.Value
	// failureReason is a failure's error or a denial's reason.
	failureReason, interrupted jsonvalue.Value
	// output and exitCode are a command's.
	output, exitCode jsonvalue.Value
	// server and serverTool are set where the payload names an MCP tool's parts.
	server, serverTool string
	// skipDerived is set if the agent has its own hook for the derived event, or if the operation did not run.
	skipDerived bool
}

// addToolCall records a tool event, and the command, file or MCP event that it also is.
func (d *decoder) addToolCall(u toolCall) {
	u.input, d.toolName = u.input.Unwrap(), u.name
	r := d.addRecord(u.event)
	what := r.What()
	what.SetStr("tool_name", u.name)
	setInput(what, u.input)
	switch u.event {
	case schema.BeforeToolUse:
		what.SetStr("tool_use_id", d.callID)
		if u.input.IsObject() {
			d.out.Call.Subject = u.input
		}
	case schema.AfterToolUse:
		what.Set("tool_response", u.response)
	case schema.PostToolUseFailure:
		what.Set("error", u.failureReason)
		what.Set("is_interrupt", u.interrupted)
		if d.event.Responses.Withhold != "" {
			// The agent takes it for a result, so the rules for results apply.
			result := d.addView(schema.AfterToolUse).What()
			result.SetStr("tool_name", u.name)
			setInput(result, u.input)
			result.Set("tool_response", u.response)
		}
	default:
		what.Set("reason", u.failureReason)
		return
	}

	t, known := d.sender.LookupTool(u.name)
	known = known && u.server == ""
	before := u.event == schema.BeforeToolUse
	d.out.Call.KnownTool = known && (before || t.Kind != catalog.ReadFile)
	switch {
	case !known:
		d.addMCPEvent(&u)
	case t.Kind == catalog.WriteFile || t.Kind == catalog.DeleteFile:
		d.addFileChanges(&u, t)
	case u.skipDerived:
	case t.Kind == catalog.RunCommand || t.Kind == catalog.RunTask || t.Kind == catalog.SendInput:
		d.addCommandEvent(&u, t)
	case t.Kind == catalog.ReadFile && before:
		d.addFileEvent(schema.BeforeFileAccess, getArgument(u.input, t.Argument).Text())
	case t.Kind == catalog.SpawnSubagent && before:
		// Few agents support a denial at their own subagent event.
		d.addView(schema.SubagentStart).What().Set("agent_type", u.input.Get(t.Argument))
	}
}

// setInput keeps an explicit null, which means no arguments.
func setInput(what jsonvalue.Map, input jsonvalue.Value) {
	if input.Present() {
		input.Raw().CopyTo(what.PutEmpty("tool_input"))
	}
}

// getArgument returns member key of input, or input itself if it is a string.
func getArgument(input jsonvalue.Value, key string) jsonvalue.Value {
	if input.IsString() {
		return input
	}
	return input.Get(key)
}

func (d *decoder) addDerivedRecord(event string) record.Record {
	r := d.addRecord(event)
	r.AttributeMap().SetStr("gen_ai.tool.name", d.toolName)
	return r
}
