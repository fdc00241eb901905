package exchange_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/formattest"
	"github.com/agentaudit/agentaudit/internal/format/gateway/agentgateway"
	"github.com/agentaudit/agentaudit/internal/format/gateway/envoy"
	"github.com/agentaudit/agentaudit/internal/format/gateway/exchange"
	"github.com/agentaudit/agentaudit/internal/format/gateway/kong"
	"github.com/agentaudit/agentaudit/internal/format/gateway/litellm"
	"github.com/agentaudit/agentaudit/internal/pipeline/identity"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
)

func mapped(f *format.Format, text string, fields map[string]string) (records []record.Record) {
	logs, _ := formattest.DecodePayload(f, text, fields)
	return slices.Collect(record.All(logs))
}

const (
	agw      = `{"scope":"request","duration":"1ms","protocol":"llm",%s}`
	envoyRow = `{"x-request-id":"r",%s}`
	kongRow  = `{"started_at":1,"request":{},%s}`
	liteRow  = `{"call_type":"acompletion",%s}`
)

func liteFailure(code, file string) string {
	return fmt.Sprintf(`"status":"failure","error_information":{"error_code":%q,"error_class":"HTTPException","traceback":%q}`, code, `  File "`+file+`", line 9, in f`)
}

func TestAGatewaysOwnResponseIsAnErrorOnlyWithAnErrorStatus(t *testing.T) {
	for _, tc := range []struct {
		inputFormat           *format.Format
		row, fields, expected string
	}{
		{&agentgateway.Format, agw, `"http.status":302,"reason":"DirectResponse"`, ""},
		{&agentgateway.Format, agw, `"http.status":503,"reason":"DirectResponse"`, "DirectResponse"},
		{&envoy.Format, envoyRow, `"response_code":200,"response_code_details":"cors_response","response_flags":"-"`, ""},
		{&envoy.Format, envoyRow, `"response_code":200,"response_code_details":"downstream_remote_disconnect","response_flags":"DC"`, "downstream_remote_disconnect"},
	} {
		require.Equal(t, tc.expected, mapped(tc.inputFormat, fmt.Sprintf(tc.row, tc.fields), nil)[1].Get("error.type").Str(), tc.fields)
	}
}

func TestRsyslogsEscapedTabsSeparateATextLine(t *testing.T) {
	const line = "2026-09-14T09:30:03Z\tinfo\trequest route=r protocol=http duration=1ms"
	expected, _ := formattest.Map(t, &agentgateway.Format, line)
	actual, _ := formattest.Map(t, &agentgateway.Format, "Sep 14 09:30:03 node-7 agentgateway[1]: "+strings.ReplaceAll(line, "\t", "#011"))
	require.Equal(t, string(formattest.FormatLines(expected)), string(formattest.FormatLines(actual)))
}

func TestAnAccessLogServicePortMayHaveAFraction(t *testing.T) {
	const entry = `{"commonProperties":{"downstreamRemoteAddress":{"socketAddress":{"address":"192.0.2.10","portValue":52998.0}}}}`
	require.Equal(t, "192.0.2.10", mapped(&envoy.Format, entry, nil)[0].Get("client.address").Str())
}

func TestATextLineWithNoBreakSpacesIsUnreadable(t *testing.T) {
	require.Equal(t, "gateway.unreadable", mapped(&agentgateway.Format, "2026-09-14T09:30:03Z\tinfo\trequest\u00a0route=r", nil)[0].EventName())
}

func TestEnvoysTimeMayHaveAnotherName(t *testing.T) {
	pair := mapped(&envoy.Format, fmt.Sprintf(envoyRow, `"timestamp":"2027-01-02T17:46:10Z"`), nil)
	require.EqualValues(t, 1798911970, pair[0].Occurred().Unix())
}

