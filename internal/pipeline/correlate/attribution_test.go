package correlate

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/host/hostevent"
	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
)

func TestServerIsDetachedFromEndedCall(t *testing.T) {
	f := newFixture(t, Config{})
	f.beginCall("c1", "")
	require.Equal(t, "s lead tool c1 timing", f.spawnProcess(30, agentPID, "mcp-server"))
	f.endCall("c1")
	f.beginCall("c2", "")
	require.Equal(t, "s lead helper", f.openFile(30, agentPID))
	require.Equal(t, "s lead helper", f.spawnProcess(31, 30, "curl"))
}

func TestAmbiguousProcessKeepsSession(t *testing.T) {
	f := newFixture(t, Config{})
	f.beginCall("c1", "serve")
	f.beginCall("c2", "serve")
	f.spawnProcess(30, agentPID, "serve")
	f.sendHook(schema.SessionEnd, "s", "", "")
	f.sendHook(schema.SessionStart, "next", "", "")
	require.Equal(t, "s lead tool ambiguous", f.openFile(30, agentPID))
}

func TestImplicitlyResumedSessionIsCurrent(t *testing.T) {
	f := newFixture(t, Config{})
	for _, session := range []string{"s", "other"} {
		f.sendHook(schema.SessionStart, session, "", "")
		f.sendHook(schema.SessionEnd, session, "", "")
	}
	f.beginCall("c1", "")
	require.Equal(t, "s lead agent", f.openFile(agentPID, userShell))
}

func TestOtherUsersProcessIsNotAnAgent(t *testing.T) {
	f := newFixture(t, Config{})
	f.addProcess(agentPID, 1, "supervisord")
	f.users = map[int]string{agentPID: "0"}
	f.sendHookFrom(&pipeline.Peer{PID: hookPID, UID: "1000"}, schema.SessionStart, "s", "", "")
	require.Equal(t, "dropped", f.spawnProcess(30, agentPID, "backup"))
}

func TestASubagentHeardFirstDoesNotBecomeTheSessionsActor(t *testing.T) {
	f := newFixture(t, Config{})
	logs, list := record.NewBatch()
	r := record.Add(list, schema.BeforeToolUse)
	r.SetSession("s")
	r.Object(record.Who).PutStr("actor", "subagent:a1")
	r.Object(record.Who).SetStrings("actor_chain", []string{"subagent:a1", "claude-code"})
	r.What().Object("tool_input").SetStr("command", "make")
	f.Process(logs, &pipeline.Origin{Kinds: []schema.Kind{schema.Agent}, Peer: &pipeline.Peer{PID: hookPID}})(true)
	f.spawnProcess(30, agentPID, "make")

	for pid, expected := range map[int64]string{
		agentPID: `{"actor": "claude-code", "actor_chain": ["claude-code"]}`,
		30:       `{"actor": "subagent:a1", "actor_chain": ["subagent:a1", "claude-code"]}`,
	} {
		r := record.Add(list, schema.HostBeforeFileAccess)
		p := f.findProcess(scope{host: f.host}, reportedProcess{PID: pid}, f.advanceClock(), false)
		require.True(t, f.labelRecord(r, observation{f.host, p, f.clock}))
		require.JSONEq(t, expected, r.Get(record.Who).Text())
	}
}

func TestANamesakeInAnotherDomainIsAnotherMachine(t *testing.T) {
	f := newFixture(t, Config{})
	f.beginCall("c1", "make")
	for host, expected := range map[string]string{"Desk.example.com.": "s lead agent", "desk": "s lead agent", "desk.example.org": "dropped"} {
		require.Equal(t, expected, f.sendHostEvent(f.advanceClock(), hostevent.Process{PID: agentPID}, func(o *hostevent.Observation, out *format.Output) {
			o.Host = host
			addFileOpen(o, out)
		}), host)
	}
}

func TestCallDeniedByHookProgramIsClosed(t *testing.T) {
	f := newFixture(t, Config{})
	logs, list := record.NewBatch()
	r := record.Add(list, schema.BeforeToolUse)
	r.SetSession("s")
	r.Object(record.Who).PutStr("on_behalf_of", "lead")
	r.What().Object("tool_input").SetStr("command", "make")
	r.Object(record.Decision).PutStr("action", "deny")
	f.Process(logs, &pipeline.Origin{Kinds: []schema.Kind{schema.Agent}, Peer: &pipeline.Peer{PID: hookPID}})(true)
	f.beginCall("c2", "make")
	require.Equal(t, "s lead tool c2 command", f.spawnProcess(30, agentPID, "make"))
}
