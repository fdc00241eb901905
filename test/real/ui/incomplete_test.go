//go:build real && linux

package ui

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

func TestIncompleteSearchShowsItsMatchesAndItsCause(t *testing.T) {
	c := rig.StartCollector(t)
	call := func(input string) string {
		return `{"session_id":"s1","hook_event_name":"PreToolUse","tool_name":"close","tool_input":` + input + "}\n"
	}
	calls := call(`{"id":"T-1"}`) + call(`{"ids":[`+strings.Repeat(`"T-2",`, 3000)+`"T-3"]}`)
	require.Zero(t, c.Agentaudit("import", "claude-code", rig.WriteFile(t, "calls.jsonl", calls)).Exit)
	c.Stop()

	b := openUI(t, c)
	b.Navigate("sessions?q=T-3&in=value")
	require.Contains(t, b.Text("#results"), "the search is incomplete")
	b.Navigate("sessions?q=T-1&in=value")
	require.Contains(t, b.Text("#results"), "1 session")
	require.Contains(t, b.Text("#results"), "the search is incomplete")
	b.Navigate("session?id=s1&find=T-3")
	b.WaitForText("main", "the search is incomplete")
}
