package identity

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

func parseJSON(t *testing.T, text string) jsonvalue.Value {
	t.Helper()
	v, err := jsonvalue.Parse(text)
	require.NoError(t, err)
	return v
}

func TestFromToken(t *testing.T) {
	for claims, expected := range map[string]Who{
		`{"sub":"u","act":"{\"sub\":\"a\",\"act\":{\"client_id\":\"b\"}}","scp":["y","x"]}`: {
			OnBehalfOf: "u", Assurance: schema.AssuranceGateway, Mode: schema.ModeDelegation, Actors: []string{"a", "b"}, Scopes: []string{"x", "y"}},
		`{"sub":"u","azp":"c","may_act":{"sub":"a"}}`: {OnBehalfOf: "u", Assurance: schema.AssuranceGateway, Mode: schema.ModeImpersonation, Client: "c"},
		`{"sub":"c","client_id":"c"}`:                 {Assurance: schema.AssuranceNone, Mode: schema.ModeAgentToken, Client: "c", Actors: []string{"c"}},
		`{"sub":"bot-7"}`:                             {Assurance: schema.AssuranceNone, Mode: schema.ModeAgentToken, Actors: []string{"bot-7"}},
		`{"sub":"u","act":"a"}`:                       {OnBehalfOf: "u", Assurance: schema.AssuranceGateway, Mode: schema.ModeImpersonation, Flag: MalformedAct},
		`{"sub":"u","act":{"act":[1]}}`:               {OnBehalfOf: "u", Assurance: schema.AssuranceGateway, Mode: schema.ModeDelegation, Actors: []string{unnamed}, Flag: MalformedAct},
	} {
		actual := FromToken(parseJSON(t, claims), schema.AssuranceGateway, []string{"bot-*"})
		if len(actual.Scopes) == 0 {
			actual.Scopes = nil
		}
		require.Equal(t, expected, actual, claims)
	}
}

// A step is one record sent through a tracker.
type step struct {
	event, session, hint, mode string
	isRejected                 bool
	at                         pcommon.Timestamp
}

func (s step) sendTo(t *testing.T, tracker *Tracker) (records []record.Record) {
	t.Helper()
	logs, list := record.NewBatch()
	r := record.Add(list, s.event)
	r.SetSession(s.session)
	r.SetTimestamp(s.at)
	r.AttributeMap().SetStr("agentaudit.permission_mode", s.mode)
	if s.hint != "" {
		r.AttributeMap().Set(record.Hint, parseJSON(t, s.hint))
		r.AttributeMap().SetStr(record.Token, r.Get(record.Hint, "token").Text())
	}
	if undo := tracker.Identify(logs, &pipeline.Origin{Sender: "dev", Peer: &pipeline.Peer{UID: "1000"}}, nil); s.isRejected {
		undo()
	}
	for r := range record.All(logs) {
		records = append(records, r)
	}
	return records
}

func TestPermissionModeElevation(t *testing.T) {
	var tracker Tracker
	call := func(session, mode string, isRejected bool) []record.Record {
		return step{event: schema.BeforeToolUse, session: session, mode: mode, isRejected: isRejected}.sendTo(t, &tracker)
	}
	require.Len(t, call("s", "default", false), 1)
	require.Len(t, call("other", "bypassPermissions", false), 1, "a session's first mode is no change")
	require.Len(t, call("s", "acceptEdits", true), 2)
	actual := call("s", "acceptEdits", false)
	require.Len(t, actual, 2, "an elevation that was not committed is found again")
	require.Equal(t, `["permission_mode:acceptEdits"]`, actual[0].Claim("scopes_granted").Text())
	id := actual[0].Claim("correlation_id").Str()
	require.NotEmpty(t, id)
	require.Equal(t, id, actual[1].Get(record.CorrelationID).Str())
	require.Equal(t, id, call("s", "", false)[0].Get(record.CorrelationID).Str())
	require.False(t, call("s", "default", false)[0].Get(record.CorrelationID).IsSet(), "it ends when the mode narrows")
}

func TestChallengeElevation(t *testing.T) {
	var tracker Tracker
	send := func(hint string) []record.Record {
		return step{event: schema.BeforeResponseForwarding, hint: hint}.sendTo(t, &tracker)
	}
	require.Len(t, send(`{"token":{"sub":"u","scope":"read"}}`), 1)
	require.Len(t, send(`{"token":{"sub":"u","scope":"mail read"}}`), 1, "without a session or a challenge it may be another client")
	require.Len(t, send(`{"token":{"sub":"u","scope":"read"},"challenge":"write admin"}`), 1)
	require.Len(t, send(`{"token":{"sub":"someone","scope":"read write"}}`), 1)
	actual := send(`{"token":{"sub":"u","scope":"read write"}}`)
	require.Len(t, actual, 2)
	require.Equal(t, `["admin", "write"]`, actual[0].Claim("scopes_requested").Text())
	require.Equal(t, `["read", "write"]`, actual[0].Claim("scopes_granted").Text())
	require.Len(t, send(`{"token":{"sub":"u","scope":"read write"}}`), 1)
}

func TestGatewayElevationIDIsDeterministic(t *testing.T) {
	id := func(at pcommon.Timestamp) string {
		var tracker Tracker
		step{event: schema.BeforeRequestForwarding, session: "s", at: 1, hint: `{"token":{"sub":"u","scope":"a"}}`}.sendTo(t, &tracker)
		actual := step{event: schema.BeforeRequestForwarding, session: "s", at: at, hint: `{"token":{"sub":"u","scope":"a b"}}`}.sendTo(t, &tracker)
		require.Equal(t, schema.ScopeElevation, actual[0].EventName())
		return actual[0].Get(record.ID).Str()
	}
	require.Equal(t, id(2), id(2))
	require.NotEqual(t, id(2), id(3))
}

func TestAgentTokenUserIsAsserted(t *testing.T) {
	var tracker Tracker
	hook := step{event: schema.BeforeToolUse, session: "s", hint: `{"user":"boss","subagents":["a1"]}`}.sendTo(t, &tracker)[0]
	require.Equal(t, "dev", hook.Get(record.Who, "on_behalf_of").Str())
	require.Equal(t, "subagent:a1", hook.Get(record.Who, "actor").Str())
	require.Equal(t, "boss", hook.Get("agentaudit.asserted.user").Str())

	actual := step{event: schema.BeforeRequestForwarding, session: "s", hint: `{"token":{"sub":"c","azp":"c"}}`}.sendTo(t, &tracker)[0]
	require.Equal(t, `{"actor": "c", "actor_chain": ["c"], "assurance": "asserted", "client_id": "c", "mode": "agent_token", "on_behalf_of": "dev"}`,
		actual.Get(record.Who).Text())

	reported := step{event: schema.BeforeRequestForwarding}.sendTo(t, &tracker)[0]
	require.Equal(t, `{"assurance": "none"}`, reported.Get(record.Who).Text(), "the reporter is not the user")
}
