// Package coordinatortest provides a host on which a single component can start.
package coordinatortest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"

	"github.com/agentaudit/agentaudit/internal/collector/configcheck"
	"github.com/agentaudit/agentaudit/internal/collector/coordinator"
	"github.com/agentaudit/agentaudit/internal/platform/statedir"
)

type host struct {
	component.StartFunc
	coordinator.Coordinator
}

// NewHost returns a host with a Coordinator for an empty configuration, and points
// AGENTAUDIT_HOME at a temporary directory that contains an empty store.
func NewHost(t *testing.T) component.Host {
	directory, err := os.MkdirTemp("", "aa") // t.TempDir can exceed the length limit of a socket path.
	require.NoError(t, err)
	t.Setenv("AGENTAUDIT_HOME", directory)
	require.NoError(t, os.Mkdir(filepath.Join(directory, statedir.Store), 0o700))
	h := new(host)
	h.Config = configcheck.FromEffective(confmap.New())
	t.Cleanup(func() { require.NoError(t, errors.Join(h.Shutdown(context.Background()), os.RemoveAll(directory))) })
	return h
}

func (h *host) GetExtensions() map[component.ID]component.Component {
	return map[component.ID]component.Component{component.MustNewID(coordinator.ExtensionID): h}
}
