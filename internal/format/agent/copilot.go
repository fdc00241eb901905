package agent

import (
	"cmp"
	"strings"

	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// decodeCopilot decodes both dialects of the CLI, whose built-in tools have no "-" in their names.
func decodeCopilot(d *decoder) {
	p := d.payload
	d.session = p.First("sessionId", "session_id").Text()
	id, kind := p.First("agentId", "agent_id"), p.First("agentType", "agent_type", "agentName", "agent_name")
	if id.IsSet() || kind.IsSet() {
		// Most of a subagent's events have its own id for a session.
		parent := cmp.Or(p.First("parentAgentId", "parent_agent_id").Text(), d.session)
		if parent == id.Text() {
			d.link = d.lookupLink(parent)
		} else {
			d.enterSubagent(d.lookupLink(parent), id.Text(), kind.Str())
		}
	}
	if isToolEvent(d.event.Draft) {
		d.addCopilotToolCall()
		return
	}
	d.callID = p.Get("toolCallId").Text()
	what := d.addNativeEvent(p)
	switch d.event.Draft {
	case schema.BeforePromptSubmit:
		d.out.Call.Subject = p.Get("prompt")
	case schema.SubagentStart, schema.SubagentCompletion:
		what.Set("agent_id", id)
		what.Set("agent_type", kind)
		what.Set("last_assistant_message", p.Get("response"))
	case schema.BeforeMCPExecution:
		server, name := p.Get("serverName").Str(), p.Get("toolName").Str()
		what.SetStr("mcp_server_name", server)
		what.SetStr("tool_name", name)
		setInput(what, p.Get("arguments"))
		d.putCache("server", server+"-"+name, cacheEntry{text: server})
	case schema.AgentCompletion:
		what.Set("stop_reason", p.Get("stopReason"))
	}
}

func (d *decoder) addCopilotToolCall() {
	p := d.payload
	u := toolCall{
		event: d.event.Draft, name: p.First("toolName", "tool_name").Text(),
		response: p.First("toolResult", "tool_result"), failureReason: p.Get("error"),
	}
	for _, key := range []string{"toolArgs", "toolInput", "tool_input"} {
		if v := p.Get(key); v.Present() {
			u.input = v
		}
	}
	if server, name, split := strings.Cut(u.name, "/"); split {
		d.putCache("server", server+"-"+name, cacheEntry{text: server})
	} else if u.event == schema.BeforeToolUse {
		// In camelCase, preMcpToolCall follows.
		u.skipDerived = strings.Contains(u.name, "-") && p.Get("toolName").IsSet()
	} else if known, ok := d.getCache("server", u.name); ok {
		u.server = known.text
	}
	result := u.response.First("textResultForLlm", "text_result_for_llm")
	switch u.response.First("resultType", "result_type").Str() {
	case "failure":
		u.event, u.failureReason = schema.PostToolUseFailure, result
	case "denied", "rejected":
		u.event, u.failureReason = schema.PermissionDenied, result
	}
	u.output, u.exitCode = parseCopilotOutput(result)
	d.out.Call.Subject = result
	d.addToolCall(u)
}

// parseCopilotOutput removes the line that the CLI adds to a command's output.
func parseCopilotOutput(result jsonvalue.Value) (output, exitCode jsonvalue.Value) {
	all := result.Str()
	if index := strings.LastIndex(all, "<shellId: "); index >= 0 && strings.HasSuffix(all, ">") {
		if _, code, ok := strings.Cut(all[index:len(all)-1], " completed with exit code "); ok {
			return newStringValue(all[:index]), newStringValue(code)
		}
	}
	return result, jsonvalue.Value{}
}
