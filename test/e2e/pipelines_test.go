package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

func TestSecondPipelineKeepsDenial(t *testing.T) {
	t.Parallel()
	directory := rig.TempDir(t)
	config := fmt.Sprintf(`
processors:
  hashchain/second: {directory: %q, keys: %q}
exporters:
  worm/second: {store: %q}
service:
  pipelines:
    logs/second:
      receivers: [agent_hook]
      processors: [claims, identity, redact, hashchain/second]
      exporters: [worm/second]
`, filepath.Join(directory, "journal"), filepath.Join(directory, "keys"), filepath.Join(directory, "store"))
	c := rig.NewCollector(t, "local.yaml", "policy.example.yaml", config)
	// The Collector orders a receiver's pipelines randomly at each start.
	const startCount = 6
	for range startCount {
		c.Start()
		_, response := c.Post("/v1/hooks/claude-code", `{"session_id":"s","hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"git push --force origin main"}}`)
		require.Contains(t, response, `"permissionDecision":"deny"`)
		c.Stop()
	}
	require.Len(t, rig.ReadStore(t, filepath.Join(directory, "store")).WithEvent("agent.before_tool_use"), startCount)
}

func TestInvalidRecordDoesNotStopTailedFile(t *testing.T) {
	t.Parallel()
	const entry = `{"x-request-id":"%s","method":"GET","path":"/","response_code":200}` + "\n"
	path := rig.WriteFile(t, "access.log", fmt.Sprintf(entry+entry, "repaired", "valid"))
	g := rig.StartGateways(t, fmt.Sprintf(`
receivers:
  gateway_log: {files: [{format: envoy, include: [%q]}]}
processors:
  hashchain: {seal_after: 50ms}
  transform:
    log_statements:
      - set(log.attributes["agentaudit.where"]["when"], "now") where log.body["request_id"] == "repaired"
service: {pipelines: {logs: {processors: [claims, identity, policy, transform, redact, hashchain]}}}
`, path))
	rig.WaitUntil(t, "the records", func() bool { return len(rig.ReadStore(t, g.Store()).WithEvent("gateway.")) > 0 })
	records := g.Records()
	require.Equal(t, []string{"repaired", "valid"}, slices.Compact(records.WithEvent("gateway.").Texts("what", "request_id")))
	require.Equal(t, []string{"record_invalid"}, records.WithEvent("collector.gap").Texts("what", "cause"))
	require.Zero(t, g.Agentaudit("verify").Exit)
}
