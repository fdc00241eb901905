package identity

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// A hookSender is the authenticated origin of hook calls.
type hookSender struct {
	origin pipeline.Origin
	token  *Who
}

func (s hookSender) sendEvent(tracker *Tracker, event string) record.Record {
	logs, list := record.NewBatch()
	record.Add(list, event).SetSession("s")
	tracker.Identify(logs, &s.origin, s.token)
	return record.Record{LogRecord: list.At(list.Len() - 1)}
}

func newTokenSender(issuer, user string) hookSender {
	return hookSender{token: &Who{OnBehalfOf: user, Assurance: schema.AssuranceToken, Mode: schema.ModeDelegation, Actors: []string{"bot"}, Issuer: issuer}}
}

func TestElevationStaysWithItsPrincipal(t *testing.T) {
	agentToken := &Who{Assurance: schema.AssuranceNone, Mode: schema.ModeAgentToken, Actors: []string{"alice"}, Issuer: "a"}
	senders := map[string]hookSender{
		"token":                 newTokenSender("a", "alice"),
		"other user":            newTokenSender("a", "bob"),
		"other issuer":          newTokenSender("b", "alice"),
		"OS account":            {origin: pipeline.Origin{Sender: "alice", Peer: &pipeline.Peer{UID: "1000"}}},
		"asserted":              {origin: pipeline.Origin{Sender: "one", User: "alice"}},
		"asserted by another":   {origin: pipeline.Origin{Sender: "two", User: "alice"}},
		"unnamed":               {origin: pipeline.Origin{Sender: "one"}},
		"unnamed by another":    {origin: pipeline.Origin{Sender: "two"}},
		"agent token for alice": {pipeline.Origin{User: "alice"}, agentToken},
		"agent token for bob":   {pipeline.Origin{User: "bob"}, agentToken},
	}
	for elevatedName, elevated := range senders {
		for name, sender := range senders {
			var tracker Tracker
			elevated.sendEvent(&tracker, schema.ScopeElevation)
			correlated := sender.sendEvent(&tracker, schema.BeforeToolUse).Get(record.CorrelationID).IsSet()
			require.Equal(t, name == elevatedName, correlated, "%s after the elevation of %s", name, elevatedName)
		}
	}
}

func TestGatewayRecordFollowsItsUsersElevation(t *testing.T) {
	var tracker Tracker
	expected := newTokenSender("a", "alice").sendEvent(&tracker, schema.ScopeElevation).Get(record.CorrelationID).Str()
	for token, expected := range map[string]string{
		`{"sub":"alice","iss":"a"}`: expected, `{"sub":"alice"}`: expected, `{"sub":"alice","iss":"b"}`: "", `{"sub":"bob","iss":"a"}`: "",
	} {
		records := step{event: schema.BeforeRequestForwarding, session: "s", hint: `{"token":` + token + `}`}.sendTo(t, &tracker)
		require.Equal(t, expected, records[0].Get(record.CorrelationID).Str(), token)
	}
}

func TestAgentTokenGetsNoUserFromASharedSessionID(t *testing.T) {
	var tracker Tracker
	getUser := func() string {
		request := step{event: schema.BeforeRequestForwarding, session: "s", hint: `{"token":{"sub":"bot","azp":"bot"}}`}
		return request.sendTo(t, &tracker)[0].Get(record.Who, "on_behalf_of").Str()
	}
	newTokenSender("a", "alice").sendEvent(&tracker, schema.SessionStart)
	require.Equal(t, "alice", getUser())
	newTokenSender("a", "bob").sendEvent(&tracker, schema.SessionStart)
	newTokenSender("a", "alice").sendEvent(&tracker, schema.BeforeToolUse)
	require.Empty(t, getUser())
}

func TestAgentTokenInheritsUserOnlyFromItsOwnSession(t *testing.T) {
	for name, c := range map[string]struct{ agent, account, expected string }{
		"actor of the session":        {"bot", "", "alice"},
		"actor with an OS account":    {"bot", "root", "alice"},
		"other agent":                 {"other", "", ""},
		"other agent with an account": {"other", "root", "root"},
	} {
		var tracker Tracker
		newTokenSender("a", "alice").sendEvent(&tracker, schema.BeforeToolUse)
		sender := hookSender{pipeline.Origin{User: c.account}, &Who{Assurance: schema.AssuranceNone, Mode: schema.ModeAgentToken, Actors: []string{c.agent}, Issuer: "a"}}
		assert.Equal(t, c.expected, sender.sendEvent(&tracker, schema.AfterToolUse).Get(record.Who, "on_behalf_of").Str(), name)
	}
}
