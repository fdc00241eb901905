package agent

import (
	"cmp"
	"strings"

	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

func decodeOpenClaw(d *decoder) {
	e, ctx := d.payload.Get("event"), d.payload.Get("ctx")
	d.user = ctx.Get("requester", "senderId").Or(e.Get("senderId")).Text()
	d.model, d.callID = ctx.Get("modelId").Str(), e.Get("toolCallId").Text()
	d.durationMillis = e.Get("durationMs")
	d.resolveOpenClawSession(e, ctx)
	switch child := e.First("childSessionKey", "targetSessionKey").Text(); {
	case isToolEvent(d.event.Draft):
		d.addOpenClawToolCall(e)
	case d.event.Draft == schema.SubagentCompletion && e.Get("targetKind").Str() != "subagent" && !isChildKey(child):
		// The main conversation was reset.
		d.addOtherEvent()
	case d.event.Draft == schema.SubagentStart || d.event.Draft == schema.SubagentCompletion:
		d.enterSubagent(d.link, child, e.Get("agentId").Str())
		what := d.addNativeEvent(jsonvalue.Value{})
		what.SetStr("agent_id", child)
		what.SetStr("agent_type", d.link.kind)
	default:
		setOpenClawClaims(d.event.Draft, d.addNativeEvent(e), e)
		if d.event.Responses.Continue != "" {
			d.limitContinuation(e, ctx.Get("runId").Text())
		}
	}
	record.Record{LogRecord: d.out.List.At(0)}.AttributeMap().SetStr("agentaudit.trace_id", ctx.Get("trace", "traceId").Str())
}

// limitContinuation lets a rule continue a run once, and only where OpenClaw would do so.
func (d *decoder) limitContinuation(e jsonvalue.Value, runID string) {
	// stopHookActive stays false in a continued run.
	_, finalized := d.getCache("finalized", runID)
	d.putCache("finalized", runID, cacheEntry{})
	d.out.Call.Continued = finalized || e.Get("stopHookActive").Bool()
	if mayHaveSideEffects(e.Get("messages")) {
		d.out.Call.Event = &catalog.Event{Name: d.event.Name}
	}
}

// mayHaveSideEffects reports whether the last turn of messages called a tool other than read.
func mayHaveSideEffects(messages jsonvalue.Value) (called bool) {
	for message := range messages.Items() {
		role := message.Get("role").Str()
		called = called && role != "user" || role == "toolResult" && message.Get("toolName").Str() != "read"
	}
	return called
}

func isChildKey(key string) bool {
	return strings.Contains(key, ":subagent:") || strings.Contains(key, ":acp:")
}

// resolveOpenClawSession resolves the session and working directory, which many events omit.
// Subagents are tied to their parents by session keys, and not by ids.
func (d *decoder) resolveOpenClawSession(e, ctx jsonvalue.Value) {
	key := ctx.First("sessionKey", "requesterSessionKey").Or(e.Get("sessionKey")).Text()
	if d.event.Draft == schema.SubagentCompletion && key == "" {
		key = e.Get("targetSessionKey").Text()
	}
	known, _ := d.getCache("key", key)
	d.session = cmp.Or(ctx.Get("sessionId").Or(e.Get("sessionId")).Text(), known.link.root)
	d.cwd = cmp.Or(ctx.Get("workspaceDir").Str(), e.Get("cwd").Str(), known.text)
	if d.session != known.link.root || d.cwd != known.text {
		d.putCache("key", key, cacheEntry{link: link{root: d.session}, text: d.cwd})
	}
	d.link = link{root: d.session}
	if child, ok := d.getCache("session", key); ok {
		d.link = child.link
	} else if isChildKey(key) {
		d.link = d.link.newChild(key, ctx.Get("agentId").Str())
	}
	if target := e.Get("targetSessionKey").Text(); target == key && len(d.link.subagents) > 0 {
		// The event names no requester, so the link found is the subagent's own.
		d.link = link{root: d.link.root, subagents: d.link.subagents[1:]}
	}
}

func setOpenClawClaims(event string, what jsonvalue.Map, e jsonvalue.Value) {
	switch event {
	case schema.SessionStart:
		if e.Get("resumedFrom").IsSet() {
			what.PutStr("source", "resume")
		}
	case schema.BeforeModelRequest:
		what.Set("messages", e.Get("historyMessages"))
	case schema.AfterModelResponse:
		what.Set("response", e.Get("lastAssistant"))
		what.Set("finish_reason", e.Get("lastAssistant", "stopReason"))
		usage := e.Get("usage")
		what.Remove("usage")
		setUsage(what, "input_tokens", usage, "input", "cacheRead", "cacheWrite")
		setUsage(what, "output_tokens", usage, "output")
		setUsage(what, "cache_read_input_tokens", usage, "cacheRead")
		setUsage(what, "cache_creation_input_tokens", usage, "cacheWrite")
		setUsage(what, "total_tokens", usage, "total")
	case schema.AgentCompletion:
		what.Set("last_assistant_message", e.Get("lastAssistantMessage"))
		what.Set("stop_hook_active", e.Get("stopHookActive"))
		if success := e.Get("success"); success.Bool() {
			what.PutStr("stop_reason", "completed")
		} else if success.IsSet() {
			what.PutStr("stop_reason", "failed")
		}
	case schema.SessionEnd:
		setSeconds(what, "session_duration", e.Get("durationMs"))
	}
}

func (d *decoder) addOpenClawToolCall(e jsonvalue.Value) {
	details := e.Get("result", "details")
	u := toolCall{
		event: d.event.Draft, name: e.Get("toolName").Text(), input: e.Get("params"), response: e.Get("result"),
		failureReason: e.First("error"), output: details.Get("aggregated"), exitCode: details.Get("exitCode"),
		server: details.Get("mcpServer").Str(), serverTool: details.Get("mcpTool").Str(),
	}
	if details.Get("status").Str() == "blocked" {
		u.event = schema.PermissionDenied
	} else if u.event == schema.AfterToolUse && u.failureReason.IsSet() {
		u.event = schema.PostToolUseFailure
		// A command that was never approved fails too, with neither output nor status.
		u.skipDerived = u.name == "exec" && !u.output.IsSet() && !u.exitCode.IsSet()
	}
	d.addToolCall(u)
}
