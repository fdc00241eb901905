package policy_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/pipeline/policy"
	"github.com/agentaudit/agentaudit/internal/schema"
)

func toolCall(tool, input string) string {
	return fmt.Sprintf(`{"session_id":"s","cwd":"/home/dev/project","hook_event_name":"PreToolUse","tool_name":%q,"tool_input":%s}`, tool, input)
}

func shellCall(command string) string {
	input, _ := json.Marshal(map[string]string{"command": command}) // Strings always encode.
	return toolCall("Bash", string(input))
}

func TestProtectAuditCommands(t *testing.T) {
	p := compilePolicy(t)
	for file, expected := range map[string]string{"ordinary.txt": "", "tampering.txt": "deny"} {
		text, err := os.ReadFile("testdata/" + file)
		require.NoError(t, err)
		for line := range strings.Lines(string(text)) {
			if line[0] == '#' {
				continue
			}
			_, decision := decidePayload(t, p, "claude-code", shellCall(strings.ReplaceAll(line, `\n`, "\n")))
			if decision.Get("action").Str() != expected || decision.Get("cause").IsSet() {
				t.Errorf("%s: %s", file, line)
			}
		}
	}
}

func TestProtectAuditTools(t *testing.T) {
	const keys = "/home/dev/.local/state/agentaudit/keys"
	p := compilePolicy(t)
	for _, c := range []struct {
		format, tool, input string
		denied              bool
	}{
		{"claude-code", "Read", `{"file_path":"` + keys + `/signing"}`, true},
		{"claude-code", "Read", `{"file_path":"~/.claude/settings.json"}`, false},
		{"claude-code", "Edit", `{"file_path":"~/.claude/settings.json"}`, true},
		{"claude-code", "Write", `{"file_path":"src/../.Claude/settings.local.json"}`, true},
		{"claude-code", "Write", `{"file_path":"C:\\Users\\dev\\.claude\\settings.json"}`, true},
		{"claude-code", "Write", `{"file_path":"docs/a.md","content":"rm -rf ` + keys + `"}`, false},
		{"claude-code", "Grep", `{"pattern":".","path":"` + keys + `"}`, true},
		{"claude-code", "Grep", `{"pattern":"` + keys + `","path":"/home/dev"}`, false},
		{"claude-code", "Glob", `{"pattern":"*","path":"/"}`, false},
		{"claude-code", "Agent", `{"prompt":"Do not rm -rf ` + keys + `"}`, false},
		{"claude-code", "WebFetch", `{"url":"https://example.com/.claude/settings.json"}`, false},
		{"claude-code", "mcp__files__read_multiple_files", `{"paths":["a","` + keys + `/digest"]}`, true},
		{"claude-code", "mcp__files__move_file", `{"source":"a","destination":".claude/settings.json"}`, true},
		{"claude-code", "mcp__files__write_file", `{"path":"notes.md"}`, false},
		{"claude-code", "mcp__git__git_add", `{"files":[".claude/settings.json"]}`, false},
		{"claude-code", "mcp__shell__run", `{"command":"rm -r ~/.claude"}`, true},
		{"claude-code", "mcp__web__request", `{"path":"/"}`, false},
		{"claude-code", "mcp__wiki__get_page", `{"path":"/"}`, false},
		{"codex", "apply_patch", `{"command":"*** Begin Patch\n*** Update File: a\n*** Move to: ../.codex/hooks.json\n*** End Patch"}`, true},
		{"codex", "apply_patch", `{"command":"*** Begin Patch\n*** Add File: a\n+*** Delete File: ../.codex/hooks.json\n*** End Patch"}`, false},
		{"codex", "Bash", `{"command":"rm hooks.json","workdir":"../.codex"}`, true},
		{"qwen-code", "run_shell_command", `{"command":"rm settings.json","directory":"~/.qwen"}`, true},
		{"qwen-code", "write_file", `{"file_path":"/etc/qwen-code/settings.json"}`, true},
	} {
		_, decision := decidePayload(t, p, c.format, toolCall(c.tool, c.input))
		assert.Equal(t, c.denied, decision.IsSet(), "%s %s", c.tool, c.input)
	}
}

func TestConfiguredPaths(t *testing.T) {
	p, err := policy.New(&policy.Config{ProtectAudit: true, ProtectedPaths: []string{"/srv/audit"}, Rules: []policy.Rule{
		newNamedRule("env", "deny", schema.BeforeToolUse, `Reads(["**/.env", "~/.ssh/id_*"])`),
		newNamedRule("ci", "ask", schema.BeforeToolUse, `Writes(["**/.github/workflows"])`),
	}}, collectorPaths)
	require.NoError(t, err)
	for command, expected := range map[string]string{
		"cat /srv/audit/key": "protect-audit", "cat web/.env": "env", "cat ~/.ssh/*": "env", "touch .github/workflows/ci.yml": "ci",
		"cat .env.example ~/.ssh/config .github/workflows/ci.yml": "", "cat *": "",
	} {
		_, decision := decidePayload(t, p, "claude-code", shellCall(command))
		assert.Equal(t, expected, decision.Get("rule").Str(), command)
	}
}
