package configcheck

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
)

const baseConfig = `
receivers: {agent_hook: }
processors: {claims: , identity: , redact: , hashchain: }
exporters: {worm: }
service:
  pipelines:
    logs: {receivers: [agent_hook], processors: [claims, identity, redact, hashchain], exporters: [worm]}
`

func mergeConfig(t *testing.T, change string) Config {
	t.Helper()
	conf := confmap.New()
	for _, text := range []string{baseConfig, change} {
		retrieved, err := confmap.NewRetrievedFromYAML([]byte(text))
		require.NoError(t, err)
		part, err := retrieved.AsConf()
		require.NoError(t, err)
		require.NoError(t, conf.Merge(part))
	}
	return FromSource(conf)
}

func formatPipeline(fields string) string { return "service: {pipelines: {logs: {" + fields + "}}}\n" }

func TestUnsafeConfigurationsAreRejected(t *testing.T) {
	for change, expectedError := range map[string]string{
		formatPipeline("processors: [claims, identity, hashchain]"):                                                                         "redact processor is missing",
		formatPipeline("processors: [], exporters: [debug]"):                                                                                "claims processor is missing",
		formatPipeline("processors: [claims, identity, hashchain, redact]"):                                                                 "redact comes after hashchain",
		formatPipeline("processors: [claims, policy, identity, redact, hashchain]"):                                                         "identity comes after policy",
		formatPipeline("processors: [claims, identity, redact, transform, hashchain]"):                                                      "could undo redaction",
		formatPipeline("processors: [batch, claims, identity, redact, hashchain]"):                                                          "batch may acknowledge",
		formatPipeline("exporters: [otlp_grpc]") + "exporters: {otlp_grpc: {tls: {cert_file: a}}}":                                          "AGENTAUDIT_NAME",
		formatPipeline("receivers: [worm], processors: [batch], exporters: [debug]"):                                                        "batch may move",
		formatPipeline("receivers: [gateway_log]") + "receivers: {gateway_log: , host_event: }":                                             "host_event is in no pipeline",
		formatPipeline("receivers: [host_event]") + "receivers: {gateway_log: , host_event: }":                                              "gateway_log is in no pipeline",
		"receivers: {agent_hook: {http: {auth: {authenticator: oidc}}}}":                                                                    "authenticator oidc of agent_hook is not running",
		formatPipeline("exporters: [debug]"):                                                                                                "no exporter persists",
		formatPipeline("exporters: [otlp_grpc]"):                                                                                            "queue of exporter otlp_grpc",
		formatPipeline("exporters: [kafka]") + "exporters: {kafka: {sending_queue: {enabled: false}}}":                                      "required_acks",
		formatPipeline("receivers: [otlp]") + "receivers: {otlp: {protocols: {http: }}}":                                                    "without authentication",
		formatPipeline("receivers: [kafka], processors: []"):                                                                                "message_marking",
		formatPipeline("processors: [], receivers: [kafka]"):                                                                                "set trusted_keys",
		formatPipeline("receivers: [otlp], processors: [filter]"):                                                                           "only sealed segments",
		formatPipeline("receivers: [worm], processors: [], exporters: [otlp_http]"):                                                         "queue of exporter otlp_http",
		"service: {pipelines: {logs/2: {receivers: [agent_hook], processors: [claims, identity, redact, hashchain/2], exporters: [worm]}}}": "same journal",
		"service: {telemetry: {logs: {level: debug}}, pipelines: {logs: {processors: [claims, identity, filter, redact, hashchain]}}}":      "before they are redacted",
	} {
		err := mergeConfig(t, change).Check()
		require.ErrorContains(t, err, expectedError, change)
	}
}

func TestSafeConfigurationsPass(t *testing.T) {
	for _, change := range []string{
		formatPipeline("processors: [memory_limiter, claims, identity, correlate, policy, filter, redact, hashchain], exporters: [worm, debug]"),
		formatPipeline("receivers: [otlp]") + "receivers: {otlp: {protocols: {grpc: {tls: {client_ca_file: ca.pem}}}}}",
		formatPipeline("exporters: [otlp_grpc]") + "exporters: {otlp_grpc: {sending_queue: {enabled: false}}}",
		formatPipeline("receivers: [gateway_log, host_event/logs]") + "receivers: {gateway_log: , host_event: , host_event/logs: }",
		"service: {pipelines: {traces: {receivers: [otlp], exporters: [otlp_grpc]}}}",
	} {
		err := mergeConfig(t, change).Check()
		require.NoError(t, err, change)
	}
}

func TestDigestExcludesSecrets(t *testing.T) {
	computeDigest := func(change string) string { return mergeConfig(t, change).ComputeDigest() }
	require.Equal(t, computeDigest("extensions: {bearertokenauth: {token: a}}"), computeDigest("extensions: {bearertokenauth: {token: b}}"))
	require.NotEqual(t, computeDigest("processors: {redact: {max_content: 1}}"), computeDigest("processors: {redact: {max_content: 2}}"))
}

