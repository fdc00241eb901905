package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

// entriesWithSecrets has, for each format, entries with a marker in every field where its gateway
// is known to put a secret, a prompt or personal data. No pattern would find the marker.
var entriesWithSecrets = map[string][]string{
	"agentgateway": {
		`{"scope":"request","duration":"1ms","http.status":403,"reason":"Guardrail","protocol":"llm","http.path":"/PLANTED/x?key=PLANTED",
		"error":"matched PLANTED","request.headers":{"cookie":"PLANTED"},"request_body":"[{\"content\":\"PLANTED\"}]","response_body":"PLANTED",
		"llm.prompt":"PLANTED","apiKey.key":"PLANTED","jwt":{"sub":"lead","email":"PLANTED","rawToken":"PLANTED"},
		"guardrails":[{"phase":"request","action":"reject","guard":"regex","actionReason":"PLANTED"}]}`,
		`{"scope":"request","duration":"1ms","protocol":"mcp","mcp.method.name":"resources/read","mcp.resource.uri":"db://PLANTED?PLANTED",
		"mcp.error.message":"PLANTED","endpoint":"https://u:PLANTED@example.com/PLANTED","www_authenticate":"Bearer error_description=\"PLANTED\""}`,
		`{"level":"warn","scope":"proxy","message":"bad key PLANTED"}`,
		"2026-09-14T09:30:03Z\tinfo\trequest route=r http.path=/x?key=PLANTED http.status=401 protocol=http error=\"key PLANTED\" reason=APIKeyAuth duration=1ms",
		"2026-09-14T09:30:03Z\twarn\tproxy bad key PLANTED",
	},
	"envoy": {
		`{"response_code":401,"response_code_details":"jwt_authn_access_denied{PLANTED}","x-envoy-origin-path":"/PLANTED?key=PLANTED","cookie":"PLANTED",
		"user-agent":"PLANTED","x-forwarded-for":"PLANTED","session-id":"PLANTED","traceparent":"PLANTED"}`,
		`{"response_code":503,"response_code_details":"upstream_reset{PLANTED}","upstream_transport_failure_reason":"PLANTED","mcp.resource.uri":"PLANTED"}`,
		`{"commonProperties":{"metadata":{"filterMetadata":{"envoy.filters.http.jwt_authn":{"idp":{"sub":"lead","phone":"PLANTED"}},"x":{"y":"PLANTED"}}}},
		"request":{"path":"/?PLANTED","referer":"PLANTED","requestHeaders":{"authorization":"PLANTED"}},"response":{"responseHeaders":{"set-cookie":"PLANTED"}}}`,
	},
	"kong": {
		`{"started_at":1,"upstream_uri":"/?PLANTED","authenticated_entity":{"id":"PLANTED"},"response":{"status":400,"headers":{"set-cookie":"PLANTED"}},
		"request":{"uri":"/PLANTED?apikey=PLANTED","url":"https://example.com/?PLANTED","querystring":{"apikey":"PLANTED"},
		"headers":{"cookie":"PLANTED","apikey":"PLANTED","x-api-key":"PLANTED","session_id":"PLANTED"}},
		"ai":{"sanitizer":{"pii_sanitized":1,"sanitized_items":[{"original_text":"PLANTED"}]},"payload":{"original_request":"PLANTED"},
		"proxy":{"payload":{"request":"{\"messages\":[{\"content\":\"PLANTED\"}]}","response":"data: PLANTED"},
		"lakera-guard":{"input_block_reason":"PLANTED","input_faulty_prompt":"PLANTED"}}}}`,
		`{"started_at":1,"request":{},"ai":{"mcp":{"rpc":[{"method":"tools/call","error":{"code":-1,"message":"PLANTED"},
		"payload":{"request":"{\"params\":{\"arguments\":{\"PLANTED\":\"PLANTED\"}}}","response":"{\"result\":\"PLANTED\"}"}}]}}}`,
	},
	"litellm": {
		`{"call_type":"acompletion","status":"failure","error_str":"bad key PLANTED","messages":[{"content":"PLANTED"}],"cache_key":"PLANTED",
		"api_base":"https://u:PLANTED@example.com/PLANTED?key=PLANTED","requester_ip_address":"PLANTED","user_agent":"PLANTED","request_tags":["PLANTED"],
		"error_information":{"error_code":"401","error_message":"PLANTED","traceback":"PLANTED"},"model_parameters":{"stop":"PLANTED","temperature":"PLANTED"},
		"metadata":{"user_api_key_hash":"PLANTED","requester_metadata":{"note":"PLANTED","headers":{"cookie":"PLANTED"}}},
		"guardrail_information":[{"guardrail_status":"guardrail_intervened","guardrail_response":{"headers":{"authorization":"PLANTED"}}}]}`,
		`{"call_type":"call_mcp_tool","status":"success","response":{"content":[{"text":"PLANTED"}]},
		"metadata":{"mcp_tool_call_metadata":{"name":"t","arguments":{"a":"PLANTED"},"result":"PLANTED"}}}`,
	},
}

