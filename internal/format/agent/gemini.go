package agent

import (
	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

func decodeGemini(d *decoder) {
	p := d.payload
	d.session = p.Get("session_id").Text()
	switch d.event.Draft {
	case schema.BeforeToolUse, schema.AfterToolUse:
		d.addGeminiToolCall()
	case schema.BeforeModelRequest:
		d.addNativeEvent(p.Get("llm_request"))
		d.out.Call.Subject = p.Get("llm_request", "messages")
	case schema.AfterModelResponse:
		d.addGeminiResponse()
	case schema.BeforeContextCompaction:
		// "auto" comes before every model call, whether anything is compressed or not.
		if p.Get("trigger").Str() == "auto" {
			d.addOtherEvent()
		} else {
			d.addNativeEvent(p)
		}
	case schema.PermissionRequest:
		if p.Get("notification_type").Str() != "ToolPermission" {
			d.addOtherEvent()
		} else if what, command := d.addNativeEvent(p), p.Get("details", "command"); command.IsSet() {
			what.Object("tool_input").Set("command", command)
		}
	default:
		d.addNativeEvent(p).Set("last_assistant_message", p.Get("prompt_response"))
	}
}

func (d *decoder) addGeminiToolCall() {
	u := d.readClaudeToolCall()
	if failure := u.response.Get("error"); failure.IsSet() {
		u.event, u.failureReason = schema.PostToolUseFailure, failure.Get("message").Or(failure)
	}
	u.server, u.serverTool = d.payload.Get("mcp_context", "server_name").Str(), d.payload.Get("mcp_context", "tool_name").Str()
	u.output, d.out.Call.Subject = getDisplayedOutput(u.response), u.response.Get("llmContent")
	d.addToolCall(u)
	if u.name != "invoke_agent" {
		return
	}
	// This tool is the only indication of a subagent, and it gives no id.
	kind, event := u.input.Unwrap().Get("agent_name"), schema.SubagentCompletion
	if u.event == schema.BeforeToolUse {
		event = schema.SubagentStart
	}
	d.enterSubagent(link{}, "", kind.Str())
	what := d.addDerivedRecord(event).What()
	what.Set("agent_type", kind)
	what.Set("last_assistant_message", u.response.Get("returnDisplay", "result"))
}

// addGeminiResponse records the last chunk of a streamed response as the response.
func (d *decoder) addGeminiResponse() {
	response := d.payload.Get("llm_response")
	finish := response.Get("candidates").At(0).Get("finishReason")
	var what jsonvalue.Map
	if finish.Str() == "" {
		d.addOtherEvent()
		d.out.Call.Shape = catalog.GeminiChunk
		what = d.addView(schema.AfterModelResponse).What()
	} else {
		d.out.Call.Shape = catalog.GeminiLastChunk
		what = d.addRecord(schema.AfterModelResponse).What()
	}
	what.Set("model", d.payload.Get("llm_request", "model"))
	what.Set("response", response)
	what.Set("finish_reason", finish)
	usage := response.Get("usageMetadata")
	setUsage(what, "input_tokens", usage, "promptTokenCount")
	setUsage(what, "output_tokens", usage, "candidatesTokenCount", "thoughtsTokenCount")
	setUsage(what, "reasoning_tokens", usage, "thoughtsTokenCount")
	setUsage(what, "cache_read_input_tokens", usage, "cachedContentTokenCount")
	setUsage(what, "total_tokens", usage, "totalTokenCount")
	d.out.Call.Subject = response
}

// getDisplayedOutput returns a command's output. In a terminal the display is a grid of cells.
func getDisplayedOutput(response jsonvalue.Value) jsonvalue.Value {
	if display := response.Get("returnDisplay"); display.IsString() {
		return display
	}
	return response.Get("llmContent")
}
