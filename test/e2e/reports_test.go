package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

// Copilot CLI's payloads have the shapes that the real program sends. The others follow documentation.
func TestEventReportedThroughTwoSettingsIsShownOnce(t *testing.T) {
	t.Parallel()
	c := rig.StartCollector(t, "local.yaml", "policy.example.yaml")
	post := func(path, payload string, arguments ...any) string {
		status, response := c.Post("/v1/hooks/"+path, fmt.Sprintf(payload, arguments...))
		require.Equal(t, 200, status, response)
		return response
	}
	const forcePush = "git push --force"
	const cursor = `{"conversation_id":%q,"cursor_version":"3","hook_event_name":%q,"tool_use_id":%q,"tool_name":"Shell","tool_input":{"command":%q}}`
	const cursorShell = `{"conversation_id":%q,"cursor_version":"3","hook_event_name":%q,"command":"ls"}`
	const vsCode = `{"session_id":%q,"timestamp":"2027-01-06T06:00:00Z","hook_event_name":%q,"tool_use_id":%q,"tool_name":"run_in_terminal","tool_input":{"command":%q}}`
	const copilot = `{"sessionId":"copilot","timestamp":179921520000%d,"toolName":"bash","toolArgs":{"command":%q}}`
	const copilotPascal = `{"session_id":"copilot","timestamp":"2027-01-06T06:00:00.00%dZ","hook_event_name":%q,"tool_name":"Bash","tool_input":{"command":%q}}`

	// Each session has two equal calls and a denied one.
	for session, paths := range map[string][]string{"cursor-first": {"cursor", "claude-code"}, "cursor-second": {"claude-code", "cursor"}} {
		for _, id := range []string{"a", "b"} {
			post(paths[0], cursor, session, "preToolUse", id, "ls")
			post(paths[1], cursor, session, "preToolUse", id, "ls")
			post("cursor", cursorShell, session, "beforeShellExecution")
			post("cursor", cursorShell, session, "afterShellExecution")
			post(paths[0], cursor, session, "postToolUse", id, "ls")
			post(paths[1], cursor, session, "postToolUse", id, "ls")
		}
		assert.Contains(t, post(paths[0], cursor, session, "preToolUse", "c", forcePush)+post(paths[1], cursor, session, "preToolUse", "c", forcePush), "deny")
	}
	for _, path := range []string{"copilot", "claude-code"} {
		for _, id := range []string{"a", "b"} {
			post(path, vsCode, "vscode", "PreToolUse", id, "ls")
			post(path, vsCode, "vscode", "PostToolUse", id, "ls")
		}
		assert.Contains(t, post(path, vsCode, "vscode", "PreToolUse", "c", forcePush), "deny")
	}
	// Parallel calls have no id, and one timestamp.
	for range 2 {
		post("copilot/preToolUse", copilot, 1, "ls")
		post("copilot/postToolUse", copilot, 2, "ls")
	}
	for range 2 {
		post("claude-code", copilotPascal, 1, "PreToolUse", "ls")
		post("claude-code", copilotPascal, 2, "PostToolUse", "ls")
	}
	assert.Contains(t, post("copilot/preToolUse", copilot, 3, forcePush), "deny")
	assert.Contains(t, post("claude-code", copilotPascal, 3, "PreToolUse", forcePush), "deny")
	c.Stop()

	read := func(t *testing.T, args ...string) rig.Records {
		out := c.Agentaudit(append(args, "--json")...)
		require.Zero(t, out.Exit, out.Stderr)
		if args[0] == "coverage" {
			out.Stdout = strings.ReplaceAll(out.Stdout, "\n", "")
		}
		return rig.ParseRecords(t, out.Stdout)
	}
	for _, session := range []string{"cursor-first", "cursor-second", "vscode", "copilot"} {
		t.Run(session, func(t *testing.T) {
			records := read(t, "log", "--session", session)
			assert.Equal(t, []string{"", "", "deny"}, records.WithEvent("agent.before_tool_use").Texts("decision", "action"))
			assert.Len(t, records.WithEvent("agent.before_command_execution"), 3)
			assert.Len(t, records.WithEvent("agent.after_"), 4)
			assert.Len(t, read(t, "log", "--session", session, "--event", "agent.before_command_execution"), 3)
			assert.Len(t, read(t, "log", "--session", session, "--repeats").WithEvent("agent.before_tool_use"), 6)
			summary := read(t, "show", session)[0]
			assert.Equal(t, "3 1", summary.Get("calls").Text()+" "+summary.Get("denied").Text())
			assert.Equal(t, "3", read(t, "coverage", "--session", session)[0].Get("matches", "calls").Text())
		})
	}
	assert.Equal(t, []string{"3", "3", "3", "3"}, read(t, "show").Texts("calls"))
}
