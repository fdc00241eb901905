package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

func TestValidateWritesNoState(t *testing.T) {
	t.Parallel()
	c := rig.NewCollector(t)
	result := rig.Run(t, c.Command("otelcol-agentaudit", "validate", "--config", rig.Root("config", "local.yaml")), "")
	require.Zero(t, result.Exit, result.Stderr)
	require.NoDirExists(t, c.Home)
}

func TestUnsafeInputIsRejectedByValidateAndStart(t *testing.T) {
	t.Parallel()
	for expectedError, config := range map[string]string{
		"filter comes before policy": `
processors: {filter: {logs: {log_record: ['log.body["tool_name"] == "Bash"']}}}
service: {pipelines: {logs: {processors: [claims, identity, filter, policy, redact, hashchain]}}}`,
		"transform comes before policy": `
processors: {transform: {log_statements: ['delete_key(log.body, "command")']}}
service: {pipelines: {logs: {processors: [claims, identity, transform, policy, redact, hashchain]}}}`,
		"kafka reads from a broker without authentication": `
receivers: {kafka: {brokers: ["` + rig.FreeAddress(t) + `"], initial_offset: earliest, message_marking: {after: true}, error_backoff: {enabled: true}}}
service: {pipelines: {logs: {receivers: [agent_hook, kafka]}}}`,
	} {
		t.Run(expectedError, func(t *testing.T) {
			c := rig.NewCollector(t, "local.yaml", config)
			result := rig.Run(t, c.Command("otelcol-agentaudit", "validate",
				"--config", rig.Root("config", "local.yaml"), "--config", rig.WriteFile(t, "config.yaml", config)), "")
			require.NotZero(t, result.Exit)
			require.Contains(t, result.Stderr, expectedError)
			require.False(t, c.TryStart())
			require.Contains(t, c.Log(), expectedError)
		})
	}
}
