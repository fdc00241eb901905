// Package exchange is what the gateways' formats share. A gateway logs a request
// once, after its response. A format describes that as an Exchange, from which
// the draft's two records are written.
package exchange

import (
	"cmp"
	"math"
	"net/http"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// SupportedEvents is every gateway format's SupportedEvents.
var SupportedEvents = []string{schema.BeforeRequestForwarding, schema.BeforeResponseForwarding}

// The protocols.
const (
	HTTP = "HTTP"
	MCP  = "MCP"
	A2A  = "A2A"
	TCP  = "TCP"
)

// The actions. Where the log cannot tell, there is none.
const (
	// Allow means that the gateway passed it on.
	Allow = "allow"
	// Deny is for who asked: authentication or authorization.
	Deny = "deny"
	// Reject is for what or how much was asked: a guardrail or a limit.
	Reject = "reject"
	Mask   = "mask"
)

// A Message is the request or the response.
type Message struct {
	Action string
	// Cause is the gateway's own enumeration or a rule's name. Reason is free text.
	Cause, Reason string
	// Body is moved into the record.
	Body jsonvalue.Value
}

// An Exchange is one call through a gateway. What the log lacks stays zero.
type Exchange struct {
	RequestID         string
	Request, Response Message
	Start             time.Time
	// Seconds is negative if it is not known.
	Seconds float64
	Caller

	// Protocol is HTTP if it is empty. Operation is an MCP or A2A method, or else
	// a gen_ai.operation.name.
	Protocol, Operation string
	// Host is where the request went, or else where it was addressed.
	Host, Route, HTTPMethod, Path string
	HTTPStatus                    int64
	// Status is the outcome where HTTPStatus does not give it.
	Status           jsonvalue.Value
	Error, ErrorType string

	Provider, Model, ResponseModel string
	Usage                          Usage
	// Parameters holds the request's temperature and the like, where its body does not.
	Parameters jsonvalue.Value

	Server, Tool, Prompt, Resource, MCPSession, RPCID string
	Task, Context                                     string
}

// ActionForStatus returns what a status means when the gateway itself answered with it.
func ActionForStatus(status int64) string {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return Deny
	case http.StatusTooManyRequests:
		return Reject
	}
	return ""
}

// Succeeded reports whether the HTTP status is known and is no error.
func (e *Exchange) Succeeded() bool { return e.HTTPStatus > 0 && e.HTTPStatus < http.StatusBadRequest }

// DurationFromMillis returns the Seconds for a number of milliseconds.
func DurationFromMillis(v jsonvalue.Value) float64 {
	if ms, ok := v.Float(); ok {
		return ms / 1000
	}
	return -1
}

// ParseDuration returns the ParseDuration for a text such as "812ms" or "0.8s".
func ParseDuration(text string) float64 {
	if d, err := time.ParseDuration(text); err == nil {
		return d.Seconds()
	}
	return -1
}

// Elapsed returns the duration to the microsecond, and 0 if it is not known.
func (e *Exchange) Elapsed() time.Duration {
	if !e.timed() {
		return 0
	}
	return time.Duration(math.Round(e.Seconds*1e6)) * time.Microsecond
}

func (e *Exchange) timed() bool { return e.Seconds >= 0 && e.Seconds < 1e9 }

// StatusValue wraps a status that the log does not hold as a value.
func StatusValue(s string) jsonvalue.Value { return jsonvalue.Of(pcommon.NewValueStr(s)) }

// Write adds the request's record and the response's, and returns the response's.
func (e *Exchange) Write(out *format.Output) record.Record {
	e.Path, _, _ = strings.Cut(e.Path, "?")
	// The MCP session is a request header, which a client can add to a call to a model.
	if e.Protocol == "" && e.MCPSession != "" && e.Model == "" && operationAt(e.Path) == "" {
		e.Protocol = MCP
	}
	e.Protocol = cmp.Or(e.Protocol, HTTP)
	if e.Protocol == HTTP && e.Operation == "" {
		e.Operation = operationAt(e.Path)
	}
	e.Provider = cmp.Or(providers[e.Provider], e.Provider)
	e.Session = cmp.Or(e.Session, ParseClaudeSession(e.Request.Body.Get("metadata", "user_id").Str()))
	if action := e.Request.Action; action == Deny || action == Reject {
		// The refusal is the response.
		e.Response.Action, e.Response.Cause, e.Response.Reason = action, e.Request.Cause, e.Request.Reason
	}
	request := e.begin(out, schema.BeforeRequestForwarding, &e.Request, "request_body")
	response := e.begin(out, schema.BeforeResponseForwarding, &e.Response, "response_body")
	e.writeRequest(request)
	e.writeResponse(response)
	e.write(request, response)
	return response
}

