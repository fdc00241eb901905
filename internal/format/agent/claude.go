package agent

import (
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// readClaudeEnvelope reads the members common to all payloads in Claude Code's dialect.
func (d *decoder) readClaudeEnvelope() {
	p := d.payload
	d.session = p.First("session_id", "sessionId").Text()
	d.mode, d.model = p.Get("permission_mode").Str(), p.Get("model").Str()
	d.callID = p.First("tool_call_id", "tool_use_id").Text()
	d.durationMillis = p.Get("duration_ms")
	// Without an id, agent_type names the main agent's profile.
	if id := p.Get("agent_id").Text(); id != "" {
		d.enterSubagent(link{}, id, p.Get("agent_type").Str())
	}
}

// isToolEvent reports whether the event is a stage of one tool call.
func isToolEvent(event string) bool {
	switch event {
	case schema.BeforeToolUse, schema.PermissionRequest, schema.PermissionDenied, schema.AfterToolUse, schema.PostToolUseFailure:
		return true
	}
	return false
}

func (d *decoder) readClaudeToolCall() toolCall {
	p := d.payload
	return toolCall{
		event: d.event.Draft, name: p.Get("tool_name").Text(), input: p.Get("tool_input"), response: p.Get("tool_response"),
		failureReason: p.Get("error").Or(p.Get("reason")), interrupted: p.Get("is_interrupt"),
	}
}

// addClaudeEvent records an event that is not about one tool call.
func (d *decoder) addClaudeEvent() {
	what := d.addNativeEvent(d.payload)
	switch d.event.Name {
	case "StopFailure":
		what.Set("stop_reason", d.payload.Get("error"))
	case "Interrupt":
		what.PutStr("stop_reason", "user_interrupt")
	case "SubagentStop":
		// The one without a type wrote a compaction's summary, and cannot be continued.
		if kind := d.payload.Get("agent_type"); kind.IsString() && kind.Str() == "" {
			d.out.Call.Continued = true
		}
	}
}

func decodeClaude(d *decoder) {
	d.readClaudeEnvelope()
	if !isToolEvent(d.event.Draft) {
		d.addClaudeEvent()
		return
	}
	u := d.readClaudeToolCall()
	u.server, u.output = d.payload.Get("mcp_server", "name").Str(), u.response
	if u.response.IsObject() {
		u.output = u.response.Get("stdout")
		if stdout, stderr := u.output.Str(), u.response.Get("stderr").Str(); stderr != "" {
			u.output = newStringValue(strings.TrimPrefix(stdout+"\n"+stderr, "\n"))
		}
	}
	if rest, failed := strings.CutPrefix(u.failureReason.Str(), "Exit code "); failed {
		code, output, _ := strings.Cut(rest, "\n")
		u.exitCode, u.output = newStringValue(code), newStringValue(output)
	}
	d.out.Call.Subject = u.response
	if u.name == "Read" && u.response.IsObject() && u.response.Get("type").Str() != "text" {
		d.out.Call.Shape = catalog.ClaudeFile
	} else if strings.HasPrefix(u.name, d.naming.Prefix) && !u.response.IsString() {
		d.out.Call.Shape = catalog.ClaudeMCP
	}
	d.addToolCall(u)
}

func decodeCodex(d *decoder) {
	d.readClaudeEnvelope()
	if !isToolEvent(d.event.Draft) {
		d.addClaudeEvent()
		return
	}
	u := d.readClaudeToolCall()
	u.output, d.out.Call.Subject = u.response, u.response
	d.addToolCall(u)
}

const qwenExitCodePrefix = "\nExit Code: "

func decodeQwen(d *decoder) {
	d.readClaudeEnvelope()
	switch {
	case d.event.Draft == schema.BeforePromptSubmit && d.payload.Get("prompt").IsString() && !d.payload.First("prompt", "submitted_prompt").IsSet():
		// Qwen Code sends this after each tool batch, without a user prompt.
		d.addOtherEvent()
	case isToolEvent(d.event.Draft):
		u := d.readClaudeToolCall()
		u.output, d.out.Call.Subject = getDisplayedOutput(u.response), u.response.Get("llmContent")
		// The report on a command gives its status after its output.
		report := u.failureReason.Or(d.out.Call.Subject).Str()
		if index := strings.LastIndex(report, qwenExitCodePrefix); index >= 0 {
			code, _, _ := strings.Cut(report[index+len(qwenExitCodePrefix):], "\n")
			u.exitCode = newStringValue(code)
		}
		d.addToolCall(u)
	default:
		d.addClaudeEvent()
	}
}

func newStringValue(s string) jsonvalue.Value { return jsonvalue.Of(pcommon.NewValueStr(s)) }
