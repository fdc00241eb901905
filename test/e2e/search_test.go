package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

// ticketList returns a JSON list of the ids T-0 to T-(count-1).
func ticketList(count int) string {
	ids := make([]string, count)
	for i := range ids {
		ids[i] = fmt.Sprintf(`"T-%d"`, i)
	}
	return "[" + strings.Join(ids, ",") + "]"
}

func TestSearchFindsTheValueOrSaysWhyItIsIncomplete(t *testing.T) {
	t.Parallel()
	c := rig.StartCollector(t)
	event := func(session, name, claims string) string {
		return fmt.Sprintf(`{"event":"agent.%s","what":{"session_id":%q,%s}}`, name, session, claims)
	}
	importLines(t, c, "draft",
		event("small", "before_tool_use", `"tool_name":"refund","tool_input":{"amount":19.90,"limit":1500.0,"count":2e3,"id":77}`),
		event("small", "after_tool_use", `"tool_name":"refund","tool_input":{},"tool_response":{"order":{"lines":[{"sku":"SKU-9"}]}}`),
		event("small", "before_command_execution", `"command":"rm -rf build"`),
		event("small", "before_file_access", `"file_path":"/srv/a.txt"`),
		event("large", "before_tool_use", `"tool_name":"close","tool_input":{"ids":`+ticketList(3000)+`}`),
		event("large", "before_tool_use", `"tool_name":"close","tool_input":{"id":"T-2500"}`))
	c.Stop()

	const incomplete = "the search is incomplete"
	for _, search := range []struct {
		session, flag, argument string
		recordCount             int
		message                 string
	}{
		{"small", "value", "19.90", 1, ""},
		{"small", "value", "1500", 1, ""},
		{"small", "value", "1500.00", 1, ""},
		{"small", "value", "2000", 1, ""},
		{"small", "value", "77.0", 1, ""},
		{"small", "value", "SKU-9", 1, ""},
		{"small", "value", "absent", 0, ""},
		{"large", "value", "T-2999", 0, incomplete},
		{"large", "value", "T-2500", 1, incomplete},
		{"small", "where", `IsMatch(log.body["command"], "rm")`, 0, `store log.body["command"] as a digest`},
		{"small", "where", `not IsMatch(body["command"], "rm") and log.event_name == "agent.before_command_execution"`, 0, incomplete},
		{"small", "where", `log.body["tool_input"]["amount"] > 10`, 0, incomplete},
		{"small", "where", `log.body["tool_response"]["order"]["lines"] != nil`, 0, incomplete},
		{"small", "where", `log.body["command"] == "ls" or log.body["file_path"] == "/srv/a.txt"`, 1, incomplete},
		{"small", "where", `(log.body["command"] == "ls" or true) and log.body["command"] != nil`, 1, ""},
		{"small", "where", `log.body["command"] == "ls" and log.body["tool_name"] == "refund"`, 0, ""},
		{"small", "where", `IsMatch(log.body["file_path"], "and\\)|txt$")`, 1, ""},
		{"small", "where", `log.attributes["agentaudit.mcp.server"] == "desk"`, 0, ""},
		{"small", "where", `log.body["toolname"] == "refund"`, 0, `no event has the claim "toolname"`},
		{"small", "where", `log.attributes["gen_ai.tool_name"] == "refund"`, 0, `"gen_ai.tool_name"`},
		{"small", "where", `log.attributes["agentaudit.who"]["user"] == "lead"`, 0, "on_behalf_of"},
	} {
		t.Run(search.argument, func(t *testing.T) {
			out := c.Agentaudit("log", "--json", "--session", search.session, "--"+search.flag, search.argument)
			require.Len(t, rig.ParseRecords(t, out.Stdout), search.recordCount, out.Stderr)
			if search.message == "" {
				require.Zero(t, out.Exit, out.Stderr)
			} else {
				require.Equal(t, 2, out.Exit)
				require.Contains(t, out.Stderr, search.message)
			}
		})
	}
	out := c.Agentaudit("show", "--value", "T-2500")
	require.Contains(t, out.Stdout, "large")
	require.Contains(t, out.Stderr, incomplete)
}
