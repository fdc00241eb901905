package claims_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/format/formattest"
	"github.com/agentaudit/agentaudit/internal/format/generic"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

func TestNormalizeConvertsClaimTypes(t *testing.T) {
	for _, c := range []struct{ event, what, expected, missing string }{
		{"agent.before_tool_use", `{"session_id":7,"tool_name":"t","tool_input":"{\"a\":1}","extra":1}`,
			`{"session_id": "7", "tool_input": {"a": 1}, "tool_name": "t"}`, ""},
		{"agent.before_tool_use", `{"tool_name":{"a":"b"},"tool_input":"bare"}`, `{"tool_input": {"input": "bare"}}`, `["session_id", "tool_name"]`},
		{"agent.before_tool_use", `{"session_id":"","tool_input":null}`, `{"tool_input": {}}`, `["session_id", "tool_name"]`},
		{"agent.before_prompt_submit", `{"session_id":"s","prompt":["a"]}`, `{"prompt": "[\"a\"]", "session_id": "s"}`, ""},
		{"agent.tool_batch_completion", `{"session_id":"s","tool_calls":[{"tool_name":"t","tool_input":{},"x":1},3]}`,
			`{"session_id": "s", "tool_calls": [{"tool_input": {}, "tool_name": "t"}]}`, `["tool_calls.tool_use_id"]`},
		{"host.before_memory_protection_change", `{"process_id":"12","address":18446744073699065856,"size":"big"}`,
			`{"address": "18446744073699065856", "process_id": 12}`, ""},
		{"auth.scope_elevation", `{"scopes_granted":"read write"}`, `{"scopes_granted": ["read", "write"]}`, ""},
	} {
		logs, _ := formattest.Map(t, &generic.Format, `{"event":"`+c.event+`","what":`+c.what+`}`)
		require.Equal(t, 1, logs.LogRecordCount())
		for r := range record.All(logs) {
			require.Equal(t, c.event, r.EventName())
			require.Equal(t, c.expected, jsonvalue.Of(r.Body()).Text())
			require.Equal(t, c.missing, r.Get(record.Missing).Text())
		}
	}
}

func TestUnreadableInputDoesNotAffectBatch(t *testing.T) {
	logs, result := formattest.Map(t, &generic.Format, strings.Join([]string{
		`{"event":"collector.stop"}`, `{"event":"agent.nope"}`, `17`, `{"event":"agent.session_start"}`, `{"event":`,
	}, "\n"))
	var events []string
	for r := range record.All(logs) {
		events = append(events, r.EventName())
	}
	const unreadable = "agent.unreadable"
	require.Equal(t, []string{unreadable, unreadable, unreadable, "agent.session_start", unreadable}, events)
	require.Equal(t, 4, result.Unreadable[3].Index)
	require.ErrorContains(t, result.Unreadable[0].Cause, "only the collector writes")
}
