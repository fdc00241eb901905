// Package agentgateway reads agentgateway's access log: JSON, text or OTLP, under
// its own field names or those of the semantic conventions.
package agentgateway

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/framing/container"
	"github.com/agentaudit/agentaudit/internal/format/gateway/exchange"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// Format is the "agentgateway" format.
var Format = format.Format{
	Name: "agentgateway", Kind: schema.Gateway, SupportedEvents: exchange.SupportedEvents, Frame: container.Frame(exchange.SplitFrames), Text: true, Detect: detect, Map: mapEntry,
}

var errNotAnEntry = errors.New("not an agentgateway log entry: expected a time, a level and a scope, or an access record's duration and route")

func detect(in *format.Input) bool {
	return in.Resource.Get("service.name").Str() == "agentgateway" || in.Scope == "agentgateway.access" || isAccess(in.Attributes)
}

func isAccess(v jsonvalue.Value) bool {
	return v.Get("duration").IsString() && v.First("gateway", "listener", "src.addr", "http.method", "http.request.method").IsSet()
}

var protocols = map[string]string{"mcp": exchange.MCP, "a2a": exchange.A2A, "tcp": exchange.TCP}

func mapEntry(in *format.Input, out *format.Output) error {
	en, err := exchange.Read(in)
	if err != nil {
		return err
	}
	ambiguous := false
	if !isAccess(en.Value) && !en.Get("scope").IsSet() {
		if joined(in.Text) {
			return errJoined
		}
		var fields jsonvalue.Value
		fields, ambiguous = parseText(in.Text)
		en.IndexedObject = jsonvalue.NewIndexedObject(fields)
	}
	switch scope := en.First("scope").Str(); {
	case scope == "request" || isAccess(en.Value):
	case scope != "" && en.Get("level").IsSet():
		out.AddOther(schema.Gateway, scope).SetOccurred(en.ReadTime(out, "time"))
		return nil
	default:
		return errNotAnEntry
	}
	e := read(&en)
	// The entry's time is the request's end.
	e.Start = en.ReadTime(out, "time").Add(-e.Elapsed())
	en.ReadCustomFields(&e)
	e.ReadHeaders(en.IndexedObject)
	judge(&en, &e)
	if e.Response.Body.Get("isError").Bool() {
		e.ErrorType = "tool_error"
	}
	e.Write(out)
	if ambiguous {
		for _, r := range out.List.All() {
			r.Attributes().PutBool("agentaudit.gateway.ambiguous", true)
		}
	}
	return nil
}

func read(en *exchange.Entry) exchange.Exchange {
	str := func(names ...string) string { return en.First(names...).Text() }
	code := en.First("mcp.error.code", "a2a.response.error_code")
	e := exchange.Exchange{
		// The gateway has no request id of its own, but its span is one request's.
		RequestID: str("span.id"), Seconds: exchange.ParseDuration(str("duration")),
		Caller: exchange.Caller{Credential: str("src.identity"), Address: str("src.addr", "client.address"), Trace: str("trace.id")},

		Protocol: protocols[str("protocol")], Operation: str("mcp.method.name", "a2a.method", "gen_ai.operation.name"),
		Host: str("endpoint", "http.host", "server.address"), Route: str("route"),
		HTTPMethod: str("http.method", "http.request.method"), Path: str("http.path", "url.path"),
		Status: code.Or(en.Get("a2a.task.state")), Error: str("error", "mcp.error.message"), ErrorType: cmp.Or(code.Text(), str("reason")),

		Provider: str("gen_ai.provider.name"), Model: str("gen_ai.request.model"), ResponseModel: str("gen_ai.response.model"),
		Usage: en.ReadUsage(), Parameters: en.Value,

		Server: str("mcp.target"), Tool: str("gen_ai.tool.name"), Prompt: str("gen_ai.prompt.name"), Resource: str("mcp.resource.uri"),
		MCPSession: str("mcp.session.id"), Context: str("a2a.context.id"),
	}
	e.HTTPStatus, _ = en.First("http.status", "http.response.status_code").Int()
	// The gateway also gives a reason where a policy responds with a document or a redirect.
	if e.Succeeded() && (str("reason") == "DirectResponse" || e.Error == "") {
		e.ErrorType = code.Text()
	}
	if strings.HasPrefix(e.Credential, "spiffe://") && !en.Get("jwt.sub").IsSet() {
		// A workload's certificate names an actor as its own token would.
		e.Token = e.Token.With("sub", exchange.StatusValue(e.Credential))
	}
	return e
}

func judge(en *exchange.Entry, e *exchange.Exchange) {
	reason := en.First("reason").Str()
	e.Request.Cause, e.Request.Reason = reason, e.Error
	refused := e.HTTPStatus/100 != 2 && e.HTTPStatus/100 != 5
	switch reason {
	case "":
		// An MCP guardrail's refusal can be unmarked, but for a code in this range.
		if code, _ := en.First("mcp.error.code").Int(); code <= -32000 && code >= -32099 || e.HTTPStatus == 0 && e.Error != "" {
			break
		}
		e.Request.Action = exchange.Allow
		// A response guard's refusal looks like the provider's own.
		if e.HTTPStatus > 0 && (e.HTTPStatus < http.StatusBadRequest || en.First("protocol").Str() != "llm") {
			e.Response.Action = exchange.Allow
		}
	case "JwtAuth", "Oidc", "BasicAuth", "APIKeyAuth", "Authorization", "ExtAuth":
		if refused {
			e.Request.Action = exchange.Deny
		}
	case "RateLimit":
		if refused {
			e.Request.Action = exchange.Reject
		}
	case "Guardrail":
		e.Request.Action = exchange.Reject
	case "MCP":
		// What a policy forbids, the gateway calls unknown.
		if kind, _, _ := strings.Cut(strings.TrimPrefix(e.Error, "mcp: Unknown "), ":"); kind == "tool" || kind == "prompt" || kind == "resource" {
			e.Request.Action = exchange.Deny
		}
	case "DirectResponse":
		e.Request.Action = exchange.ActionForStatus(e.HTTPStatus)
	case "UpstreamFailure", "Timeout":
		e.Request.Action = exchange.Allow
	}
	for guard := range en.First("guardrails").Unwrap().Items() {
		leg := &e.Request
		if strings.EqualFold(guard.Get("phase").Str(), "response") {
			leg = &e.Response
		}
		if action := guard.Get("action").Str(); action == exchange.Reject || action == exchange.Mask && leg.Action == exchange.Allow {
			leg.Action, leg.Cause, leg.Reason = action, guard.Get("guard").Str(), guard.Get("actionReason").Text()
			if leg == &e.Response && reason == "Guardrail" {
				e.Request = exchange.Message{Action: exchange.Allow, Body: e.Request.Body}
			}
		}
	}
}
