package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDenialNamesExceededLimit(t *testing.T) {
	const payload = `{"session_id":"s","cwd":"/tmp","hook_event_name":"PreToolUse","tool_use_id":"t","tool_name":"Bash","tool_input":{"command":%q}}`
	p := compilePolicy(t)
	for name, command := range map[string]string{
		"nesting":  strings.Repeat("( ", 2000) + ":" + strings.Repeat(" )", 2000),
		"chaining": strings.Repeat("a && ", 5000) + "a",
	} {
		response, decision := decidePayload(t, p, "claude-code", fmt.Sprintf(payload, command))
		require.Equal(t, "deny", decision.Get("action").Str(), name)
		require.Contains(t, response, "The rule could not be evaluated: the command is nested too deeply", name)
	}
}
