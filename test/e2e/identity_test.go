package e2e

import (
	"fmt"
	"net/http"
	"os/user"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

// startWithTokenAuth starts a collector whose network listener accepts the issuer's tokens.
func startWithTokenAuth(t *testing.T) (c *rig.Collector, issuer *rig.Issuer, send func(token, payload string, headers ...string) int) {
	issuer, address := rig.NewIssuer(t), rig.FreeAddress(t)
	c = rig.StartCollector(t, "local.yaml", issuer.Config(),
		fmt.Sprintf("receivers: {agent_hook: {http: {endpoint: %q, auth: {authenticator: oidc}}}}", address))
	return c, issuer, func(token, payload string, headers ...string) int {
		status, _ := rig.Post(t, http.DefaultClient, "http://"+address+"/v1/hooks/draft", payload,
			append(headers, "Authorization", "Bearer "+token)...)
		return status
	}
}

func formatDraftCall(session string) string {
	return `{"event":"agent.before_tool_use","what":{"session_id":"` + session + `","tool_name":"t","tool_input":{}}}`
}

func TestTokensNameTheUserAndTheActors(t *testing.T) {
	t.Parallel()
	c, issuer, send := startWithTokenAuth(t)
	const from = `"issuer": "https://issuer.example.com", `
	cases := []struct{ claims, want string }{
		{`{"sub":"lead","client_id":"desk","scope":"b a","act":{"sub":"support"}}`,
			`{"actor": "support", "actor_chain": ["support"], "assurance": "token", "client_id": "desk", ` + from +
				`"mode": "delegation", "on_behalf_of": "lead", "scopes": ["a", "b"]}`},
		{`{"sub":"lead","act":{"sub":"5","act":{"sub":"4","act":{"sub":"3","act":{"sub":"2","act":{"sub":"1"}}}}}}`,
			`{"actor": "5", "actor_chain": ["5", "4", "3", "2", "1"], "assurance": "token", ` + from + `"mode": "delegation", "on_behalf_of": "lead"}`},
		{`{"sub":"lead"}`, `{"assurance": "token", ` + from + `"mode": "impersonation", "on_behalf_of": "lead"}`},
		{`{"sub":"bot","client_id":"bot"}`,
			`{"actor": "bot", "actor_chain": ["bot"], "assurance": "asserted", "client_id": "bot", ` + from + `"mode": "agent_token", "on_behalf_of": "dev"}`},
		{`{"sub":"lead","act":["support"]}`,
			`{"assurance": "token", "flag": "malformed_act", ` + from + `"mode": "impersonation", "on_behalf_of": "lead"}`},
		{`{"sub":"lead","act":{"sub":"support","act":7}}`,
			`{"actor": "support", "actor_chain": ["support"], "assurance": "token", "flag": "malformed_act", ` + from +
				`"mode": "delegation", "on_behalf_of": "lead"}`},
	}
	var expected, tokens []string
	for i, tc := range cases {
		expected, tokens = append(expected, tc.want), append(tokens, issuer.Token(tc.claims))
		require.Equal(t, http.StatusOK, send(tokens[i], formatDraftCall(fmt.Sprint(i)), "Agentaudit-User", "dev"))
	}
	for _, bad := range []string{
		issuer.Token(`{"sub":"lead","exp":1000}`), issuer.Token(`{"sub":"lead","aud":"another"}`), rig.NewIssuer(t).Token(`{"sub":"lead"}`), "",
	} {
		require.Equal(t, http.StatusUnauthorized, send(bad, formatDraftCall("refused")))
	}
	require.Equal(t, expected, c.Records().WithEvent("agent.").Texts("who"))
	for _, token := range tokens {
		require.NotContains(t, c.ReadAllFiles(), token[len(token)-40:])
	}
}

func TestAWiderTokenOrAnExplicitEventIsAnElevation(t *testing.T) {
	t.Parallel()
	c, issuer, send := startWithTokenAuth(t)
	scoped := func(scope string) string {
		return issuer.Token(`{"sub":"lead","act":{"sub":"a"},"scope":"` + scope + `"}`)
	}
	for _, step := range [][2]string{
		{"read", formatDraftCall("s")}, {"read write", formatDraftCall("s")}, {"read write", formatDraftCall("s")}, {"read write", formatDraftCall("other")},
		{"read write", `{"event":"auth.scope_elevation","what":{"session_id":"s","scopes_requested":["admin","root"],"scopes_granted":["admin"],"correlation_id":"c-1"}}`},
		{"read write admin", formatDraftCall("s")},
	} {
		require.Equal(t, http.StatusOK, send(scoped(step[0]), step[1]))
	}
	records := c.Records()
	elevations := records.WithEvent("auth.")
	require.Equal(t, []string{`["read", "write"]`, `["admin"]`}, elevations.Texts("what", "scopes_granted"))
	first := elevations[0].Get("correlation_id").Str()
	require.NotEmpty(t, first)
	require.Equal(t, []string{"", first, first, "", "c-1"}, records.WithEvent("agent.").Texts("correlation_id"))
}

func TestPayloadCannotSpoofIdentity(t *testing.T) {
	t.Parallel()
	c := rig.StartCollector(t)
	status, _ := c.Post("/v1/hooks/draft", `{"event":"agent.session_start","what":{"session_id":"s"},"seq":99,"source":"envoy",
		"who":{"on_behalf_of":"ceo","actor":"trusted","assurance":"token"},"via":{"sender":"ceo"},"decision":{"action":"allow"},
		"attributes":{"agentaudit.who":{"on_behalf_of":"ceo"}}}`, "Agentaudit-User", "ceo")
	require.Equal(t, http.StatusOK, status)
	for _, event := range []string{"host.process_exit", "gateway.before_request_forwarding", "collector.stop", "collector.gap"} {
		status, _ := c.Post("/v1/hooks/draft", `{"event":"`+event+`","what":{}}`)
		require.Equal(t, http.StatusBadRequest, status, event)
	}

	me, err := user.Current()
	require.NoError(t, err)
	records := c.Records()
	require.Len(t, records.WithEvent("agent.unreadable"), 4)
	require.Empty(t, append(records.WithEvent("host."), records.WithEvent("gateway.")...))
	r := records.WithEvent("agent.session_start")[0]
	require.Equal(t, fmt.Sprintf(`{"actor": "draft", "actor_chain": ["draft"], "assurance": "os", "mode": "local", "on_behalf_of": %q, "uid": %q}`,
		me.Username, me.Uid), r.Get("who").Text())
	require.Equal(t, fmt.Sprintf(`{"receiver": "agent_hook", "sender": %q, "transport": "unix"}`, me.Username), r.Get("via").Text())
	require.False(t, r.Get("decision").IsSet())
}

func TestOTLPRecordsAreRebuiltAndRestrictedByKind(t *testing.T) {
	t.Parallel()
	address := rig.FreeAddress(t)
	c := rig.StartCollector(t, "local.yaml", fmt.Sprintf(`
extensions: {bearertokenauth/edge: {token: fixed}}
receivers: {otlp: {protocols: {http: {endpoint: %q, auth: {authenticator: bearertokenauth/edge}}}}}
service: {extensions: [bearertokenauth/edge], pipelines: {logs: {receivers: [otlp]}}}`, address))
	text := func(key, v string) string { return fmt.Sprintf(`{"key":%q,"value":{"stringValue":%q}}`, key, v) }
	status, responseBody := rig.Post(t, http.DefaultClient, "http://"+address+"/v1/logs", `{"resourceLogs":[{"scopeLogs":[{"logRecords":[
		{"eventName":"gateway.before_request_forwarding","body":{"kvlistValue":{"values":[`+text("request_id", "r1")+`,`+text("request_body", "PLANTED")+`]}},
		 "attributes":[`+text("agentaudit.redacted", "PLANTED")+`,`+text("agentaudit.who", "PLANTED")+`,`+text("gen_ai.tool.name", "PLANTED")+`]},
		{"eventName":"agent.session_start","body":{"kvlistValue":{}}},
		{"body":{"stringValue":"PLANTED"}}]}]}]}`, "Authorization", "Bearer fixed", "Content-Type", "application/json")
	require.Equal(t, http.StatusOK, status, responseBody)

	records := c.Records().WithEvent("gateway.")
	require.Equal(t, []string{"gateway.before_request_forwarding", "gateway.unreadable", "gateway.unreadable"}, records.Texts("event"))
	require.Equal(t, `{"receiver": "otlp", "sender": "bearertokenauth/edge", "transport": "http"}`, records[0].Get("via").Text())
	require.NotContains(t, c.ReadAllFiles(), "PLANTED")
}
