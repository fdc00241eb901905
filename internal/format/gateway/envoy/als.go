package envoy

import (
	"net"
	"strconv"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/agentaudit/agentaudit/internal/format/gateway/exchange"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

// flatten gives an entry of the access log service, as protojson, the keys of a JSON line.
func flatten(entry jsonvalue.Value) jsonvalue.Value {
	flat := pcommon.NewValueMap()
	m := jsonvalue.Map{Map: flat.Map()}
	m.EnsureCapacity(32)
	common, request, response := entry.Get("commonProperties"), entry.Get("request"), entry.Get("response")
	metadata := common.Get("metadata", "filterMetadata")

	// A client names its own headers, so only those that claim nothing more are taken.
	for _, name := range [...]string{
		"x-ai-eg-model", "mcp-session-id", "traceparent", "agent-session-id", "x-claude-code-session-id", "x-claude-code-agent-id",
		"x-codex-turn-metadata", "session-id", "session_id", "thread-id",
	} {
		m.Set(name, request.Get("requestHeaders", name))
	}
	const maxMetadata = 256
	for key, v := range metadata.Get("io.envoy.ai_gateway").Members() {
		if m.Len() < maxMetadata {
			m.Set(key, v)
		}
	}
	// The claims are under their provider's name.
	for _, claims := range metadata.Get("envoy.filters.http.jwt_authn").Members() {
		if claims.First("sub", "client_id", "azp").IsSet() && !m.Member("jwt").IsSet() {
			m.Set("jwt", claims)
		}
	}
	m.Set("start_time", common.Get("startTime"))
	if seconds := exchange.ParseDuration(common.First("duration", "timeToLastDownstreamTxByte").Str()); seconds >= 0 {
		m.PutDouble("duration", seconds*1000)
	}
	m.Set("access_log_type", common.Get("accessLogType"))
	m.Set("route_name", common.Get("routeName"))
	m.Set("upstream_transport_failure_reason", common.Get("upstreamTransportFailureReason"))
	m.SetStr("downstream_remote_address", address(common.Get("downstreamRemoteAddress")))
	m.SetStr("upstream_host", address(common.Get("upstreamRemoteAddress")))
	m.PutStr("response_flags", flags(common.Get("responseFlags")))
	m.Set("x-request-id", request.First("requestId").Or(common.Get("streamId")))
	m.Set("method", request.Get("requestMethod"))
	m.Set(":authority", request.Get("authority"))
	m.Set("x-envoy-origin-path", request.First("originalPath", "path"))
	m.Set("response_code", response.Get("responseCode"))
	m.Set("response_code_details", response.Get("responseCodeDetails"))
	m.Set("www_authenticate", response.Get("responseHeaders", "www-authenticate"))
	if !request.IsSet() && !response.IsSet() {
		m.PutStr("protocol", exchange.TCP)
	}
	// What an operator renames is looked up by its path in the entry itself.
	for _, key := range [...]string{"commonProperties", "request", "response"} {
		if part := entry.Get(key); part.IsSet() {
			part.Raw().MoveTo(m.PutEmpty(key))
		}
	}
	return jsonvalue.Of(flat)
}

func address(v jsonvalue.Value) string {
	socket := v.Get("socketAddress")
	port, ok := socket.Get("portValue").Int()
	if !ok {
		return socket.Get("address").Str()
	}
	return net.JoinHostPort(socket.Get("address").Str(), strconv.FormatInt(port, 10))
}

func flags(set jsonvalue.Value) string {
	var names []string
	if set.Get("unauthorizedDetails").IsSet() {
		names = append(names, "UAEX")
	}
	if set.Get("rateLimited").Bool() {
		names = append(names, "RL")
	}
	return strings.Join(names, ",")
}
