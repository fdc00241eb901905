package timeline

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agentaudit/agentaudit/internal/analysis/callmatch"
	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/schema"
)

var labels = map[string]string{
	schema.SessionStart: "start", schema.SessionEnd: "end", schema.BeforePromptSubmit: "prompt", schema.PromptExpansion: "command",
	schema.AgentCompletion: "reply", schema.PermissionRequest: "permission", schema.ScopeElevation: "elevation",
	schema.SubagentStart: "subagent", schema.SubagentCompletion: "subagent end", schema.ToolBatchCompletion: "batch end",
	schema.BeforeModelRequest: "model", schema.AfterModelResponse: "model reply",
	schema.BeforeContextCompaction: "compaction", schema.AfterContextCompaction: "compacted",
	schema.BeforeFileAccess: "read", schema.AfterFileModification: "write",
	schema.BeforeRequestForwarding: "request", schema.BeforeResponseForwarding: "response",
	schema.HostProcessCreation: "fork", schema.HostBeforeProgramExecution: "run", schema.HostProcessExit: "exit",
	schema.HostBeforeFileAccess: "read", schema.HostBeforeFileModification: "write", schema.HostAfterFileOperation: "file done",
	schema.HostBeforeNetworkOperation: "network", schema.HostBeforeProcessAccess: "process",
	schema.HostBeforeMemoryProtectionChange: "memory",
}

// newStep returns the step of r. It shares no memory with r.
func (t *builder) newStep(r *query.Record) *Step {
	event := strings.Clone(r.Event)
	kind, name, _ := strings.Cut(event, ".")
	subject, detail := query.DescribeRecord(r)
	step := &Step{
		Ref: r.Ref(), Kind: schema.Kind(kind), Event: event, Label: cmp.Or(labels[event], name), Imported: r.Imported(),
		Subject: strings.Clone(subject), Detail: strings.Clone(detail),
		Decision: strings.Clone(r.Action()), Rule: strings.Clone(r.Decision.Text("rule")), DecisionAsserted: r.DecisionAsserted(),
		CallID: strings.Clone(r.CallID()), Correlation: strings.Clone(r.Correlation),
	}
	if who := getSessionIdentity(r); who.User != "" || len(who.Actors) > 0 {
		if ids := t.session.Identities; len(ids) == 0 || who.User != ids[0].User || !slices.Equal(who.Actors, ids[0].Actors) ||
			who.AssertedUser != "" && who.AssertedUser != ids[0].AssertedUser {
			step.Who = &who
		}
	}
	switch event {
	case schema.ScopeElevation:
		step.Subject = strings.Clone(strings.Join(r.What.Texts("scopes_granted"), " "))
		step.Detail = query.FormatClaims(r, "scopes_before", "scopes_requested", "cause")
	case schema.BeforeRequestForwarding:
		step.Subject, step.Detail = strings.Clone(r.What.Text("destination")), query.FormatClaims(r, "request_body", "action_reason")
	case schema.AgentCompletion:
		step.Detail = strings.TrimPrefix(query.FormatClaims(r, "last_assistant_message", "stop_reason"), "last_assistant_message=")
	case schema.BeforePromptSubmit:
		step.Detail = strings.TrimPrefix(step.Detail, "prompt=")
	case schema.PermissionRequest:
		step.Detail = ""
	}
	if step.Kind == schema.Host {
		step.describeHost(r)
	}
	return step
}

func (s *Step) describeHost(r *query.Record) {
	s.Detail = query.FormatClaims(r, "destination_path", "target_process_id")
	s.Basis = strings.Clone(r.Attributes.Text(schema.CallBasis))
	if operation := cmp.Or(r.What.Text("operation"), r.Attributes.Text("agentaudit.host.operation")); operation != "" && s.Event != schema.HostAfterFileOperation {
		s.Label = strings.Clone(operation)
	}
	if callmatch.IsRejected(r) {
		s.Outcome = strings.Clone(r.HostOutcome())
	}
}
