package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

// Two users of one agent send one session id to a real collector.
func TestSessionBelongsToItsVerifiedUser(t *testing.T) {
	t.Parallel()
	issuer, address := rig.NewIssuer(t), rig.FreeAddress(t)
	c := rig.StartCollector(t, "local.yaml", issuer.Config(),
		fmt.Sprintf("receivers: {agent_hook: {http: {endpoint: %q, auth: {authenticator: oidc}}}}", address))
	sendHook := func(user, members string) {
		status, response := rig.Post(t, http.DefaultClient, "http://"+address+"/v1/hooks/claude-code", `{"session_id":"shared",`+members+`}`,
			"Authorization", "Bearer "+issuer.Token(`{"sub":"`+user+`","act":{"sub":"bot"}}`))
		require.Equal(t, http.StatusOK, status, response)
	}
	sendHook("alice", `"hook_event_name":"SubagentStart","agent_id":"a1","agent_type":"reviewer"`)
	sendHook("alice", `"hook_event_name":"PreToolUse","tool_use_id":"c1","tool_name":"Glob","tool_input":{}`)
	sendHook("bob", `"hook_event_name":"PostToolUse","tool_use_id":"c1","tool_name":"Glob","tool_input":{},"tool_response":{}`)
	sendHook("bob", `"hook_event_name":"PreToolUse","tool_use_id":"c2","tool_name":"Grep","tool_input":{},"agent_id":"a1"`)
	records := c.Records()

	t.Run("list", func(t *testing.T) {
		list := requireExitStatus(t, c, 0, "show", "--user", "alice")
		require.Contains(t, list, "Glob")
		require.NotContains(t, list, "Grep")
	})
	t.Run("timeline", func(t *testing.T) {
		require.Contains(t, requireExitStatus(t, c, 2, "show", "shared"), `--owner alice or --owner bob`)
		require.Contains(t, requireExitStatus(t, c, 0, "show", "shared", "--owner", "alice"), "call Glob → none")
	})
	t.Run("proof", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "session.proof")
		requireExitStatus(t, c, 2, "prove", "--session", "shared", "-o", path)
		require.Contains(t, requireExitStatus(t, c, 0, "prove", "--session", "shared", "--owner", "alice", "-o", path), "records: 2")
		proof, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NotContains(t, string(proof), `\"bob\"`)
	})
	t.Run("decoder state", func(t *testing.T) {
		require.Equal(t, []string{"reviewer"}, records.WithEvent("agent.subagent_start").Texts("attributes", "gen_ai.agent.name"))
		require.Equal(t, []string{"", ""}, records.WithEvent("agent.before_tool_use").Texts("attributes", "gen_ai.agent.name"))
	})
}

func TestFiltersMatchAssertedNames(t *testing.T) {
	t.Parallel()
	c := rig.StartCollector(t)
	status, response := c.Post("/v1/hooks/draft",
		`{"event":"agent.session_start","what":{"session_id":"run-1"},"who":{"on_behalf_of":"Lead@example.com","actor":"planner"}}`)
	require.Equal(t, http.StatusOK, status, response)
	c.Stop()
	for _, args := range [][]string{{"log", "--user", "lead@example.com"}, {"show", "--user", "lead@*"}, {"log", "--actor", "planner"}} {
		require.Regexp(t, `run-1 .* \(asserts Lead@example.com\)`, requireExitStatus(t, c, 0, args...), args)
	}
	require.NotContains(t, requireExitStatus(t, c, 0, "log", "--user", "other@example.com"), "run-1")
}
