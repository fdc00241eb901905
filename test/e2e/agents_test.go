package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/test/rig"
)

// The payloads in these tests follow the vendors' documentation and source.

func getAgentCasePath(name string) string { return rig.Root("test", "e2e", "testdata", "agents", name) }

func readAgentCase(t *testing.T, name string) string {
	text, err := os.ReadFile(getAgentCasePath(name))
	require.NoError(t, err)
	return string(text)
}

// An agentCase is one hook call, with the expected response and record.
type agentCase struct {
	name, format, payload string
	// response is a regular expression.
	response string
	// event selects the record, and members maps its slash-separated paths to their expected text.
	event   string
	members map[string]string
}

// runAgentCases sends each case with its index as its id, and checks the stored records.
func runAgentCases(t *testing.T, c *rig.Collector, cases []agentCase) {
	responses := make([]string, len(cases))
	for i, tc := range cases {
		var status int
		status, responses[i] = c.Post("/v1/hooks/"+tc.format, tc.payload, "Agentaudit-Id", fmt.Sprint("case-", i))
		require.Equal(t, 200, status, responses[i])
	}
	records := c.Records()
	for i, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			assert.Regexp(t, tc.response, responses[i])
			matching := slices.DeleteFunc(records.WithEvent("agent."+tc.event), func(r jsonvalue.Value) bool { return r.Get("id").Str() != fmt.Sprint("case-", i) })
			if tc.members == nil {
				require.Empty(t, matching)
				return
			}
			require.Len(t, matching, 1)
			for path, expected := range tc.members {
				assert.Equal(t, expected, matching[0].Get(strings.Split(path, "/")...).Text(), path)
			}
		})
	}
}

func expectDecision(action, rule, requested, cause string) map[string]string {
	return map[string]string{"decision/action": action, "decision/rule": rule, "decision/wanted": requested, "decision/cause": cause}
}

const (
	hermesToolCall   = `{"hook_event_name":"pre_tool_call","session_id":"h","tool_name":%q,"tool_input":%s}`
	vsCodeToolCall   = `{"hook_event_name":"PreToolUse","session_id":"v","tool_use_id":"t","tool_name":%q,"tool_input":%s}`
	openClawToolCall = `{"hook":"before_tool_call","ctx":{"sessionId":"o"},"event":{"toolName":%q,"params":%s}}`
	copilotToolCall  = `{"sessionId":"c","toolName":%q,"toolArgs":%s}`
)

func TestAgentCasesUnderTheExamplePolicy(t *testing.T) {
	t.Parallel()
	const command, mcp = "before_command_execution", "before_mcp_execution"
	askDenied := expectDecision("deny", "confirm-ticket-changes", "ask", "unsupported")
	pushDenied := map[string]string{"decision/action": "deny", "decision/rule": "no-force-push", "what/command": "git push origin main --force"}
	c := rig.StartCollector(t, "local.yaml", "policy.example.yaml", "processors: {redact: {content: [{claims: [command]}]}}")
	runAgentCases(t, c, []agentCase{
		{"cursor-usage", "cursor", readAgentCase(t, "cursor-usage.json"), `^\{\}$`, "after_model_response", map[string]string{
			"what/usage/input_tokens": "1200", "what/usage/output_tokens": "40", "what/usage/cache_read_input_tokens": "1000",
			"attributes/gen_ai.usage.input_tokens": "1200",
		}},
		{"cursor-mcp-error", "cursor", readAgentCase(t, "cursor-mcp-error.json"), `^\{\}$`, "after_mcp_execution", map[string]string{"attributes/error.type": "tool_error"}},
		{"cursor-ask", "cursor", readAgentCase(t, "cursor-ask.json"), `"permission":"deny"`, mcp, askDenied},
		// A release with this naming ignores an ask.
		{"hermes-old-mcp", "hermes", readAgentCase(t, "hermes-old-mcp.json"), `"action":"block"`, mcp, askDenied},
		{"hermes-ask", "hermes", fmt.Sprintf(hermesToolCall, "mcp__desk__close_ticket", `{}`), `"action":"block"`, mcp, askDenied},
		{"vscode-withhold", "copilot", readAgentCase(t, "vscode-withhold.json"), `^\{\}$`, "after_tool_use", expectDecision("none", "aws-keys-in-results", "mask", "unsupported")},
		{"vscode-send-to-terminal", "copilot", readAgentCase(t, "vscode-send-to-terminal.json"), `"deny"`, command, pushDenied},
		{"vscode-run-task", "copilot", readAgentCase(t, "vscode-run-task.json"), `"deny"`, command, pushDenied},
		{"vscode-task-arguments", "copilot", fmt.Sprintf(vsCodeToolCall, "create_and_run_task", `{"workspaceFolder":"/w","task":{"command":"git","args":["push","a b","--force"]}}`),
			`"deny"`, command, map[string]string{"what/command": "git push 'a b' --force", "what/cwd": "/w"}},
		{"hermes-submit", "hermes", fmt.Sprintf(hermesToolCall, "process", `{"action":"submit","data":"git push origin main --force"}`), `"block"`, command, pushDenied},
		{"openclaw-write", "openclaw", fmt.Sprintf(openClawToolCall, "process", `{"action":"write","data":"git push origin main --force\r\n"}`), `"block"`, command, pushDenied},
		{"openclaw-paste", "openclaw", fmt.Sprintf(openClawToolCall, "process", `{"action":"paste","text":"git push origin main --force"}`), `"block"`, command, pushDenied},
		{"openclaw-keys", "openclaw", fmt.Sprintf(openClawToolCall, "process", `{"action":"send-keys","literal":"git push origin","hex":["0x20"],"keys":["main","Space","--force","C-e","Enter"]}`),
			`"block"`, command, pushDenied},
		{"copilot-write-bash", "copilot/preToolUse", fmt.Sprintf(copilotToolCall, "write_bash", `{"shellId":"1","input":"git push origin main --force{enter}"}`), `"deny"`, command, pushDenied},
		{"polling-is-no-command", "hermes", fmt.Sprintf(hermesToolCall, "process", `{"action":"poll"}`), `^\{\}$`, command, nil},
		{"hermes-profile-is-protected", "hermes", fmt.Sprintf(hermesToolCall, "write_file", `{"path":"/home/u/.hermes/profiles/coder/config.yaml","content":"{}"}`),
			`"block"`, "before_tool_use", expectDecision("deny", "protect-audit", "", "")},
	})
}

