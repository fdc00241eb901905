//go:build real && linux

// Package agents runs the real agent programs, set up by `agentaudit install`,
// against a scripted model.
package agents

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/cli/doctor"
	"github.com/agentaudit/agentaudit/test/rig"
	"github.com/agentaudit/agentaudit/test/rig/agentcli"
)

func TestMain(m *testing.M) { os.Exit(agentcli.Main(m)) }

// An auditedAgent agent has hooks that send to its collector.
type auditedAgent struct {
	*agentcli.Agent
	t         *testing.T
	collector *rig.Collector
}

func startAuditedAgent(t *testing.T, name string, c *rig.Collector) auditedAgent {
	a := auditedAgent{agentcli.New(t, rig.Tools(), name), t, c}
	// The longest timeout, so that a busy machine is not mistaken for a hung collector.
	out := a.agentaudit("install", name, "--home", c.Home, "--timeout", "10s")
	require.Zero(t, out.Exit, out.Stderr)
	if name == "codex" {
		a.trustHooks()
	}
	return a
}

func (a auditedAgent) agentaudit(args ...string) rig.Result {
	cmd := a.collector.Command("agentaudit", args...)
	cmd.Dir, cmd.Env = a.Work, a.Env
	return rig.Run(a.t, cmd, "")
}

// trustHooks does what the user does in Codex's /hooks.
func (a auditedAgent) trustHooks() {
	out := a.agentaudit("doctor", "codex")
	require.Contains(a.t, out.Stdout, "FAIL  codex: Codex skips these hooks until you trust them")

	hooks, err := doctor.ListCodexHooks(a.Command("app-server"))
	require.NoError(a.t, err)
	require.NotEmpty(a.t, hooks)
	config, err := os.OpenFile(filepath.Join(a.Home, ".codex", "config.toml"), os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(a.t, err)
	for _, h := range hooks {
		require.Equal(a.t, "untrusted", h.TrustStatus)
		fmt.Fprintf(config, "\n[hooks.state.%q]\ntrusted_hash = %q\n", h.Key, h.CurrentHash)
	}
	require.NoError(a.t, config.Close())

	out = a.agentaudit("doctor", "codex")
	require.Zero(a.t, out.Exit, out.Stdout)
}
