package pipeline

import (
	"context"
	"slices"
	"sync"

	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// Actions are the draft's interventions, strongest first.
var Actions = []schema.Action{schema.Deny, schema.Withhold, schema.Ask, schema.Mask, schema.Continue, schema.SetVariables, schema.AddContext}

// IsOverruled reports whether one of the actions in stronger makes action redundant.
func IsOverruled(action, stronger schema.Action) bool {
	return stronger&schema.Deny != 0 || stronger&schema.Withhold != 0 && action == schema.Mask
}

// An Intervention is one action with its argument.
type Intervention struct {
	Action schema.Action
	// Argument is the masked subject for Mask, an object for SetVariables, and otherwise a string.
	Argument jsonvalue.Value
}

// A Decision lists interventions, strongest first. An empty one means "no objection".
// It is protocol-neutral: the receiver renders it.
type Decision []Intervention

// A Call is what rules need to know about a call, besides its records.
type Call struct {
	// SupportsActions reports whether the caller can apply all these actions in one response.
	SupportsActions func(actions schema.Action) bool
	// Subject is the value that a mask rewrites. It is unset if the caller accepts no replacement.
	Subject jsonvalue.Value
	// IsStructural reports whether a string member of Subject must not be masked.
	IsStructural func(key, text string) bool
	// Writes are the files that a tool is about to change. KnownTool is set if
	// they and the records cover all of its file accesses.
	Writes    []string
	KnownTool bool
	// ServerEncoding and ToolEncoding describe how the caller altered the names in MCP events.
	ServerEncoding, ToolEncoding schema.NameEncoding
	// Continued is set if the agent is stopping again after a "continue" decision.
	Continued bool
	// Views are further events that the call may amount to. Rules see them, but they are not recorded.
	Views []record.Record
}

// A DecisionRequest exists only while a caller waits for a decision. It is safe for concurrent use.
type DecisionRequest struct {
	// Call is nil if the caller's protocol cannot carry a decision.
	Call *Call

	mu            sync.Mutex
	decision      Decision
	guardedEvents []string
}

// Resolve merges decision into the result. Of two interventions that the caller cannot
// apply together it keeps the stronger, or else the earlier, so no component can weaken the result.
func (r *DecisionRequest) Resolve(decision Decision) {
	r.mu.Lock()
	defer r.mu.Unlock()
	candidates := slices.Concat(r.decision, decision)
	slices.SortStableFunc(candidates, func(a, b Intervention) int {
		return slices.Index(Actions, a.Action) - slices.Index(Actions, b.Action)
	})
	r.decision = nil
	var actions schema.Action
	for _, candidate := range candidates {
		if action := candidate.Action; actions&action == 0 && !IsOverruled(action, actions) && r.Call.SupportsActions(actions|action) {
			r.decision, actions = append(r.decision, candidate), actions|action
		}
	}
}

// AddGuardedEvents adds events whose results some rule masks or withholds.
func (r *DecisionRequest) AddGuardedEvents(events []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.guardedEvents = append(r.guardedEvents, events...)
	slices.Sort(r.guardedEvents)
	r.guardedEvents = slices.Compact(r.guardedEvents)
}

// Result returns the merged decision and the sorted guarded events.
func (r *DecisionRequest) Result() (decision Decision, guardedEvents []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.decision), slices.Clone(r.guardedEvents)
}

type decisionRequestKey struct{}

// WithDecisionRequest returns a context that carries request.
func WithDecisionRequest(ctx context.Context, request *DecisionRequest) context.Context {
	return context.WithValue(ctx, decisionRequestKey{}, request)
}

// GetDecisionRequest returns the request in ctx, or nil if no caller waits for a decision.
func GetDecisionRequest(ctx context.Context) *DecisionRequest {
	request, _ := ctx.Value(decisionRequestKey{}).(*DecisionRequest)
	return request
}
