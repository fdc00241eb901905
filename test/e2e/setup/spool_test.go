//go:build linux

package setup

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

// spoolEvent makes the hook spool a payload whether or not a collector runs, through a mistyped option.
func (m machine) spoolEvent(agent, secret string, args ...string) {
	payload := fmt.Sprintf(`{"session_id":"s","hook_event_name":"SessionEnd","transcript":%q}`, secret)
	require.Contains(m, m.collector.Hook(payload, append([]string{agent, "--mistyped"}, args...)...).Stderr, "--mistyped")
}

func TestUninstallDeliversTheSpoolOfARegisteredCollector(t *testing.T) {
	m := newMachine(t)
	m.collector.Start()
	// The collector does not drain the spool of another home directory by itself.
	hookHome := t.TempDir()
	route := []string{"--home", hookHome, "--socket", m.collector.Socket()}
	m.run(0, append([]string{"install", "codex"}, route...)...)
	m.spoolEvent("codex", "PLANTED", route...)
	m.spoolEvent("codex", "PLANTED", route...)
	m.run(0, "uninstall", "--dry-run")
	require.Contains(t, m.listFiles(hookHome), "PLANTED")

	require.Regexp(t, `spool: events sent to the collector from .*: 2\n`, m.run(0, "uninstall"))
	require.Empty(t, m.listFiles(hookHome))
	records := m.collector.Records()
	require.Equal(t, []string{"true", "true"}, records.WithEvent("agent.session_end").Texts("via", "delayed"))
	require.Empty(t, records.WithEvent("collector.gap"))
}

func TestUninstallDeletesUndeliverablePayloadsAndRecordsTheLoss(t *testing.T) {
	m := newMachine(t)
	c := m.collector
	c.Start()
	m.run(0, "install", "codex", "gemini-cli")
	c.Stop()
	m.spoolEvent("codex", "PLANTED-codex")
	m.spoolEvent("gemini-cli", "PLANTED-gemini")
	m.spoolEvent("draft", "PLANTED-draft")
	m.spoolEvent("codex", "PLANTED-earlier-collector", "--socket", filepath.Join(m.root, "gone.sock"))
	require.NoError(t, os.WriteFile(filepath.Join(c.Home, "spool", "local", "partial"), []byte("PLANTED-partial"), 0o600))

	require.Regexp(t, `spool: deleted .*local: 1\.`, m.run(0, "uninstall", "codex"))
	remaining := m.listFiles(c.Home)
	require.NotRegexp(t, `PLANTED-(codex|earlier|partial)`, remaining)
	require.Regexp(t, `(?s)PLANTED-gemini.*PLANTED-draft`, remaining)

	require.Regexp(t, `spool: deleted .*local: 2\.`, m.run(0, "uninstall"))
	require.NotContains(t, m.listFiles(c.Home), "PLANTED")

	c.Start()
	rig.WaitUntil(t, "the losses to be reported", func() bool {
		entries, _ := os.ReadDir(filepath.Join(c.Home, "spool", "local"))
		return len(entries) == 0
	})
	require.ElementsMatch(t, []string{`{"cause": "hook_uninstalled", "lost": 3}`, `{"cause": "spool_damaged", "lost": 1}`},
		c.Records().WithEvent("collector.gap").Texts("what"))
}
