package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

func TestCopySaysWhenVerifyWouldStillReadTheSource(t *testing.T) {
	t.Parallel()
	c, target := rig.StartCollector(t), t.TempDir()
	c.Stop()
	out := c.Agentaudit("copy", "--to", target)
	require.Zero(t, out.Exit, out.Stderr)
	require.Contains(t, out.Stderr, "agentaudit verify --store "+target)

	require.NoError(t, os.WriteFile(filepath.Join(c.Home, "config.yaml"), []byte("exporters: {worm: {store: '"+target+"'}}"), 0o600))
	out = c.Agentaudit("copy", "--to", target)
	require.Zero(t, out.Exit, out.Stderr)
	require.Empty(t, out.Stderr)
}
