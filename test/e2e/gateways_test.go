package e2e

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	als "github.com/envoyproxy/go-control-plane/envoy/service/accesslog/v3"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/plog/plogotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/agentaudit/agentaudit/test/rig"
)

const gatewayResponse = "gateway.before_response_forwarding"

// readGatewaySample reads one of the samples that the golden records are made from.
func readGatewaySample(t *testing.T, name string) string {
	format, _, _ := strings.Cut(name, ".")
	text, err := os.ReadFile(rig.Sample(format, name+".log"))
	require.NoError(t, err)
	return string(text)
}

// requireSameAsImport checks that a transport gave the records that importing the sample gives.
func requireSameAsImport(t *testing.T, records rig.Records, format, transport string) {
	t.Helper()
	var sent, imported []string
	for _, r := range records.WithEvent("gateway.") {
		require.NotEqual(t, "gateway.unreadable", r.Get("event").Str())
		text := r.Get("event").Str() + r.Get("what").Text() + r.Get("who").Text() + r.Get("occurred").Text() + r.Get("attributes").Text()
		switch {
		case r.Get("source").Str() != format:
		case r.Get("via", "imported").Bool():
			imported = append(imported, text)
		case r.Get("via", "transport").Str() == transport:
			sent = append(sent, text)
		}
	}
	require.NotEmpty(t, sent)
	require.Equal(t, imported, sent)
}

func importGatewaySample(t *testing.T, g *rig.Gateways, name string) {
	format, _, _ := strings.Cut(name, ".")
	out := g.Agentaudit("import", format, rig.WriteFile(t, "sample", readGatewaySample(t, name)))
	require.Zero(t, out.Exit, out.Stderr)
}