// begin writes what both records have, so that either can be read alone.
func (e *Exchange) begin(out *format.Output, event string, leg *Message, body string) record.Record {
	r := out.Add(event)
	what, attrs := r.What(), r.AttributeMap()
	what.SetStr("request_id", e.RequestID)
	what.SetStr("action", leg.Action)
	if leg.Action != "" && leg.Action != Allow {
		what.SetStr("action_reason", cmp.Or(leg.Reason, leg.Cause))
	}
	if b := leg.Body; b.Len() > 0 || b.Str() != "" {
		b.Raw().MoveTo(what.PutEmpty(body))
	}
	attrs.SetStr("agentaudit.gateway.cause", leg.Cause)
	switch e.Protocol {
	case HTTP:
		attrs.SetStr("gen_ai.operation.name", e.Operation)
	case MCP:
		attrs.SetStr("mcp.method.name", e.Operation)
		if e.Operation == "tools/call" {
			attrs.PutStr("gen_ai.operation.name", "execute_tool")
		}
	}
	attrs.SetStr("gen_ai.provider.name", e.Provider)
	attrs.SetStr("gen_ai.request.model", e.Model)
	attrs.SetStr("gen_ai.tool.name", e.Tool)
	attrs.SetStr("gen_ai.prompt.name", e.Prompt)
	attrs.SetStr("agentaudit.mcp.server", e.Server)
	attrs.SetStr("mcp.session.id", e.MCPSession)
	attrs.SetStr("jsonrpc.request.id", e.RPCID)
	return r
}

func (e *Exchange) writeRequest(r record.Record) {
	what, attrs := r.What(), r.AttributeMap()
	r.SetOccurred(e.Start)
	target := cmp.Or(e.Tool, e.Prompt)
	if e.Server != "" && target != "" {
		target = e.Server + "/" + target
	}
	what.SetStr("destination", cmp.Or(target, e.Server, e.Model, e.Host))
	what.SetStr("caller", e.name())
	what.PutStr("protocol", e.Protocol)
	what.SetStr("operation", cmp.Or(e.Operation, e.HTTPMethod))
	attrs.SetStr("http.request.method", e.HTTPMethod)
	attrs.SetStr("url.path", e.Path)
	attrs.SetStr("mcp.resource.uri", e.Resource)
	attrs.SetStr("agentaudit.gateway.upstream", e.Host)
	attrs.SetStr("agentaudit.gateway.route", e.Route)
	attrs.SetStr("client.address", e.address())
	if e.Model != "" {
		describeRequest(attrs, e.Parameters.Or(what.Member("request_body")))
	}
}

func (e *Exchange) writeResponse(r record.Record) {
	what, attrs := r.What(), r.AttributeMap()
	if e.timed() {
		what.PutDouble("duration", float64(e.Elapsed().Microseconds())/1e6)
		r.SetOccurred(e.Start.Add(e.Elapsed()))
	}
	if e.HTTPStatus > 0 {
		what.PutInt("status", e.HTTPStatus)
		attrs.PutInt("http.response.status_code", e.HTTPStatus)
	}
	what.Set("status", e.Status)
	what.SetInt("status", e.Status)
	what.SetStr("error", e.Error)
	attrs.SetStr("error.type", e.ErrorType)
	attrs.SetStr("gen_ai.response.model", e.ResponseModel)
	if e.Model != "" {
		describeReply(attrs, what.Member("response_body"))
	}
	attrs.SetStr("agentaudit.a2a.task_id", e.Task)
	attrs.SetStr("agentaudit.a2a.context_id", e.Context)
	if scope, ok := challenged(e.Challenge); ok {
		r.Object(record.Hint).PutStr(record.HintChallenge, scope)
	}
	e.Usage.write(what)
}
