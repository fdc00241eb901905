//go:build linux

// Package setup tests install, uninstall and doctor as a user runs them.
package setup

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/cli/install"
	"github.com/agentaudit/agentaudit/test/rig"
)

// A machine has a scratch home and root, and nothing on its PATH: no agent, and no
// service manager.
type machine struct {
	*testing.T
	collector  *rig.Collector
	home, root string
}

func newMachine(t *testing.T, configs ...string) machine {
	t.Parallel()
	c := rig.NewCollector(t, append([]string{"local.yaml", "processors: {hashchain: {seal_after: 100ms}}"}, configs...)...)
	m := machine{t, c, filepath.Join(t.TempDir(), `it's "my" home`), t.TempDir()}
	c.Home += ` $x's`
	c.Env = []string{"HOME=" + m.home, "PATH=" + t.TempDir()}
	return m
}

func (m machine) run(exit int, args ...string) string {
	m.Helper()
	if args[0] == "doctor" {
		args = append(args, "--root", m.root, "--timeout", "1m")
	}
	out := m.collector.Agentaudit(args...)
	require.Equal(m, exit, out.Exit, out.Stdout+out.Stderr)
	return out.Stdout + out.Stderr
}

func (m machine) write(name, text string) {
	require.NoError(m, os.MkdirAll(filepath.Dir(filepath.Join(m.home, name)), 0o700))
	require.NoError(m, os.WriteFile(filepath.Join(m.home, name), []byte(text), 0o600))
}

func (m machine) read(name string) string {
	text, err := os.ReadFile(filepath.Join(m.home, name))
	require.NoError(m, err)
	return string(text)
}

func (m machine) listFiles(dir string) string {
	return rig.ReadTree(m, dir, func(string) bool { return true })
}

// runGeminiHook runs the registered command as Gemini CLI does, without our variables.
func (m machine) runGeminiHook() string {
	_, rest, _ := strings.Cut(m.read(".gemini/settings.json"), `"BeforeTool"`)
	_, rest, _ = strings.Cut(rest, `"command": `)
	var line string
	require.NoError(m, json.NewDecoder(strings.NewReader(rest)).Decode(&line))
	if !m.collector.Running() {
		line += " --timeout 300ms" // The hook retries until its timeout.
	}
	cmd := exec.Command("/bin/sh", "-c", line)
	cmd.Env = []string{"HOME=" + m.home, "AGENTAUDIT_HOME=" + m.root}
	return rig.Run(m, cmd, `{"session_id":"s","hook_event_name":"BeforeTool","tool_name":"glob","tool_input":{}}`).Stdout
}

func TestFromInstallToUninstall(t *testing.T) {
	m := newMachine(t)
	m.collector.Start()
	require.Contains(t, m.run(2, "install"), "no agent was found")
	require.Contains(t, m.run(2, "install", "claude"), "use one of claude-code")
	const settings = "{\n  // Mine.\n  \"theme\": \"dark\"\n}\n"
	m.write(".gemini/settings.json", settings)
	require.Contains(t, m.run(1, "doctor"), "FAIL  gemini-cli: no hook is registered")

	require.Contains(t, m.run(0, "install", "--dry-run"), `+    "BeforeTool": [`)
	require.Equal(t, settings, m.listFiles(m.home))
	require.Contains(t, m.run(0, "install", "--timeout", "10s"), "gemini-cli: registered")
	require.Contains(t, m.run(0, "install", "--timeout", "10s"), "already registered")
	require.Equal(t, "{}", m.runGeminiHook())
	require.Regexp(t, `^ok +gemini-cli.*\nok +collector.*\nok +hook.*\nok +store.*\n$`, m.run(0, "doctor"))
	require.Len(t, m.collector.Records().WithEvent("agent.before_tool_use"), 1)

	require.Contains(t, m.runGeminiHook(), `"deny"`)
	require.Regexp(t, `FAIL  collector: .*run agentaudit install.*\nwarn  spool: .*undelivered events: 1`, m.run(1, "doctor"))
	require.Contains(t, m.run(0, "uninstall", "--dry-run"), `-    "BeforeTool": [`)
	require.Contains(t, m.run(0, "uninstall"), "gemini-cli: removed")
	require.Equal(t, settings, m.listFiles(m.home))
	require.Contains(t, m.run(0, "uninstall"), "No hook was registered")
}

func TestFailOpenAllowsCallsWhileTheCollectorIsDown(t *testing.T) {
	m := newMachine(t)
	m.collector.Start()
	m.run(0, "install", "gemini-cli", "--fail-open")
	m.collector.Kill()
	require.Equal(t, "{}", m.runGeminiHook())
	require.Contains(t, m.run(1, "doctor"), "warn  gemini-cli: it fails open")
}

