package correlate

import (
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/claims"
	"github.com/agentaudit/agentaudit/internal/format/host/hostevent"
	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/platform/procinfo"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
)

const (
	userShell = 10
	agentPID  = 20
	hookPID   = 999
)

// A fixture simulates a host on which a user's shell has started an agent. Each step takes 100 ms.
type fixture struct {
	*Correlator
	clock       time.Time
	running     map[int]procinfo.Info
	args        map[int][]string
	users       map[int]string
	mode        pipeline.Mode
	isRejecting bool
}

func newFixture(t *testing.T, cfg Config) *fixture {
	f := &fixture{Correlator: New(cfg, "desk.example.com"), clock: time.Unix(1e9, 0), running: map[int]procinfo.Info{}, args: map[int][]string{}}
	f.now = func() time.Time { return f.clock }
	f.processTable = ProcessTable{
		Lookup: func(pid int) (procinfo.Info, error) {
			if p, ok := f.running[pid]; ok {
				return p, nil
			}
			return procinfo.Info{}, os.ErrNotExist
		},
		Args: func(pid int) ([]string, error) { return f.args[pid], nil },
		User: func(pid int) (string, error) { return f.users[pid], nil },
	}
	f.addProcess(userShell, 1, "-bash")
	f.addProcess(agentPID, userShell, "claude")
	f.addProcess(hookPID, agentPID, "/opt/agentaudit-hook", "claude-code")
	t.Cleanup(f.AgentEvents.Subscribe(func(procinfo.Info) {}))
	return f
}

func (f *fixture) addProcess(pid, parent int, args ...string) {
	f.running[pid], f.args[pid] = procinfo.Info{PID: pid, Parent: parent, Start: f.clock}, args
}

func (f *fixture) advanceClock() time.Time {
	f.clock = f.clock.Add(100 * time.Millisecond)
	return f.clock
}

func (f *fixture) sendHookFrom(peer *pipeline.Peer, event, session, call, command string) {
	f.advanceClock()
	logs, list := record.NewBatch()
	r := record.Add(list, event)
	r.SetSession(session)
	r.Object(record.Where).PutStr("host", "desk")
	r.Object(record.Who).PutStr("on_behalf_of", "lead")
	r.AttributeMap().SetStr("gen_ai.tool.call.id", call)
	r.What().Object("tool_input").SetStr("command", command)
	f.Process(logs, &pipeline.Origin{Kinds: []schema.Kind{schema.Agent}, Peer: peer})(!f.isRejecting)
}

func (f *fixture) sendHook(event, session, call, command string) {
	f.sendHookFrom(&pipeline.Peer{PID: hookPID}, event, session, call, command)
}

func (f *fixture) beginCall(call, command string) {
	f.sendHook(schema.BeforeToolUse, "s", call, command)
}
func (f *fixture) endCall(call string) { f.sendHook(schema.AfterToolUse, "s", call, "") }

// sendHostEvent sends one host event, and returns the labels of its last record.
func (f *fixture) sendHostEvent(t time.Time, p hostevent.Process, add func(*hostevent.Observation, *format.Output)) string {
	logs, list := record.NewBatch()
	add(&hostevent.Observation{Time: t, Host: "DESK", Process: p}, &format.Output{List: list})
	for r := range record.All(logs) {
		claims.Normalize(r)
	}
	f.Process(logs, &pipeline.Origin{Kinds: []schema.Kind{schema.Host}, Mode: f.mode})(!f.isRejecting)
	if list.Len() == 0 {
		return "dropped"
	}
	return formatLabels(logs)[list.Len()-1]
}

