package agent

import (
	"cmp"
	"strings"

	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

func decodeHermes(d *decoder) {
	extra := d.payload.Get("extra")
	d.session = cmp.Or(d.payload.Get("session_id").Text(), extra.Get("session_key").Text())
	d.user, d.model = extra.Get("sender_id").Text(), extra.Get("model").Str()
	d.callID, d.durationMillis = extra.Get("tool_call_id").Text(), extra.Get("duration_ms")
	// A webhook that is retried keeps its delivery id.
	d.out.ID = d.payload.Get("delivery_id").Text()
	if d.out.ID != "" {
		// Hermes ignores the response to a webhook.
		d.out.Call.Event = &catalog.Event{Name: d.event.Name}
	}
	d.link = d.lookupLink(d.session)
	d.enterSubagent(d.link, extra.Get("child_session_id").Text(), extra.Get("child_role").Str())

	switch choice := extra.Get("choice").Str(); {
	case d.event.Draft == schema.BeforeToolUse || d.event.Draft == schema.AfterToolUse:
		d.addHermesToolCall(extra)
	case d.event.Draft == schema.PermissionDenied && !strings.Contains(choice, "deny") && choice != "timeout":
		d.addOtherEvent()
	default:
		setHermesClaims(d.event.Draft, d.addNativeEvent(extra), extra)
	}
}

func setHermesClaims(event string, what jsonvalue.Map, extra jsonvalue.Value) {
	switch event {
	case schema.BeforePromptSubmit:
		what.Set("prompt", extra.Get("user_message"))
	case schema.PromptExpansion:
		what.Set("command_name", extra.Get("command"))
		what.Set("command_args", extra.Get("args_raw"))
	case schema.BeforeModelRequest:
		what.Set("messages", extra.Get("request_messages"))
	case schema.AfterModelResponse:
		usage := extra.Get("usage")
		what.Remove("usage")
		setUsage(what, "input_tokens", usage, "input_tokens", "cache_read_tokens", "cache_write_tokens")
		setUsage(what, "cache_read_input_tokens", usage, "cache_read_tokens")
		setUsage(what, "cache_creation_input_tokens", usage, "cache_write_tokens")
		for _, name := range []string{"output_tokens", "reasoning_tokens", "total_tokens"} {
			setUsage(what, name, usage, name)
		}
	case schema.SubagentStart, schema.SubagentCompletion:
		what.Set("agent_id", extra.Get("child_session_id"))
		what.Set("agent_type", extra.Get("child_role"))
		what.Set("last_assistant_message", extra.Get("child_summary"))
	case schema.PermissionRequest, schema.PermissionDenied:
		if command := extra.Get("command"); command.IsSet() {
			what.Object("tool_input").Set("command", command)
		}
		what.Set("reason", extra.Get("choice"))
	case schema.AgentCompletion:
		what.Set("last_assistant_message", extra.Get("assistant_response"))
		for _, outcome := range []string{"completed", "failed", "interrupted"} {
			if extra.Get(outcome).Bool() {
				what.PutStr("stop_reason", outcome)
			}
		}
		what.Set("stop_reason", extra.First("turn_exit_reason"))
	}
}

func (d *decoder) addHermesToolCall(extra jsonvalue.Value) {
	u := d.readClaudeToolCall()
	if !strings.HasPrefix(u.name, d.naming.Prefix) {
		// Releases before 0.19 have single underscores.
		d.naming.Prefix, d.naming.Separator = "mcp_", "_"
	}
	u.response, u.failureReason = extra.Get("result").Unwrap(), extra.Get("error_message")
	u.output, u.exitCode = u.response.Get("output"), u.response.Get("exit_code")
	if u.event == schema.AfterToolUse {
		switch extra.Get("status").Str() {
		case "error", "cancelled":
			u.event = schema.PostToolUseFailure
		case "blocked":
			u.event = schema.PermissionDenied
		}
	}
	d.addToolCall(u)
}
