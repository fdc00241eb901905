//go:build real && linux

package agents

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
	"github.com/agentaudit/agentaudit/test/rig/agentcli"
	"github.com/agentaudit/agentaudit/test/rig/model"
)

// A newUser has Claude Code, a MinIO server configured in ~/.aws, and no AWS or
// agentaudit variables. There is no systemd, so the test starts and restarts the collector.
type newUser struct {
	*testing.T
	claude     *agentcli.Agent
	collector  *rig.Collector
	configFile string
}

func createNewUser(t *testing.T) newUser {
	u := newUser{T: t, claude: agentcli.New(t, rig.Tools(), "claude-code")}
	// The default state directory must be short enough to hold a socket.
	home := filepath.Join(rig.TempDir(t), "home")
	require.NoError(t, os.Rename(u.claude.Home, home))
	u.claude.Home, u.claude.Env = home, append(u.claude.Env, "HOME="+home)

	state := filepath.Join(home, ".local", "state", "agentaudit")
	u.configFile = filepath.Join(state, "config.yaml")
	u.collector = rig.NewCollector(t, u.configFile)
	var path []string
	for _, program := range []string{rig.Program(t, "agentaudit"), rig.Tool(t, "claude", "claude"), rig.Tool(t, "awscli", "aws")} {
		path = append(path, filepath.Dir(program))
	}
	u.collector.Home = state
	u.collector.Env = []string{"HOME=" + home, "PATH=" + strings.Join(path, ":"), "AWS_EC2_METADATA_DISABLED=true"}

	require.NoError(t, os.Mkdir(filepath.Join(home, ".aws"), 0o700))
	for name, text := range map[string]string{
		"config":      "region = eu-west-1\nendpoint_url = " + rig.StartMinIO(t, nil).URL,
		"credentials": "aws_access_key_id = " + rig.S3Admin + "\naws_secret_access_key = " + rig.S3Secret,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(home, ".aws", name), []byte("[default]\n"+text+"\n"), 0o600))
	}
	u.runShell(0, rig.ReadCodeBlocks(t, "docs/storage.md", "A locked bucket")[0].Text)
	return u
}

func (u newUser) runShell(expectedExit int, script string) string {
	u.Helper()
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Dir, cmd.Env = u.claude.Work, u.collector.Env
	out := rig.Run(u, cmd, "")
	require.Equal(u, expectedExit, out.Exit, "%s\n%s%s%s", script, out.Stdout, out.Stderr, u.collector.Log())
	return out.Stdout + out.Stderr
}

var exportersSection = regexp.MustCompile(`(?m)^exporters:\n( .*\n)+`)

// followBlocks does what the blocks say, and returns the last command and its output.
func (u newUser) followBlocks(blocks []rig.CodeBlock) (lastCommand, lastOutput string) {
	for _, block := range blocks {
		if block.Language == "yaml" {
			config, err := os.ReadFile(u.configFile)
			require.NoError(u, err)
			require.NoError(u, os.WriteFile(u.configFile, exportersSection.ReplaceAllLiteral(config, []byte(block.Text)), 0o600))
			continue
		}
		for line := range strings.Lines(block.Text) {
			switch command, _, _ := strings.Cut(line, "#"); strings.TrimSpace(command) {
			case "make build && sudo make install", "agentaudit ui": // The programs are on the PATH, and ui does not exit.
			case "systemctl --user restart agentaudit":
				u.collector.Stop()
				u.collector.Start()
			case "agentaudit install":
				require.Contains(u, u.runShell(2, line), "start it yourself")
				u.collector.Start()
				fallthrough
			default:
				lastCommand, lastOutput = line, u.runShell(0, line)
			}
		}
	}
	return lastCommand, lastOutput
}

// runClaude has Claude Code run program, and waits until the call is in the default store.
func (u newUser) runClaude(program string) {
	u.claude.Model.Script(u.claude.Shell(program), model.Step{Text: "Finished."})
	out, err := u.claude.Run("Run it.")
	require.NoError(u, err, out)
	rig.WaitUntil(u, "the call of "+program+" to be stored", func() bool { return u.hasCall("", program) })
}

func (u newUser) hasCall(options, program string) bool {
	return strings.Contains(u.collector.Agentaudit(strings.Fields("log --json "+options)...).Stdout, `["`+program+`"]`)
}

func TestDocumentedCommandsVerifyClaudeCodeInALockedBucket(t *testing.T) {
	t.Parallel()
	readme := rig.ReadCodeBlocks(t, "README.md", "Run it for real")
	for name, blocks := range map[string][]rig.CodeBlock{
		"README":  readme[1:],
		"storage": rig.ReadCodeBlocks(t, "docs/storage.md", "Moving to another store"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := createNewUser(t)
			u.followBlocks(readme[:1])
			u.runClaude("date")
			verifyCommand, report := u.followBlocks(blocks)
			require.Contains(t, verifyCommand, "agentaudit verify")
			require.Regexp(t, `Store +s3://example-audit\n`, report)
			assert.Contains(t, report, "locked in compliance mode")
			assert.NotContains(t, report, "not locked")

			u.runClaude("uname")
			u.collector.Stop()
			require.NoError(t, os.RemoveAll(u.collector.Store()))
			assert.Contains(t, u.runShell(0, verifyCommand), "2 chains")
			assert.True(t, u.hasCall("--store s3://example-audit", "date"), "the call before the move")
			assert.True(t, u.hasCall("--store s3://example-audit", "uname"), "the call after the move")
		})
	}
}