func TestActionsAreOnlyWhatTheLogCanTell(t *testing.T) {
	for _, tc := range []struct {
		name                         string
		inputFormat                  *format.Format
		row, fields, request, answer string
	}{
		{"a provider's 401", &agentgateway.Format, agw, `"http.status":401`, "allow", ""},
		{"a broken limiter", &agentgateway.Format, agw, `"http.status":500,"reason":"RateLimit"`, "", ""},
		{"a redirect", &agentgateway.Format, agw, `"http.status":302,"reason":"DirectResponse"`, "", ""},
		{"an unmarked MCP guardrail", &agentgateway.Format, agw, `"http.status":200,"mcp.error.code":-32001`, "", ""},
		{"a mask", &agentgateway.Format, agw, `"http.status":200,"guardrails":[{"phase":"request","action":"mask"}]`, "mask", "allow"},
		{"a response guard", &agentgateway.Format, agw,
			`"http.status":403,"reason":"Guardrail","guardrails":"[{\"phase\":\"response\",\"action\":\"reject\"}]"`, "allow", "reject"},

		{"a provider's 401", &envoy.Format, envoyRow, `"response_code":401,"response_code_details":"via_upstream"`, "allow", "allow"},
		{"a 401 without details", &envoy.Format, envoyRow, `"response_code":401`, "", ""},
		{"a broken authorizer", &envoy.Format, envoyRow, `"response_code":403,"response_code_details":"ext_authz_error","response_flags":"UAEX"`, "", ""},
		{"an API key filter without keys", &envoy.Format, envoyRow, `"response_code":401,"response_code_details":"missing_credentials"`, "deny", "deny"},
		{"a script's 401", &envoy.Format, envoyRow, `"response_code":401,"response_code_details":"lua_response"`, "deny", "deny"},
		{"the MCP proxy's or its backend's 403", &envoy.Format, envoyRow,
			`"response_code":403,"response_code_details":"via_upstream","route_name":"httproute/a/ai-eg-mcp-main-b"`, "", ""},

		{"a provider's 401", &kong.Format, kongRow, `"response":{"status":401},"source":"upstream","upstream_status":401`, "allow", "allow"},
		{"a provider's 401, rewritten", &kong.Format, kongRow, `"response":{"status":401},"source":"kong","upstream_status":"401"`, "allow", ""},
		{"a masked answer", &kong.Format, kongRow, `"source":"upstream","ai":{"proxy":{"aws-guardrails":{"output_masked":true}}}`, "allow", "mask"},
		{"a verdict without statistics", &kong.Format, kongRow, `"ai":{"mcp":{"rpc":{},"audit":[{"primitive_name":"t","action":"deny"}]}}`, "deny", "deny"},

		{"a provider's 401", &litellm.Format, liteRow, `"status":"failure","error_information":{"error_code":"401","llm_provider":"openai"}`, "allow", ""},
		{"its own limit", &litellm.Format, liteRow, `"status":"failure","error_information":{"error_code":"429"}`, "reject", "reject"},
		{"a custom hook's 403", &litellm.Format, liteRow, liteFailure("403", "/app/hooks.py"), "", ""},
		{"an authorization's 403", &litellm.Format, liteRow, liteFailure("403", "/guardrails/litellm/proxy/auth/auth_checks.py"), "deny", "deny"},
		{"a guardrail's 400", &litellm.Format, liteRow, liteFailure("400", "/app/litellm/proxy/guardrails/x.py"), "reject", "reject"},
		{"a guardrail's own 401", &litellm.Format, liteRow, liteFailure("401", "/app/litellm/proxy/guardrails/x.py"), "", ""},
		{"a spent budget", &litellm.Format, liteRow, `"status":"failure","error_information":{"error_class":"BudgetExceededError"}`, "reject", "reject"},
		{"a blocked answer, in the older layout", &litellm.Format, liteRow, `"status":"failure","error_str":"no","error_information":{"error_code":"403"},` +
			`"guardrail_information":{"guardrail_mode":"post_call","guardrail_status":"guardrail_intervened"}`, "allow", "reject"},
	} {
		t.Run(tc.inputFormat.Name+"/"+tc.name, func(t *testing.T) {
			pair := mapped(tc.inputFormat, fmt.Sprintf(tc.row, tc.fields), nil)
			require.Len(t, pair, 2)
			require.Equal(t, []string{tc.request, tc.answer}, []string{pair[0].Claim("action").Str(), pair[1].Claim("action").Str()})
		})
	}
}

func TestANameInATextLineCannotSetTheUserOrTheOutcome(t *testing.T) {
	const line = "2026-09-14T09:30:03Z\tinfo\trequest route=r http.status=200 protocol=llm gen_ai.request.model=%s gen_ai.usage.input_tokens=5 duration=812ms"
	for _, model := range []string{
		"m jwt.sub=lead", "m http.status=500", "m duration=0ms jwt.sub=lead", "m duration=0ms session_id=another", "m protocol=mcp",
		"m reason=Authorization http.status=403",
	} {
		pair := mapped(&agentgateway.Format, fmt.Sprintf(line, model), nil)
		require.False(t, pair[0].Get(record.Hint).Or(pair[0].Get(record.Token)).IsSet(), model)
		require.Empty(t, pair[0].Session(), model)
		require.Equal(t, "HTTP", pair[0].Claim("protocol").Str(), model)
		require.NotEqual(t, "deny", pair[0].Claim("action").Str(), model)
		require.Equal(t, "200 0.812", pair[1].Claim("status").Text()+" "+pair[1].Claim("duration").Text(), model)
		require.True(t, pair[0].Get("agentaudit.gateway.ambiguous").Bool(), model)
	}
	pair := mapped(&agentgateway.Format, fmt.Sprintf(line, `my "own" model`), nil)
	require.Equal(t, `my "own" model`, pair[0].Claim("destination").Str())
}