func TestInstallRequiresARespondingCollector(t *testing.T) {
	m := newMachine(t)
	m.write("empty", "")
	require.Contains(t, m.run(0, "install", "codex", "--dry-run"), "+ExecStart=")
	require.Regexp(t, `(?s)systemctl.*start it yourself.*--config "/[^"]*/config.yaml".*No hook was registered`, m.run(2, "install", "codex"))
	require.Contains(t, m.run(2, "install", "codex", "--socket", filepath.Join(m.root, "none")), "start that collector first")
	require.Contains(t, m.run(2, "install", "codex", "--managed", "--root", m.root), "No hook was registered")
	require.NoError(t, os.Remove(filepath.Join(m.collector.Home, "config.yaml")), "it stays for a start by hand")
	require.Empty(t, m.listFiles(m.home)+m.listFiles(m.root)+m.listFiles(filepath.Dir(m.collector.Home)))
}

func TestInvalidSettingsFileFailsInstallButNotUninstall(t *testing.T) {
	m := newMachine(t)
	m.collector.Start()
	m.write(".claude/settings.json", "{")
	require.Regexp(t, `\.claude/settings.json: line 1: .*nothing was changed`, m.run(2, "install", "claude-code", "codex"))
	require.Equal(t, "{", m.listFiles(m.home))
	m.run(0, "install", "codex")
	require.Contains(t, m.run(2, "uninstall"), "codex: removed")
	require.Equal(t, "{", m.listFiles(m.home))
}

func TestManagedInstallWritesUnderRoot(t *testing.T) {
	m := newMachine(t)
	m.collector.Start()
	m.write(".claude/settings.json", `{"disableAllHooks": true}`)
	m.write(".hermes/config.yaml", "")
	require.Contains(t, m.run(2, "install", "--root", m.root), "--managed")
	require.Regexp(t, `hermes: skipped.*\nWarning: this collector serves only its own user`, m.run(0, "install", "--managed", "--root", m.root))
	require.FileExists(t, filepath.Join(m.root, "etc/claude-code/managed-settings.json"))
	require.NotContains(t, m.listFiles(m.home), install.HookProgram)
	m.run(0, "doctor", "claude-code") // A user cannot turn these off.
	m.run(0, "uninstall", "--managed", "--root", m.root)
	require.Empty(t, m.listFiles(m.root))
}

func TestDoctorNamesHooksThatWouldBeSkipped(t *testing.T) {
	m := newMachine(t)
	m.collector.Start()
	m.write(".claude/settings.json", `{"disableAllHooks": true}`)
	m.write(".gemini/settings.json", `{"hooksConfig": {"disabled": ["agentaudit"]}}`)
	m.run(0, "install", "claude-code", "codex", "copilot", "cursor", "gemini-cli", "hermes", "openclaw", "qwen-code")
	m.write(".openclaw/agentaudit/index.js", "export default {}")
	m.write(".cursor/hooks.json", strings.ReplaceAll(m.read(".cursor/hooks.json"), rig.Root("bin"), "/gone"))
	m.write(".qwen/settings.json", strings.Replace(m.read(".qwen/settings.json"), `"PreToolUse": [
      {`, `"PreToolUse": [{"matcher": "Read",`, 1))
	out := m.run(1, "doctor")
	for _, expected := range []string{
		"claude-code: the hooks are disabled by disableAllHooks", "codex: Codex skips these hooks until you trust them",
		"cursor: the hook cannot be run",
		"gemini-cli: the hooks are disabled by hooksConfig.disabled", "hermes: Hermes skips these hooks until you consent",
		"openclaw: the plugin's files are missing, changed", "qwen-code: the hook is not registered for PreToolUse",
	} {
		require.Contains(t, out, "FAIL  "+expected)
	}

	m.write(".claude/settings.json", "// A later comment.\n"+m.read(".claude/settings.json"))
	require.Contains(t, m.run(1, "doctor", "claude-code", "--json"), "Claude Code does not load")
	require.Contains(t, m.run(0, "uninstall", "claude-code"), "removed")
}

func TestDoctorReportsAnUncheckedStore(t *testing.T) {
	store := filepath.Join(t.TempDir(), "elsewhere")
	m := newMachine(t, "exporters: {worm: {store: "+store+"}}")
	m.collector.Start()
	require.Contains(t, m.run(0, "doctor"), "warn  store: not checked")
	require.Contains(t, m.run(0, "doctor", "--store", store), "ok    store: the test event is in "+store)
}