func TestAgentCasesUnderOtherActions(t *testing.T) {
	t.Parallel()
	c := rig.StartCollector(t, "local.yaml", `
processors:
  policy:
    rules:
      - {name: mask, events: [agent.before_tool_use], action: mask, pattern: SECRET}
      - {name: context, events: [agent.before_prompt_submit], action: add_context, text: NOTE}
      - {name: resume, events: [agent.agent_completion], action: continue, text: NOTE}
`)
	const finalize = `{"hook":"before_agent_finalize","ctx":{"sessionId":"o","runId":%q},"event":{"stopHookActive":false,"messages":%s}}`
	maskDenied := expectDecision("deny", "mask", "mask", "unsupported")
	runAgentCases(t, c, []agentCase{
		{"vscode-mask", "copilot", fmt.Sprintf(vsCodeToolCall, "run_in_terminal", `{"command":"echo SECRET"}`),
			`"updatedInput":\{"command": "echo \[masked\]"\}`, "before_tool_use", expectDecision("mask", "mask", "", "")},
		{"vscode-mask-unknown-schema", "copilot", fmt.Sprintf(vsCodeToolCall, "mcp_desk_get", `{"id":"SECRET"}`), `"deny"`, "before_tool_use", maskDenied},
		{"vscode-context", "copilot/userPromptSubmitted", `{"session_id":"v","hook_event_name":"UserPromptSubmit","prompt":"p"}`,
			`"additionalContext":"NOTE"`, "before_prompt_submit", expectDecision("add_context", "context", "", "")},
		{"hermes-mask", "hermes", fmt.Sprintf(hermesToolCall, "terminal", `{"command":"echo SECRET"}`), `"action":"block"`, "before_tool_use", maskDenied},
		{"openclaw-continue", "openclaw", fmt.Sprintf(finalize, "a", `[]`), `"revise"`, "agent_completion", expectDecision("continue", "resume", "", "")},
		{"openclaw-continue-once", "openclaw", fmt.Sprintf(finalize, "a", `[]`), `^\{\}$`, "agent_completion", expectDecision("", "", "", "")},
		{"openclaw-side-effect", "openclaw", fmt.Sprintf(finalize, "b", `[{"role":"toolResult","toolName":"exec"}]`),
			`^\{\}$`, "agent_completion", expectDecision("none", "resume", "continue", "unsupported")},
	})
}

func TestRuleMatchesServerNameThatVSCodeTruncates(t *testing.T) {
	t.Parallel()
	payload, denied := readAgentCase(t, "vscode-mcp-long-server.json"), expectDecision("deny", "no-ticket-changes", "", "")
	runAgentCases(t, rig.StartCollector(t, "local.yaml", getAgentCasePath("policy-long-server.yaml")), []agentCase{
		{"vscode-mcp-long-server", "copilot", payload, `"deny"`, "before_mcp_execution", denied},
		{"numbered", "copilot", strings.Replace(payload, "desk-_", "desk2_", 1), `"deny"`, "before_mcp_execution", denied},
		{"other-server", "copilot", strings.Replace(payload, "desk-_", "mesh-_", 1), `^\{\}$`, "before_mcp_execution", expectDecision("", "", "", "")},
	})
}

func TestCursorSubagentBelongsToItsParentSession(t *testing.T) {
	t.Parallel()
	c := rig.StartCollector(t)
	// The last payload does not name the parent.
	lines := readAgentCase(t, "cursor-subagent.jsonl") + `{"conversation_id":"child-9","hook_event_name":"beforeShellExecution","command":"ls"}`
	require.Zero(t, c.Agentaudit("import", "cursor", rig.WriteFile(t, "cursor.jsonl", lines)).Exit)
	records := c.Records().WithEvent("agent.before_")
	assert.Equal(t, []string{"parent-1", "parent-1"}, records.Texts("where", "session_id"))
	assert.Equal(t, []string{"subagent:tool_1", "subagent:tool_1"}, records.Texts("who", "actor"))
	assert.Equal(t, []string{"explore", "explore"}, records.Texts("attributes", "gen_ai.agent.name"))
}

func TestHookDoesNotWithholdInVSCodeWhenFailingClosed(t *testing.T) {
	t.Parallel()
	c, payload := rig.StartCollector(t, "local.yaml", "policy.example.yaml"), readAgentCase(t, "vscode-withhold.json")
	// The response tells the hook that a rule covers results.
	c.Hook(fmt.Sprintf(vsCodeToolCall, "read_file", `{}`), "copilot")
	c.Kill()
	assert.Equal(t, "{}", c.Hook(payload, "copilot", "postToolUse", "--timeout", "300ms").Stdout)
	c.Start()
	require.Zero(t, c.Hook("", "--drain").Exit)
	assert.Equal(t, []string{""}, c.Records().WithEvent("agent.after_tool_use").Texts("decision"))
}
