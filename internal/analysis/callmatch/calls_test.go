package callmatch

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/analysis/query/querytest"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// An event is a record of session "s" and call "c1". A gateway or the kernel names its user.
type event struct{ name, user, ticket string }

// trackEvents returns each user's call, and for each gateway user the user whose call it matched.
func trackEvents(t *testing.T, events ...event) (callByUser map[string]*Call, matchByUser map[string]string) {
	s := querytest.New(t, t.TempDir())
	c := s.NewChain("desk", time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC))
	for i, e := range events {
		assurance := "os"
		if e.name == schema.BeforeRequestForwarding {
			assurance = "gateway"
		}
		c.Now = c.Now.Add(time.Second)
		c.AddJSON(fmt.Sprintf(`{"event": %q, "id": "%d", "where": {"session_id": "s"}, "who": {"assurance": %q, "on_behalf_of": %q},
			"attributes": {"gen_ai.tool.call.id": "c1", "gen_ai.tool.name": "close"}, "what": {"tool_input": {"id": %[5]q}, "request_body": {"id": %[5]q}}}`,
			e.name, i, assurance, e.user, e.ticket))
	}
	s.Seal(c)
	var tracker *Tracker
	_, _, err := query.NewReader(s.Open()).ScanSessions(t.Context(), query.Query{}, func(query.Owners) func(*query.Record) error {
		callByUser, matchByUser = map[string]*Call{}, map[string]string{}
		tracker = &Tracker{OnEvicted: func(c *Call) { callByUser[c.User] = c }, OnResolved: func(s *Observation, c *Call) {
			switch {
			case c == nil:
				matchByUser[s.User] = "none"
			case s.Ambiguous:
				matchByUser[s.User] = "ambiguous"
			default:
				matchByUser[s.User] = c.User
			}
		}}
		return func(r *query.Record) error {
			if tracker.Advance(r.Time()); r.Kind() == schema.Agent {
				tracker.AddAgentRecord(r)
			} else if IsToolRequest(r) {
				tracker.AddObservation(r)
			}
			return nil
		}
	})
	require.NoError(t, err)
	tracker.Finish()
	return callByUser, matchByUser
}

func TestOtherUsersRecordDoesNotEndCall(t *testing.T) {
	for _, name := range []string{schema.AfterToolUse, schema.PostToolUseFailure, schema.PermissionDenied, schema.AgentCompletion, schema.SessionEnd} {
		callByUser, _ := trackEvents(t, event{schema.BeforeToolUse, "alice", "a"}, event{name, "bob", "a"})
		require.Equal(t, None, callByUser["alice"].Outcome, name)
		require.Zero(t, callByUser["alice"].End, name)

		callByUser, _ = trackEvents(t, event{schema.BeforeToolUse, "alice", "a"}, event{name, "alice", "a"})
		require.NotZero(t, callByUser["alice"].End, name)
	}
}

func TestGatewayRequestMatchesByUser(t *testing.T) {
	for _, test := range []struct {
		name, bobsTicket, gatewayUser, requestTicket, expected string
	}{
		{"the user's name decides between equal calls", "a", "bob", "a", "bob"},
		{"another user's arguments", "b", "bob", "a", "none"},
		{"the arguments decide for an unknown name", "b", "b@corp", "b", "bob"},
		{"equal calls and an unknown name", "a", "b@corp", "a", "ambiguous"},
		{"no arguments and an unknown name", "b", "b@corp", "", "ambiguous"},
	} {
		_, matchByUser := trackEvents(t, event{schema.BeforeToolUse, "alice", "a"}, event{schema.BeforeToolUse, "bob", test.bobsTicket},
			event{schema.BeforeRequestForwarding, test.gatewayUser, test.requestTicket})
		require.Equal(t, test.expected, matchByUser[test.gatewayUser], test.name)
	}
}

func TestCallOutcome(t *testing.T) {
	for _, test := range []struct {
		events   []string
		expected string
	}{
		{nil, None},
		{[]string{schema.AfterToolUse}, OK},
		{[]string{schema.PostToolUseFailure}, Failed},
		{[]string{schema.PermissionDenied, schema.AfterToolUse}, Denied},
		{[]string{schema.PermissionRequest}, Unapproved},
		{[]string{schema.PermissionRequest, schema.BeforeRequestForwarding}, None},
		{[]string{schema.AgentCompletion, schema.AfterToolUse}, OK},
	} {
		events := []event{{schema.BeforeToolUse, "alice", "a"}}
		for _, name := range test.events {
			events = append(events, event{name, "alice", "a"})
		}
		callByUser, _ := trackEvents(t, events...)
		require.Equal(t, test.expected, callByUser["alice"].Outcome, test.events)
	}
}