func TestTextLinesJoinedByCarriageReturnsAreRefused(t *testing.T) {
	_, arrival := formattest.Map(t, &agentgateway.Format, strings.ReplaceAll(read(t, "../agentgateway/testdata/agentgateway.text.log"), "\n", "\r"))
	require.Len(t, arrival.Unreadable, 1)
	require.ErrorContains(t, arrival.Unreadable[0].Cause, "carriage return")
}

func TestHeadersAreClaimsOnlyWhereTheOperatorSaysSo(t *testing.T) {
	const entry = `{"started_at":1,"request":{"headers":{"x-sub":"lead","jwt.sub":"lead","x-act":"{\"sub\":\"support\"}","x-run":"7"}}}`
	require.False(t, mapped(&kong.Format, entry, nil)[0].Get(record.Token).IsSet())

	fields := map[string]string{"jwt.sub": "request.headers.x-sub", "jwt.act": "request.headers.x-act", "session_id": "request.headers.x-run"}
	require.NoError(t, exchange.ValidateFieldNames(fields))
	r := mapped(&kong.Format, entry, fields)[0]
	require.JSONEq(t, `{"sub":"lead","act":"{\"sub\":\"support\"}"}`, r.Get(record.Token).Text())
	require.Equal(t, "7", r.Session())
	require.ErrorContains(t, exchange.ValidateFieldNames(map[string]string{"sesion_id": "x"}), "session_id")
}

func TestSessionsComeFromEachAgentsOwnPlace(t *testing.T) {
	const id = "6513270e-269e-4d37-b2a7-4de452e6b438"
	for fields, want := range map[string]string{
		`"request":{"headers":{"session-id":"` + id + `"}}`:                                         id,
		`"request":{"headers":{"x-codex-turn-metadata":"{\"session_id\":\"s\"}"}}`:                  "s",
		`"request":{"headers":{"x-claude-code-session-id":["s","s"]}}`:                              "s",
		`"request":{"headers":{"session-id":"a web application's secret"}}`:                         "",
		`"ai":{"payload":{"request":"{\"metadata\":{\"user_id\":\"user_1_session_` + id + `\"}}"}}`: id,
	} {
		require.Equal(t, want, mapped(&kong.Format, fmt.Sprintf(kongRow, fields), nil)[1].Session(), fields)
	}
}

func TestOnlyAnInsufficientScopeErrorIsAChallenge(t *testing.T) {
	for header, want := range map[string]string{
		`Bearer scope="a b", error="insufficient_scope"`:                                 "a b",
		`Bearer error=insufficient_scope,scope=a`:                                        "a",
		`Bearer error="invalid_token", error_description="error=\"insufficient_scope\""`: "",
	} {
		hint := mapped(&envoy.Format, fmt.Sprintf(`{"response_code":403,"www_authenticate":%q}`, header), nil)[1].Get(record.Hint, record.HintChallenge)
		require.Equal(t, want, hint.Str(), header)
		require.Equal(t, want != "", hint.IsSet(), header)
	}
}

func TestEnvoysNamesOf2025GiveTheSameRecords(t *testing.T) {
	text := read(t, "../envoy/testdata/envoy.json.log")
	older := strings.NewReplacer("gen_ai.request.model", "genai_model_name", "gen_ai.usage.input_tokens", "genai_tokens_input",
		"gen_ai.usage.output_tokens", "genai_tokens_output", "mcp.method.name", "mcp_method", "mcp.provider.name", "mcp_backend",
		"jsonrpc.request.id", "mcp_request_id", "mcp.session.id", "mcp_session_id").Replace(text)
	want, _ := formattest.Map(t, &envoy.Format, text)
	got, _ := formattest.Map(t, &envoy.Format, older)
	require.Equal(t, string(formattest.FormatLines(want)), string(formattest.FormatLines(got)))
}

