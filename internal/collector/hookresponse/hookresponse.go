// Package hookresponse translates between an agent's hook protocol and the protocol-neutral
// pipeline.DecisionRequest and pipeline.Decision.
package hookresponse

import (
	"strconv"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// NewDecisionRequest describes a decoded hook call to the policy.
func NewDecisionRequest(call *format.Call) *pipeline.DecisionRequest {
	if call.Event == nil {
		return new(pipeline.DecisionRequest)
	}
	return &pipeline.DecisionRequest{Call: &pipeline.Call{
		SupportsActions: func(actions schema.Action) bool { return supportsActions(call, actions) },
		Subject:         call.Subject, IsStructural: catalog.IsStructure,
		Writes: call.Writes, KnownTool: call.KnownTool, Continued: call.Continued, Views: call.Views,
		ServerEncoding: call.ServerEncoding, ToolEncoding: call.ToolEncoding,
	}}
}

// supportsActions reports whether the agent has a response for each of the actions,
// and whether those responses can be merged into one.
func supportsActions(call *format.Call, actions schema.Action) bool {
	var response []byte
	for index, action := range pipeline.Actions {
		if actions&action == 0 {
			continue
		}
		template := call.Event.Responses.TemplateFor(action)
		needsSubject := action == schema.Mask || action == schema.Withhold && strings.Contains(template, catalog.Value)
		if template == "" || needsSubject && !call.Subject.IsSet() {
			return false
		}
		// Distinct arguments reveal two actions that use the same member.
		if response = mergeResponses(response, call.Event.RenderResponse(action, strconv.Itoa(index))); response == nil {
			return false
		}
	}
	return true
}

// RenderDecision returns the agent's JSON for a decision that supportsActions accepts.
func RenderDecision(result *format.Result, decision pipeline.Decision) (response []byte) {
	call := &result.Call
	for _, intervention := range decision {
		argument := intervention.Argument.Raw()
		if !strings.Contains(call.Event.Responses.TemplateFor(intervention.Action), catalog.Value) {
			argument = pcommon.NewValueStr(intervention.Argument.Text())
		} else if intervention.Action == schema.Withhold {
			argument = buildWithheldResult(call, argument.Str())
		}
		response = mergeResponses(response, call.Event.RenderResponse(intervention.Action, string(jsonvalue.Append(nil, argument))))
	}
	switch {
	case response != nil:
		return response
	case result.Reply != nil:
		return result.Reply
	}
	return []byte("{}")
}

// buildWithheldResult returns a value with the subject's shape, in which notice replaces every text.
func buildWithheldResult(call *format.Call, notice string) pcommon.Value {
	if call.Subject.IsString() && call.Shape == "" {
		return pcommon.NewValueStr(notice)
	}
	result, err := jsonvalue.Parse(call.Shape)
	if err != nil { // Shape is empty.
		result = call.Subject.Clone()
		truncateArrays(result)
	}
	pipeline.VisitStrings(result, catalog.IsStructure, func(v pcommon.Value) {
		if v.Str() != "" {
			v.SetStr(notice)
		}
	})
	return result.Raw()
}

// truncateArrays keeps only the first item of each array in v.
func truncateArrays(v jsonvalue.Value) {
	for _, member := range v.Members() {
		truncateArrays(member)
	}
	if v.IsArray() {
		itemCount := 0
		v.Raw().Slice().RemoveIf(func(pcommon.Value) bool { itemCount++; return itemCount > 1 })
		truncateArrays(v.At(0))
	}
}

// mergeResponses merges two JSON responses, of which first may be nil. It returns nil
// if they have different values for one member.
func mergeResponses(first, second []byte) []byte {
	if first == nil {
		return second
	}
	target, firstErr := jsonvalue.ParseDepth(string(first), 2*jsonvalue.MaxDepth)
	source, secondErr := jsonvalue.ParseDepth(string(second), 2*jsonvalue.MaxDepth)
	if firstErr != nil || secondErr != nil || !mergeValues(target, source) {
		return nil
	}
	return jsonvalue.Append(nil, target.Raw())
}

func mergeValues(target, source jsonvalue.Value) bool {
	if !target.IsObject() || !source.IsObject() {
		return target.Text() == source.Text()
	}
	for key, v := range source.Members() {
		if existing := target.Get(key); !existing.Present() {
			v.Raw().CopyTo(target.Raw().Map().PutEmpty(key))
		} else if !mergeValues(existing, v) {
			return false
		}
	}
	return true
}
