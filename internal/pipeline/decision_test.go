package pipeline

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/schema"
)

func TestResolveKeepsStrongestDecision(t *testing.T) {
	const exclusive = schema.Ask | schema.Continue
	for name, c := range map[string]struct{ first, second, expected []schema.Action }{
		"no objection":  {[]schema.Action{schema.Deny}, nil, []schema.Action{schema.Deny}},
		"deny":          {[]schema.Action{schema.Deny}, []schema.Action{schema.Ask, schema.Mask}, []schema.Action{schema.Deny}},
		"withhold":      {[]schema.Action{schema.Withhold}, []schema.Action{schema.Mask, schema.AddContext}, []schema.Action{schema.Withhold, schema.AddContext}},
		"combinable":    {[]schema.Action{schema.Mask}, []schema.Action{schema.Ask}, []schema.Action{schema.Ask, schema.Mask}},
		"exclusive":     {[]schema.Action{schema.Continue}, []schema.Action{schema.Ask}, []schema.Action{schema.Ask}},
		"equal actions": {[]schema.Action{schema.Ask}, []schema.Action{schema.Ask}, []schema.Action{schema.Ask}},
	} {
		for _, order := range [][][]schema.Action{{c.first, c.second}, {c.second, c.first}} {
			request := DecisionRequest{Call: &Call{SupportsActions: func(actions schema.Action) bool { return actions&exclusive != exclusive }}}
			for _, actions := range order {
				var decision Decision
				for _, action := range actions {
					decision = append(decision, Intervention{Action: action})
				}
				request.Resolve(decision)
			}
			var actual []schema.Action
			decision, _ := request.Result()
			for _, intervention := range decision {
				actual = append(actual, intervention.Action)
			}
			require.Equal(t, c.expected, actual, name)
		}
	}
}
