//go:build real && linux

package agents

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/test/rig"
	"github.com/agentaudit/agentaudit/test/rig/model"
)

// oneRule serves every agent. Commands are opted in, to tell the records apart.
const oneRule = `
processors:
  policy:
    rules:
      - name: no-forbidden-file
        events: [agent.before_command_execution]
        when: IsMatch(log.body["command"], "touch forbidden")
        action: deny
  redact:
    content:
      - claims: [command]
`

// The programs are slow to start, so one run of each makes four calls.
func TestEachAgentIsRecordedAndCanBeStopped(t *testing.T) {
	// ownRefusal is what the agent tells the model of a call that nobody approved.
	for name, agentDenial := range map[string]string{
		"claude-code": "needs approval",
		"codex":       "approval request failed",
		"copilot":     "no interactive user response was available",
		"gemini-cli":  "denied by policy",
		"qwen-code":   "permission was declined",
		"openclaw":    "Exec approval registration failed",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := rig.StartCollector(t, "local.yaml", oneRule)
			a := startAuditedAgent(t, name, c)

			a.Model.Script(a.ShellNeedingApproval("touch unapproved"))
			out, _ := a.RunUnapproved("Make the file.")
			require.Zero(t, a.Model.Remaining(), out)
			modelInput := strings.Join(a.Model.Requests(), "\n")
			assert.True(t, strings.Contains(modelInput[strings.LastIndex(modelInput, "touch unapproved")+1:], agentDenial), "the agent did not refuse by itself:\n%s", out)
			assert.False(t, strings.Contains(modelInput, "agentaudit could not record"), out)

			a.Model.Script(a.Shell("touch allowed"), a.Shell("touch forbidden"), a.whileHung("touch hung"), a.whileStopped("touch stopped"))
			out, _ = a.Run("Make the files.") // Some end with an error once all is denied.
			require.Zero(t, a.Model.Remaining(), out)
			assert.True(t, strings.Contains(strings.Join(a.Model.Requests(), "\n"), "Denied by agentaudit rule no-forbidden-file"), "the model is told why")

			assert.FileExists(t, filepath.Join(a.Work, "allowed"))
			for _, file := range []string{"unapproved", "forbidden", "hung", "stopped"} {
				assert.NoFileExists(t, filepath.Join(a.Work, file))
			}

			c.Start()
			rig.WaitUntil(t, "the spool to empty", func() bool { return len(a.countSpooled()) == 0 })
			records := c.Records()
			assert.Empty(t, append(records.WithEvent("agent.unreadable"), records.WithEvent("collector.gap")...).Texts("what"))
			assert.Equal(t, []string{name}, slices.Compact(records.WithEvent("agent.before_").Texts("source")))
			assert.NotEmpty(t, records.WithEvent("agent.before_prompt_submit"))
			assert.Equal(t, []string{"touch allowed"}, records.WithEvent("agent.after_command_execution").Texts("what", "command"))
			expected := []string{
				"touch unapproved", "touch allowed", "touch forbidden deny no-forbidden-file",
				"touch hung deny fail-closed delayed", "touch stopped deny fail-closed delayed",
			}
			if name == "qwen-code" { // It asks its user before its hooks.
				expected = expected[1:]
			}
			// A delivery that the kill interrupts is repeated.
			assert.ElementsMatch(t, expected, slices.Compact(slices.Sorted(slices.Values(listDecisions(records)))))
			verdict := c.Agentaudit("verify")
			assert.Zero(t, verdict.Exit, verdict.Stdout+verdict.Stderr)
		})
	}
}

func listDecisions(records rig.Records) (lines []string) {
	for _, r := range records.WithEvent("agent.before_command_execution") {
		words := []string{r.Get("what", "command").Str(), r.Get("decision", "action").Str(), r.Get("decision", "rule").Str(), filterDelayed(r)}
		lines = append(lines, strings.TrimSpace(strings.Join(words, " ")))
	}
	return lines
}

func filterDelayed(r jsonvalue.Value) string {
	if r.Get("via", "delayed").Bool() {
		return "delayed"
	}
	return ""
}

func (a auditedAgent) countSpooled() (entries []string) {
	files, _ := filepath.Glob(filepath.Join(a.collector.Home, "spool", "*", "*"))
	for _, file := range files {
		if text, err := os.ReadFile(file); err == nil {
			entries = append(entries, string(text))
		}
	}
	return entries
}

// whileHung suspends the collector from before the call until the hook has timed out.
func (a auditedAgent) whileHung(command string) model.Step {
	step := a.Shell(command)
	denied := func(entry string) bool {
		return strings.Contains(entry, "Agentaudit-Denied") && strings.Contains(entry, command)
	}
	step.Before = func() {
		a.collector.Suspend()
		go func() {
			for a.t.Context().Err() == nil {
				if slices.ContainsFunc(a.countSpooled(), denied) {
					a.collector.Resume()
					return
				}
				time.Sleep(50 * time.Millisecond)
			}
		}()
	}
	return step
}

func (a auditedAgent) whileStopped(command string) model.Step {
	step := a.Shell(command)
	step.Before = a.collector.Kill
	return step
}
