package main

import (
	"fmt"
	"strings"

	"github.com/agentaudit/agentaudit/internal/record"
)

// The searched records are shaped like those of Claude Code under the sensor, behind agentgateway.
var (
	sessionStart = parseTemplates(hookRecord("session_start", "", `"source": "startup"`))
	promptSubmit = parseTemplates(hookRecord("before_prompt_submit", "", `"prompt": $output`))
	sessionEnd   = parseTemplates(hookRecord("session_end", "", `"reason": "other"`))
	modelRequest = parseTemplates(gatewayRecords(`"gen_ai.operation.name": "chat", "gen_ai.provider.name": "anthropic", "gen_ai.request.model": "claude-sonnet-5-6"`,
		`"destination": "claude-sonnet-5-6", "operation": "chat", "protocol": "HTTP"`, `, "usage": {"input_tokens": $pid, "output_tokens": 212}`)...)

	shellCall = parseTemplates(
		hookRecord("before_tool_use", bash, bashInput+`, "tool_use_id": "toolu_$call"`),
		markDerived(hookRecord("before_command_execution", bash+programs, `"command": $input, "cwd": "/home/$user/project"`)),
		hostRecord("process_creation", "", `, "parent_process_id": 4100`),
		hostRecord("before_program_execution", `, "process.args_count": 3, "process.command_args": [$shell, $shell, $input]`, `, "executable_path": "/usr/bin/bash"`),
		hostRecord("before_file_access", "", `, "operation": "open", "file_path": "/etc/bash.bashrc"`),
		hostRecord("before_program_execution", `, "process.args_count": 2, "process.command_args": [$shell, $output]`, `, "executable_path": "/usr/bin/sort"`),
		hostRecord("before_file_access", "", `, "operation": "open", "file_path": "/home/$user/project/src/$name.go"`),
		hostRecord("before_file_modification", "", written),
		markDerived(hostRecord("after_file_operation", "", written)),
		hostRecord("process_exit", `, "process.exit.code": 0`, ""),
		hookRecord("after_tool_use", bash, bashInput+`, "tool_response": {"stderr": $shell, "stdout": $output}`),
		markDerived(hookRecord("after_command_execution", bash+programs, `"command": $input, "output": $output`)),
		hookRecord("tool_batch_completion", "", `"tool_calls": [{`+bashInput+`, "tool_response": $output, "tool_use_id": "toolu_$call"}]`))

	mcpCall = parseTemplates(append(append([]string{
		hookRecord("before_tool_use", desk, deskInput+`, "tool_use_id": "toolu_$call"`),
		markDerived(hookRecord("before_mcp_execution", desk, deskInput+`, "mcp_server_name": "desk"`)),
	}, gatewayRecords(`"agentaudit.mcp.server": "desk", "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "close_ticket", "mcp.method.name": "tools/call"`,
		`"destination": "desk/close_ticket", "operation": "tools/call", "protocol": "MCP", "request_body": {"ticket_id": $input}`, "")...),
		hookRecord("after_tool_use", desk, deskInput+`, "tool_response": [$output]`),
		markDerived(hookRecord("after_mcp_execution", desk, deskInput+`, "mcp_server_name": "desk", "tool_response": [$output]`)),
		hookRecord("tool_batch_completion", "", `"tool_calls": [{`+deskInput+`, "tool_response": $output, "tool_use_id": "toolu_$call"}]`))...)
)

const (
	bash      = `, "gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.id": "toolu_$call", "gen_ai.tool.name": "Bash"`
	bashInput = `"tool_name": "Bash", "tool_input": {"command": $input}`
	programs  = `, "agentaudit.command.programs": ["sort"]`
	written   = `, "operation": "write", "file_path": "/home/$user/project/out/$name.txt"`
	desk      = `, "gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.id": "toolu_$call", "gen_ai.tool.name": "mcp__desk__close_ticket"`
	deskInput = `"tool_name": "mcp__desk__close_ticket", "tool_input": {"ticket_id": $input}`
	delegated = `"who": {"actor": "claude-code", "actor_chain": ["claude-code"], "assurance": "token", "mode": "delegation", "on_behalf_of": "$user@example.com"}`
)

func hookRecord(event, attributes, label string) string {
	return fmt.Sprintf(`{"event": "agent.%s", "id": "$id", "source": "claude-code", "redacted": ["tool_input"],
		"attributes": {"agentaudit.permission_mode": "default", "gen_ai.conversation.id": "$session", "gen_ai.request.model": "claude-sonnet-5-6"%s},
		"via": {"receiver": "agent_hook", "sender": "$user", "transport": "unix"}, "what": {"session_id": "$session", %s},
		"where": {"cwd": "/home/$user/project", "host": "desk-$user", "session_id": "$session"}, %s}`, event, attributes, label, delegated)
}

func hostRecord(event, attributes, label string) string {
	return fmt.Sprintf(`{"event": "host.%s", "id": "$id", "source": "sensor", "occurred": "$time",
		"attributes": {"agentaudit.agent.pid": 4100, "agentaudit.correlation.call": "command", "agentaudit.correlation.session": "process_tree",
			"agentaudit.host.outcome": "success", "agentaudit.host.seen": "after", "agentaudit.process.key": "$pid@704703$pid",
			"agentaudit.process.role": "tool", "gen_ai.conversation.id": "$session", "gen_ai.tool.call.id": "toolu_$call", "gen_ai.tool.name": "Bash",
			"process.executable.path": "/usr/bin/bash", "process.parent_pid": 4100, "process.pid": $pid, "process.real_user.id": 1000%s},
		"via": {"receiver": "host_event", "transport": "kernel"}, "what": {"process_id": $pid%s},
		"where": {"host": "desk-$user", "session_id": "$session"}, %s}`, event, attributes, label, delegated)
}

func gatewayRecords(attributes, request, response string) []string {
	formatRecord := func(event, label string) string {
		return fmt.Sprintf(`{"event": "gateway.%s", "id": "$id", "source": "agentgateway", "occurred": "$time",
			"attributes": {"agentaudit.gateway.route": "default/ai", "client.address": "192.0.2.10", "gen_ai.conversation.id": "$session", %s},
			"via": {"receiver": "gateway_log", "sender": "gateway", "transport": "https"}, "what": {"action": "allow", "request_id": "$id", %s},
			"where": {"session_id": "$session"}, %s}`, event, attributes, label, delegated)
	}
	return []string{formatRecord("before_request_forwarding", request), markDerived(formatRecord("before_response_forwarding", `"duration": 0.812, "status": 200`+response))}
}

func markDerived(text string) string { return `{"derived": true, ` + text[1:] }

func parseTemplates(texts ...string) (list []recordTemplate) {
	digest := func(text string) string { return `"hmac:783f645b:` + text + `"` }
	fill := strings.NewReplacer("$session", placeholders[sessionPlaceholder], "$user", placeholders[userPlaceholder], "$call", placeholders[callPlaceholder],
		"$id", placeholders[idPlaceholder], "$input", digest(placeholders[inputPlaceholder]), "$output", digest(placeholders[outputPlaceholder]), "$name", placeholders[namePlaceholder],
		"$pid", placeholders[pidPlaceholder], "$time", placeholders[timePlaceholder], "$shell", digest("a1fb46d78c6489979878a219dcd7960a"))
	for _, text := range texts {
		_, batch := record.NewBatch()
		r, err := record.Decode(batch, fill.Replace(text))
		if err != nil {
			panic(err)
		}
		e, _ := record.Encode(nil, r)
		list = append(list, newRecordTemplate(e))
	}
	return list
}