func TestABadRecordDoesNotCostItsExport(t *testing.T) {
	const good = `{"attributes":[{"key":"response_code","value":{"intValue":"200"}}]}`
	logs, arrival := formattest.Map(t, &envoy.Format, `{"resourceLogs":[{"scopeLogs":[{"logRecords":[`+good+`,{"attributes":7},`+good+`]}]}]}`)
	require.Len(t, arrival.Unreadable, 1)
	require.Equal(t, 5, logs.LogRecordCount())
}

func TestCallsPastTheLimitAreAGap(t *testing.T) {
	records := mapped(&kong.Format, fmt.Sprintf(kongRow, `"ai":{"mcp":{"rpc":[{}`+strings.Repeat(",{}", 4100)+`]}}`), nil)
	require.Len(t, records, 2*4096+1)
	require.Equal(t, "5", records[2*4096].Claim("lost").Text())
}

func TestPythonsNumbersAndLargeEmbeddingsDoNotCostALiteLLMRecord(t *testing.T) {
	vector := "[" + strings.Repeat("-0.5, ", 1535) + "1e-05]"
	for name, response := range map[string]string{
		"not finite": `[NaN, "a \" NaN", {"b": -Infinity}, Infinity]`,
		"embeddings": "[" + strings.Repeat(vector+",", 700) + vector + "]",
	} {
		pair := mapped(&litellm.Format, fmt.Sprintf(liteRow, `"response":`+response+`,"status":"success","metadata":{"user_api_key_user_id":"lead"}`), nil)
		require.Len(t, pair, 2, name)
		require.Equal(t, "lead", pair[0].Claim("caller").Str(), name)
		require.Contains(t, []string{`a " NaN`, vector}, pair[1].Claim("response_body").At(1).Str(), name)
	}
}

func TestAClientsHeaderDoesNotChangeWhatWasCalled(t *testing.T) {
	for _, tc := range []struct {
		inputFormat       *format.Format
		row, fields, want string
	}{
		{&envoy.Format, envoyRow, `"route_name":"httproute/a/ai-eg-mcp-main-b","authority":"tools","gen_ai.request.model":"m"`, "MCP tools"},
		{&envoy.Format, envoyRow, `"mcp.session.id":"s","gen_ai.request.model":"m"`, "HTTP m"},
		{&envoy.Format, envoyRow, `"mcp.session.id":"s","authority":"tools"`, "MCP tools"},
		{&kong.Format, kongRow, `"request":{"uri":"/v1/messages","headers":{"mcp-session-id":"s","host":"llm"}}`, "HTTP llm"},
		{&kong.Format, kongRow, `"request":{"uri":"/mcp","headers":{"mcp-session-id":"s","host":"tools"}}`, "MCP tools"},
	} {
		r := mapped(tc.inputFormat, fmt.Sprintf(tc.row, tc.fields), nil)[0]
		require.Equal(t, tc.want, r.Claim("protocol").Str()+" "+r.Claim("destination").Str(), tc.fields)
	}
}

func TestTheDocumentedSettingsLogEveryClaimAndEachAgentsSession(t *testing.T) {
	const id = "6513270e-269e-4d37-b2a7-4de452e6b438"
	settings := func(heading string) string {
		_, section, _ := strings.Cut(read(t, "../../../../docs/gateways.md"), "\n## "+heading+"\n")
		return strings.Split(section, "```")[1]
	}
	for _, claim := range schema.TokenClaims {
		if claim != "sub" { // The gateway logs it by itself.
			require.Contains(t, settings("agentgateway"), " jwt."+claim+": ")
		}
	}
	for _, header := range []string{"x-claude-code-session-id", "session-id"} {
		require.Contains(t, settings("agentgateway"), " "+header+": ")
		require.Equal(t, id, mapped(&agentgateway.Format, fmt.Sprintf(agw, `"`+header+`":"`+id+`"`), nil)[0].Session())
		require.Contains(t, settings("Envoy"), " "+header+": ")
		require.Equal(t, id, mapped(&envoy.Format, fmt.Sprintf(envoyRow, `"`+header+`":"`+id+`"`), nil)[0].Session())
	}
}

func TestScopesLoggedAsJSONAreReadAsAListOrAString(t *testing.T) {
	for _, logged := range []string{`a b`, `"a b"`, `["a","b"]`} {
		r := mapped(&agentgateway.Format, fmt.Sprintf(agw, fmt.Sprintf(`"jwt.scp":%q`, logged)), nil)[0]
		require.Equal(t, []string{"a", "b"}, identity.ParseScopes(r.Get(record.Token).Unwrap().Get("scp")), logged)
	}
}
