//go:build real && linux

// Package upgrade runs this tree's collector with the hook program, the configurations
// and the state directory of release 0.1.0.
package upgrade

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

const (
	releaseCommit = "43b1732"
	denial        = `"permissionDecision":"deny"`
)

func runCommand(t *testing.T, directory string, command ...string) {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = directory
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s: %s", command, output)
}

// extractRelease returns a directory with the release's source.
func extractRelease(t *testing.T) string {
	directory := t.TempDir()
	runCommand(t, rig.Root(), "git", "archive", "--output", filepath.Join(directory, "source.tar"), releaseCommit)
	runCommand(t, directory, "tar", "-xf", "source.tar")
	return directory
}

func newPayload(session, tool, input string) string {
	return fmt.Sprintf(`{"session_id":%q,"hook_event_name":"PreToolUse","tool_name":%q,"tool_input":%s}`, session, tool, input)
}

func newTaskPayload(session string) string {
	return newPayload(session, "Task", `{"prompt":"Summarize the notes"}`)
}

func waitForEmptySpool(t *testing.T, c *rig.Collector) {
	rig.WaitUntil(t, "the spool to drain", func() bool {
		entries, err := filepath.Glob(filepath.Join(c.Home, "spool", "*", "*"))
		return err == nil && len(entries) == 0
	})
}

func requireVerified(t *testing.T, c *rig.Collector) {
	result := c.Agentaudit("verify")
	require.Zero(t, result.Exit, result.Stdout+result.Stderr)
}

func TestReleasedHookAllowsDeniesAndSpools(t *testing.T) {
	t.Parallel()
	source := extractRelease(t)
	runCommand(t, source, "go", "build", "-trimpath", "-buildvcs=false", "-o", "hook", "./cmd/agentaudit-hook")
	c := rig.StartCollector(t)
	runHook := func(payload string) rig.Result {
		cmd := exec.Command(filepath.Join(source, "hook"), "claude-code", "PreToolUse", "--home", c.Home, "--timeout", "1m")
		cmd.Env = c.Env
		return rig.Run(t, cmd, payload)
	}
	require.Equal(t, rig.Result{Stdout: "{}"}, runHook(newTaskPayload("allowed")))
	denied := runHook(newPayload("denied", "Write", `{"file_path":"~/.claude/settings.json"}`))
	require.Contains(t, denied.Stdout, denial)
	require.Empty(t, denied.Stderr, "the policy must deny the call, not the hook")

	// The hook recognizes the collector's rejection, so it does not spool the payload.
	require.Contains(t, runHook(`{"hook_event_name":"PreToolUse",`).Stdout, denial)
	c.Stop()
	require.NoDirExists(t, filepath.Join(c.Home, "spool", "local"))

	require.Contains(t, runHook(newTaskPayload("spooled")).Stdout, denial)
	c.Start()
	waitForEmptySpool(t, c)

	records := c.Records()
	require.Len(t, records.WithEvent("agent.unreadable"), 1)
	calls := records.WithEvent("agent.before_tool_use")
	require.Equal(t, []string{"allowed", "denied", "spooled"}, calls.Texts("what", "session_id"))
	require.Equal(t, []string{"", "deny", "deny"}, calls.Texts("decision", "action"))
	require.Equal(t, []string{"", "protect-audit", "fail-closed"}, calls.Texts("decision", "rule"))
	require.Equal(t, []string{"", "", "true"}, calls.Texts("via", "delayed"))
	requireVerified(t, c)
}

func TestReleasedStateOpensWithoutLossOrDuplicates(t *testing.T) {
	t.Parallel()
	c := rig.NewCollector(t)
	directory := filepath.Dir(c.Home)
	runCommand(t, directory, "tar", "--no-same-owner", "-xzf", rig.Root("testdata", "state-0.1.0", "state.tar.gz"))
	readKeys := func() string {
		return rig.ReadTree(t, filepath.Join(c.Home, "keys"), func(path string) bool { return filepath.Ext(path) == ".key" })
	}
	keys := readKeys()

	// Without the position, this line is skipped or the earlier two are stored again.
	logFile := filepath.Join(directory, "access.log")
	lines, err := os.ReadFile(logFile)
	require.NoError(t, err)
	firstLine, _, _ := strings.Cut(string(lines), "\n")
	require.NoError(t, os.WriteFile(logFile, fmt.Appendln(lines, strings.Replace(firstLine, "tailed-1", "tailed-3", 1)), 0o600))
	c.Configs = append(c.Configs, fmt.Sprintf("receivers: {gateway_log: {files: [{format: envoy, include: [%q]}]}}\n"+
		"processors: {hashchain: {seal_after: 1s}}\nservice: {pipelines: {logs: {receivers: [agent_hook, gateway_log]}}}", logFile))
	c.Start()
	waitForEmptySpool(t, c)
	require.Equal(t, rig.Result{Stdout: "{}"}, c.Hook(newTaskPayload("live"), "claude-code", "--timeout", "1m"))
	rig.WaitUntil(t, "the new line to be stored", func() bool {
		return strings.Contains(c.Agentaudit("log", "--json").Stdout, "tailed-3")
	})

	records := c.Records()
	calls := records.WithEvent("agent.")
	require.ElementsMatch(t, []string{"stored", "journaled-1", "journaled-2", "spooled", "live"}, calls.Texts("what", "session_id"))
	require.ElementsMatch(t, []string{"tailed-1", "tailed-2", "tailed-3"}, records.WithEvent("gateway.before_request").Texts("what", "request_id"))
	require.Empty(t, records.WithEvent("collector.gap"))
	digests := slices.Compact(calls.Texts("what", "tool_input", "prompt"))
	require.Len(t, digests, 1, "both releases must compute the same digest")
	require.Regexp(t, "^hmac:", digests[0])
	require.Equal(t, keys, readKeys())
	requireVerified(t, c)
}
