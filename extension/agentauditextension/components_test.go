package agentauditextension

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/exporter/exportertest"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/collector/processor/processortest"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/receivertest"

	"github.com/agentaudit/agentaudit/exporter/wormexporter"
	"github.com/agentaudit/agentaudit/internal/collector/coordinator/coordinatortest"
	"github.com/agentaudit/agentaudit/processor/claimsprocessor"
	"github.com/agentaudit/agentaudit/processor/correlateprocessor"
	"github.com/agentaudit/agentaudit/processor/hashchainprocessor"
	"github.com/agentaudit/agentaudit/processor/identityprocessor"
	"github.com/agentaudit/agentaudit/processor/policyprocessor"
	"github.com/agentaudit/agentaudit/processor/redactprocessor"
	"github.com/agentaudit/agentaudit/receiver/agenthookreceiver"
	"github.com/agentaudit/agentaudit/receiver/gatewaylogreceiver"
	"github.com/agentaudit/agentaudit/receiver/hosteventreceiver"
	"github.com/agentaudit/agentaudit/receiver/wormreceiver"
)

// runForEachComponent runs test with a constructor for each component that depends on the extension.
func runForEachComponent(t *testing.T, test func(t *testing.T, createComponent func() component.Component)) {
	run := func(name string, create func() (component.Component, error)) {
		t.Run(name, func(t *testing.T) {
			test(t, func() component.Component {
				created, err := create()
				require.NoError(t, err)
				return created
			})
		})
	}
	for _, f := range []receiver.Factory{
		agenthookreceiver.NewFactory(), gatewaylogreceiver.NewFactory(), hosteventreceiver.NewFactory(), wormreceiver.NewFactory(),
	} {
		run(f.Type().String(), func() (component.Component, error) {
			return f.CreateLogs(t.Context(), receivertest.NewNopSettings(f.Type()), f.CreateDefaultConfig(), consumertest.NewNop())
		})
	}
	for _, f := range []processor.Factory{
		claimsprocessor.NewFactory(), identityprocessor.NewFactory(), correlateprocessor.NewFactory(),
		policyprocessor.NewFactory(), redactprocessor.NewFactory(), hashchainprocessor.NewFactory(),
	} {
		run(f.Type().String(), func() (component.Component, error) {
			return f.CreateLogs(t.Context(), processortest.NewNopSettings(f.Type()), f.CreateDefaultConfig(), consumertest.NewNop())
		})
	}
	run("worm_exporter", func() (component.Component, error) {
		f := wormexporter.NewFactory()
		return f.CreateLogs(t.Context(), exportertest.NewNopSettings(f.Type()), f.CreateDefaultConfig())
	})
}

func TestComponentsRequireTheExtension(t *testing.T) {
	runForEachComponent(t, func(t *testing.T, createComponent func() component.Component) {
		stateDirectory := filepath.Join(t.TempDir(), "state")
		t.Setenv("AGENTAUDIT_HOME", stateDirectory)
		c := createComponent()
		require.ErrorContains(t, c.Start(t.Context(), componenttest.NewNopHost()), "the agentaudit extension is not running")
		require.NoError(t, c.Shutdown(t.Context()))
		require.NoDirExists(t, stateDirectory)
	})
}

func TestShutdownIsIdempotent(t *testing.T) {
	runForEachComponent(t, func(t *testing.T, createComponent func() component.Component) {
		host := coordinatortest.NewHost(t)
		c := createComponent()
		require.NoError(t, c.Start(t.Context(), host))
		require.NoError(t, c.Shutdown(t.Context()))
		require.NoError(t, c.Shutdown(t.Context()))
	})
}