func formatLabels(logs plog.Logs) (lines []string) {
	for r := range record.All(logs) {
		words := []string{
			r.Session(), r.Get(record.Who, "on_behalf_of").Str(), r.Get(schema.ProcessRole).Str(),
			r.Get("gen_ai.tool.call.id").Str(), r.Get(schema.CallBasis).Str(), r.Get(schema.OuterSession).Str(), r.Claim("cause").Str(),
		}
		lines = append(lines, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	}
	return lines
}

func addCreation(o *hostevent.Observation, out *format.Output) { o.AddProcessCreation(out) }
func addExit(o *hostevent.Observation, out *format.Output) {
	o.AddExit(out, hostevent.NewOptionalUint(0), "")
}
func addFileOpen(o *hostevent.Observation, out *format.Output) {
	o.AddFileAccess(out, hostevent.Open, hostevent.Path{Name: "/f"})
}

func newExecution(args ...string) func(*hostevent.Observation, *format.Output) {
	return func(o *hostevent.Observation, out *format.Output) {
		o.AddExecution(out, hostevent.Path{Name: args[0]}, hostevent.Command{Args: args})
	}
}

func (f *fixture) spawnProcess(pid, parent int64, args ...string) string {
	p := hostevent.Process{PID: pid, ParentPID: parent}
	f.sendHostEvent(f.advanceClock(), p, addCreation)
	return f.sendHostEvent(f.advanceClock(), p, newExecution(args...))
}

func (f *fixture) openFile(pid, parent int64) string {
	return f.sendHostEvent(f.advanceClock(), hostevent.Process{PID: pid, ParentPID: parent}, addFileOpen)
}

func TestCallSurvivesForkExecAndReparenting(t *testing.T) {
	f := newFixture(t, Config{})
	f.beginCall("c1", `make  'deploy' | tee log`)
	const expected = "s lead tool c1 command"
	require.Equal(t, expected, f.spawnProcess(30, agentPID, "bash", "-c", `source x && eval 'make '"'"'deploy'"'"' < /dev/null | tee log' && pwd`))
	require.Equal(t, expected, f.sendHostEvent(f.advanceClock(), hostevent.Process{PID: 30}, newExecution("make")))
	require.Equal(t, expected, f.spawnProcess(31, 30, "daemon"))
	f.sendHostEvent(f.advanceClock(), hostevent.Process{PID: 30}, addExit)
	f.endCall("c1")
	f.beginCall("c2", "ls")
	require.Equal(t, expected, f.openFile(31, 1))
	require.Equal(t, expected, f.spawnProcess(32, 31, "ls"))
	require.Equal(t, "s lead agent", f.openFile(agentPID, userShell))
	require.Equal(t, "dropped", f.spawnProcess(40, userShell, "ls"))
}

func TestProcessAttribution(t *testing.T) {
	for name, c := range map[string]struct {
		commands []string
		args     []string
		expected string
	}{
		"parallel calls differ in their commands":         {[]string{"make a", "make b"}, []string{"sh", "-c", "make a"}, "tool c0 command"},
		"parallel calls with one command":                 {[]string{"make", "make"}, []string{"sh", "-c", "make"}, "tool ambiguous"},
		"parallel calls with no command":                  {[]string{"", ""}, []string{"rg"}, "tool ambiguous"},
		"the only call, with no command":                  {[]string{""}, []string{"rg"}, "tool c0 timing"},
		"background command during a command":             {[]string{"make"}, []string{"git", "status"}, "helper"},
		"part of a word is no match":                      {[]string{"ls"}, []string{"/opt/tools"}, "helper"},
		"background command that begins like the command": {[]string{"git status"}, []string{"git", "status", "x"}, "helper"},
		"the same through a shell":                        {[]string{"git status"}, []string{"sh", "-c", "git status --short"}, "helper"},
		"one command is part of another":                  {[]string{"make", "make test"}, []string{"sh", "-c", "make test"}, "tool c1 command"},
		"a long command truncated before an option":       {[]string{"x" + strings.Repeat(" -v", 999)}, []string{"sh", "-c", "x" + strings.Repeat(" -v", 999)}, "tool c0 command"},
		"no call":                              {nil, []string{"curl"}, "helper"},
		"the shell around our hook":            {[]string{""}, []string{"sh", "-c", "'/opt/agentaudit-hook' claude-code"}, "hook"},
		"another program with our hook's name": {nil, []string{"/tmp/agentaudit-hook"}, "helper"},
		"a command that names our hook":        {[]string{"/opt/agentaudit-hook; x"}, []string{"sh", "-c", "/opt/agentaudit-hook; x"}, "tool c0 command"},
		"a command longer than maxCommand":     {[]string{strings.Repeat("word ", 999)}, []string{"sh", "-c", strings.Repeat("word ", 800)}, "tool c0 command"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, Config{})
			f.sendHook(schema.SessionStart, "s", "", "")
			for i, command := range c.commands {
				f.beginCall("c"+strconv.Itoa(i), command)
			}
			require.Equal(t, "s lead "+c.expected, f.spawnProcess(30, agentPID, c.args...))
		})
	}
}

func TestPersistentShellFollowsOpenCall(t *testing.T) {
	f := newFixture(t, Config{})
	f.beginCall("c1", "cd x && make")
	f.spawnProcess(30, agentPID, "bash", "--norc")
	require.Equal(t, "s lead tool c1 timing", f.spawnProcess(31, 30, "make"))
	f.endCall("c1")
	f.beginCall("c2", "ls")
	require.Equal(t, "s lead tool c2 command", f.spawnProcess(32, 30, "ls"))
	require.Equal(t, "s lead tool c1 timing", f.spawnProcess(33, 31, "ls"))
	require.Equal(t, "s lead tool c2 timing", f.openFile(30, agentPID), "the shell's own redirection")
	f.endCall("c2")
	require.Equal(t, "s lead helper", f.openFile(30, agentPID))
}

