// Package litellm reads the records that the LiteLLM proxy's generic_api logger sends.
package litellm

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"strings"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/framing"
	"github.com/agentaudit/agentaudit/internal/format/framing/container"
	"github.com/agentaudit/agentaudit/internal/format/gateway/exchange"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// Format is the "litellm" format.
var Format = format.Format{Name: "litellm", Kind: schema.Gateway, SupportedEvents: exchange.SupportedEvents, Frame: container.Frame(framing.SplitJSON), Text: true, Map: mapEntry}

var errNotAnEntry = errors.New(`not a LiteLLM log record: expected "call_type" with "status" or "startTime"`)

var operations = map[string]struct{ protocol, name string }{
	"acompletion": {name: "chat"}, "completion": {name: "chat"}, "anthropic_messages": {name: "chat"}, "aresponses": {name: "chat"},
	"atext_completion": {name: "text_completion"}, "aembedding": {name: "embeddings"}, "embedding": {name: "embeddings"},
	"agenerate_content": {name: "generate_content"}, "agenerate_content_stream": {name: "generate_content"},
	"call_mcp_tool": {exchange.MCP, "tools/call"}, "list_mcp_tools": {exchange.MCP, "tools/list"},
	"asend_message": {exchange.A2A, "message/send"}, "asend_message_streaming": {exchange.A2A, "message/stream"},
}

func mapEntry(in *format.Input, out *format.Output) (err error) {
	en := in.Body
	if !en.IsSet() {
		if en, err = parse(in.Text); err != nil {
			return err
		}
	}
	if !en.Get("call_type").Present() || !en.First("status", "startTime").IsSet() {
		return errNotAnEntry
	}
	metadata, kind := en.Get("metadata"), en.Get("call_type").Str()
	e := exchange.Exchange{
		RequestID: en.Get("id").Text(), Seconds: -1, Caller: caller(en),
		Protocol: operations[kind].protocol, Operation: cmp.Or(operations[kind].name, kind),
		Host: en.Get("api_base").Str(), Path: metadata.Get("user_api_key_request_route").Str(), Status: en.Get("status"),
		Response: exchange.Message{Body: en.Get("response")},
	}
	// "response_time" ends at a stream's first chunk.
	end := out.ReadTime("endTime", en.Get("endTime"))
	if e.Start = out.ReadTime("startTime", en.Get("startTime")); !e.Start.IsZero() {
		if !end.IsZero() {
			e.Seconds = end.Sub(e.Start).Seconds()
		}
		// A client can choose the id, but not the microsecond.
		if e.RequestID != "" {
			sum := sha256.Sum256([]byte(e.RequestID + " " + en.Get("startTime").Text()))
			out.ID = hex.EncodeToString(sum[:12])
		}
	}
	if e.Protocol == exchange.MCP {
		readTool(en, &e)
	} else {
		readModel(en, &e)
	}
	judge(en, &e)

	attrs := e.Write(out).AttributeMap()
	request := record.Record{LogRecord: out.List.At(0)}.AttributeMap()
	request.SetStr("agentaudit.gateway.key", acceptedKey(metadata, &e))
	request.SetStr("agentaudit.gateway.team", metadata.First("user_api_key_team_alias", "user_api_key_team_id").Str())
	attrs.SetStr("agentaudit.gateway.group", en.Get("trace_id").Str())
	if en.Get("stream").Bool() {
		attrs.PutBool("gen_ai.request.stream", true)
	}
	return nil
}

// acceptedKey returns the SHA-256 by which the proxy knows a key, which may have neither
// user nor alias. The same field holds a rejected key in clear.
func acceptedKey(metadata jsonvalue.Value, e *exchange.Exchange) string {
	hash := metadata.Get("user_api_key_hash").Str()
	if _, err := hex.DecodeString(hash); err != nil || len(hash) != 2*sha256.Size || e.Error != "" && e.Host == "" || e.Request.Action == exchange.Deny {
		return ""
	}
	return hash
}

func caller(en jsonvalue.Value) exchange.Caller {
	metadata := en.Get("metadata")
	asked := metadata.Get("requester_metadata")
	c := exchange.Caller{
		User: metadata.Get("user_api_key_user_id").Str(), Credential: metadata.Get("user_api_key_alias").Str(),
		AssertedUser: en.First("end_user").Or(metadata.Get("user_api_key_end_user_id")).Str(), AssertedActor: asked.Get("agent_id").Str(),
		Address: en.First("requester_ip_address").Or(metadata.Get("requester_ip_address")).Str(),
	}
	// This is the proxy's own master key.
	if c.User == "default_user_id" {
		c.User, c.Credential = "", c.User
	}
	// Claude Code's "user" is a device and a session.
	if c.Session = exchange.ParseClaudeSession(c.AssertedUser); c.Session != "" {
		c.AssertedUser = ""
	}
	c.ReadHeaders(jsonvalue.NewIndexedObject(asked.Get("headers")))
	c.Session = cmp.Or(c.Session, exchange.ParseClaudeSession(asked.Get("user_id").Str()), asked.Get("session_id").Str(), en.Get("session_id").Str())
	return c
}

func readTool(en jsonvalue.Value, e *exchange.Exchange) {
	call := en.Get("metadata", "mcp_tool_call_metadata")
	e.Server, e.Tool, e.Request.Body = call.Get("mcp_server_name").Str(), call.Get("name").Str(), call.Get("arguments")
	// A listing names no server, only the proxy's own endpoint.
	e.Host = cmp.Or(e.Host, en.Get("model").Str())
	e.Usage.Cost = en.Get("response_cost")
	if e.Response.Body.Get("isError").Bool() {
		e.Status, e.ErrorType = exchange.StatusValue("tool_error"), "tool_error"
	}
}

