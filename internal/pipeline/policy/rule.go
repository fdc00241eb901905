package policy

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/pipeline/condition"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// Config is a policy as the operator writes it.
type Config struct {
	// Monitor makes every rule record what it would have done, and do nothing.
	Monitor bool `mapstructure:"monitor"`
	// ProtectAudit puts the built-in rule before the others.
	ProtectAudit bool `mapstructure:"protect_audit"`
	// ProtectedPaths are further paths that the built-in rule protects from reads and writes.
	ProtectedPaths []string `mapstructure:"protected_paths"`
	Rules          []Rule   `mapstructure:"rules"`
}

// A Rule is a condition and an action.
type Rule struct {
	Name   string   `mapstructure:"name"`
	Events []string `mapstructure:"events"`
	// When is an OTTL condition. Without it the rule always matches.
	When    string `mapstructure:"when"`
	Action  string `mapstructure:"action"`
	Monitor bool   `mapstructure:"monitor"`
	// Reason is recorded, and shown by deny, ask and withhold.
	Reason string `mapstructure:"reason"`
	// Pattern and Replacement are for mask.
	Pattern     string  `mapstructure:"pattern"`
	Replacement *string `mapstructure:"replacement"`
	// Text is for add_context and continue.
	Text string `mapstructure:"text"`
	// Variables is for set_variables.
	Variables map[string]string `mapstructure:"variables"`
}

// pass is the action that ends evaluation. It has no response, and grants nothing.
const pass schema.Action = 0

// Actions are the draft's interventions, the strongest first.
var Actions = pipeline.Actions

// ActionNames maps the actions to their names in rules and records.
var ActionNames = map[schema.Action]string{
	schema.Deny: "deny", schema.Ask: "ask", schema.Mask: "mask", schema.Withhold: "withhold", schema.AddContext: "add_context",
	schema.SetVariables: "set_variables", schema.Continue: "continue", pass: "pass",
}

type rule struct {
	Rule
	action  schema.Action
	when    condition.Condition
	pattern *condition.Pattern
	// serverPatterns and toolPatterns are what when compares MCP names with.
	serverPatterns, toolPatterns []namePattern
}

var (
	ruleName     = regexp.MustCompile(`^[\w.-]{1,64}$`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	claimPath    = regexp.MustCompile(`\bbody\["([^"]*)"\]`)
)

// compileRule rejects a rule that could never have an effect.
func compileRule(spec Rule, parser *condition.Parser) (*rule, error) {
	r := &rule{Rule: spec}
	if !ruleName.MatchString(r.Name) {
		return nil, errors.New("name must be 1 to 64 letters, digits, _, . or -")
	}
	known := false
	for action, name := range ActionNames {
		if name == r.Action {
			r.action, known = action, true
		}
	}
	if !known {
		return nil, fmt.Errorf("action %q: use one of %s", r.Action, strings.Join(slices.Sorted(maps.Values(ActionNames)), ", "))
	}
	if err := errors.Join(r.checkEvents(), r.checkArguments()); err != nil {
		return nil, err
	}
	if strings.Contains(r.When, "actor_chain") {
		return nil, errors.New(`when: earlier actors are history and decide nothing: use "actor" or "on_behalf_of"`)
	}
	var err error
	if r.when, err = parser.Parse(r.When); err != nil {
		return nil, fmt.Errorf("when: %w", err)
	}
	r.serverPatterns, r.toolPatterns = parseNamePatterns(r.When, serverClaim), parseNamePatterns(r.When, toolClaim)
	if r.Pattern != "" {
		if r.pattern, err = condition.CompilePattern(r.Pattern); err != nil {
			return nil, fmt.Errorf("pattern: %w", err)
		}
		if r.pattern.MatchString("") {
			return nil, errors.New("pattern matches the empty text, and so between all characters: use + for *")
		}
	}
	return r, nil
}

func (r *rule) checkEvents() error {
	var allowed, claims []string
	for _, e := range schema.Events() {
		if e.Kind() == schema.Agent && e.AllowedActions != 0 && e.AllowedActions&r.action == r.action {
			allowed = append(allowed, e.Name)
		}
	}
	if len(r.Events) == 0 {
		return fmt.Errorf("events: list some of %s", strings.Join(allowed, ", "))
	}
	for _, name := range r.Events {
		if schema.Lookup(name) == nil {
			return fmt.Errorf("events: %q is not an event: list some of %s", name, strings.Join(allowed, ", "))
		}
		if !slices.Contains(allowed, name) {
			return fmt.Errorf("events: %s is not possible at %q, only at %s", r.Action, name, strings.Join(allowed, ", "))
		}
		for _, claim := range schema.Lookup(name).Claims {
			claims = append(claims, claim.Name)
		}
	}
	for _, match := range claimPath.FindAllStringSubmatch(r.When, -1) {
		if !slices.Contains(claims, match[1]) {
			return fmt.Errorf("when: its events have no claim %q, only %s", match[1], strings.Join(slices.Compact(slices.Sorted(slices.Values(claims))), ", "))
		}
	}
	return nil
}

func (r *rule) checkArguments() error {
	for _, argument := range []struct {
		key               string
		isSet, isExpected bool
	}{
		{"pattern", r.Pattern != "", r.action == schema.Mask},
		{"replacement", r.Replacement != nil, r.Replacement != nil && r.action == schema.Mask},
		{"text", r.Text != "", r.action == schema.AddContext || r.action == schema.Continue},
		{"variables", len(r.Variables) > 0, r.action == schema.SetVariables},
	} {
		if argument.isExpected && !argument.isSet {
			return fmt.Errorf("%s needs %s", r.Action, argument.key)
		}
		if argument.isSet && !argument.isExpected {
			return fmt.Errorf("%s takes no %s", r.Action, argument.key)
		}
	}
	for name := range r.Variables {
		if !variableName.MatchString(name) {
			return fmt.Errorf("variables: %q is not a variable's name", name)
		}
	}
	return nil
}
