package coverage

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/analysis/query/querytest"
	"github.com/agentaudit/agentaudit/internal/schema"
)

const (
	toolAttributes = `"attributes": {"gen_ai.tool.call.id": "c1", "gen_ai.tool.name": "close"}`
	toolCall       = `"event": "agent.before_tool_use", "source": "cursor", "what": {"tool_input": {"id": "T-1"}}, ` + toolAttributes
	toolResult     = `"event": "agent.after_tool_use", "source": "cursor", ` + toolAttributes
	gatewayRequest = `"event": "gateway.before_request_forwarding", "source": "kong", "what": {"request_body": {"id": "T-1"}}, ` + toolAttributes
	denial         = `, "decision": {"action": "deny", "rule": "r1"}`
	gapRecord      = `"event": "collector.gap", "source": "sensor", "what": {"cause": "overflow", "lost": 21}`
)

func supportsEvent(_, event string) bool { return event != schema.BeforeModelRequest }

// checkRecords stores records one second apart in one session, and checks them after delay.
func checkRecords(t *testing.T, delay time.Duration, records ...string) *Report {
	s := querytest.New(t, t.TempDir())
	c := s.NewChain("desk", time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC))
	for i, members := range records {
		c.Now = c.Now.Add(time.Second)
		c.AddJSON(fmt.Sprintf(`{"id": "%d", "where": {"session_id": "s"}, %s}`, i, members))
	}
	s.Seal(c)
	report, _, err := Check(t.Context(), query.NewReader(s.Open()), query.Query{}, Options{Now: c.Now.Add(delay), SupportsEvent: supportsEvent})
	require.NoError(t, err)
	return report
}

func TestCheckCountsFindings(t *testing.T) {
	for name, test := range map[string]struct {
		records  []string
		delay    time.Duration
		expected map[Type]int
	}{
		"matched call":           {[]string{toolCall, gatewayRequest, toolResult}, 0, map[Type]int{}},
		"enforced denial":        {[]string{toolCall + denial}, 0, map[Type]int{}},
		"denied call at gateway": {[]string{toolCall + denial, gatewayRequest}, 0, map[Type]int{DeniedButRan: 1}},
		"denied call's result":   {[]string{toolCall + denial, toolResult}, 0, map[Type]int{DeniedButRan: 1}},
		"request without a call": {[]string{gatewayRequest}, 0, map[Type]int{UnhookedCall: 1}},
		"second request":         {[]string{toolCall, gatewayRequest, gatewayRequest, toolResult}, 0, map[Type]int{UnhookedCall: 1}},
		"retry after rejection":  {[]string{toolCall, gatewayRequest + denial, gatewayRequest, toolResult}, 0, map[Type]int{}},
		"call in flight":         {[]string{toolCall}, time.Second, map[Type]int{}},
		"call without outcome":   {[]string{toolCall}, time.Hour, map[Type]int{NoOutcome: 1}},
		"token without actor":    {[]string{toolResult + `, "who": {"mode": "impersonation"}`}, 0, map[Type]int{NoActor: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, test.expected, checkRecords(t, test.delay, test.records...).Counts)
		})
	}
}

func TestCheckSumsLostEvents(t *testing.T) {
	findings := checkRecords(t, 0, gapRecord, gapRecord).Findings
	require.Len(t, findings, 1)
	require.Equal(t, 2, findings[0].Count)
	require.EqualValues(t, 42, findings[0].Lost)
}

func TestCheckBuildsEventMatrix(t *testing.T) {
	sources := checkRecords(t, 0, toolCall+`, "missing": ["tool_name"]`, toolCall).Sources
	require.Len(t, sources, 1)
	findCell := func(event string) Cell {
		return *sources[0].Events[slices.IndexFunc(sources[0].Events, func(c *Cell) bool { return c.Event == event })]
	}
	require.Equal(t, Cell{schema.BeforeToolUse, Observed, 2, map[string]int64{"tool_name": 1}}, findCell(schema.BeforeToolUse))
	require.Equal(t, NotObserved, findCell(schema.AfterToolUse).State)
	require.Equal(t, Unsupported, findCell(schema.BeforeModelRequest).State)
}
