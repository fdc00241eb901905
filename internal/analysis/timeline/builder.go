package timeline

import (
	"context"
	"slices"
	"strings"

	"github.com/agentaudit/agentaudit/internal/analysis/callmatch"
	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// maxSteps limits the steps that are buffered for late children. Above it the oldest are emitted, and
// their late children become top-level steps.
const maxSteps = 60_000

// Build yields a session's top-level steps in time order, each with its children. Unless expandAll is
// set, repetitive activity is aggregated into counted steps.
func Build(ctx context.Context, rd *query.Reader, s *Session, expandAll bool, yield func(*Step) error) (query.Result, error) {
	return (&builder{session: s, expandAll: expandAll, yield: yield, limit: maxSteps}).build(ctx, rd)
}

type builder struct {
	session    *Session
	expandAll  bool
	yield      func(*Step) error
	tracker    callmatch.Tracker
	classifier *callmatch.Classifier

	// pendingRoots are the top-level steps not yet emitted. bufferedCount includes their descendants.
	pendingRoots         []*Step
	bufferedCount, limit int
	// subagents and requests are the steps whose end record has not arrived.
	subagents, requests map[string]*Step
	// spawnCalls are the calls that can still start a subagent.
	spawnCalls []*callmatch.Call
	// background is the parent of the current turn's host activity outside calls.
	background *Step
	// pendingWrites are the agent process's file modifications that can still match an open call.
	pendingWrites []pendingWrite
}

func (t *builder) build(ctx context.Context, rd *query.Reader) (query.Result, error) {
	also, before, err := BuildGatewayQuery(ctx, rd, t.session)
	if err != nil {
		return before, err
	}
	t.subagents, t.requests = map[string]*Step{}, map[string]*Step{}
	t.tracker = callmatch.Tracker{OnResolved: t.attachObservation, OnEvicted: updateCallOutcome}
	t.classifier = callmatch.NewClassifier(&t.tracker, t.attachProgram)
	result, err := rd.Scan(ctx, query.Query{Sessions: []string{t.session.ID}, Owners: t.session.Owners, Also: also}, func(r *query.Record) error {
		t.tracker.Advance(r.Time())
		switch r.Kind() {
		case schema.Gateway:
			t.addGatewayRecord(r)
		case schema.Host:
			t.addHostRecord(r)
		default:
			t.addAgentRecord(r)
		}
		return t.emitSteps(t.limit)
	})
	if err == nil {
		t.tracker.Finish()
		t.classifier.Finish()
		t.attachWrites(nil)
		err = t.emitSteps(0)
	}
	return before.Merge(result), err
}

// BuildGatewayQuery returns a query for the gateway requests without a session id, and for every
// session's calls of the same tools. It returns nil if there are no such requests.
func BuildGatewayQuery(ctx context.Context, rd *query.Reader, s *Session) (also *query.Query, _ query.Result, _ error) {
	if len(s.gatewayToolPatterns) == 0 {
		return nil, query.Result{}, nil
	}
	q := query.Query{Tools: s.gatewayToolPatterns, Events: []string{schema.BeforeRequestForwarding}}
	if !s.Imported {
		q.Since, q.Until = s.Start.Add(-2*callmatch.MaxClockSkew), s.End.Add(2*callmatch.MaxClockSkew)
	}
	result, err := rd.Scan(ctx, q, func(r *query.Record) error {
		if r.Session() != "" {
			return nil
		}
		also = &query.Query{Since: q.Since, Until: q.Until, Tools: q.Tools, Events: []string{string(schema.Agent), string(schema.Gateway)}}
		return query.ErrStop
	})
	return also, result, err
}

func (t *builder) emitSteps(retainCount int) error {
	for t.bufferedCount > retainCount && len(t.pendingRoots) > 0 {
		step := t.pendingRoots[0]
		if t.pendingRoots[0], t.pendingRoots = nil, t.pendingRoots[1:]; step.parent != nil {
			continue
		}
		if t.bufferedCount -= step.finalize(); step.Label == backgroundLabel && len(step.Steps) == 0 {
			continue
		}
		// Remaining references to the step must not retain its children.
		output := *step
		step.Steps = nil
		if err := t.yield(&output); err != nil {
			return err
		}
	}
	return nil
}

// finalize sorts the children of s, marks it as emitted, and returns the size of its subtree.
func (s *Step) finalize() int {
	n := 1
	s.Steps = slices.DeleteFunc(s.Steps, func(child *Step) bool { return child.parent != s })
	slices.SortStableFunc(s.Steps, func(a, b *Step) int { return a.Time.Compare(b.Time) })
	for _, child := range s.Steps {
		n += child.finalize()
	}
	s.emitted, s.aggregates = true, nil
	return n
}

// insertStep adds step to parent, or to the top level if parent is nil or emitted.
func (t *builder) insertStep(step, parent *Step) {
	if t.bufferedCount++; parent == nil || parent.emitted {
		t.pendingRoots = append(t.pendingRoots, step)
	} else {
		step.parent, parent.Steps = parent, append(parent.Steps, step)
	}
}

// moveStep reparents a buffered step.
func (t *builder) moveStep(step, parent *Step, insert func(step, parent *Step)) {
	if parent != nil && !parent.emitted && !step.emitted && step.parent != parent {
		t.bufferedCount--
		step.parent = detachedParent
		insert(step, parent)
	}
}

// detachedParent is the parent of a step that was aggregated into another.
var detachedParent = new(Step)

func getStep(c *callmatch.Call) (step *Step) {
	if c != nil {
		step, _ = c.UserData.(*Step)
	}
	return step
}

func (t *builder) addAgentRecord(r *query.Record) {
	var c *callmatch.Call
	var isNew bool
	if r.Kind() == schema.Agent {
		c, isNew = t.tracker.AddAgentRecord(r)
	}
	if r.SessionKey() != t.session.Key() {
		return
	}
	t.classifier.AddAgentRecord(r, c)
	if r.Event == schema.AfterFileModification {
		defer t.attachWrites(c)
	}
	name := callmatch.SubagentName(r)
	switch subagent := t.subagents[name]; {
	case isNew:
		step := t.newStep(r)
		t.insertStep(step, subagent)
		c.UserData, step.Label, step.Subject = step, "call", getToolName(c)
		if isSpawnTool(c.Tool) {
			t.spawnCalls = append(t.spawnCalls[max(0, len(t.spawnCalls)-64):], c)
		}
		updateCallDetail(c, r)
	case getStep(c) != nil:
		if updateCallDetail(c, r); r.Event == schema.PermissionRequest {
			t.insertStep(t.newStep(r), getStep(c))
		}
	case r.Event == schema.SubagentStart:
		step, parent := t.newStep(r), t.findSpawnStep(r)
		if parent != nil && !r.Derived {
			step.Basis = schema.ByTiming
		}
		if t.insertStep(step, parent); name != "" && len(t.subagents) < maxSteps {
			t.subagents[strings.Clone(name)] = step
		}
	case r.Event == schema.SubagentCompletion && subagent != nil && !subagent.emitted:
		subagent.End = r.Time()
	case t.expandAll || r.Decision != "" || !slices.Contains(minorEvents, r.Event):
		if r.Event == schema.BeforePromptSubmit && name == "" {
			t.attachWrites(nil)
			t.background, t.spawnCalls = nil, nil
		}
		t.insertStep(t.newStep(r), subagent)
	}
}

// minorEvents are omitted by default, since adjacent steps imply them.
var minorEvents = []string{schema.ToolBatchCompletion, schema.Agent.Other(), schema.BeforeModelRequest, schema.AfterModelResponse}

// isSpawnTool infers from its name whether tool starts subagents. No agent reports the spawning call.
func isSpawnTool(isToolRequest string) bool {
	name := strings.ToLower(isToolRequest)
	return !strings.HasPrefix(name, "mcp") && (name == "task" || strings.HasSuffix(name, "agent") ||
		strings.Contains(name, "spawn") || strings.HasPrefix(name, "delegate"))
}

// findSpawnStep dequeues the earliest call that can have started the subagent of r, and returns its
// step.
func (t *builder) findSpawnStep(r *query.Record) *Step {
	for len(t.spawnCalls) > 0 {
		c := t.spawnCalls[0]
		t.spawnCalls = t.spawnCalls[1:]
		if c.Outcome != callmatch.Denied && c.Outcome != callmatch.Failed && c.Subagent != callmatch.SubagentName(r) {
			return getStep(c)
		}
	}
	return nil
}

// updateCallDetail updates the step of c from its record r.
func updateCallDetail(c *callmatch.Call, r *query.Record) {
	step := getStep(c)
	if step.emitted {
		return
	}
	if path := r.What.Text("file_path"); path != "" {
		step.Detail = strings.Clone(query.ShortenDigests(path))
	} else if len(c.Programs) > 0 {
		step.Detail = query.ShortenDigests(strings.Join(c.Programs, ", "))
	}
	updateCallOutcome(c)
}

func updateCallOutcome(c *callmatch.Call) {
	if step := getStep(c); step != nil && !step.emitted {
		step.Outcome, step.Decision, step.Rule, step.DecisionAsserted = c.Outcome, c.Decision, c.Rule, c.DecisionAsserted
		if !c.Truncated && c.End.After(step.Time) {
			step.End = c.End
		}
	}
}
