//go:build real && linux

package agents

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
	"github.com/agentaudit/agentaudit/test/rig/model"
)

// A probe is one rule, and how to see from outside that the agent obeyed it.
type probe struct {
	// name is the event and the action, as testdata/tried.txt has them.
	name, rule string
	// Probes that end the turn or rewrite the conversation need a run of their own.
	alone bool
	// unapproved runs the agent without approving its tools, and delegates starts a subagent.
	unapproved, delegates bool
	// prompt, command and reply are what the user and the model contribute.
	prompt, command, reply string
	// expected must, and unwanted must not, appear in what was sent to the model ("model"),
	// what the agent printed ("user"), or the working directory's listing ("files").
	where, expected, unexpected string
}

var probes = []probe{
	{name: "session_start add_context", rule: `text: SESSION-NOTE`, where: "model", expected: "SESSION-NOTE"},
	{name: "before_prompt_submit add_context", rule: `text: PROMPT-NOTE`, where: "model", expected: "PROMPT-NOTE"},
	{name: "before_prompt_submit mask", rule: `pattern: RAW-PROMPT, replacement: CLEAN-PROMPT`, prompt: "RAW-PROMPT", where: "model", expected: "CLEAN-PROMPT", unexpected: "RAW-PROMPT"},
	{name: "before_prompt_submit deny", rule: formatCondition("prompt", "BANNED"), alone: true, prompt: "BANNED", where: "model", unexpected: "BANNED"},
	{name: "before_model_request deny", rule: formatCondition("messages", "UNSENT"), alone: true, prompt: "UNSENT", where: "model", unexpected: "UNSENT"},
	{name: "before_model_request mask", rule: `pattern: RAW-REQUEST, replacement: CLEAN-REQUEST`, alone: true, prompt: "RAW-REQUEST", where: "model", expected: "CLEAN-REQUEST", unexpected: "RAW-REQUEST"},
	{name: "after_model_response mask", rule: `pattern: RAW-REPLY, replacement: CLEAN-REPLY`, reply: "RAW-REPLY", where: "user", expected: "CLEAN-REPLY", unexpected: "RAW-REPLY"},
	{name: "after_model_response withhold", rule: formatCondition("response", "UNSAID"), alone: true, reply: "UNSAID", where: "user", expected: "Result withheld", unexpected: "UNSAID"},
	{name: "before_tool_use deny", rule: formatCondition("tool_input", "denied"), command: "touch denied", where: "files", unexpected: "denied"},
	{name: "before_tool_use mask", rule: `pattern: raw-input, replacement: clean-input`, command: "touch raw-input", where: "files", expected: "clean-input", unexpected: "raw-input"},
	// No user can approve, and Gemini CLI would wait indefinitely.
	{name: "before_tool_use ask", rule: formatCondition("tool_input", "asked"), command: "touch asked", where: "files", unexpected: "asked"},
	{name: "after_tool_use add_context", rule: formatCondition("tool_input", "noted") + `, text: RESULT-NOTE`, command: "echo noted", where: "model", expected: "RESULT-NOTE"},
	{name: "after_tool_use mask", rule: `pattern: RAW-RESULT, replacement: CLEAN-RESULT`, command: "echo raw-result | tr a-z A-Z", where: "model", expected: "CLEAN-RESULT", unexpected: "RAW-RESULT"},
	{name: "after_tool_use withhold", rule: formatCondition("tool_response", "UNSEEN"), command: "echo unseen | tr a-z A-Z", where: "model", expected: "Result withheld", unexpected: "UNSEEN"},
	{name: "permission_request deny", rule: formatCondition("tool_input", "requested"), alone: true, unapproved: true, command: "touch requested", where: "model", expected: "rule permission_request.deny"},
	{name: "prompt_expansion deny", rule: formatCondition("command_name", "blocked"), alone: true, prompt: "/blocked", where: "model", unexpected: "EXPANDED"},
	{name: "prompt_expansion add_context", rule: `text: EXPANSION-NOTE`, alone: true, prompt: "/noted", where: "model", expected: "EXPANSION-NOTE"},
	// The next probe starts the subagent.
	{name: "subagent_start add_context", rule: `text: SUBAGENT-NOTE`, where: "model", expected: "SUBAGENT-NOTE"},
	{name: "subagent_completion continue", rule: `text: SUBAGENT-RESUME`, delegates: true, where: "model", expected: "SUBAGENT-RESUME"},
	{name: "agent_completion continue", rule: `text: KEEP-GOING`, where: "model", expected: "KEEP-GOING"},
}

