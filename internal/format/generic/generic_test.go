package generic_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/format/formattest"
	"github.com/agentaudit/agentaudit/internal/format/generic"
)

func TestOnlyClaimsAndHintsAreCopied(t *testing.T) {
	logs, _ := formattest.Map(t, &generic.Format, `{"event":"agent.before_tool_use","id":"call-1","occurred":"2027-01-02T18:46:10+01:00",`+
		`"what":{"session_id":"s","tool_name":"refund","extra":1},"where":{"cwd":"/srv","host":"forged"},`+
		`"who":{"on_behalf_of":"lead@example.com","actor":"desk","assurance":"token"},"decision":{"action":"deny"},"seq":7,"source":"codex"}`)
	require.JSONEq(t, `{"event":"agent.before_tool_use","id":"call-1","occurred":"2027-01-02T17:46:10.000000000Z","source":"draft",
		"attributes":{"gen_ai.conversation.id":"s","gen_ai.operation.name":"execute_tool","gen_ai.tool.name":"refund"},
		"what":{"session_id":"s","tool_name":"refund"},"missing":["tool_input"],"where":{"cwd":"/srv","session_id":"s"},
		"hint":{"actor":"desk","user":"lead@example.com"}}`, string(formattest.FormatLines(logs)))
}

func TestOccurredAcceptsCommonTimeFormats(t *testing.T) {
	for _, text := range []string{"2027-01-02T17:46:10.5Z", "2027-01-02 18:46:10.500000+01:00", "2027-01-02T12:46:10.5-0500"} {
		logs, _ := formattest.Map(t, &generic.Format, `{"event":"agent.session_end","occurred":"`+text+`"}`)
		require.Contains(t, string(formattest.FormatLines(logs)), `"occurred": "2027-01-02T17:46:10.500000000Z"`)
	}
}

func TestInvalidInputErrors(t *testing.T) {
	for input, cause := range map[string]string{
		`{"what":{}}`:                                         `no "event"`,
		`{"event":"before_tool_use"}`:                         "not a known name",
		`{"event":"collector.start"}`:                         "only the collector",
		`{"event":"agent.unreadable"}`:                        "only the collector",
		`{"event":"agent.session_end","what":"over"}`:         "not an object",
		`{"event":"agent.session_end","occurred":"1/2/2027"}`: "RFC 3339",
	} {
		_, a := formattest.Map(t, &generic.Format, input)
		require.Len(t, a.Unreadable, 1, input)
		require.ErrorContains(t, a.Unreadable[0].Cause, cause)
	}
}
