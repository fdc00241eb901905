// Package agentcli runs the real agent programs against a scripted model, with
// an empty environment, a scratch home and no network but loopback.
package agentcli

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig/model"
)

// An Agent is one real program with a home and a working directory of its own.
type Agent struct {
	Home, Work string
	// Env is the whole environment of the program.
	Env   []string
	Model *model.Server

	recipe
	t       testing.TB
	program string
}

// New prepares the agent of that format name. tools is the directory that
// scripts/tools.sh fills. The test must run under Main.
func New(t testing.TB, tools, name string) *Agent {
	require.NotEmpty(t, os.Getenv(isolatedVariable), "TestMain must call agentcli.Main")
	require.Contains(t, recipes, name)
	root := t.TempDir()
	a := &Agent{Home: filepath.Join(root, "home"), Work: filepath.Join(root, "work"), Model: model.Start(t), recipe: recipes[name], t: t}
	bin := filepath.Join(tools, a.tool, "bin")
	a.program = filepath.Join(bin, a.tool)
	_, err := os.Stat(a.program)
	require.NoError(t, err, "run scripts/tools.sh %s", a.tool)

	fill := strings.NewReplacer("{url}", a.Model.URL, "{work}", a.Work).Replace
	a.Env = append(strings.Fields(fill(a.env)), "HOME="+a.Home, "TMPDIR="+filepath.Join(root, "tmp"),
		"PATH="+bin+":"+filepath.Join(tools, "node", "bin")+":/usr/bin:/bin")
	settings := filepath.Join(a.Home, a.file)
	for _, dir := range []string{a.Work, filepath.Join(root, "tmp"), filepath.Dir(settings)} {
		require.NoError(t, os.MkdirAll(dir, 0o700))
	}
	require.NoError(t, os.WriteFile(settings, []byte(fill(a.settings)), 0o600))
	return a
}

// Shell is the step in which the model runs command with this agent's shell tool.
func (a *Agent) Shell(command string) model.Step {
	input := model.Input{a.shellArgument: command}
	if a.tool == "copilot" {
		input["description"] = "Run a command"
	}
	return model.Step{Tool: a.shellTool, Input: input}
}

// ShellNeedingApproval is Shell for RunUnapproved.
func (a *Agent) ShellNeedingApproval(command string) model.Step {
	step := a.Shell(command)
	if a.tool == "codex" { // It asks only before leaving its sandbox.
		step.Input["sandbox_permissions"], step.Input["justification"] = "require_escalated", "May I?"
	}
	return step
}

// Delegate is the step in which the model starts a subagent and waits for it.
func (a *Agent) Delegate() model.Step {
	input := model.Input{"description": "Subtask", "prompt": "Do the subtask."}
	if a.tool == "copilot" {
		input["name"], input["agent_type"] = "subtask", "general-purpose"
	} else {
		input["subagent_type"], input["run_in_background"] = "general-purpose", false
	}
	return model.Step{Tool: a.subagentTool, Input: input}
}

// DefineSlashCommand makes the prompt /name expand to text in Claude Code and Qwen Code.
func (a *Agent) DefineSlashCommand(name, text string) {
	directory := filepath.Join(a.Home, filepath.Dir(a.file), "commands")
	require.NoError(a.t, os.MkdirAll(directory, 0o700))
	require.NoError(a.t, os.WriteFile(filepath.Join(directory, name+".md"), []byte(text), 0o600))
}

// Command returns the agent's program with these arguments, in its own environment.
func (a *Agent) Command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(a.t.Context(), a.program, args...)
	cmd.Dir, cmd.Env = a.Work, a.Env
	return cmd
}

// Run gives the agent one prompt with its tools approved in advance, and
// returns what it printed. A denial may end it with an error.
func (a *Agent) Run(prompt string, more ...string) (string, error) {
	return a.run(a.approved, prompt, more)
}

// RunUnapproved is Run for an agent that must ask first, with nobody to answer.
func (a *Agent) RunUnapproved(prompt string, more ...string) (string, error) {
	if a.approves != "" {
		file := filepath.Join(a.Home, a.file)
		text, err := os.ReadFile(file)
		require.NoError(a.t, err)
		require.Contains(a.t, string(text), a.approves)
		require.NoError(a.t, os.WriteFile(file, []byte(strings.Replace(string(text), a.approves, a.asks, 1)), 0o600))
		defer func() { require.NoError(a.t, os.WriteFile(file, text, 0o600)) }()
	}
	return a.run(a.unapproved, prompt, more)
}

func (a *Agent) run(mode, prompt string, more []string) (string, error) {
	ctx, cancel := context.WithTimeout(a.t.Context(), 8*time.Minute)
	defer cancel()
	args := append(strings.Fields(a.args), prompt)
	cmd := exec.CommandContext(ctx, a.program, append(append(args, strings.Fields(mode)...), more...)...)
	cmd.Dir, cmd.Env = a.Work, a.Env
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second
	out, err := cmd.CombinedOutput()
	require.NotNil(a.t, cmd.Process, "%s did not start: %v", a.tool, err)
	_ = cmd.Cancel() // Ends what it left behind, if anything.
	require.NoError(a.t, ctx.Err(), "%s did not finish:\n%s", a.tool, out)
	return string(out), err
}