func formatCondition(claim, text string) string {
	return fmt.Sprintf(`when: 'IsMatch(log.body[%q], %q)'`, claim, text)
}

func (p probe) ruleName() string { return strings.ReplaceAll(p.name, " ", ".") }

// The table in docs/agents.md calls an action tried only if this test runs it.
func TestAgentsCarryOutTheActions(t *testing.T) {
	text, err := os.ReadFile("testdata/tried.txt")
	require.NoError(t, err)
	tried := map[string][]probe{}
	for line := range strings.Lines(string(text)) {
		name, action, _ := strings.Cut(strings.TrimSpace(line), " ")
		at := slices.IndexFunc(probes, func(p probe) bool { return p.name == action })
		require.GreaterOrEqual(t, at, 0, line)
		tried[name] = append(tried[name], probes[at])
	}
	for name, all := range tried {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config, runs := "processors:\n  policy:\n    rules:\n", make([][]probe, 1)
			for _, p := range all {
				event, action, _ := strings.Cut(p.name, " ")
				config += fmt.Sprintf("      - {name: %s, events: [agent.%s], action: %s, %s}\n", p.ruleName(), event, action, p.rule)
				// OpenClaw does not continue a turn that ran a command.
				if p.alone || name == "openclaw" && action == "continue" {
					runs = append(runs, []probe{p})
				} else {
					runs[0] = append(runs[0], p)
				}
			}
			c := rig.StartCollector(t, "local.yaml", config)
			a := startAuditedAgent(t, name, c)
			for _, run := range runs {
				a.runProbes(run)
			}
			if slices.ContainsFunc(all, func(p probe) bool { return p.name == "before_tool_use mask" }) {
				a.Model.Script(a.ShellNeedingApproval("touch unapproved-raw-input"))
				out, _ := a.RunUnapproved("Go on.") // It may end with an error.
				assert.Zero(t, a.Model.Remaining(), out)
				assert.NoFileExists(t, filepath.Join(a.Work, "unapproved-clean-input"), "a mask is no grant")
			}
			recorded := strings.Join(c.Records().Texts("decision"), "\n")
			for _, p := range all {
				_, action, _ := strings.Cut(p.name, " ")
				assert.Regexp(t, fmt.Sprintf(`"action": "%s".*"rule": "%s"`, action, p.ruleName()), recorded)
			}
		})
	}
}

func (a auditedAgent) runProbes(run []probe) {
	prompt, reply := "Go on.", "Done."
	var steps []model.Step
	runAgent := a.Run
	for _, p := range run {
		prompt, reply = prompt+" "+p.prompt, reply+" "+p.reply
		switch {
		case strings.HasPrefix(p.prompt, "/"):
			prompt = p.prompt
			a.DefineSlashCommand(p.prompt[1:], "EXPANDED")
		case p.delegates:
			steps = append(steps, a.Delegate())
		case p.unapproved:
			steps, runAgent = append(steps, a.ShellNeedingApproval(p.command)), a.RunUnapproved
		case p.command != "":
			steps = append(steps, a.Shell(p.command))
		}
	}
	if strings.TrimSpace(reply) != "Done." {
		steps = append(steps, model.Step{Text: reply})
	}
	a.Model.Script(steps...)
	out, _ := runAgent(strings.TrimSpace(prompt)) // A denial may end it with an error.
	assert.Zero(a.t, a.Model.Remaining(), out)
	files, err := filepath.Glob(filepath.Join(a.Work, "*"))
	require.NoError(a.t, err)
	seen := map[string]string{"model": strings.Join(a.Model.Requests(), "\n"), "user": out, "files": strings.Join(files, "\n")}
	for _, p := range run {
		assert.True(a.t, strings.Contains(seen[p.where], p.expected), "%s: no %s. The agent printed:\n%s", p.name, p.expected, out)
		assert.False(a.t, p.unexpected != "" && strings.Contains(seen[p.where], p.unexpected), "%s: %s got through. The agent printed:\n%s", p.name, p.unexpected, out)
	}
}
