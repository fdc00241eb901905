package e2e

import (
	"encoding/json/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

// recordTwoSessions returns a stopped collector that has recorded the sessions "first-run" and "other-run".
func recordTwoSessions(t *testing.T) *rig.Collector {
	c := rig.StartCollector(t)
	for _, session := range []string{"first-run", "other-run", "first-run"} {
		status, responseBody := c.Post("/v1/hooks/claude-code", `{"session_id": "`+session+`", "hook_event_name": "SessionStart", "source": "startup"}`)
		require.Equal(t, 200, status, responseBody)
	}
	c.Stop()
	return c
}

func requireExitStatus(t *testing.T, c *rig.Collector, status int, args ...string) string {
	t.Helper()
	out := c.Agentaudit(args...)
	require.Equal(t, status, out.Exit, out.Stdout+out.Stderr)
	return out.Stdout + out.Stderr
}

func TestVerifyExitStatuses(t *testing.T) {
	t.Parallel()
	c, auditor := recordTwoSessions(t), rig.NewCollector(t)
	keys, saved := rig.WriteFile(t, "trusted.keys", c.Agentaudit("keys").Stdout), filepath.Join(t.TempDir(), "checkpoints")

	assert.Contains(t, requireExitStatus(t, c, 0, "verify"), "this machine's own key")
	assert.Contains(t, requireExitStatus(t, auditor, 0, "verify", "--store", c.Store()), "taken from the store unchecked")
	report := parseVerifyReport(t, requireExitStatus(t, auditor, 0, "verify", "--store", c.Store(), "--key", keys, "--json", "--save-checkpoints", saved))
	require.NotEmpty(t, report.Keys)
	assert.Equal(t, []any{true, 5, []map[string]any{}, "given", "none"},
		[]any{report.OK, report.Records, report.Findings, report.Keys[0]["trusted"], report.Protection["mode"]})

	for expected, args := range map[string][]string{
		"there is no store at":   {"--store", filepath.Join(c.Home, "mistyped"), "--key", keys},
		"holds no segments":      {"--store", c.Home},
		"--key is empty":         {"--key", ""},
		"not a public key":       {"--key", saved},
		"signed checkpoint":      {"--checkpoints", keys},
		"not a retention period": {"--retention", "6m"},
		"in the future":          {"--expired-before", "2199-01-01"},
		"use --store":            {c.Store()},
	} {
		assert.Contains(t, requireExitStatus(t, c, 2, append([]string{"verify"}, args...)...), expected)
	}

	segments, err := filepath.Glob(filepath.Join(c.Store(), "*", "*", "*"))
	require.NoError(t, err)
	for _, segment := range segments {
		require.NoError(t, os.Remove(segment))
	}
	out := rig.NewCollector(t).Agentaudit("verify", "--store", c.Store(), "--key", keys, "--checkpoints", saved, "--json")
	assert.Equal(t, 1, out.Exit)
	report = parseVerifyReport(t, out.Stdout)
	require.NotEmpty(t, report.Findings)
	assert.Equal(t, []any{false, "missing", 0.0}, []any{report.OK, report.Findings[0]["kind"], report.Findings[0]["seq"]})
	assert.Contains(t, requireExitStatus(t, c, 1, "verify"), "FAILED")
}

func TestABundleIsCheckedWithOnlyAKey(t *testing.T) {
	t.Parallel()
	c, outsider := recordTwoSessions(t), rig.NewCollector(t)
	keys, file := rig.WriteFile(t, "trusted.keys", c.Agentaudit("keys").Stdout), filepath.Join(t.TempDir(), "session.proof")

	assert.Contains(t, requireExitStatus(t, c, 2, "prove", "--session", "absent", "-o", file), "no verified record")
	assert.NoFileExists(t, file)
	assert.Contains(t, requireExitStatus(t, c, 0, "prove", "--session", "first", "-o", file), "session first-run, records: 2")
	bundle, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.NotContains(t, string(bundle), "other-run")

	assert.Contains(t, requireExitStatus(t, outsider, 0, "verify", file, "--key", keys), "genuine, not that the selection is complete")
	assert.NoDirExists(t, outsider.Home)
	assert.Contains(t, requireExitStatus(t, outsider, 2, "verify", file), "needs --key")
	assert.Contains(t, requireExitStatus(t, outsider, 2, "verify", keys, "--key", keys), "not a bundle")
	altered := rig.WriteFile(t, "altered.proof", strings.Replace(string(bundle), "startup", "resumed", 1))
	assert.Contains(t, requireExitStatus(t, outsider, 1, "verify", altered, "--key", keys), "does not match its hash")
}

func TestCopyMigratesChainsToANewStore(t *testing.T) {
	t.Parallel()
	c, old := recordTwoSessions(t), filepath.Join(t.TempDir(), "old")
	require.NoError(t, os.Rename(c.Store(), old))
	c.Start()
	c.Stop()
	assert.Contains(t, requireExitStatus(t, c, 1, "verify"), "agentaudit copy")
	for range 2 {
		requireExitStatus(t, c, 0, "copy", "--store", old, "--to", c.Store())
		assert.Contains(t, requireExitStatus(t, c, 0, "verify"), "7 records are intact")
	}

	// The readers follow the service's configuration, and copy does not.
	moved := filepath.Join(t.TempDir(), "moved")
	configure := func(store string) {
		require.NoError(t, os.WriteFile(filepath.Join(c.Home, "config.yaml"), []byte("\ufeffexporters:\r\n  worm: {store: '"+store+"'}\r\n"), 0o600))
	}
	configure(moved)
	assert.Contains(t, requireExitStatus(t, c, 2, "verify"), "there is no store at "+moved)
	requireExitStatus(t, c, 0, "copy", "--to", moved)
	assert.Contains(t, requireExitStatus(t, c, 0, "verify"), "7 records are intact")
	configure("s3://${env:BUCKET}")
	assert.Contains(t, requireExitStatus(t, c, 2, "log"), "name it with --store")

	assert.Contains(t, requireExitStatus(t, c, 2, "copy", "--to", moved, "--retention", "1y"), "omit --retention")
	assert.Contains(t, requireExitStatus(t, c, 2, "copy", "--to", "s3://audit"), "needs --retention")
	assert.Contains(t, requireExitStatus(t, c, 2, "copy", "--store", t.TempDir(), "--to", old), "holds no segments")

	segments, err := filepath.Glob(filepath.Join(old, "*", "*", "*"))
	require.NoError(t, err)
	require.NoError(t, os.Remove(segments[0]))
	require.NoError(t, os.WriteFile(segments[0], []byte("forged"), 0o600))
	fresh := t.TempDir()
	assert.Contains(t, requireExitStatus(t, c, 1, "copy", "--store", old, "--to", fresh), "left out: ")
	assert.NoFileExists(t, strings.Replace(segments[0], old, fresh, 1))
	assert.Contains(t, requireExitStatus(t, c, 1, "copy", "--to", old), filepath.Base(segments[0]), "other bytes are in the way")
}

// A verifyReport is part of the output of verify --json.
type verifyReport struct {
	OK         bool             `json:"ok"`
	Records    int              `json:"records"`
	Findings   []map[string]any `json:"findings"`
	Keys       []map[string]any `json:"keys"`
	Protection map[string]any   `json:"protection"`
}

func parseVerifyReport(t *testing.T, text string) (report verifyReport) {
	require.NoError(t, json.Unmarshal([]byte(text), &report))
	return report
}