func TestEnvoyStreamsItsAccessLogOverMutualTLS(t *testing.T) {
	t.Parallel()
	ca, address := rig.NewCA(t), rig.FreeAddress(t)
	dir := ca.Issue("collector")
	g := rig.StartGateways(t, fmt.Sprintf("receivers: {gateway_log: {envoy_als: {endpoint: %q, tls: {cert_file: %q, key_file: %q, client_ca_file: %q}}}}",
		address, filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"), filepath.Join(dir, "ca.crt")))
	send := func(creds credentials.TransportCredentials) error {
		conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(creds))
		require.NoError(t, err)
		defer conn.Close()
		stream, err := als.NewAccessLogServiceClient(conn).StreamAccessLogs(t.Context())
		if err != nil {
			return err
		}
		for line := range strings.Lines(readGatewaySample(t, "envoy.als")) {
			var message als.StreamAccessLogsMessage
			require.NoError(t, protojson.Unmarshal([]byte(line), &message))
			if err := stream.Send(&message); err != nil {
				return err
			}
		}
		_, err = stream.CloseAndRecv()
		return err
	}
	nameless := ca.TLS("envoy")
	nameless.Certificates = nil
	require.Error(t, send(credentials.NewTLS(nameless)))
	require.NoError(t, send(credentials.NewTLS(ca.TLS("envoy"))))
	importGatewaySample(t, g, "envoy.als")

	records := g.Records()
	requireSameAsImport(t, records, "envoy", "grpc")
	streamed := records.WithEvent(gatewayResponse)[:4]
	require.Equal(t, []string{"allow", "deny", "reject", ""}, streamed.Texts("what", "action"))
	require.Equal(t, []string{"0.812", "0.006", "0.002", "4.1"}, streamed.Texts("what", "duration"))
	require.Equal(t, []string{"alice", "", "", ""}, streamed.Texts("who", "on_behalf_of"))
	require.Equal(t, `["support-agent", "orchestrator"]`, streamed[0].Get("who", "actor_chain").Text())
	require.Equal(t, slices.Repeat([]string{"envoy"}, 4), streamed.Texts("via", "sender"))
	require.Equal(t, slices.Repeat([]string{"envoy-default-ai-0"}, 4), streamed.Texts("where", "host"), "only the first message names the node")
}

func TestOTLPLogsGoThroughTheGatewaysMappings(t *testing.T) {
	t.Parallel()
	g := rig.StartGateways(t)
	conn, err := grpc.NewClient(g.OTLPGRPC, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer conn.Close()
	client := plogotlp.NewGRPCClient(conn)
	for _, name := range []string{"agentgateway.otlp", "envoy.otlp"} {
		for line := range strings.Lines(readGatewaySample(t, name)) {
			export := plogotlp.NewExportRequest()
			require.NoError(t, export.UnmarshalJSON([]byte(line)))
			_, err := client.Export(t.Context(), export)
			require.Equal(t, codes.Unauthenticated, status.Code(err))
			_, err = client.Export(metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+rig.GatewayToken), export)
			require.NoError(t, err)

			wire, err := export.MarshalProto()
			require.NoError(t, err)
			code, responseBody := rig.Post(t, http.DefaultClient, "http://"+g.OTLPHTTP+"/v1/logs", string(wire),
				"Authorization", "Bearer "+rig.GatewayToken, "Content-Type", "application/x-protobuf")
			require.Equal(t, http.StatusOK, code, responseBody)
		}
		importGatewaySample(t, g, name)
	}
	records := g.Records()
	for _, format := range []string{"agentgateway", "envoy"} {
		requireSameAsImport(t, records, format, "grpc")
		requireSameAsImport(t, records, format, "http")
	}
}

func TestAnOTLPExportWithBodiesIsNotTooLarge(t *testing.T) {
	t.Parallel()
	g := rig.StartGateways(t)
	conn, err := grpc.NewClient(g.OTLPGRPC, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer conn.Close()
	export := plogotlp.NewExportRequest()
	entries := export.Logs().ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords()
	for range 50 {
		require.NoError(t, entries.AppendEmpty().Attributes().FromRaw(map[string]any{
			"gateway": "g", "duration": "1ms", "request_body": strings.Repeat("x", 100<<10),
		}))
	}
	_, err = plogotlp.NewGRPCClient(conn).Export(metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+rig.GatewayToken), export)
	require.NoError(t, err)
	require.Len(t, g.Records().WithEvent(gatewayResponse), 50)
}

func TestKongBatchesAreDeduplicatedAcrossEncodings(t *testing.T) {
	t.Parallel()
	g := rig.StartGateways(t)
	lines := readGatewaySample(t, "kong")
	entries := strings.Split(strings.TrimSpace(lines), "\n")
	array := "[" + strings.Join(entries, ",") + "]"
	code, _ := rig.Post(t, http.DefaultClient, g.URL("kong"), array, "Authorization", "Bearer wrong")
	require.Equal(t, http.StatusUnauthorized, code)

	for _, body := range []string{array, array, lines} {
		require.JSONEq(t, `{"inputs":14,"unreadable":0}`, g.Push("kong", body))
	}
	for _, entry := range entries {
		g.Push("kong", entry)
	}
	for encoding, compress := range map[string]func(io.Writer) io.WriteCloser{
		"gzip":    func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
		"deflate": func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
		"zstd":    func(w io.Writer) io.WriteCloser { z, _ := zstd.NewWriter(w); return z },
	} {
		var body bytes.Buffer
		w := compress(&body)
		fmt.Fprint(w, array)
		require.NoError(t, w.Close())
		require.JSONEq(t, `{"inputs":14,"unreadable":0}`, g.Push("kong", body.String(), "Content-Encoding", encoding))
		// Sending this again would not help, so the status must not be retryable.
		status, responseBody := rig.Post(t, http.DefaultClient, g.URL("kong"), body.String()[:10]+strings.Repeat("\xff", 100),
			"Authorization", "Bearer "+rig.GatewayToken, "Content-Encoding", encoding)
		require.Equal(t, http.StatusUnprocessableEntity, status, responseBody)
	}
	corrupted := "[" + strings.Join(slices.Insert(slices.Clone(entries), 3, `{"request":nil}`, `{"foreign":1}`), ",") + "]"
	for range 2 {
		require.Contains(t, g.Push("kong", corrupted), `"inputs":16,"unreadable":2`)
	}

	// One entry holds two calls.
	require.Len(t, g.Records().WithEvent(gatewayResponse), 9*15)
	shown := rig.ParseRecords(t, g.Agentaudit("log", "--json").Stdout)
	require.Len(t, shown.WithEvent("gateway.before_"), 2*15)
	require.Len(t, shown.WithEvent("gateway.unreadable"), 2)
}

func TestGatewayIdentityIsNotRecordedAsTheUser(t *testing.T) {
	t.Parallel()
	issuer := rig.NewIssuer(t)
	g := rig.StartGateways(t, issuer.Config(), `
receivers: {gateway_log: {http: {auth: {authenticator: oidc}}}}
service: {extensions: [oidc, bearertokenauth/gateway]}`)
	const (
		delegated = `{"actor": "support", "actor_chain": ["support", "planner"], "assurance": "gateway", "mode": "delegation", "on_behalf_of": "lead"}`
		act       = `{"sub":"support","act":{"sub":"planner"}}`
		named     = `{"assurance": "gateway", "on_behalf_of": "lead"}`
		nobody    = `{"assurance": "none"}`
	)
	var expected []string
	for _, tc := range []struct{ format, entry, who string }{
		{"envoy", `{"response_code":200,"jwt.sub":"lead","jwt.act":` + act + `}`, delegated},
		{"agentgateway", fmt.Sprintf(`{"scope":"request","jwt.sub":"lead","jwt.act":%q}`, act), delegated},
		{"kong", `{"started_at":1,"request":{},"jwt":{"sub":"lead","act":` + act + `}}`, delegated},
		{"kong", `{"started_at":1,"request":{},"consumer":{"username":"lead"}}`, named},
		{"kong", `{"started_at":1,"request":{"headers":{"x-consumer-username":"lead"}}}`, nobody},
		{"envoy", `{"response_code":200}`, nobody},
		{"litellm", `{"call_type":"acompletion","status":"success","end_user":"ceo","metadata":{"user_api_key_user_id":"lead"}}`, named},
		{"litellm", `{"call_type":"acompletion","status":"success","end_user":"ceo"}`, `{"assurance": "asserted", "on_behalf_of": "ceo"}`},
		{"litellm", `{"call_type":"acompletion","status":"success","metadata":{"user_api_key_user_id":"default_user_id"}}`, nobody},
	} {
		g.Push(tc.format, tc.entry, "Authorization", "Bearer "+issuer.Token(`{"sub":"the-gateway"}`))
		expected = append(expected, tc.who, tc.who)
	}
	records := g.Records().WithEvent("gateway.")
	require.Equal(t, expected, records.Texts("who"))
	require.Equal(t, slices.Repeat([]string{"the-gateway"}, len(expected)), records.Texts("via", "sender"))
}

func TestScopeChallengeFollowedByWiderTokenIsAnElevation(t *testing.T) {
	t.Parallel()
	g := rig.StartGateways(t)
	const challenge = `,"www_authenticate":"Bearer error=\"insufficient_scope\", scope=\"tickets:write\""`
	for i, step := range []struct {
		user, scope string
		status      int
		more        string
	}{
		{"lead", "tickets:read", 200, ""}, {"lead", "tickets:read", 403, challenge},
		{"other", "tickets:read tickets:write", 200, ""}, {"lead", "tickets:read tickets:write", 200, ""},
	} {
		g.Push("envoy", fmt.Sprintf(`{"x-request-id":"r%d","response_code":%d,"jwt.sub":%q,"jwt.scope":%q%s}`, i, step.status, step.user, step.scope, step.more))
	}
	records := g.Records()
	elevations := records.WithEvent("auth.scope_elevation")
	require.Equal(t, []string{"lead"}, elevations.Texts("who", "on_behalf_of"))
	id := elevations[0].Get("correlation_id").Str()
	require.JSONEq(t, `{"cause":"challenge","correlation_id":"`+id+`","scopes_before":["tickets:read"],"scopes_requested":["tickets:write"],
		"scopes_granted":["tickets:read","tickets:write"]}`, elevations[0].Get("what").Text())
	require.Equal(t, []string{"", "", "", id}, records.WithEvent(gatewayResponse).Texts("correlation_id"))
}

func TestCustomFieldNamesApplyToEveryTransport(t *testing.T) {
	t.Parallel()
	g := rig.StartGateways(t, "processors: {claims: {fields: {jwt.sub: subject}}}")
	g.Push("envoy", `{"response_code":200,"subject":"pushed"}`)
	code, responseBody := rig.Post(t, http.DefaultClient, "http://"+g.OTLPHTTP+"/v1/logs", `{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"attributes":[
		{"key":"response_code","value":{"stringValue":"200"}},{"key":"response_flags","value":{"stringValue":"-"}},
		{"key":"subject","value":{"stringValue":"exported"}}]}]}]}]}`, "Authorization", "Bearer "+rig.GatewayToken, "Content-Type", "application/json")
	require.Equal(t, http.StatusOK, code, responseBody)
	require.Zero(t, g.Agentaudit("import", "envoy", rig.WriteFile(t, "log", `{"response_code":200,"subject":"imported"}`)).Exit)
	require.Equal(t, []string{"pushed", "exported", "imported"}, g.Records().WithEvent(gatewayResponse).Texts("who", "on_behalf_of"))
}

func TestGatewaysConfigDoesNotStartWithoutAToken(t *testing.T) {
	t.Parallel()
	g := rig.NewGateways(t)
	g.Env = append(g.Env, "AGENTAUDIT_GATEWAY_TOKEN=")
	require.False(t, g.TryStart())
	require.Contains(t, g.Log(), "token")
}
