package agentauditextension

import (
	"context"
	"os"
	"path/filepath"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/extension/extensioncapabilities"
	"go.opentelemetry.io/collector/receiver/receivertest"

	"github.com/agentaudit/agentaudit/internal/collector/coordinator"
	"github.com/agentaudit/agentaudit/receiver/agenthookreceiver"
)

const effectiveConfig = `
receivers:
  host_event: {sensor: {from_hooks: true}}
  host_event/logs: {sensor: null}
  host_event/unused: {sensor: {from_hooks: true}}
processors:
  correlate: {lookback: 7s}
  redact: {content: [{claims: [prompt]}]}
service:
  pipelines:
    logs: {receivers: [host_event, host_event/logs], processors: [claims, identity, correlate, redact, hashchain], exporters: [worm]}
`

// notifyConfig passes effectiveConfig, followed by suffix, to a new extension.
func notifyConfig(t *testing.T, suffix string) (*auditExtension, error) {
	t.Setenv("AGENTAUDIT_HOME", t.TempDir())
	retrieved, err := confmap.NewRetrievedFromYAML([]byte(effectiveConfig + suffix))
	require.NoError(t, err)
	conf, err := retrieved.AsConf()
	require.NoError(t, err)
	e := new(auditExtension)
	t.Cleanup(func() { require.NoError(t, e.Shutdown(context.Background())) })
	return e, e.NotifyConfigSnapshot(t.Context(), extensioncapabilities.NewConfigSnapshot(conf, nil))
}

func TestStartSettings(t *testing.T) {
	e, err := notifyConfig(t, "")
	require.NoError(t, err)
	key, err := coordinator.LoadDigestKey("")
	require.NoError(t, err)
	require.Len(t, e.StartSettings, 3)
	require.Equal(t, map[string][]string{"digest_key": {key.ID()}, "content": {"prompt"}}, e.StartSettings["redact"])
	require.Equal(t, []string{"7s"}, e.StartSettings["correlate"]["lookback"])
	require.Equal(t, []string{"true"}, e.StartSettings["host_event"]["from_hooks"])
}

func TestUnsafeSnapshotIsRejected(t *testing.T) {
	_, err := notifyConfig(t, "    logs/2: {receivers: [agent_hook], processors: [claims, identity, batch, redact, hashchain], exporters: [worm]}")
	require.ErrorContains(t, err, "batch may acknowledge")
	require.NoDirExists(t, filepath.Join(os.Getenv("AGENTAUDIT_HOME"), "keys"))
}

func TestMemoryLimitAppliesOnlyToDedicatedCollector(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "")
	initialLimit := debug.SetMemoryLimit(-1)
	factory := agenthookreceiver.NewFactory()
	_, err := factory.CreateLogs(t.Context(), receivertest.NewNopSettings(factory.Type()), factory.CreateDefaultConfig(), consumertest.NewNop())
	require.NoError(t, err)
	require.Equal(t, initialLimit, debug.SetMemoryLimit(-1), "after creating a receiver")

	_, err = notifyConfig(t, "    traces: {receivers: [otlp], exporters: [debug]}")
	require.NoError(t, err)
	require.Equal(t, initialLimit, debug.SetMemoryLimit(-1), "with an unrelated pipeline")

	e, err := notifyConfig(t, "")
	require.NoError(t, err)
	require.EqualValues(t, 340<<20, debug.SetMemoryLimit(-1))
	require.NoError(t, e.Shutdown(t.Context()))
	require.Equal(t, initialLimit, debug.SetMemoryLimit(-1), "after Shutdown")
}
