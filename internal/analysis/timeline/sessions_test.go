package timeline

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/analysis/query/querytest"
)

// summarizeRecords stores tool call records one second apart, and returns the sessions of the id "s".
func summarizeRecords(t *testing.T, records ...string) []*Session {
	s := querytest.New(t, t.TempDir())
	c := s.NewChain("desk", time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC))
	for _, members := range records {
		c.Now = c.Now.Add(time.Second)
		c.AddJSON(`{"event": "agent.before_tool_use", "source": "draft", ` + members + `}`)
	}
	s.Seal(c)
	sessions, _, err := summarizeSessions(t.Context(), query.NewReader(s.Open()), []string{"s"})
	require.NoError(t, err)
	return sessions
}

// formatAgentToken returns the members of a record that was sent from host with the agent's own token.
func formatAgentToken(user, host string) string {
	assurance := "asserted"
	if user == "" {
		assurance = "none"
	}
	return fmt.Sprintf(`"via": {"sender": "bot"}, "where": {"session_id": "s", "host": %q},
		"who": {"actor_chain": ["bot"], "assurance": %q, "issuer": "idp", "mode": "agent_token", "on_behalf_of": %q}`, host, assurance, user)
}

func TestSessionOwnersAndDisplayedUsers(t *testing.T) {
	const (
		aliceToken = `"via": {"sender": "bot"}, "where": {"session_id": "s", "host": "h"}, "attributes": {"agentaudit.asserted.user": "root"},
			"who": {"assurance": "token", "issuer": "idp", "mode": "delegation", "on_behalf_of": "alice"}`
		importedUser = `"via": {"imported": true}, "where": {"session_id": "s"}, "who": {"assurance": "asserted", "mode": "local", "on_behalf_of": %q}`
	)
	account := formatAgentToken("root", "h")
	for name, test := range map[string]struct{ records, expected []string }{
		"hook account and user token": {[]string{account, aliceToken}, []string{"alice"}},
		"no name and user token":      {[]string{formatAgentToken("", ""), aliceToken}, []string{"alice"}},
		"other name and user token":   {[]string{aliceToken, formatAgentToken("bob", "h")}, []string{"bob", "alice"}},
		"payload name and account":    {[]string{formatAgentToken("lead", "h"), account}, []string{"lead"}},
		"account and email address":   {[]string{account, formatAgentToken("a@x", "h")}, []string{"a@x"}},
		"two email addresses":         {[]string{formatAgentToken("a@x", "h"), formatAgentToken("b@x", "h")}, []string{"a@x", "b@x"}},
		"three names":                 {[]string{formatAgentToken("a", "h"), formatAgentToken("b", "h"), account}, []string{"a", "b", "root"}},
		"two hosts":                   {[]string{formatAgentToken("lead", "other"), account}, []string{"lead", "root"}},
		"two names without a hook":    {[]string{formatAgentToken("a", ""), formatAgentToken("b", "")}, []string{"a", "b"}},
		"import of another user":      {[]string{fmt.Sprintf(importedUser, "bob"), aliceToken}, []string{"bob", "alice"}},
		"import of the token's user":  {[]string{fmt.Sprintf(importedUser, "alice"), aliceToken}, []string{"alice"}},
	} {
		t.Run(name, func(t *testing.T) {
			var owners, displayed []string
			for _, session := range summarizeRecords(t, test.records...) {
				owners, displayed = append(owners, session.Owner.User), append(displayed, session.Identities[0].User)
			}
			require.Equal(t, test.expected, owners)
			require.Equal(t, test.expected, displayed)
		})
	}
}

func TestRedeliveredDenialIsOneCall(t *testing.T) {
	for _, callID := range []string{"", "c1"} {
		call := fmt.Sprintf(`"where": {"session_id": "s"}, "attributes": {"gen_ai.tool.call.id": %q}, "what": {"tool_name": "Bash"}, `, callID)
		original := call + `"id": "z"`
		denial := original + `, "via": {"delayed": true}, "decision": {"action": "deny", "asserted": true}`
		for _, records := range [][]string{{original, denial}, {denial, original}} {
			session := summarizeRecords(t, records...)[0]
			require.Equal(t, []int{2, 1, 1}, []int{session.Records, session.Calls, session.DeniedAsserted}, records)
		}
		require.Equal(t, 2, summarizeRecords(t, denial, call+`"id": "retry"`)[0].Calls)
	}
}