func readModel(en jsonvalue.Value, e *exchange.Exchange) {
	e.Provider, e.Route = en.Get("custom_llm_provider").Str(), en.Get("model_group").Str()
	e.Model = strings.TrimPrefix(en.Get("model").Str(), e.Provider+"/")
	// The response's model is often only the alias that the client asked for.
	if model := e.Response.Body.Get("model").Str(); model != e.Route {
		e.ResponseModel = model
	}
	e.Request.Body, e.Parameters = en.Get("messages"), en.Get("model_parameters")
	usage := en.Get("metadata", "usage_object")
	e.Usage = exchange.Usage{
		Input: en.Get("prompt_tokens"), Output: en.Get("completion_tokens"), Total: en.Get("total_tokens"), Cost: en.Get("response_cost"),
		CacheRead:     usage.Get("prompt_tokens_details", "cached_tokens").Or(usage.Get("cache_read_input_tokens")),
		CacheCreation: usage.Get("prompt_tokens_details", "cache_creation_tokens").Or(usage.Get("cache_creation_input_tokens")),
		Reasoning:     usage.Get("completion_tokens_details", "reasoning_tokens"),
	}
}

// judge gives a response no action unless a guardrail reports one: a response
// that an external guardrail blocked is logged as a plain success.
func judge(en jsonvalue.Value, e *exchange.Exchange) {
	e.Request.Action = exchange.Allow
	if en.Get("status").Str() == "failure" {
		failure := en.Get("error_information")
		e.Error, e.ErrorType = en.First("error_str").Or(failure.Get("error_message")).Str(), failure.Get("error_class").Str()
		code, ok := failure.Get("error_code").Int()
		if ok {
			e.Status = failure.Get("error_code")
		}
		// An MCP client is answered 200 whatever the code.
		if e.Protocol != exchange.MCP {
			e.HTTPStatus = code
		}
		forwarded := en.Get("api_base").Str() != "" || failure.Get("llm_provider").Str() != ""
		if budget := e.ErrorType == "BudgetExceededError"; budget || !forwarded || strings.HasPrefix(e.ErrorType, "Proxy") {
			e.Request.Action, e.Request.Cause, e.Request.Reason = classifyFailure(e, code, failure.Get("traceback").Str()), e.ErrorType, e.Error
			if budget {
				e.Request.Action = exchange.Reject
			}
		}
	}
	guards := en.Get("guardrail_information")
	guarded(guards, e) // Older releases give one object.
	for guard := range guards.Items() {
		guarded(guard, e)
	}
	if en.Get("status_fields", "guardrail_status").Str() == intervened && guards.Len() == 0 && e.Error != "" {
		e.Request.Action = exchange.Reject
	}
}

// classifyFailure returns the action for an error that the proxy raised itself. Guardrails
// and authorization share the status 403, and many guardrails report nothing else.
func classifyFailure(e *exchange.Exchange, code int64, traceback string) string {
	inAuth, inGuardrail := false, strings.Contains(e.ErrorType, "Guardrail")
	for line := range strings.Lines(traceback) {
		if location, ok := strings.CutPrefix(line, `  File "`); ok {
			// The directories above the package are the operator's, and say nothing.
			if _, inPackage, ok := strings.CutLast(location, "/litellm/"); ok {
				inAuth = inAuth || strings.HasPrefix(inPackage, "proxy/auth/")
				inGuardrail = inGuardrail || strings.Contains(inPackage, "guardrail")
			}
		}
	}
	switch {
	case inAuth:
	case inGuardrail && (code == http.StatusBadRequest || code == http.StatusForbidden || code == http.StatusUnprocessableEntity):
		return exchange.Reject
	case inGuardrail, code == http.StatusForbidden && e.ErrorType == "HTTPException" && e.Protocol != exchange.MCP:
		// The guardrail itself failed, or a custom hook refused for a reason of its own.
		return ""
	}
	return exchange.ActionForStatus(code)
}

const intervened = "guardrail_intervened"

func guarded(guard jsonvalue.Value, e *exchange.Exchange) {
	leg, mode := &e.Request, guard.Get("guardrail_mode").Text()
	if strings.Contains(mode, "post_") && !strings.Contains(mode, "pre_") {
		leg = &e.Response
	}
	answer := guard.Get("guardrail_response")
	masked := guard.Get("masked_entity_count").Len() > 0
	for finding := range answer.Items() {
		masked = masked || finding.Get("action").Str() == "MASK"
	}
	switch blocked := guard.Get("guardrail_status").Str() == intervened; {
	case !guard.IsObject() || mode == "logging_only":
	case blocked && (e.Error != "" || !masked):
		leg.Action, leg.Cause, leg.Reason = exchange.Reject, guard.Get("guardrail_name").Str(), e.Error
		if leg == &e.Response && e.Request.Action != exchange.Mask {
			e.Request.Action, e.Request.Cause = exchange.Allow, ""
		}
	case leg.Action == exchange.Reject || leg.Action == exchange.Deny:
	case masked:
		leg.Action, leg.Cause = exchange.Mask, guard.Get("guardrail_name").Str()
	case answer.Str() == "mask" && leg.Action == exchange.Allow:
		// An external guardrail gives this whether it masked or not.
		leg.Action = ""
	}
}
