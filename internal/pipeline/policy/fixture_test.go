package policy_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/agentaudit/agentaudit/internal/collector/hookresponse"
	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/formattest"
	"github.com/agentaudit/agentaudit/internal/format/framing"
	"github.com/agentaudit/agentaudit/internal/format/registry"
	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/pipeline/identity"
	"github.com/agentaudit/agentaudit/internal/pipeline/policy"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

var collectorPaths = policy.CollectorPaths{
	Agents: policy.AgentPaths(catalog.ListProtectedPaths()),
	Home:   "/home/dev", State: "/home/dev/.local/state/agentaudit",
	Files: []string{"/usr/local/bin/agentaudit-hook", "/home/dev/.local/bin/agentaudit-hook", "/home/dev/audit/collector.yaml"},
}

func compilePolicy(t testing.TB, rules ...policy.Rule) *policy.Policy {
	t.Helper()
	p, err := policy.New(&policy.Config{ProtectAudit: true, Rules: rules}, collectorPaths)
	require.NoError(t, err)
	return p
}

// A hookCall is a decoded and identified payload, as the policy processor receives it.
type hookCall struct {
	logs plog.Logs
	format.Result
}

func newHookCall(t testing.TB, formatName, payload string, caller *identity.Who) *hookCall {
	t.Helper()
	f, err := registry.Lookup(formatName)
	require.NoError(t, err)
	c := decodeHookCall(f, payload, caller)
	require.Empty(t, c.Unreadable, payload)
	return c
}

func decodeHookCall(f *format.Format, payload string, caller *identity.Who) *hookCall {
	inputs := []format.RawInput{{Frame: framing.Frame{Text: payload}}}
	logs, result := formattest.DecodeBatch(format.Batch{Format: f, Inputs: inputs, Kinds: []schema.Kind{schema.Agent, schema.Auth}, Summarize: true})
	new(identity.Tracker).Identify(logs, &pipeline.Origin{Sender: "dev", Peer: &pipeline.Peer{UID: "1000"}}, caller)
	return &hookCall{logs, result}
}

// applyPolicy returns the response that the agent_hook receiver would send.
func (c *hookCall) applyPolicy(p *policy.Policy) string {
	request := hookresponse.NewDecisionRequest(&c.Call)
	p.Decide(context.Background(), request, c.logs)
	decision, _ := request.Result()
	return string(hookresponse.RenderDecision(&c.Result, decision))
}

// decidePayload returns the response, and the decision that all of the call's records contain.
func decidePayload(t testing.TB, p *policy.Policy, formatName, payload string) (response string, decision jsonvalue.Value) {
	t.Helper()
	c := newHookCall(t, formatName, payload, nil)
	response = c.applyPolicy(p)
	for r := range record.All(c.logs) {
		if r.Get(record.Derived).Bool() {
			require.Equal(t, decision.Text(), r.Get(record.Decision).Text())
		}
		decision = r.Get(record.Decision)
	}
	return response, decision
}

// newRule returns a rule named r that always applies, with what its action needs.
func newRule(action string, events ...string) policy.Rule {
	r := policy.Rule{Name: "r", Action: action, Events: events}
	switch action {
	case "mask":
		r.Pattern = "SECRET"
	case "add_context", "continue":
		r.Text = "T"
	case "set_variables":
		r.Variables = map[string]string{"A": "b"}
	}
	return r
}