func TestUncommittedCallIsClosed(t *testing.T) {
	f := newFixture(t, Config{})
	f.isRejecting = true
	f.beginCall("c1", "make")
	f.isRejecting = false
	f.beginCall("c2", "make")
	require.Equal(t, "s lead tool c2 command", f.spawnProcess(30, agentPID, "make"))
}

func TestReusedPIDInheritsNothing(t *testing.T) {
	f := newFixture(t, Config{})
	f.beginCall("c1", "make")
	f.spawnProcess(30, agentPID, "make")
	before := f.advanceClock()
	require.Equal(t, "dropped", f.spawnProcess(30, userShell, "vi"), "though no exit was seen")
	require.Equal(t, "s lead tool c1 command", f.sendHostEvent(before, hostevent.Process{PID: 30}, addFileOpen), "an event that is sent again")

	require.Equal(t, "s lead helper", f.sendHostEvent(f.advanceClock(), hostevent.Process{PID: 31, ParentPID: agentPID, Key: "a"}, addFileOpen))
	require.Equal(t, "s lead helper", f.sendHostEvent(f.advanceClock(), hostevent.Process{PID: 31, Key: "b", PreviousKey: "a"}, newExecution("x")))
	require.Equal(t, "dropped", f.sendHostEvent(f.advanceClock(), hostevent.Process{PID: 31, ParentPID: userShell, Key: "c"}, addFileOpen))

	f.sendHostEvent(f.advanceClock(), hostevent.Process{PID: agentPID}, addExit)
	require.Equal(t, "dropped", f.spawnProcess(agentPID, userShell, "vi"))
}

func TestExecutionBeforeCreation(t *testing.T) {
	f := newFixture(t, Config{})
	f.beginCall("c1", "make")
	p, forked := hostevent.Process{PID: 30, ParentPID: agentPID}, f.advanceClock()
	f.sendHostEvent(forked.Add(time.Millisecond), p, newExecution("make"))
	require.Equal(t, "s lead tool c1 command", f.sendHostEvent(forked, p, addCreation))
}

func TestConcurrentSessionsOfOneProcess(t *testing.T) {
	f := newFixture(t, Config{})
	f.sendHook(schema.SessionStart, "s", "", "")
	f.sendHook(schema.SessionStart, "other", "", "")
	require.Equal(t, "helper", f.spawnProcess(30, agentPID, "git"))
	f.sendHook(schema.BeforeToolUse, "other", "c1", "make")
	require.Equal(t, "other lead tool c1 command", f.spawnProcess(31, agentPID, "make"))
	f.sendHook(schema.SessionEnd, "other", "", "")
	require.Equal(t, "s lead agent", f.openFile(agentPID, userShell))
}

func TestNestedAgentKeepsOuterSession(t *testing.T) {
	f := newFixture(t, Config{})
	f.beginCall("c1", "python3 x.py")
	f.addProcess(30, agentPID, "python3", "x.py")
	f.spawnProcess(30, agentPID, "python3", "x.py")
	f.sendHookFrom(&pipeline.Peer{PID: 30}, schema.SessionStart, "inner", "", "")
	require.Equal(t, "inner lead helper s", f.spawnProcess(31, 30, "curl"))
}

func TestActiveAgentIsNotEvicted(t *testing.T) {
	f := newFixture(t, Config{})
	f.beginCall("c1", "make")
	f.spawnProcess(30, agentPID, "make")
	for pid := 2000; pid < 2000+2*maxAgents; pid++ {
		f.addProcess(pid, userShell, "claude")
		f.sendHookFrom(&pipeline.Peer{PID: pid}, schema.SessionStart, "other", "", "")
		require.Equal(t, "s lead tool c1 command", f.openFile(30, agentPID))
	}
}

func releaseLabels(f *fixture) (lines []string) {
	for _, batch := range f.Release() {
		lines = append(lines, formatLabels(batch.Logs())...)
	}
	return lines
}