func TestSecretsInGatewayLogsAreNotStored(t *testing.T) {
	t.Parallel()
	var files []string
	texts, entries := map[string]string{}, 0
	for format, list := range entriesWithSecrets {
		for _, entry := range list {
			texts[format] += strings.ReplaceAll(entry, "\n", "") + "\n"
		}
		texts[format] += `{"PLANTED":"PLANTED` + "\nPLANTED PLANTED PLANTED\n"
		entries += len(list)
		files = append(files, fmt.Sprintf("{format: %s, include: [%q], poll_interval: 10ms}", format, rig.WriteFile(t, "log", texts[format])))
	}
	g := rig.StartGateways(t, "processors: {hashchain: {seal_after: 50ms}}", "receivers: {gateway_log: {files: ["+strings.Join(files, ",")+"]}}")
	for format, text := range texts {
		responseBody := g.Push(format, text)
		require.Contains(t, responseBody, `"unreadable":2`, format)
		require.NotContains(t, responseBody, "PLANTED")
	}
	rig.WaitUntil(t, "the files' last lines", func() bool {
		return len(rig.ReadStore(t, g.Store()).WithEvent("gateway.unreadable")) >= 2*2*len(entriesWithSecrets)
	})
	var samples string
	for _, name := range []string{"agentgateway.json", "agentgateway.text", "agentgateway.otlp", "envoy.json", "envoy.otlp", "envoy.als", "kong", "litellm"} {
		importGatewaySample(t, g, name)
		samples += readGatewaySample(t, name)
	}

	require.Greater(t, len(g.Records().WithEvent(gatewayResponse)), 2*entries)
	requireSchema(t, g.Store())
	kept := g.ReadAllFiles()
	for line := range strings.Lines(kept) {
		require.NotContains(t, line, "PLANTED")
	}
	for _, secret := range []string{"dummy-", "Summarise ticket", "Printer offline", "forbidden topic", "pat@example.com", "site-packages", "alice@example.com"} {
		require.Contains(t, samples, secret)
		require.False(t, strings.Contains(kept, secret), secret)
	}
}

func TestGatewaysBodiesFollowTheOptIn(t *testing.T) {
	t.Parallel()
	g := rig.StartGateways(t, "processors: {redact: {content: [{claims: [request_body]}]}}")
	g.Push("litellm", `{"call_type":"acompletion","status":"success","messages":[{"content":"the question"}],"response":{"text":"the answer"}}`)
	records := g.Records().WithEvent("gateway.")
	require.Equal(t, `[{"content": "the question"}]`, records[0].Get("what", "request_body").Text())
	require.NotContains(t, g.ReadAllFiles(), "the answer")
}

func TestALiteLLMKeyWithNoUserIsFoundByItsHash(t *testing.T) {
	t.Parallel()
	accepted, rejected := strings.Repeat("a1", 32), strings.Repeat("b2", 32)
	g := rig.StartGateways(t)
	g.Push("litellm", `{"id":"taken","call_type":"acompletion","status":"success","metadata":{"user_api_key_hash":"`+accepted+`","user_api_key_team_id":"billing"}}
{"id":"refused","call_type":"acompletion","status":"failure","error_information":{"error_code":"401"},"metadata":{"user_api_key_hash":"`+rejected+`"}}`)
	requests := g.Records().WithEvent("gateway.before_request")
	require.False(t, requests[1].Get("attributes", "agentaudit.gateway.key").IsSet())
	require.NotContains(t, g.ReadAllFiles(), accepted)
	found := rig.ParseRecords(t, g.Agentaudit("log", "--json", "--value", accepted).Stdout)
	require.Equal(t, []string{"billing"}, found.Texts("attributes", "agentaudit.gateway.team"))
}
