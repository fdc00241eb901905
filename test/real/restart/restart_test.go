//go:build real && linux

// Package restart restarts and reloads a collector under three busy agents: the real
// Claude Code with a scripted model, and two loops that run the real hook program on
// payloads in Codex's and Qwen Code's formats. The bucket is SeaweedFS.
package restart

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/test/rig"
	"github.com/agentaudit/agentaudit/test/rig/agentcli"
	"github.com/agentaudit/agentaudit/test/rig/model"
)

const cycleCount = 20

func TestMain(m *testing.M) { os.Exit(agentcli.Main(m)) }

// A busyAgent makes one tool call after another.
type busyAgent struct {
	format                 string
	callCount, deniedCount atomic.Int64
	// run returns once ctx has ended and the last call has finished.
	run func(ctx context.Context)
}

// newClaudeCode uses the hooks that `agentaudit install` writes by default.
func newClaudeCode(t *testing.T, c *rig.Collector) *busyAgent {
	claude, agent := agentcli.New(t, rig.Tools(), "claude-code"), &busyAgent{format: "claude-code"}
	install := c.Command("agentaudit", "install", "claude-code", "--home", c.Home)
	install.Dir, install.Env = claude.Work, claude.Env
	out := rig.Run(t, install, "")
	require.Zero(t, out.Exit, out.Stderr)

	steps := make([]model.Step, 10_000)
	for i := range steps {
		steps[i] = claude.Shell(fmt.Sprintf("echo %d >> executed", i))
		steps[i].Before = func() { agent.callCount.Add(1) }
	}
	claude.Model.Script(steps...)
	agent.run = func(ctx context.Context) {
		context.AfterFunc(ctx, func() { claude.Model.Script() })
		output, err := claude.Run("Work.")
		assert.NoError(t, err, output)
		executed, err := os.ReadFile(filepath.Join(claude.Work, "executed"))
		assert.NoError(t, err)
		agent.deniedCount.Store(agent.callCount.Load() - int64(strings.Count(string(executed), "\n")))
	}
	return agent
}

func newHookLoop(t *testing.T, c *rig.Collector, format string) *busyAgent {
	agent, program, env := &busyAgent{format: format}, c.Command("agentaudit-hook").Path, c.Command("agentaudit-hook").Env
	agent.run = func(ctx context.Context) {
		for ctx.Err() == nil {
			payload := fmt.Sprintf(`{"session_id":%q,"tool_use_id":"call-%d","tool_name":"Search","tool_input":{},`, format, agent.callCount.Add(1))
			for _, event := range []string{`"hook_event_name":"PreToolUse"}`, `"hook_event_name":"PostToolUse","tool_response":"ok"}`} {
				hook := exec.Command(program, format)
				hook.Env = env
				if out := rig.Run(t, hook, payload+event); out.Exit != 0 || strings.Contains(out.Stdout, "deny") {
					t.Logf("%s: %+v", format, out)
					agent.deniedCount.Add(1)
				}
			}
		}
	}
	return agent
}

// waitForProgress waits until each agent has begun another call.
func waitForProgress(t *testing.T, agents []*busyAgent) {
	for _, agent := range agents {
		before := agent.callCount.Load()
		rig.WaitUntil(t, "a call of "+agent.format, func() bool { return agent.callCount.Load() > before })
	}
}

func TestRestartsAndReloadsDenyNoCall(t *testing.T) {
	weed := rig.StartSeaweedFS(t)
	weed.Bucket("evidence")
	t.Run("store up", func(t *testing.T) {
		t.Parallel()
		runCycles(t, weed.URL, "up", func(int) (string, string) { return weed.URL, "20s" })
	})
	t.Run("store unreachable", func(t *testing.T) {
		t.Parallel()
		refusing, hanging := "http://"+rig.FreeAddress(t), "http://"+rig.StartHangingServer(t, nil)
		runCycles(t, weed.URL, "unreachable", func(cycle int) (string, string) {
			switch {
			case cycle == 1: // This drain outlasts the hook's timeout. The others are short, for the test's sake.
				return hanging, "6s"
			case cycle%10 == 5:
				return hanging, "200ms"
			}
			return refusing, "200ms"
		})
	})
}

