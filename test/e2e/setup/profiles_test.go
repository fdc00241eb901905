//go:build linux

package setup

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryHermesProfileIsInstalledAndChecked(t *testing.T) {
	m := newMachine(t)
	m.collector.Start()
	const consent, coder = "hooks_auto_accept: true\n", ".hermes/profiles/coder/config.yaml"
	m.write(".hermes/config.yaml", consent)
	m.run(0, "install", "hermes")
	m.run(0, "doctor", "hermes")

	m.write(coder, "model: m\n")
	m.write(".hermes/active_profile", "coder\n")
	require.Contains(t, m.run(1, "doctor"), "FAIL  hermes: no hook is registered in profile coder")

	// Two profiles can share a file, and HERMES_HOME can name a profile.
	linked := filepath.Join(m.home, ".hermes", "profiles", "linked")
	require.NoError(t, os.Mkdir(linked, 0o700))
	require.NoError(t, os.Symlink("../coder/config.yaml", filepath.Join(linked, "config.yaml")))
	m.collector.Env = append(m.collector.Env, "HERMES_HOME="+linked)
	require.Contains(t, m.run(0, "install", "hermes"), "-p coder --accept-hooks")
	require.Contains(t, m.read(coder), "pre_tool_call")
	require.Contains(t, m.run(1, "doctor"), "-p coder --accept-hooks")
	m.write(coder, consent+m.read(coder))
	m.run(0, "doctor")

	m.run(0, "uninstall", "hermes")
	require.Equal(t, consent, m.read(".hermes/config.yaml"))
	require.Equal(t, consent+"model: m\n", m.read(coder))
}
