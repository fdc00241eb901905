package tickets

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/agentaudit/agentaudit/test/rig"
)

// runHook runs agentaudit-hook as Claude Code does, and returns its result.
func (s *scenario) runHook(event string, parts ...object) rig.Result {
	envelope := object{"hook_event_name": event, "session_id": Session, "cwd": cwd, "permission_mode": "default"}
	cmd := s.collector.Command("agentaudit-hook", "claude-code",
		"--url", "https://"+s.hooks, "--ca-file", filepath.Join(s.tls, "ca.crt"), "--timeout", "1m")
	cmd.Env = append(cmd.Env, "AGENTAUDIT_TOKEN="+s.token)
	return rig.Run(s.t, cmd, s.merge(append(parts, envelope, s.subagent)...))
}

// reportEvent reports an event that the collector must not deny.
func (s *scenario) reportEvent(event string, parts ...object) {
	if response := s.runHook(event, parts...); response.Exit != 0 || response.Stderr != "" || strings.Contains(response.Stdout, "deny") {
		s.t.Fatalf("the hook denied %s: %+v", event, response)
	}
}

func (s *scenario) newToolCall(tool string, input object) object {
	s.calls++
	return object{"tool_name": tool, "tool_input": input, "tool_use_id": fmt.Sprintf("toolu_%02d", s.calls)}
}

// callTool reports a tool call that succeeds.
func (s *scenario) callTool(tool string, input object, work func()) {
	toolCall := s.newToolCall(tool, input)
	s.reportEvent("PreToolUse", toolCall)
	work()
	s.reportEvent("PostToolUse", toolCall, object{"tool_response": object{"stdout": "done"}})
}

// callDesk calls the ticket system's MCP server, through the gateway.
func (s *scenario) callDesk(tool string, input object) {
	s.callTool("mcp__desk__"+tool, input, func() { s.logGatewayRequest(toolRequest(tool, input)) })
}

// callDeskWithoutScope is callDesk with a token that lacks a scope.
func (s *scenario) callDeskWithoutScope(tool string, input object, scope string) {
	toolCall := s.newToolCall("mcp__desk__"+tool, input)
	s.reportEvent("PreToolUse", toolCall)
	s.logGatewayRequest(toolRequest(tool, input), object{
		"http.status": http.StatusForbidden, "reason": "Authorization", "error": "authorization failed", "response_body": nil,
		"www_authenticate": fmt.Sprintf(`Bearer error="insufficient_scope", scope=%q`, scope),
	})
	s.reportEvent("PostToolUseFailure", toolCall, object{"error": "403 insufficient_scope", "is_interrupt": false})
}

// callDeniedTool reports a call that the collector's policy must deny.
func (s *scenario) callDeniedTool(tool string, input object) {
	if response := s.runHook("PreToolUse", s.newToolCall(tool, input)); response.Exit != 2 && !strings.Contains(response.Stdout, `"deny"`) {
		s.t.Fatalf("the hook did not deny %s: %+v", tool, response)
	}
}
