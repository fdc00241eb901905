package correlate

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
)

func TestRemoteUsersWithOneSessionIDKeepTheirOwnCalls(t *testing.T) {
	var remote agent
	sendHook := func(user, event string) *call {
		_, list := record.NewBatch()
		r := record.Add(list, event)
		r.SetSession("s")
		r.Object(record.Who).PutStr("assurance", schema.AssuranceToken)
		r.Object(record.Who).PutStr("on_behalf_of", user)
		r.AttributeMap().SetStr("gen_ai.tool.call.id", "c1")
		return remote.addHookRecord(r, time.Unix(1e9, 0))
	}
	alice, bob := sendHook("alice", schema.BeforeToolUse), sendHook("bob", schema.BeforeToolUse)
	require.NotNil(t, bob, "the call id of another user is a new call")
	require.Equal(t, "bob", bob.session.who.Get("on_behalf_of").Str())

	sendHook("bob", schema.AfterToolUse)
	sendHook("bob", schema.SessionEnd)
	require.NotZero(t, bob.end)
	require.Zero(t, alice.end)
	require.Zero(t, alice.session.end)
}
