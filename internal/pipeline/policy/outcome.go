package policy

import (
	"errors"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
	"github.com/agentaudit/agentaudit/internal/toolcall/fileaccess"
)

// The causes for which a rule's own action was not applied.
const (
	causeMonitor     = "monitor"
	causeUnsupported = "unsupported"
	causeError       = "error"
	causeOverruled   = "overruled"
)

// An outcome is the effect of one matching rule.
type outcome struct {
	match
	// appliedAction is valid if isApplied is set.
	appliedAction schema.Action
	isApplied     bool
	cause         string
}

// resolveMatches returns the outcome of each match, strongest first.
func (c *call) resolveMatches(matches []match) []outcome {
	outcomes := make([]outcome, len(matches))
	for i, m := range matches {
		outcomes[i] = c.chooseAction(m)
	}
	for conflict := c.findConflict(outcomes); conflict != nil; conflict = c.findConflict(outcomes) {
		conflict.appliedAction, conflict.isApplied, conflict.cause = schema.Deny, conflict.critical && c.SupportsActions(schema.Deny), causeUnsupported
	}
	slices.SortStableFunc(outcomes, func(a, b outcome) int { return a.getRank() - b.getRank() })
	return outcomes
}

// chooseAction returns the outcome of one match, given the actions that the caller supports.
func (c *call) chooseAction(m match) outcome {
	o := outcome{match: m, cause: causeUnsupported}
	if m.err != nil {
		o.cause = causeError
	}
	switch {
	case m.Monitor:
		if m.err == nil {
			o.cause = causeMonitor
		}
	case m.err == nil && (m.action == pass || c.SupportsActions(m.action)):
		o.appliedAction, o.isApplied, o.cause = m.action, true, ""
	case m.critical && c.SupportsActions(schema.Deny):
		o.appliedAction, o.isApplied = schema.Deny, true
	case m.action&(schema.Mask|schema.Withhold) != 0 && c.SupportsActions(schema.Withhold):
		// A result that could not be checked or masked must not reach the model.
		o.appliedAction, o.isApplied = schema.Withhold, true
	}
	return o
}

// findConflict marks the outcomes that stronger ones overrule. It returns the first
// outcome that the caller cannot apply together with the stronger ones, or nil.
func (c *call) findConflict(outcomes []outcome) *outcome {
	var stronger schema.Action
	for _, action := range Actions {
		switch group := selectOutcomes(outcomes, action); {
		case group == nil:
		case pipeline.IsOverruled(action, stronger):
			for _, o := range group {
				o.isApplied, o.cause = false, causeOverruled
			}
		case stronger != 0 && !c.SupportsActions(stronger|action):
			return group[0]
		default:
			stronger |= action
		}
	}
	return nil
}

func selectOutcomes(outcomes []outcome, action schema.Action) (group []*outcome) {
	for i := range outcomes {
		if o := &outcomes[i]; o.isApplied && o.appliedAction == action {
			group = append(group, o)
		}
	}
	return group
}

func (c *call) buildDecision(outcomes []outcome) (decision pipeline.Decision) {
	for _, action := range Actions {
		if group := selectOutcomes(outcomes, action); group != nil {
			decision = append(decision, pipeline.Intervention{Action: action, Argument: jsonvalue.Of(c.buildArgument(action, group))})
		}
	}
	return decision
}

// buildArgument combines the arguments of the rules that apply one action.
func (c *call) buildArgument(action schema.Action, group []*outcome) pcommon.Value {
	switch action {
	case schema.Mask:
		return c.masked.Raw()
	case schema.SetVariables:
		variables := pcommon.NewValueMap()
		for _, o := range slices.Backward(group) {
			for name, text := range o.Variables {
				variables.Map().PutStr(name, text)
			}
		}
		return variables
	case schema.AddContext, schema.Continue:
		var texts []string
		for _, o := range group {
			texts = append(texts, o.Text)
		}
		return pcommon.NewValueStr(strings.Join(texts, "\n\n"))
	}
	return pcommon.NewValueStr(group[0].formatMessage())
}

// formatMessage returns the text that the agent and its user see.
func (o *outcome) formatMessage() string {
	verb := map[schema.Action]string{schema.Deny: "Denied", schema.Ask: "Approval required", schema.Withhold: "Result withheld"}[o.appliedAction]
	text := verb + " by agentaudit rule " + o.Name + "."
	switch o.cause {
	case causeError:
		// Only limit errors are shown: other errors can quote the call's content.
		for _, limit := range []error{fileaccess.ErrTooComplex, fileaccess.ErrTooManyPaths} {
			if errors.Is(o.err, limit) {
				return text + " The rule could not be evaluated: " + limit.Error() + "."
			}
		}
		return text + " The rule could not be evaluated."
	case causeUnsupported:
		text += " This agent cannot " + strings.ReplaceAll(o.Action, "_", " ") + " here."
	}
	return strings.TrimSpace(text + " " + o.Reason)
}

// writeDecision writes a record's "decision": the strongest outcome, and the others in "also".
func writeDecision(decision jsonvalue.Map, outcomes []outcome) {
	first := &outcomes[0]
	decision.PutStr("action", first.getActionName())
	decision.PutStr("rule", first.Name)
	decision.SetStr("reason", first.Reason)
	if first.cause != "" {
		decision.PutStr("wanted", first.Action)
		decision.PutStr("cause", first.cause)
	}
	var others []string
	for _, o := range outcomes[1:] {
		text := o.Name + ": " + o.getActionName()
		if o.cause != "" {
			text += " (wanted " + o.Action + ", " + o.cause + ")"
		}
		others = append(others, text)
	}
	decision.SetStrings("also", others)
}

func (o *outcome) getActionName() string {
	if !o.isApplied {
		return "none"
	}
	return ActionNames[o.appliedAction]
}

// getRank sorts applied actions by strength, then unapplied ones, then a pass.
func (o *outcome) getRank() int {
	switch {
	case !o.isApplied:
		return len(Actions)
	case o.appliedAction == pass:
		return len(Actions) + 1
	}
	return slices.Index(Actions, o.appliedAction)
}
