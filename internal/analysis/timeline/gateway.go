package timeline

import (
	"cmp"
	"strings"

	"github.com/agentaudit/agentaudit/internal/analysis/callmatch"
	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/schema"
)

func (t *builder) addGatewayRecord(r *query.Record) {
	inSession, id := r.SessionKey() == t.session.Key(), callmatch.ExchangeID(r)
	if r.Event == schema.BeforeResponseForwarding {
		t.tracker.AddResponse(r)
		step := t.requests[id]
		if delete(t.requests, id); step != nil && !step.emitted {
			step.End, step.Outcome = r.Time(), strings.Clone(r.What.Text("status"))
			if action := r.Action(); action != "allow" {
				step.Decision = cmp.Or(strings.Clone(action), step.Decision)
			}
			return
		}
	}
	isToolRequest := callmatch.IsToolRequest(r)
	if !inSession && (!isToolRequest || r.Session() != "" && !r.IsDetached()) {
		if isToolRequest {
			t.tracker.AddObservation(r)
		}
		return
	}
	step := t.newStep(r)
	if r.Event == schema.BeforeRequestForwarding && len(t.requests) < maxSteps {
		t.requests[id] = step
	}
	if isToolRequest {
		t.tracker.AddObservation(r).UserData = step
	}
	if inSession {
		t.insertStep(step, t.subagents[callmatch.SubagentName(r)])
	}
}

// attachObservation makes a gateway request a child of its call's step.
func (t *builder) attachObservation(s *callmatch.Observation, c *callmatch.Call) {
	step, _ := s.UserData.(*Step)
	switch {
	case s.Kind == schema.Host:
		t.classifier.ResolveObservation(s, c)
	case step == nil || step.emitted:
	case c == nil:
		step.Unexplained = true
	case s.Session == t.session.Key():
		step.Basis = s.Basis
		t.moveStep(step, getStep(c), t.insertStep)
	case getStep(c) != nil && !s.Ambiguous:
		step.Basis = s.Basis
		t.insertStep(step, getStep(c))
	default:
		// The request belongs to another session.
		step.emitted = true
	}
}
