// Package envoy reads the access logs of Envoy Gateway and Envoy AI Gateway: JSON
// lines, OTLP, and the entries of the access log service.
package envoy

import (
	"cmp"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/framing/container"
	"github.com/agentaudit/agentaudit/internal/format/gateway/exchange"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// Format is the "envoy" format.
var Format = format.Format{
	Name: "envoy", Kind: schema.Gateway, SupportedEvents: exchange.SupportedEvents, Frame: container.Frame(exchange.SplitFrames), Text: true, Detect: detect, Map: mapEntry,
}

var errNotAnEntry = errors.New(`not an Envoy access log entry: expected JSON with "response_code", "response_flags" or "x-request-id"`)

// ownMessage finds the component in a line of Envoy's own log, which shares a container's file.
var ownMessage = regexp.MustCompile(`^\[[\d :.-]+\]\[\d+\]\[[a-z]+\]\[([a-z0-9_]+)\]`)

func detect(in *format.Input) bool {
	return in.Resource.Get("log_name").Str() == "otel_envoy_accesslog" ||
		in.Attributes.Get("response_code").IsSet() && in.Attributes.First("response_flags", "response_code_details", "x-request-id").IsSet()
}

func mapEntry(in *format.Input, out *format.Output) error {
	en, err := exchange.Read(in)
	if err != nil {
		return err
	}
	if !en.IsObject() {
		if m := ownMessage.FindStringSubmatch(in.Text); m != nil {
			out.AddOther(schema.Gateway, m[1])
			return nil
		}
		return errNotAnEntry
	}
	if en.First("commonProperties").IsObject() {
		en.IndexedObject = jsonvalue.NewIndexedObject(flatten(en.Value))
	} else if !en.Field("response_code", "response_flags", "x-request-id").IsSet() {
		return errNotAnEntry
	}
	en.Raw().Map().RemoveIf(func(_ string, v pcommon.Value) bool { return v.Str() == "-" || !jsonvalue.Of(v).IsSet() })

	e := read(&en)
	e.Start = en.ReadTime(out, findTimeField(&en))
	// A request that is also logged while it runs must not count several times.
	if kind := en.First("access_log_type").Str(); kind != "" && !slices.Contains(final, kind) {
		out.AddOther(schema.Gateway, kind).SetOccurred(e.Start)
		return nil
	}
	en.ReadCustomFields(&e)
	e.ReadHeaders(en.IndexedObject)
	judge(&en, &e)
	e.Write(out)
	return nil
}

var final = []string{"NotSet", "DownstreamEnd", "TcpConnectionEnd"}

// findTimeField returns the name of the field with the request's time. A format of
// the operator's own often has another name than Envoy's default.
func findTimeField(en *exchange.Entry) string {
	for _, name := range [...]string{"start_time", "timestamp", "@timestamp", "time"} {
		if en.Field(name).IsSet() {
			return name
		}
	}
	return "start_time"
}

// read knows each field by its name in today's docs, in those of 2025, and in the
// metadata and headers that it comes from.
func read(en *exchange.Entry) exchange.Exchange {
	str := func(names ...string) string { return en.Field(names...).Text() }
	e := exchange.Exchange{
		RequestID: str("x-request-id"), Seconds: exchange.DurationFromMillis(en.Field("duration")),
		Caller: exchange.Caller{Address: str("client_address", "downstream_remote_address")},

		Operation: str("mcp.method.name", "mcp_method"),
		Host:      cmp.Or(str("upstream_host"), str("authority", ":authority")), Route: str("route_name"),
		HTTPMethod: str("method"), Path: str("path", "x-envoy-origin-path"),

		// What the docs call gen_ai.provider.name is a backend's path, and is left out.
		Model:         str("gen_ai.request.model", "genai_model_name", "x-ai-eg-model"),
		ResponseModel: str("gen_ai.response.model", "response_model"), Usage: en.ReadUsage(),

		Server: str("mcp.provider.name", "mcp_backend"), Tool: str("mcp.tool.name", "mcp_tool_name"),
		Resource: str("mcp.resource.uri", "mcp_resource_uri"), RPCID: str("jsonrpc.request.id", "mcp_request_id"),
		MCPSession: str("mcp.session.id", "mcp_session_id", "mcp-session-id"),
	}
	e.HTTPStatus, _ = en.Field("response_code").Int()
	// The model is a request header, which on an MCP route only the client can have set.
	switch {
	case facesMCPProxy(&e):
		// Its upstream is the gateway's own proxy, on loopback.
		e.Protocol, e.Model, e.Host = exchange.MCP, "", cmp.Or(str("authority", ":authority"), e.Host)
	case e.Operation != "" || e.Server != "" || e.Tool != "":
		e.Protocol, e.Model = exchange.MCP, ""
	case en.First("protocol").Str() == exchange.TCP:
		e.Protocol = exchange.TCP
	}
	return e
}

func facesMCPProxy(e *exchange.Exchange) bool { return strings.Contains(e.Route, "/ai-eg-mcp-main-") }

// denialDetails matches the response_code_details of the JWT, RBAC, external authorization, basic, API key and OAuth filters.
var denialDetails = regexp.MustCompile(`_denied|basic_auth|_api_key$|^client_not_allowed$|missing_credentials$|^missing_key_sources$`)

func judge(en *exchange.Entry, e *exchange.Exchange) {
	details := en.Field("response_code_details").Str()
	// What follows the enumeration in brackets is free text.
	cause := details
	if i := strings.IndexAny(details, "{[("); i >= 0 {
		cause = details[:i]
	}
	flags := strings.Split(en.Field("response_flags").Str(), ",")
	flagged := func(some ...string) bool {
		return slices.ContainsFunc(flags, func(flag string) bool { return slices.Contains(some, flag) })
	}
	switch {
	case cause == "via_upstream":
		// The MCP proxy is part of the gateway, and passes on its backends' refusals too.
		if !facesMCPProxy(e) || exchange.ActionForStatus(e.HTTPStatus) == "" {
			e.Request.Action, e.Response.Action = exchange.Allow, exchange.Allow
		} else if e.HasScopeChallenge() {
			e.Request.Action, e.Request.Cause = exchange.Deny, "insufficient_scope"
		}
		return
	// Whichever filter wrote it, a 401 of Envoy's own is a failed authentication.
	case denialDetails.MatchString(cause), cause == "" && flagged("UAEX"),
		cause != "" && e.HTTPStatus == http.StatusUnauthorized && !en.Field("upstream_host").IsSet() && !strings.HasSuffix(cause, "_error"):
		e.Request.Action = exchange.Deny
	case strings.HasSuffix(cause, "rate_limited") || flagged("RL"):
		e.Request.Action = exchange.Reject
	case cause == "direct_response":
		e.Request.Action = exchange.ActionForStatus(e.HTTPStatus)
	default:
		if en.Field("upstream_host").IsSet() {
			e.Request.Action = exchange.Allow
		} else if e.Succeeded() && flags[0] == "" {
			// A filter responded by itself, as to a CORS preflight or a health check.
			e.Request.Cause = cause
			return
		}
		e.ErrorType = cmp.Or(cause, flags[0])
		e.Error = strings.TrimSpace(details + " " + en.First("upstream_transport_failure_reason").Str())
		return
	}
	e.Request.Cause, e.Request.Reason = cause, details
}
