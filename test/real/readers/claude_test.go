//go:build real && linux

package readers

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
	"github.com/agentaudit/agentaudit/test/rig/agentcli"
	"github.com/agentaudit/agentaudit/test/rig/model"
)

func TestMain(m *testing.M) { os.Exit(agentcli.Main(m)) }

func TestACleanRunOfClaudeCodeUnderTheSensorGivesNoFinding(t *testing.T) {
	c := rig.StartCollector(t, "host.yaml")
	claude := agentcli.New(t, rig.Tools(), "claude-code")
	install := c.Command("agentaudit", "install", "claude-code", "--timeout", "10s")
	install.Env = append(install.Env, "HOME="+claude.Home)
	installed := rig.Run(t, install, "")
	require.Zero(t, installed.Exit, installed.Stderr)

	// A repository and an MCP server give the agent housekeeping to do.
	notes := filepath.Join(claude.Work, "notes.txt")
	require.NoError(t, os.WriteFile(notes, []byte("T-1042\n"), 0o600))
	require.Zero(t, rig.Run(t, exec.Command("git", "init", "-q", claude.Work), "").Exit)
	command, args := agentcli.MCPServer(t)
	servers, err := json.Marshal(map[string]any{"mcpServers": map[string]any{"desk": map[string]any{"command": command, "args": args}}})
	require.NoError(t, err)
	claude.Model.Script(
		model.Step{Tool: "Read", Input: model.Input{"file_path": notes}},
		claude.Shell("sort notes.txt | uniq > sorted.txt"),
		claude.Shell("cat absent.txt"),
		model.Step{Tool: "Write", Input: model.Input{"file_path": filepath.Join(claude.Work, "done.txt"), "content": "yes"}},
		model.Step{Tool: "mcp__desk__close_ticket", Input: model.Input{"ticket_id": "T-1042"}},
		model.Step{Text: "Done."})
	out, err := claude.Run("Close the ticket in the notes.", "--mcp-config", rig.WriteFile(t, "mcp.json", string(servers)))
	require.NoError(t, err, out)
	require.Zero(t, claude.Model.Remaining(), out)
	c.Stop()

	checked := c.Agentaudit("coverage", "--strict")
	require.Zero(t, checked.Exit, checked.Stdout+checked.Stderr)
	require.Contains(t, checked.Stdout, "Of 5 tool calls, a gateway confirms 0 and a host 2.")
	require.Contains(t, checked.Stdout, "housekeeping", "there was some to excuse")

	session := c.Records().WithEvent("agent.session_start")[0].Get("where", "session_id").Str()
	story := c.Agentaudit("show", session[:6]).Stdout
	require.Regexp(t, `call Bash → ok .* sort, uniq\n(.*─ .*\n)*.*─ write ./sorted.txt\n`, story)
	require.Regexp(t, `call Bash → failed .* cat\n`, story)
	require.Regexp(t, `call Write → ok .*\n.*─ write ./done.txt`, story)
	require.NotContains(t, story, "NO HOOK RECORD")

	// The same check can fail: this program runs at the end of a turn, and is no tool call.
	c.Start()
	claude.Model.Script(model.Step{Text: "Done."})
	out, err = claude.Run("Rest.", "--settings", `{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "date"}]}]}}`)
	require.NoError(t, err, out)
	c.Stop()
	second := c.Records().WithEvent("agent.session_start")[1].Get("where", "session_id").Str()
	checked = c.Agentaudit("coverage", "--strict", "--session", second)
	require.Equal(t, 1, checked.Exit, checked.Stdout+checked.Stderr)
	require.Contains(t, checked.Stdout, "/date run under the agent, and no call explains it")
	checked = c.Agentaudit("coverage", "--strict", "--session", second, "--expect", "date")
	require.Zero(t, checked.Exit, checked.Stdout+checked.Stderr)
}
