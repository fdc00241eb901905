package policy_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/format/formattest"
	"github.com/agentaudit/agentaudit/internal/format/registry"
	"github.com/agentaudit/agentaudit/internal/pipeline/policy"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// FuzzAgentFormats takes a payload through every agent's format and the draft
// format, and on through rules with every action that does not end the list.
func FuzzAgentFormats(f *testing.F) {
	files, err := filepath.Glob("../../format/agent/testdata/*.jsonl")
	require.NoError(f, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(f, err)
		for line := range strings.Lines(string(text)) {
			if len(line) < 600 {
				f.Add(line)
			}
		}
	}
	f.Add(`{"event":"agent.after_tool_use","id":"a","occurred":"2027-01-02T17:46:10Z","who":{"actor":"a"},"what":{"tool_response":["e"]}}`)
	f.Add(`{"event":"agent.tool_batch_completion","what":{"tool_calls":[{"tool_input":"{}"},1]}}`)
	f.Add(`{"event":"auth.scope_elevation","correlation_id":"c","what":{"scopes_granted":"a b"}}`)

	var rules []policy.Rule
	for _, action := range policy.Actions[1:] {
		r := newRule(policy.ActionNames[action])
		r.Name = r.Action
		if action == schema.Mask {
			r.Pattern = "e"
		}
		for _, e := range schema.Events() {
			if e.Kind() == schema.Agent && e.AllowedActions&action != 0 {
				r.Events = append(r.Events, e.Name)
			}
		}
		rules = append(rules, r)
	}
	p := compilePolicy(f, rules...)

	f.Fuzz(func(t *testing.T, payload string) {
		for _, f := range registry.All {
			if f.Kind != schema.Agent {
				continue
			}
			call := decodeHookCall(f, payload, nil)
			for _, problem := range call.Unreadable {
				require.NotContains(t, problem.Cause.Error(), "bug in agentaudit")
			}
			response := call.applyPolicy(p)
			require.Positive(t, call.logs.LogRecordCount())
			require.True(t, json.Valid([]byte(response)), response)
			for line := range strings.Lines(string(formattest.FormatLines(call.logs))) {
				require.True(t, json.Valid([]byte(line)), line)
			}
		}
	})
}
