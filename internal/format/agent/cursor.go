package agent

import (
	"cmp"
	"strings"

	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
)

func decodeCursor(d *decoder) {
	p := d.payload
	d.session = p.First("conversation_id", "session_id").Text()
	d.cwd = cmp.Or(d.cwd, p.Get("workspace_roots").At(0).Str())
	d.user, d.model = p.Get("user_email").Str(), p.Get("model").Str()
	d.callID = p.First("tool_use_id", "tool_call_id").Text()
	d.durationMillis = p.First("duration", "duration_ms")
	d.linkCursorConversation()
	id, kind := p.Get("subagent_id"), p.Get("subagent_type")
	d.enterSubagent(d.lookupLink(cmp.Or(p.Get("parent_conversation_id").Text(), d.session)), id.Text(), kind.Str())
	if d.event.Draft == schema.SubagentStart {
		d.putCache("spawn", d.callID, cacheEntry{link: d.link})
	}
	if isToolEvent(d.event.Draft) {
		d.addCursorToolCall()
		return
	}
	what := d.addNativeEvent(p)
	switch d.event.Draft {
	case schema.AfterModelResponse:
		what.Object("response").Set("text", p.Get("text"))
		// input_tokens includes the cached ones.
		setUsage(what, "input_tokens", p, "input_tokens")
		setUsage(what, "output_tokens", p, "output_tokens")
		setUsage(what, "cache_read_input_tokens", p, "cache_read_tokens")
		setUsage(what, "cache_creation_input_tokens", p, "cache_write_tokens")
	case schema.SubagentStart, schema.SubagentCompletion:
		what.Set("agent_id", id)
		what.Set("agent_type", kind)
		what.Set("last_assistant_message", p.Get("summary"))
	case schema.BeforeMCPExecution, schema.AfterMCPExecution:
		setInput(what, p.Get("tool_input"))
		setMCPResponse(record.Record{LogRecord: d.out.List.At(0)}, p.Get("result_json").Unwrap(), false)
		d.putCache("server", d.naming.Prefix+p.Get("tool_name").Str(), cacheEntry{text: p.Get("mcp_server_name").Str()})
	case schema.BeforeCommandExecution:
		what.SetStr("cwd", d.cwd)
	case schema.BeforeFileAccess:
		what.Set("requested_content", p.Get("content"))
	case schema.AgentCompletion, schema.SessionEnd:
		what.Set("stop_reason", p.Get("status"))
		setSeconds(what, "session_duration", p.Get("duration_ms"))
	}
	if loops, ok := p.Get("loop_count").Int(); ok {
		what.PutBool("stop_hook_active", loops > 0)
		d.out.Call.Continued = loops > 0
	}
}

// linkCursorConversation puts a subagent's conversation, which has an id of its own, in its parent's session.
func (d *decoder) linkCursorConversation() {
	parent, spawningCall := d.payload.Get("parent_agent_id").Text(), d.payload.Get("parent_tool_call_id").Text()
	if parent == "" || parent == d.session {
		d.link = d.lookupLink(d.session)
		return
	}
	d.link = d.lookupLink(parent).newChild(cmp.Or(spawningCall, d.session), "")
	if spawned, found := d.getCache("spawn", spawningCall); found && spawned.link.root == d.link.root {
		d.link = spawned.link
	}
	// Not every event names the parent.
	d.putCache("session", d.session, cacheEntry{link: d.link})
}

func (d *decoder) addCursorToolCall() {
	p := d.payload
	u := d.readClaudeToolCall()
	u.response, u.failureReason = p.Get("tool_output").Unwrap(), p.Get("error_message")
	u.output, u.exitCode = u.response.First("stdout", "output"), u.response.Get("exitCode")
	if p.Get("failure_type").Str() == "permission_denied" {
		u.event = schema.PermissionDenied
	}
	// Cursor has its own command, file and MCP hooks, but only in its own settings.
	u.skipDerived = d.settingsOwner == ""
	if strings.HasPrefix(u.name, d.naming.Prefix) {
		d.out.Call.Subject, d.out.Call.Shape = u.response, catalog.CursorMCP
		if known, ok := d.getCache("server", u.name); ok && u.skipDerived {
			u.server = known.text
		}
	}
	d.addToolCall(u)
	if u.skipDerived && u.event == schema.BeforeToolUse {
		// beforeMCPExecution follows, and names the server.
		d.out.Call.Views = nil
	}
}
