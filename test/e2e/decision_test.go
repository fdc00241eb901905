package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

func TestOnlyLiveCallIsDecided(t *testing.T) {
	t.Parallel()
	const payload = `{"session_id":"s","hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"git push --force origin main"}}`
	c := rig.StartCollector(t, "local.yaml", "policy.example.yaml")
	c.Post("/v1/hooks/claude-code", payload)
	c.Post("/v1/hooks/claude-code", payload, "Agentaudit-Delayed", "2027-01-02T17:46:10Z")
	require.Zero(t, c.Agentaudit("import", "claude-code", rig.WriteFile(t, "calls.jsonl", payload)).Exit)
	require.Equal(t, []string{"deny", "", ""}, c.Records().WithEvent("agent.before_tool_use").Texts("decision", "action"))
}
