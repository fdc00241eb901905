package coverage

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/analysis/query/querytest"
	"github.com/agentaudit/agentaudit/internal/analysis/timeline"
)

func TestCheckSeparatesSessionOwners(t *testing.T) {
	start := time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)
	s := querytest.New(t, t.TempDir())
	c := s.NewChain("desk", start)
	addRecord := func(user, members string) {
		c.Now = c.Now.Add(time.Second)
		c.AddJSON(fmt.Sprintf(`{"id": "%d", "source": "draft", "where": {"session_id": "s"}, "who": {"assurance": "os", "on_behalf_of": %q},
			"attributes": {"gen_ai.tool.call.id": "c1", "gen_ai.tool.name": "Bash"}, %s}`, c.State.Size, user, members))
	}
	// Merged, Bob's result would show that Alice's denied call ran.
	addRecord("alice", `"event": "agent.before_tool_use", "decision": {"action": "deny"}`)
	addRecord("bob", `"event": "agent.after_tool_use"`)
	addRecord("carol", `"event": "agent.before_tool_use"`)
	s.Seal(c)
	runCheck := func(q query.Query, owner string) (*Report, error) {
		report, _, err := Check(t.Context(), query.NewReader(s.Open()), q, Options{Owner: owner, Now: start.Add(30 * time.Minute), SupportsEvent: supportsEvent})
		return report, err
	}

	report, err := runCheck(query.Query{}, "")
	require.NoError(t, err)
	require.Equal(t, map[Type]int{NoOutcome: 1}, report.Counts)
	require.Equal(t, "os:desk:carol", report.Findings[0].Owner)
	require.Equal(t, 3, report.Matches.Calls)
	require.EqualValues(t, 4, report.Records, "the second pass must not count records again")

	report, err = runCheck(query.Query{Sessions: []string{"s"}}, "alice")
	require.NoError(t, err)
	require.Empty(t, report.Findings)
	require.EqualValues(t, 1, report.Records)

	_, err = runCheck(query.Query{Sessions: []string{"s"}}, "")
	require.ErrorAs(t, err, new(*timeline.OwnerError))
}
