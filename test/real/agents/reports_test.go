//go:build real && linux

package agents

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

func TestCopilotWithClaudeCodeSettingsIsShownOnce(t *testing.T) {
	t.Parallel()
	c := rig.StartCollector(t, "local.yaml", oneRule)
	a := startAuditedAgent(t, "copilot", c)
	// Copilot CLI reads Claude Code's settings only in a trusted project.
	a.Env = append(a.Env, "CLAUDE_CONFIG_DIR="+filepath.Join(a.Work, ".claude"), "GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS=true")
	require.Zero(t, a.agentaudit("install", "claude-code", "--home", c.Home, "--timeout", "10s").Exit)
	require.NoError(t, os.WriteFile(filepath.Join(a.Home, ".copilot", "config.json"), fmt.Appendf(nil, `{"trustedFolders":[%q]}`, a.Work), 0o600))

	a.Model.Script(a.Shell("echo equal"), a.Shell("echo equal"), a.Shell("touch forbidden"))
	out, err := a.Run("Go on.")
	require.NoError(t, err, out)
	assert.NoFileExists(t, filepath.Join(a.Work, "forbidden"))
	require.Len(t, c.Records().WithEvent("agent.after_tool_use"), 4, "both settings report each result")

	shown := rig.ParseRecords(t, c.Agentaudit("log", "--json").Stdout)
	assert.Equal(t, []string{"echo equal", "echo equal", "touch forbidden deny no-forbidden-file"}, listDecisions(shown))
	for event, expected := range map[string]int{"session_start": 1, "before_prompt_submit": 1, "permission_request": 2, "after_tool_use": 2, "agent_completion": 1, "session_end": 1} {
		assert.Len(t, shown.WithEvent("agent."+event), expected, event)
	}
	assert.Equal(t, []string{"3"}, rig.ParseRecords(t, c.Agentaudit("show", "--json").Stdout).Texts("calls"))
}