func TestKafkaMessageLimit(t *testing.T) {
	for _, tc := range []struct{ redact, producer, encoding, expectedError string }{
		{redact: `content: [{claims: ["*"]}]`},
		{redact: "max_content: 5000000"},
		{redact: "max_content: 950000, content: [{claims: [prompt]}]"},
		{redact: "max_content: 950001, content: [{claims: [prompt]}]", expectedError: "lower max_content to 950000"},
		{redact: "max_content: 950001, content: [{claims: [process.command_line]}]", expectedError: "lower max_content to 950000"},
		{redact: "max_content: 500000, content: [{claims: [tool_input]}, {claims: [tool_response]}]", expectedError: "lower max_content to 475000"},
		{redact: `max_content: 500000, content: [{claims: ["*"]}]`, expectedError: "lower max_content"},
		{redact: `max_content: 500000, content: [{claims: ["*"]}]`, producer: "max_message_bytes: 4000000"},
		{producer: "max_message_bytes: 500000", expectedError: "a segment needs 950000"},
		{encoding: "encoding: otlp_json", expectedError: "a segment needs 950000"},
	} {
		err := mergeConfig(t, formatPipeline("exporters: [kafka]")+"processors: {redact: {"+tc.redact+"}}\n"+
			"exporters: {kafka: {sending_queue: {enabled: false}, logs: {"+tc.encoding+"}, producer: {required_acks: all, "+tc.producer+"}}}").Check()
		if tc.expectedError == "" {
			require.NoError(t, err, tc)
		} else {
			require.ErrorContains(t, err, tc.expectedError, tc)
		}
	}
}

func TestProcessorsBeforePolicy(t *testing.T) {
	const afterClaims, beforeClaims = "claims, identity, transform, policy", "transform, claims, identity, policy"
	for _, tc := range []struct{ receiver, processors, statements, expectedError string }{
		{"agent_hook", "claims, identity, filter/noise, policy", "", "filter/noise comes before policy"},
		{"agent_hook", "filter, claims, identity, policy", "", "filter comes before policy"},
		{"agent_hook", "claims, identity, filter", "", ""},
		{"agent_hook", afterClaims, `'truncate_all(log.body, 80)'`, "transform comes before policy"},
		{"agent_hook", afterClaims, `{statements: ['set(event_name, "x")']}`, "transform comes before policy"},
		{"agent_hook", afterClaims, `'set(log.attributes["agentaudit.where"]["cwd"], "/")'`, "transform comes before policy"},
		{"agent_hook", afterClaims, `'keep_keys(log.attributes, ["team"])'`, "transform comes before policy"},
		{"agent_hook", afterClaims, `'set(log.cache["a"], 1)', 'set(log.attributes["team"], log.body["command"])'`, ""},
		{"agent_hook", "claims, identity, policy, transform", `'truncate_all(log.body, 80)'`, ""},
		{"agent_hook", beforeClaims, `'set(log.body, "")'`, "transform comes before policy"},
		{"otlp", beforeClaims, `'set(log.attributes["agentaudit.format"], "kong")'`, ""},
		{"otlp", afterClaims, `'set(log.body, "")'`, "transform comes before policy"},
	} {
		err := mergeConfig(t, formatPipeline("receivers: ["+tc.receiver+"], processors: ["+tc.processors+", redact, hashchain]")+
			"processors: {transform: {log_statements: ["+tc.statements+"]}}").Check()
		if tc.expectedError == "" {
			require.NoError(t, err, tc)
		} else {
			require.ErrorContains(t, err, tc.expectedError, tc)
		}
	}
}

func TestStockReceiversRequireAuthentication(t *testing.T) {
	const kafka = "initial_offset: earliest, message_marking: {after: true}, error_backoff: {enabled: true}"
	for _, tc := range []struct {
		id, settings string
		isAccepted   bool
	}{
		{"forward", "", false},
		{"file_log", "include: [a.log]", false},
		{"syslog", "tcp: {listen_address: a}", false},
		{"syslog", "tcp: {listen_address: a, tls: {client_ca_file: ca.pem}}", true},
		{"syslog", "tcp: {listen_address: a, tls: {client_ca_file: ca.pem}}, udp: {listen_address: b}", false},
		{"kafka", kafka, false},
		{"kafka", kafka + ", tls: {cert_file: tls.crt}", true},
	} {
		err := mergeConfig(t, formatPipeline("receivers: ["+tc.id+"]")+"receivers: {"+tc.id+": {"+tc.settings+"}}").Check()
		if tc.isAccepted {
			require.NoError(t, err, tc)
		} else {
			require.ErrorContains(t, err, "without authentication", tc)
		}
	}
}

func TestClaimsFieldsOfAReceiver(t *testing.T) {
	const secondPipeline = "service: {pipelines: {logs/2: {receivers: [agent_hook], processors: [claims/2, identity, redact, hashchain/2], exporters: [worm]}}}\n"
	config := mergeConfig(t, secondPipeline+"processors: {claims: {fields: {a: x}}, claims/2: {fields: {b: z}}, hashchain/2: {directory: other}}")
	require.NoError(t, config.Check())
	require.Equal(t, map[string]string{"a": "x", "b": "z"}, config.GetClaimsFields(component.MustNewID("agent_hook")))
	require.Empty(t, config.GetClaimsFields(component.MustNewID("gateway_log")))

	config = mergeConfig(t, secondPipeline+"processors: {claims: {fields: {a: x}}, claims/2: {fields: {a: z}}}")
	require.ErrorContains(t, config.Check(), "different values for fields::a")
}
