package policy_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/pipeline/policy"
)

func TestResponsesMatchAgentProtocols(t *testing.T) {
	text, err := os.ReadFile("testdata/answers.txt")
	require.NoError(t, err)
	abbreviations := strings.NewReplacer(
		"$deny", "Denied by agentaudit rule r.", "$ask", "Approval required by agentaudit rule r.",
		"$withhold", "Result withheld by agentaudit rule r.", "HSO", "hookSpecificOutput")
	var format, payload string
	tested := map[string]bool{}
	for line := range strings.Lines(abbreviations.Replace(string(text))) {
		switch fields := strings.SplitN(strings.TrimSpace(line), " ", 4); {
		case fields[0] == "" || fields[0] == "#":
		case line[0] != '\t':
			format, payload, _ = strings.Cut(line, " ")
		default:
			requested, event, applied, expected := fields[0], "agent."+fields[1], fields[2], fields[3]
			r := newRule(requested, event)
			response, decision := decidePayload(t, compilePolicy(t, r), format, payload)
			where := format + line
			assert.JSONEq(t, expected, response, where)
			assert.Equal(t, applied, decision.Get("action").Str(), where)
			if applied != requested {
				assert.Equal(t, requested+" unsupported", decision.Get("wanted").Str()+" "+decision.Get("cause").Str(), where)
			}
			tested[format+" "+applied] = true

			r.Monitor = true
			response, decision = decidePayload(t, compilePolicy(t, r), format, payload)
			defaultResponse, _ := decidePayload(t, compilePolicy(t), format, payload)
			assert.Equal(t, defaultResponse, response, where)
			assert.JSONEq(t, `{"action":"none","rule":"r","cause":"monitor","wanted":"`+requested+`"}`, decision.Text(), where)
		}
	}
	for _, a := range catalog.All {
		for _, e := range a.Events {
			for _, action := range policy.Actions {
				name := a.Name + " " + policy.ActionNames[action]
				assert.True(t, tested[name] || e.Responses.TemplateFor(action) == "", "no row for %s", name)
			}
		}
	}
}

func TestNoResponseGrantsPermission(t *testing.T) {
	for _, a := range append([]*catalog.Agent{&catalog.CopilotVSCode}, catalog.All...) {
		for _, e := range a.Events {
			responses := string(e.NoObjectionResponse())
			for _, action := range policy.Actions {
				responses += e.Responses.TemplateFor(action)
			}
			// Cursor blocks on anything else.
			if a != &catalog.Cursor {
				assert.NotContains(t, responses, "allow", "%s %s", a.Title, e.Name)
			}
		}
	}
}
