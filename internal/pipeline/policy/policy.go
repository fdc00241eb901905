// Package policy evaluates ordered rules over the claims of an agent's call. It resolves
// the caller's pipeline.DecisionRequest, and writes the decision into the call's records.
package policy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/pipeline/condition"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
	"github.com/agentaudit/agentaudit/internal/toolcall/fileaccess"
)

// A Policy is a list of compiled rules. It is safe for concurrent use.
type Policy struct {
	rules []*rule
	// events are those that some rule applies to.
	events map[string]bool
	env    *fileaccess.Env
	// guardedEvents are those whose results some rule masks or withholds.
	guardedEvents []string
}

// New checks and compiles a configuration.
func New(cfg *Config, collectorPaths CollectorPaths) (*Policy, error) {
	p := &Policy{events: map[string]bool{}, env: collectorPaths.newEnv()}
	functions, err := p.newFunctions(collectorPaths, cfg.ProtectedPaths)
	if err != nil {
		return nil, fmt.Errorf("protected_paths: %w", err)
	}
	parser, err := condition.NewParser(functions...)
	if err != nil {
		return nil, err
	}
	specs := cfg.Rules
	if cfg.ProtectAudit {
		specs = slices.Concat([]Rule{protectAudit}, specs)
	}
	for _, spec := range specs {
		r, err := compileRule(spec, parser)
		if err == nil && slices.ContainsFunc(p.rules, func(other *rule) bool { return other.Name == r.Name }) {
			err = errors.New("another rule has that name")
		}
		if err != nil {
			return nil, fmt.Errorf("rule %q: %w", spec.Name, err)
		}
		r.Monitor = r.Monitor || cfg.Monitor
		p.rules = append(p.rules, r)
		for _, event := range r.Events {
			p.events[event] = true
		}
	}
	p.guardedEvents = listGuardedEvents(p.rules)
	return p, nil
}

// listGuardedEvents lists the results and responses that must not pass unchecked.
func listGuardedEvents(rules []*rule) (events []string) {
	for _, r := range rules {
		for _, event := range r.Events {
			if r.Monitor || r.action&(schema.Mask|schema.Withhold) == 0 || schema.Lookup(event).Critical {
				continue
			}
			events = append(events, event)
			if event == schema.AfterMCPExecution {
				events = append(events, schema.AfterToolUse) // It is decided there.
			}
		}
	}
	slices.Sort(events)
	return slices.Compact(events)
}

// A call is one live hook call being decided.
type call struct {
	*pipeline.Call
	env *fileaccess.Env
	// records are the call's records, starting with the one that is not derived.
	records    []record.Record
	files      *fileaccess.List
	lastResult fileTestResult
	// masked is the subject after the masks so far.
	masked jsonvalue.Value
}

// A match is a rule that applies to a call.
type match struct {
	*rule
	// critical is set if it matched at a security-critical event.
	critical bool
	// err is set if its condition could not be evaluated.
	err error
}

// Decide evaluates the rules on the records of one call, and resolves request.
func (p *Policy) Decide(ctx context.Context, request *pipeline.DecisionRequest, logs plog.Logs) {
	request.AddGuardedEvents(p.guardedEvents)
	if request.Call == nil {
		return
	}
	c := &call{Call: request.Call, env: p.env}
	for r := range record.All(logs) {
		if schema.KindOf(r.EventName()) == schema.Agent {
			c.records = append(c.records, r)
		}
	}
	matches := p.evaluateRules(ctx, c)
	if len(matches) == 0 {
		return
	}
	outcomes := c.resolveMatches(matches)
	request.Resolve(c.buildDecision(outcomes))
	for _, r := range c.records {
		writeDecision(r.Object(record.Decision), outcomes)
	}
}

// A subject is a record as rules see it.
type subject struct {
	condition.Subject
	record.Record
	event *schema.Event
	view  bool
}

func (p *Policy) evaluateRules(ctx context.Context, c *call) (matches []match) {
	var subjects []subject
	for i, r := range slices.Concat(c.records, c.Views) {
		if !p.events[r.EventName()] || len(c.records) == 0 {
			continue
		}
		view := i >= len(c.records)
		if view {
			for _, field := range []string{record.Who, record.Source, record.Via, record.Where} {
				r.AttributeMap().Set(field, c.records[0].Get(field))
			}
		}
		defer hideActorChain(r)()
		s := subject{condition.NewSubject(r), r, schema.Lookup(r.EventName()), view}
		defer s.Close()
		subjects = append(subjects, s)
	}
	if subjects == nil {
		return nil
	}
	ctx = context.WithValue(ctx, callKey{}, c)
	for _, r := range p.rules {
		m, ok := c.matchRule(ctx, r, subjects)
		if !ok {
			continue
		}
		matches = append(matches, m)
		if !r.Monitor && m.err == nil && (r.action == schema.Deny || r.action == pass) {
			break
		}
	}
	return matches
}

// matchRule evaluates a rule on each of the call's events, until one matches.
func (c *call) matchRule(ctx context.Context, r *rule, subjects []subject) (m match, ok bool) {
	for i := range subjects {
		s := &subjects[i]
		if !slices.Contains(r.Events, s.event.Name) {
			continue
		}
		// A view gets no added context, and an ambiguous view never matches a pass rule.
		if s.view && (r.action == schema.AddContext || r.action == pass && len(c.Views) > 1) {
			continue
		}
		isMatch, err := c.evaluateCondition(ctx, r, s)
		switch {
		case err != nil:
			return match{r, s.event.Critical, err}, true
		case !isMatch, r.action == schema.Continue && c.Continued:
		case r.action != schema.Mask || c.applyMask(r, s):
			return match{r, s.event.Critical, nil}, true
		}
	}
	return m, false
}

// hideActorChain removes the earlier actors from a record until restore is called. A subagent is only asserted by
// the payload and has its parent's permissions, so rules see the authenticated actor.
func hideActorChain(r record.Record) (restore func()) {
	chain, actor, hint := r.Get(record.Who, "actor_chain"), r.Get(record.Who, "actor"), r.Get(record.Hint)
	current := actor.Str()
	if n := hint.Get(record.HintSubagents).Len(); n > 0 && strings.HasPrefix(current, schema.SubagentPrefix) {
		current = chain.At(n).Str()
	}
	values := [...]jsonvalue.Value{chain, actor, hint}
	var saved [len(values)]pcommon.Value
	for i, v := range values {
		if v.IsSet() {
			saved[i] = pcommon.NewValueEmpty()
			v.Raw().MoveTo(saved[i])
		}
	}
	if current != "" {
		actor.Raw().SetStr(current)
	}
	return func() {
		for i, v := range values {
			if saved[i] != (pcommon.Value{}) {
				saved[i].MoveTo(v.Raw())
			}
		}
	}
}
