package e2e

import (
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/format/registry"
	"github.com/agentaudit/agentaudit/internal/schema"
	"github.com/agentaudit/agentaudit/test/rig"
)

func TestNoSenderReportsOutsideItsKinds(t *testing.T) {
	t.Parallel()
	g := rig.StartGateways(t)
	inputs := []string{
		`{"rule":"Falco internal: syscall event drop","hostname":"victim","output_fields":{"n_drops":9}}`,
		`{"rate_limit_info":{"number_of_dropped_process_events":9},"node_name":"victim"}`,
		`{"event":"collector.gap","what":{"cause":"source_dropped"}}`,
		`{"event":"host.unreadable","what":{}}`,
		`{"event":"host.process_exit","what":{"process_id":1}}`,
		"unreadable",
	}
	const sysmonGap = `<Event><System><Provider Name="Microsoft-Windows-Sysmon"/><EventID>255</EventID></System></Event>`
	exportOTLP(t, g, encodeResourceLogs("", sysmonGap))
	exported := 1
	for _, format := range registry.All {
		if format.Kind != schema.Gateway {
			exportOTLP(t, g, encodeResourceLogs(format.Name, inputs...))
			exported += len(inputs)
		}
		if format.Kind != schema.Gateway && format.Name != "draft" {
			status, _ := rig.Post(t, http.DefaultClient, g.URL(format.Name), inputs[0], "Authorization", "Bearer "+rig.GatewayToken)
			require.Equal(t, http.StatusNotFound, status, format.Name)
		}
		if format.Kind != schema.Agent {
			status, _ := g.Post("/v1/hooks/"+format.Name, inputs[0])
			require.Equal(t, http.StatusNotFound, status, format.Name)
		}
	}
	for _, input := range inputs {
		g.Push("draft", input)
		g.Post("/v1/hooks/draft", input)
	}

	records := g.Records()
	require.Empty(t, records.WithEvent("collector.gap"))
	require.Empty(t, records.WithEvent("host."))
	require.Equal(t, slices.Repeat([]string{"agent.unreadable"}, len(inputs)), records.WithEvent("agent.").Texts("event"))
	require.Equal(t, slices.Repeat([]string{"gateway.unreadable"}, exported+len(inputs)), records.WithEvent("gateway.").Texts("event"))
	require.Subset(t, []string{"otlp", "draft"}, records.WithEvent("gateway.").Texts("source"), "a record names a source of another kind")
}
