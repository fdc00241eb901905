package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

func TestEdgeKeepsSegmentsThatALogCollectorRejects(t *testing.T) {
	t.Parallel()
	ca, address := rig.NewCA(t), rig.FreeAddress(t)
	start := func(name string, configs ...string) *rig.Collector {
		c := rig.NewCollector(t, configs...)
		c.Env = append(c.Env, "AGENTAUDIT_NAME="+name, "AGENTAUDIT_TLS="+ca.Issue(name), "AGENTAUDIT_WRITER="+address)
		c.Start()
		return c
	}
	const listener = `receivers: {otlp: {protocols: {grpc: {endpoint: "${env:AGENTAUDIT_WRITER}", tls: {
  cert_file: "${env:AGENTAUDIT_TLS}/tls.crt", key_file: "${env:AGENTAUDIT_TLS}/tls.key", client_ca_file: "${env:AGENTAUDIT_TLS}/ca.crt"}}}}}`
	wrong := start("central", "local.yaml", listener, "service: {pipelines: {logs: {receivers: [otlp]}}}")
	edge := start("desk-7", "edge.yaml", "processors: {hashchain: {seal_after: 50ms}}")
	edge.Post("/v1/hooks/draft", formatDraftCall("kept"))
	rig.WaitUntil(t, "the rejection", func() bool { return strings.Contains(edge.Log(), "send those to a writer") })
	require.Empty(t, wrong.Records().WithEvent("gateway."))

	writer := start("writer", "local.yaml", listener, "service: {pipelines: {logs: {receivers: [otlp], processors: []}}}")
	edge.Stop()
	edge.Start() // A new connection skips gRPC's backoff.
	edge.Stop()
	require.Len(t, writer.Records().WithEvent("agent.before_tool_use"), 1)
}
