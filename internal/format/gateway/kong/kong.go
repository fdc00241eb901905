// Package kong reads the entries of Kong's http-log and file-log plugins.
package kong

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/framing"
	"github.com/agentaudit/agentaudit/internal/format/framing/container"
	"github.com/agentaudit/agentaudit/internal/format/gateway/exchange"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// Format is the "kong" format.
var Format = format.Format{Name: "kong", Kind: schema.Gateway, SupportedEvents: exchange.SupportedEvents, Frame: container.Frame(framing.SplitJSON), Map: mapEntry}

var errNotAnEntry = errors.New(`not a Kong log entry: expected "request" with "latencies" or "started_at"`)

func mapEntry(in *format.Input, out *format.Output) error {
	en := exchange.Entry{IndexedObject: jsonvalue.NewIndexedObject(in.Body), FieldNames: in.Fields}
	request, ai := en.Get("request"), en.Get("ai")
	if !request.IsObject() || !en.First("latencies", "started_at").IsSet() {
		return errNotAnEntry
	}
	e := exchange.Exchange{
		RequestID: request.Get("id").Str(), Seconds: exchange.DurationFromMillis(en.Get("latencies", "request")), Caller: caller(&en),
		Host:  cmp.Or(en.Get("service", "name").Str(), en.Get("service", "host").Str(), request.Get("headers", "host").Str()),
		Route: en.Get("route", "name").Str(), HTTPMethod: request.Get("method").Str(), Path: request.Get("uri").Str(),
		MCPSession: ai.Get("mcp").First("mcp_session_id").Or(request.Get("headers", "mcp-session-id")).Str(),
	}
	// Kong makes this id itself, so an entry keeps it however it is sent again.
	if len(e.RequestID) == 32 {
		out.ID = e.RequestID
	}
	e.Start = out.ReadTime("started_at", en.Get("started_at"))
	e.HTTPStatus, _ = en.Get("response", "status").Int()
	judge(&en, &e)
	readModel(ai, &e)
	en.ReadCustomFields(&e)
	e.ReadHeaders(jsonvalue.NewIndexedObject(request.Get("headers")))
	writeCalls(ai, &e, out)
	return nil
}

func caller(en *exchange.Entry) exchange.Caller {
	c := exchange.Caller{
		Address: en.Get("client_ip").Str(), Challenge: en.Get("response", "headers", "www-authenticate"),
		Trace: en.Get("trace_id", "w3c").Or(en.Get("trace_id")).Str(),
	}
	consumer := en.Get("consumer").First("username", "custom_id", "id").Str()
	// A route's anonymous consumer stands in for whoever failed to authenticate.
	if en.Get("request", "headers", "x-anonymous-consumer").Bool() && !en.Get("authenticated_entity").IsSet() {
		c.Credential = consumer
	} else {
		c.User = consumer
	}
	return c
}

// judge tells Kong's own answers from the upstream's.
func judge(en *exchange.Entry, e *exchange.Exchange) {
	tries := en.Get("upstream_status").Text()
	last, _ := strconv.ParseInt(tries[strings.LastIndexAny(tries, ", ")+1:], 10, 64)
	latency, timed := en.Get("latencies", "proxy").Float()
	switch source := en.Get("source").Str(); {
	case source == "upstream" || source == "" && last > 0 && last == e.HTTPStatus:
		e.Request.Action, e.Response.Action = exchange.Allow, exchange.Allow
	case last > 0 || timed && latency >= 0:
		e.Request.Action = exchange.Allow
	default:
		e.Request.Action = exchange.ActionForStatus(e.HTTPStatus)
	}
}

func readModel(ai jsonvalue.Value, e *exchange.Exchange) {
	proxy := ai.First("proxy", "ai-proxy", "ai-proxy-advanced")
	meta, usage := proxy.Get("meta"), proxy.Get("usage")
	model := func(key string) string { return strings.TrimPrefix(meta.Get(key).Str(), "UNSPECIFIED") }
	e.Provider, e.Model, e.ResponseModel = meta.Get("provider_name").Str(), model("request_model"), model("response_model")
	e.Usage = exchange.Usage{
		Input: usage.First("prompt_tokens", "input_tokens", "prompt_token"), Output: usage.First("completion_tokens", "output_tokens", "completion_token"),
		Total: usage.Get("total_tokens"), CacheRead: usage.Get("prompt_tokens_details", "cached_tokens"),
		Reasoning: usage.Get("completion_tokens_details", "reasoning_tokens"), Cost: usage.Get("cost"),
	}
	e.Request.Body = proxy.Get("payload", "request").Or(ai.Get("payload", "request")).Unwrap()
	e.Response.Body = proxy.Get("payload", "response").Or(ai.Get("payload", "response")).Unwrap()

	if n, _ := ai.Get("sanitizer", "pii_sanitized").Int(); n > 0 && e.Request.Action == exchange.Allow {
		e.Request.Action, e.Request.Cause = exchange.Mask, "sanitizer"
	}
	for _, plugins := range []jsonvalue.Value{proxy, ai} {
		for name, guard := range plugins.Members() {
			guarded(&e.Request, name, guard.Get("input_block_reason"), guard.Get("input_masked"))
			guarded(&e.Response, name, guard.Get("output_block_reason"), guard.Get("output_masked"))
		}
	}
}

func guarded(leg *exchange.Message, guard string, blocked, masked jsonvalue.Value) {
	if blocked.Str() != "" || blocked.Len() > 0 {
		leg.Action, leg.Cause, leg.Reason = exchange.Reject, guard, blocked.Text()
	} else if masked.Bool() && leg.Action != exchange.Reject && leg.Action != exchange.Deny {
		leg.Action, leg.Cause = exchange.Mask, guard
	}
}