func TestFirstHookReleasesBufferedRecords(t *testing.T) {
	f := newFixture(t, Config{Lookback: time.Second})
	f.openFile(agentPID, userShell)
	f.clock = f.clock.Add(time.Minute)
	require.Equal(t, "dropped", f.spawnProcess(30, agentPID, "git"))
	f.openFile(userShell, 1)
	f.isRejecting = true
	f.openFile(30, agentPID)
	f.isRejecting = false
	require.Empty(t, releaseLabels(f))
	f.sendHook(schema.SessionStart, "s", "", "")
	require.Len(t, f.AgentDiscovered, 1)
	require.Equal(t, []string{"s lead helper", "s lead helper"}, releaseLabels(f))
	require.Empty(t, releaseLabels(f))
}

func TestBufferEvictionRecordsGap(t *testing.T) {
	f := newFixture(t, Config{Lookback: time.Minute})
	f.openFile(agentPID, userShell)
	for range 17 {
		f.sendHostEvent(f.advanceClock(), hostevent.Process{PID: userShell}, newExecution("x", strings.Repeat("x", 1<<20)))
	}
	require.LessOrEqual(t, f.buffer.bytes, maxBufferedBytes)
	f.sendHook(schema.SessionStart, "s", "", "")
	require.Equal(t, []string{"lookback_full"}, releaseLabels(f))
}

func TestImportIsIsolatedFromLiveTrees(t *testing.T) {
	f := newFixture(t, Config{})
	f.beginCall("c1", "make")
	f.mode = pipeline.Imported
	require.Equal(t, "s lead tool c1 command", f.spawnProcess(30, agentPID, "make"))
	require.Empty(t, f.spawnProcess(40, userShell, "vi"))
	f.mode = pipeline.Live
	require.Equal(t, "dropped", f.openFile(30, userShell))
}

func TestRemoteHooksMatchByCommand(t *testing.T) {
	f := newFixture(t, Config{Executables: []string{"claude.exe"}})
	require.Equal(t, "agent", f.spawnProcess(50, 4, `C:\Programs\Claude.exe`))
	f.sendHookFrom(nil, schema.BeforeToolUse, "s", "c1", "make")
	f.sendHookFrom(nil, schema.BeforeToolUse, "s", "c2", "")
	require.Equal(t, "s lead tool c1 command", f.spawnProcess(51, 50, "cmd.exe", "/c", "make"))
	require.Equal(t, "helper", f.spawnProcess(52, 50, "git.exe"))
	require.Equal(t, "dropped", f.spawnProcess(53, 4, "make"))
}

func TestDeepForkChainUsesBoundedMemory(t *testing.T) {
	f := newFixture(t, Config{})
	f.beginCall("c1", "make")
	f.spawnProcess(1000, agentPID, "make")
	const last = 1000 + maxProcesses + 100
	for pid := int64(1001); pid <= last; pid++ {
		f.sendHostEvent(f.advanceClock(), hostevent.Process{PID: pid, ParentPID: pid - 1}, addCreation)
	}
	require.Equal(t, "s lead tool c1 command", f.openFile(last, 1))
	require.Equal(t, maxProcesses, f.processes.Len())
	for _, p := range f.processes.Values() {
		require.LessOrEqual(t, p.depth, maxDepth)
	}
}

func TestFindCallerStopsAtInteractivePrograms(t *testing.T) {
	// Each key lists the caller and its ancestors. "!" marks a terminal's first process.
	for line, expected := range map[string]int{
		"agentaudit-hook < claude < -zsh":                     1,
		"agentaudit-hook < /bin/sh -c x < node gemini":        2,
		"curl < bash hook.sh < sh -c x < !claude < sshd: dev": 3,
		"node openclaw < systemd":                             0,
		"agentaudit-hook < -bash < emacs":                     -1,
		"agentaudit-hook < bash --init-file x.sh < code":      -1,
		"agentaudit-hook < bash try.sh < zsh -il < code":      -1,
		"agentaudit-hook < !sh -c x < some-terminal":          -1,
		"agentaudit-hook < sh -c x < tmux: server":            -1,
		"agentaudit-hook < bash -c x < sshd: dev@notty":       -1,
		"agentaudit-hook < agentaudit doctor < claude":        -1,
	} {
		f := newFixture(t, Config{})
		for i, command := range strings.Split(line, " < ") {
			f.running[100+i] = procinfo.Info{PID: 100 + i, Parent: 101 + i, Terminal: command[0] == '!'}
			if f.args[100+i] = strings.Fields(strings.TrimPrefix(command, "!")); strings.Contains(command, ": ") {
				f.args[100+i] = []string{command}
			}
		}
		found, ok := f.processTable.findCaller(100)
		require.Equal(t, expected >= 0, ok, line)
		if ok {
			require.Equal(t, 100+expected, found.PID, line)
		}
	}
}
