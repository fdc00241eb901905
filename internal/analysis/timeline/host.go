package timeline

import (
	"cmp"
	"strings"

	"github.com/agentaudit/agentaudit/internal/analysis/callmatch"
	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/schema"
)

func (t *builder) addHostRecord(r *query.Record) {
	if r.SessionKey() != t.session.Key() {
		return
	}
	role, program := r.Attributes.Text(schema.ProcessRole), t.classifier.AddHostRecord(r)
	// These events duplicate other records, or come from the hook program.
	if !t.expandAll && (role == schema.RoleHook || r.Event == schema.HostProcessCreation || r.Event == schema.HostProcessExit ||
		r.Event == schema.HostAfterFileOperation && r.Derived) {
		return
	}
	step, open := t.newStep(r), t.tracker.OpenCalls(r.SessionKey())
	parent := getStep(t.tracker.Lookup(r.SessionKey(), r.CallID()))
	switch {
	case parent != nil:
	case program != nil:
		// The step remains at the top level unless classification assigns it a parent.
		program.UserData = pendingStep{step, t.background}
		if role == schema.RoleHelper {
			program.UserData = pendingStep{step, t.getBackgroundStep(step)}
		}
	case role == schema.RoleTool:
		// The agent sends no call ids, or the call was evicted.
		if len(open) == 1 && r.CallID() == "" && step.Basis != schema.Ambiguous {
			parent = getStep(open[0])
		}
	case role != "":
		// The agent's own file tools run in its own process.
		for _, c := range open {
			if call := getStep(c); role == schema.RoleAgent && call != nil && call.Detail == step.Subject && step.Subject != "" {
				step.Basis = byPath
				t.aggregateStep(step, call)
				return
			}
		}
		parent = t.getBackgroundStep(step)
		if role == schema.RoleAgent && len(open) > 0 && r.Event == schema.HostBeforeFileModification {
			if len(t.pendingWrites) == maxWrites {
				t.attachWrites(nil)
			}
			t.pendingWrites = append(t.pendingWrites, pendingWrite{pendingStep{step, parent}, strings.Clone(r.What.Text("destination_path"))})
			return
		}
	}
	t.aggregateStep(step, parent)
}

// A pendingStep becomes a child of background unless a call matches it.
type pendingStep struct{ step, background *Step }

func (t *builder) attachProgram(p *callmatch.Program) {
	switch w := p.UserData.(pendingStep); {
	case w.step.emitted:
	case p.Unexplained:
		w.step.Unexplained, w.step.Detail = true, p.SideEffect
	case p.Housekeeping:
		t.moveStep(w.step, w.background, t.aggregateStep)
	default:
		w.step.Basis = cmp.Or(w.step.Basis, p.Basis)
		t.moveStep(w.step, getStep(p.Call), t.aggregateStep)
	}
}

type pendingWrite struct {
	pendingStep
	destination string
}

const (
	maxWrites = 256
	byPath    = "path, time"
)

// attachWrites attaches the pending writes of c's file to c. If c is nil, it attaches all pending
// writes to the background step.
func (t *builder) attachWrites(c *callmatch.Call) {
	call, remaining := getStep(c), t.pendingWrites[:0]
	for _, w := range t.pendingWrites {
		switch {
		case call == nil:
			t.aggregateStep(w.step, w.background)
		case call.Detail != "" && !w.step.Time.Before(call.Time) && (call.Detail == w.step.Subject || strings.HasPrefix(w.step.Subject, call.Detail+".tmp") || call.Detail == w.destination):
			w.step.Basis = byPath
			t.aggregateStep(w.step, call)
		default:
			remaining = append(remaining, w)
		}
	}
	t.pendingWrites = remaining
}

// An aggregationKey is equal for steps that are aggregated into one.
type aggregationKey struct{ label, subject, detail, outcome string }

// maxReads limits the file reads that are listed individually under one step.
const maxReads = 8

// backgroundLabel labels the parent step of an agent's activity outside its calls.
const backgroundLabel = "background"

func (t *builder) getBackgroundStep(first *Step) *Step {
	if t.background == nil || t.background.emitted {
		t.background = &Step{
			Ref: first.Ref, Kind: schema.Host, Event: first.Event, Label: backgroundLabel, Imported: first.Imported,
			Detail: "the agent's own activity, outside its calls",
		}
		t.insertStep(t.background, nil)
	}
	return t.background
}

// aggregateStep adds step to parent, or increments the Count of an equal child. A call's file
// modifications and its first maxReads reads are listed individually.
func (t *builder) aggregateStep(step, parent *Step) {
	if t.expandAll || parent == nil || parent.emitted {
		t.insertStep(step, parent)
		return
	}
	isFileEvent := step.Event == schema.HostBeforeFileAccess || step.Event == schema.HostBeforeFileModification
	key := aggregationKey{step.Label, step.Subject, step.Detail, step.Outcome}
	switch {
	case parent.aggregates[key] != nil:
	case isFileEvent && parent.Label == backgroundLabel:
		key = aggregationKey{label: labels[step.Event], subject: "files"}
	case step.Event == schema.HostBeforeFileAccess && parent.readCount == maxReads:
		key = aggregationKey{label: labels[step.Event], subject: "other files"}
	case step.Event == schema.HostBeforeFileAccess:
		parent.readCount++
	}
	if known := parent.aggregates[key]; known != nil {
		known.Count = max(known.Count, 1) + 1
		return
	}
	if parent.aggregates == nil {
		parent.aggregates = map[aggregationKey]*Step{}
	}
	step.Label, step.Subject, step.Detail, step.Outcome = key.label, key.subject, key.detail, key.outcome
	parent.aggregates[key] = step
	t.insertStep(step, parent)
}
