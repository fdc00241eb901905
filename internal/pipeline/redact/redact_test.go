package redact

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/format/formattest"
	"github.com/agentaudit/agentaudit/internal/format/generic"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/digest"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

var key = digest.Generate(false).Key("")

// expandDigests replaces each <text> by the digest of that text.
func expandDigests(s string) string {
	return regexp.MustCompile(`<.*?>`).ReplaceAllStringFunc(s, func(m string) string { return key.Sum(m[1 : len(m)-1]) })
}

func redactClaimsOf(t *testing.T, event, what string, opted ...string) (r record.Record) {
	t.Helper()
	logs, _ := formattest.Map(t, &generic.Format, `{"event":"`+event+`","what":`+what+`}`)
	for r = range record.All(logs) {
		require.Equal(t, event, r.EventName())
		require.NoError(t, New(key, 2000, nil, nil).RedactRecord(r, opted))
	}
	return r
}

func TestEachClassOfClaim(t *testing.T) {
	for _, c := range []struct {
		event, what, want, listed string
		opted                     []string
	}{
		{event: "agent.before_tool_use", listed: "tool_input",
			what: `{"tool_name":"t","tool_input":{"n":42,"ids":["a","b"],"deep":{"x":{"id":"T-1"}},"none":null}}`,
			want: `{"tool_input": {"deep": ["<T-1>"], "ids": ["<a>", "<b>"], "n": "<42>", "none": null}, "tool_name": "t"}`},
		{event: "agent.before_tool_use", listed: "tool_input",
			what: `{"tool_input":{"lead@example.com":true}}`, want: `{"tool_input": {"<lead@example.com>": "<true>"}}`},
		{event: "agent.after_tool_use", listed: "tool_response",
			what: `{"tool_response":{"file":{"a":1}}}`, want: `{"tool_response": {"file": "<{"a": 1}>"}}`},
		{event: "agent.after_model_response", listed: "finish_reason",
			what: `{"finish_reason":"some prose","usage":{"input_tokens":3,"note":"x"}}`,
			want: `{"finish_reason": "<some prose>", "usage": {"input_tokens": 3}}`},
		{event: "gateway.before_request_forwarding",
			what: `{"destination":"https://u:p@api.example.com:8443/v1/x?k=1"}`, want: `{"destination": "https://api.example.com:8443"}`},
		{event: "agent.before_file_access", listed: "file_path",
			what: `{"file_path":"/x/password=abc"}`, want: `{"file_path": "/x/password=<abc>"}`},
		{event: "agent.after_file_modification", listed: "edits", opted: []string{"new_string"},
			what: `{"edits":[{"old_string":"a","new_string":"b"}]}`, want: `{"edits": [{"new_string": "b", "old_string": "<a>"}]}`},
		{event: "agent.before_tool_use", listed: "tool_input", opted: []string{AllContent},
			what: `{"tool_input":{"q":"hi","api_key":7,"argv":["--token","t"]}}`,
			want: `{"tool_input": {"api_key": "<7>", "argv": ["--token", "<t>"], "q": "hi"}}`},
		{event: "agent.before_prompt_submit", opted: []string{"prompt"}, what: `{"prompt":"hi"}`, want: `{"prompt": "hi"}`},
	} {
		r := redactClaimsOf(t, c.event, c.what, c.opted...)
		require.Equal(t, expandDigests(c.want), jsonvalue.Of(r.Body()).Text())
		require.Equal(t, c.listed, r.Get(record.Redacted).At(0).Str())
	}
}

func TestOptedInContentIsBounded(t *testing.T) {
	long := strings.Repeat("é", 5000)
	require.Equal(t, key.Sum(long), redactClaimsOf(t, "agent.before_file_access", `{"file_path":"`+long+`"}`).Claim("file_path").Str())

	prompt := redactClaimsOf(t, "agent.before_prompt_submit", `{"prompt":"`+long+`"}`, "prompt").Claim("prompt").Str()
	require.Equal(t, long[:2000]+"… [cut from "+key.Sum(long)+"]", prompt)

	list := redactClaimsOf(t, "agent.before_tool_use", `{"tool_input":{"a":[`+strings.Repeat("1,", 5000)+`1]}}`).Claim("tool_input")
	require.Len(t, list.Get("a").Str(), digest.Length)
}

func TestNoRecordGrowsPastAMegabyte(t *testing.T) {
	call := `{"tool_name":"` + strings.Repeat("n", 4000) + `","tool_use_id":"` + strings.Repeat("i", 4000) + `","tool_input":{"a":[` + strings.Repeat("1,", 500) + `1]}}`
	for _, opted := range [][]string{nil, {AllContent}} {
		r := redactClaimsOf(t, "agent.tool_batch_completion", `{"tool_calls":[`+strings.Repeat(call+",", 1000)+call+`]}`, opted...)
		require.Equal(t, 1001, r.Claim("tool_calls").Len())
		require.Less(t, len(jsonvalue.Of(r.Body()).Text()), 500_000)
	}
}

func TestSecretAcrossTheTruncationPointDoesNotLeak(t *testing.T) {
	for pad := 1950; pad < 2000; pad++ {
		text := fmt.Sprintf("%*s ghp_%s %9000s", pad, "", strings.Repeat("Z9", 18), "")
		require.NotContains(t, redactClaimsOf(t, "agent.before_prompt_submit", `{"prompt":"`+text+`"}`, "prompt").Claim("prompt").Str(), "Z9")
	}
}

func TestAttributesThatAreNotListedAreContent(t *testing.T) {
	logs, list := record.NewBatch()
	r := record.Add(list, "agent.session_start")
	for _, name := range []string{"team", "note", "prev", "odd key", record.Hint, record.Token} {
		r.AttributeMap().PutStr(name, "v")
	}
	require.NoError(t, New(key, 1, []string{"team"}, nil).RedactRecord(r, []string{AllContent}))
	require.Equal(t, map[string]any{"team": "v", "note": key.Sum("v")}, r.Attributes().AsRaw())

	other, _ := record.NewBatch()
	require.True(t, IsRedacted(MarkRedacted(context.Background(), logs), logs))
	require.False(t, IsRedacted(MarkRedacted(context.Background(), logs), other))
	require.False(t, IsRedacted(context.Background(), logs))
}