// runCycles does a reload and a restart in each cycle, with the endpoint and the
// drain_timeout that getSettings gives. Then it checks the bucket at url.
func runCycles(t *testing.T, url, prefix string, getSettings func(cycle int) (endpoint, drainTimeout string)) {
	c := rig.NewCollector(t, "s3.yaml", `processors: {hashchain: {drain_timeout: "${env:DRAIN_TIMEOUT}"}}`)
	baseEnv := append(c.Env, "AGENTAUDIT_BUCKET=evidence/"+prefix, "AGENTAUDIT_RETENTION=1d")
	start := func(endpoint, drainTimeout string) {
		c.Env = slices.Concat(baseEnv, rig.S3Env(endpoint, rig.S3Admin), []string{"DRAIN_TIMEOUT=" + drainTimeout})
		c.Start()
	}
	start(getSettings(0))
	agents := []*busyAgent{newClaudeCode(t, c), newHookLoop(t, c, "codex"), newHookLoop(t, c, "qwen-code")}
	ctx, stopAgents := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stopAgents()
	for _, agent := range agents {
		running.Go(func() { agent.run(ctx) })
	}
	for cycle := range cycleCount {
		waitForProgress(t, agents)
		c.Stop()
		start(getSettings(cycle + 1))
		waitForProgress(t, agents)
		applied, log := c.Reload()
		require.True(t, applied, log)
	}
	waitForProgress(t, agents)
	stopAgents()
	running.Wait()

	c.Stop()
	start(url, "2m")
	rig.WaitUntil(t, "the spool to empty", func() bool {
		files, err := filepath.Glob(filepath.Join(c.Home, "spool", "*", "*"))
		return err == nil && len(files) == 0
	})
	c.Stop()
	checkStore(t, c, "s3://evidence/"+prefix, agents)
}

func checkStore(t *testing.T, c *rig.Collector, store string, agents []*busyAgent) {
	out := c.Agentaudit("verify", "--store", store, "--json")
	require.Zero(t, out.Exit, out.Stdout+out.Stderr)
	report, err := jsonvalue.Parse(out.Stdout)
	require.NoError(t, err)
	out = c.Agentaudit("log", "--store", store, "--json")
	require.Zero(t, out.Exit, out.Stderr)
	records := rig.ParseRecords(t, out.Stdout)
	// log shows a repeated record once, and verify counts each.
	assert.Equal(t, report.Get("records").Text(), fmt.Sprint(len(records)))
	assert.Len(t, records.WithEvent("collector.start"), 2*cycleCount+2)
	assert.Empty(t, records.WithEvent("collector.gap").Texts("what"))

	for _, agent := range agents {
		t.Logf("%s: %d calls, %d denied", agent.format, agent.callCount.Load(), agent.deniedCount.Load())
		assert.Zero(t, agent.deniedCount.Load(), agent.format)
		for _, event := range []string{"agent.before_tool_use", "agent.after_tool_use"} {
			own := slices.DeleteFunc(records.WithEvent(event), func(r jsonvalue.Value) bool { return r.Get("source").Str() != agent.format })
			callIDs := slices.Sorted(slices.Values(own.Texts("attributes", "gen_ai.tool.call.id")))
			assert.Equal(t, int(agent.callCount.Load()), len(callIDs), "%s records of %s", event, agent.format)
			assert.Equal(t, len(callIDs), len(slices.Compact(callIDs)), "distinct %s records of %s", event, agent.format)
		}
	}
	t.Logf("%d restarts, %d reloads, %d records verified", cycleCount, cycleCount, len(records))
}
