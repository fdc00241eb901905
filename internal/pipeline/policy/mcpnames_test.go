package policy_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/format/formattest"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// mcpPayloads has a payload for each format, with a verb for the tool's name.
var mcpPayloads = map[string]string{
	"vscode":      `{"session_id":"s","hook_event_name":"PreToolUse","tool_use_id":"t","tool_name":%q,"tool_input":{}}`,
	"copilot":     `{"event":"preToolUse","payload":{"sessionId":"s","toolName":%q,"toolArgs":{}}}`,
	"codex":       `{"session_id":"s","hook_event_name":"PreToolUse","tool_name":%q,"tool_input":{}}`,
	"hermes":      `{"session_id":"s","hook_event_name":"pre_tool_call","tool_name":%q,"tool_input":{}}`,
	"openclaw":    `{"hook":"before_tool_call","ctx":{"sessionId":"s"},"event":{"toolName":%q,"params":{}}}`,
	"claude-code": `{"session_id":"s","hook_event_name":"PreToolUse","tool_name":%q,"tool_input":{},"mcp_server":{"name":"My Desk"}}`,
}

var claimPaths = strings.NewReplacer("SERVER", `log.body["mcp_server_name"]`, "TOOL", `log.body["tool_name"]`)

func isMCPCallDenied(t *testing.T, sender, toolName, when string) bool {
	p := compilePolicy(t, newNamedRule("r", "deny", schema.BeforeMCPExecution, claimPaths.Replace(when)))
	_, decision := decidePayload(t, p, strings.Replace(sender, "vscode", "copilot", 1), fmt.Sprintf(mcpPayloads[sender], toolName))
	require.Empty(t, decision.Get("cause").Str())
	return decision.Get("action").Str() == "deny"
}

func TestRulesMatchEncodedMCPNames(t *testing.T) {
	const truncated = "mcp_service-desk-_close_ticket"
	for _, c := range []struct {
		sender, toolName, when string
		expected               bool
	}{
		{"vscode", truncated, `SERVER == "service-desk-prod"`, true},
		{"vscode", truncated, `"Service-Desk-Prod" == SERVER and TOOL == "close.ticket"`, true},
		{"vscode", truncated, `SERVER == "service-desk-"`, true},
		{"vscode", truncated, `ToLowerCase(SERVER) == "service-desk-prod"`, true},
		{"vscode", truncated, `HasPrefix(SERVER, "service-desk-pr")`, true},
		{"vscode", truncated, `HasSuffix(SERVER, "prod")`, true},
		{"vscode", truncated, `IsMatch(SERVER, "^(wiki|service-desk-(prod|staging))$")`, true},
		{"vscode", truncated, `IsMatch(SERVER, "(?i)^SERVICE-.*-prod-\\d+$")`, true},
		{"vscode", truncated, `IsMatch(SERVER, "desk-prod")`, true},
		{"vscode", truncated, `IsMatch(SERVER, "prod$")`, true},
		{"vscode", truncated, `SERVER == "service-desk"`, false},
		{"vscode", truncated, `SERVER == "service-bus-prod"`, false},
		{"vscode", truncated, `SERVER == "service-desk-prod" and TOOL == "open_ticket"`, false},
		{"vscode", truncated, `IsMatch(SERVER, "^prod")`, false},
		{"vscode", "mcp_knowledge-bas_search", `IsMatch(SERVER, "service-desk-prod")`, false},
		{"vscode", "mcp_service-desk2_close", `SERVER == "service-desk-prod"`, true},
		{"vscode", "mcp_service-desk-2_close", `SERVER == "service-desk-prod"`, true},
		{"vscode", "mcp_desk12_close", `IsMatch(SERVER, "^desk$")`, true},
		{"vscode", "mcp_desk1_close", `SERVER == "desk"`, false},
		{"vscode", "mcp_desk_close", `SERVER == "desk-prod"`, false},
		{"vscode", "mcp_desk_close", `IsMatch(SERVER, "prod$")`, false},
		{"vscode", "mcp_my_desk_close", `SERVER == "My / Desk"`, true},
		{"vscode", "mcp_my_desk_close", `SERVER == "my-desk"`, false},
		{"vscode", "mcp_desk_" + strings.Repeat("a", 55), `TOOL == "` + strings.Repeat("a", 60) + `"`, true},
		{"copilot", "My-Desk-prod-close_ticket", `SERVER == "My Desk.prod" and TOOL == "close_ticket"`, true},
		{"codex", "mcp__help_desk__close_ticket", `SERVER == "help-desk" and TOOL == "close-ticket"`, true},
		{"codex", "mcp__help_desk__close_ticket", `SERVER == "help-desk-prod"`, false},
		{"hermes", "mcp__help_desk__close", `SERVER == "help-desk"`, true},
		{"hermes", "mcp_help_desk_close", `SERVER == "help-desk" and TOOL == "close"`, true},
		{"openclaw", "help-desk-2__close", `SERVER == "help desk"`, true},
		{"claude-code", "mcp__My_Desk__close", `SERVER == "My Desk" and TOOL == "close"`, true},
		{"claude-code", "mcp__My_Desk__close", `SERVER == "my desk"`, false},
	} {
		assert.Equal(t, c.expected, isMCPCallDenied(t, c.sender, c.toolName, c.when), "%s %s: %s", c.sender, c.toolName, c.when)
	}
}

func TestRulesMatchAnyServerNameInVSCode(t *testing.T) {
	random, alphabet := rand.New(rand.NewPCG(1, 2)), []rune("abcXYZ019 -._/:(é")
	replaced := regexp.MustCompile(`[^a-z0-9_.-]+`)
	for range 100 {
		name := make([]rune, 1+random.IntN(24))
		for i := range name {
			name[i] = alphabet[random.IntN(len(alphabet))]
		}
		encoded, number := replaced.ReplaceAllString(strings.ToLower(string(name)), "_"), []string{"", "2", "13"}[random.IntN(3)]
		toolName := "mcp_" + encoded[:min(len(encoded), 13-len(number))] + number + "_close"
		when := fmt.Sprintf(`SERVER == %q and IsMatch(SERVER, %q)`, string(name), "^"+regexp.QuoteMeta(string(name))+"$")
		assert.True(t, isMCPCallDenied(t, "vscode", toolName, when), "%s: %s", toolName, when)
	}
}

func TestDecodedMCPNameIsNeitherRecordedNorPassed(t *testing.T) {
	when := claimPaths.Replace(`SERVER == "service-desk-prod"`)
	call := newHookCall(t, "copilot", fmt.Sprintf(mcpPayloads["vscode"], "mcp_service-desk-_close"), nil)
	response := call.applyPolicy(compilePolicy(t, newNamedRule("a", "pass", schema.BeforeMCPExecution, when), newNamedRule("b", "deny", schema.BeforeMCPExecution, when)))
	require.Contains(t, response, "Denied by agentaudit rule b.")
	require.Contains(t, string(formattest.FormatLines(call.logs)), `"mcp_server_name": "service-desk-"`)
}

func FuzzMCPNames(f *testing.F) {
	f.Add("mcp_service-desk-_close", `(?i)^service-.*\d+$`)
	f.Fuzz(func(t *testing.T, toolName, expression string) {
		if _, err := regexp.Compile(expression); err != nil || claimPaths.Replace(expression) != expression ||
			strings.ContainsFunc(toolName+expression, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Skip("not a valid rule or payload")
		}
		// A panic or an evaluation error fails it.
		isMCPCallDenied(t, "vscode", toolName, fmt.Sprintf(`IsMatch(SERVER, %q)`, expression))
	})
}
