//go:build real

// Package ocb tests our components in a distribution that the real OpenTelemetry Collector Builder builds.
package ocb

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

// extensionConfig is what the converter would add. It also defines the stock components that the cases use.
const extensionConfig = `
extensions: {agentaudit: }
receivers: {otlp: {protocols: {http: {endpoint: "127.0.0.1:0"}}}}
processors: {batch: , filter: {logs: {log_record: ['log.body["tool_name"] == "noise"']}}}
exporters: {debug: }
service: {extensions: [agentaudit]}`

func runGo(t *testing.T, directory string, args ...string) string {
	t.Helper()
	cmd := exec.Command("go", args...)
	cmd.Dir = directory
	result := rig.Run(t, cmd, "")
	require.Zero(t, result.Exit, "go %v: %s%s", args, result.Stdout, result.Stderr)
	return strings.TrimSpace(result.Stdout)
}

// buildDistribution returns the directory of a collector that is built with the module versions of go.mod.
func buildDistribution(t *testing.T) (directory string) {
	getVersion := func(module string) string { return runGo(t, rig.Root(), "list", "-m", "-f", "{{.Version}}", module) }
	directory = t.TempDir()
	variables := map[string]string{
		"AGENTAUDIT": "github.com/agentaudit/agentaudit v0.1.0", "ROOT": rig.Root(), "OUTPUT": directory,
		"CORE_VERSION":    getVersion("go.opentelemetry.io/collector/otelcol"),
		"OTLP_VERSION":    getVersion("go.opentelemetry.io/collector/receiver/otlpreceiver"),
		"CONFMAP_VERSION": getVersion("go.opentelemetry.io/collector/confmap"),
		"CONTRIB_VERSION": getVersion("github.com/open-telemetry/opentelemetry-collector-contrib/processor/filterprocessor"),
	}
	template, err := os.ReadFile("testdata/builder-config.yaml")
	require.NoError(t, err)
	manifest := rig.WriteFile(t, "builder-config.yaml", os.Expand(string(template), func(name string) string { return variables[name] }))
	// ocb would compile with -trimpath, and so miss the build cache.
	runGo(t, directory, "run", "go.opentelemetry.io/collector/cmd/builder@"+variables["CORE_VERSION"], "--config", manifest, "--skip-compilation")
	runGo(t, directory, "build", "-o", filepath.Join(directory, "otelcol-agentaudit"), ".")
	return directory
}

func TestThirdPartyDistribution(t *testing.T) {
	directory := buildDistribution(t)
	newCollector := func(t *testing.T, config string) *rig.Collector {
		c := rig.NewCollector(t, "local.yaml", extensionConfig, config)
		c.Bin = directory
		return c
	}

	t.Run("records and verifies", func(t *testing.T) {
		c := newCollector(t, `
service:
  pipelines:
    logs: {processors: [claims, identity, policy, filter, redact, hashchain]}
    traces: {receivers: [otlp], processors: [batch], exporters: [debug]}`)
		c.Start()
		for _, tool := range []string{"search", "noise"} {
			status, body := c.Post("/v1/hooks/draft", `{"event":"agent.before_tool_use","what":{"session_id":"s","tool_name":"`+tool+`","tool_input":{}}}`)
			require.Equal(t, http.StatusOK, status, body)
		}
		records := c.Records()
		require.Equal(t, []string{"search"}, records.WithEvent("agent.").Texts("what", "tool_name"))
		require.Regexp(t, "^[0-9a-f]{64}$", records.WithEvent("collector.start").Texts("what", "config_digest")[0])
		c.Bin = ""
		result := c.Agentaudit("verify")
		require.Zero(t, result.Exit, result.Stdout+result.Stderr)
	})

	formatPipeline := func(fields string) string { return "service: {pipelines: {logs: {" + fields + "}}}\n" }
	for expectedError, config := range map[string]string{
		"the agentaudit extension is not running": "service: {extensions: []}",
		"batch may acknowledge":                   formatPipeline("processors: [claims, identity, policy, redact, batch, hashchain]"),
		"filter comes before policy":              formatPipeline("processors: [claims, identity, filter, policy, redact, hashchain]"),
		"redact comes after hashchain":            formatPipeline("processors: [claims, identity, hashchain, redact]"),
		"redact processor is missing":             formatPipeline("processors: [claims, identity, hashchain]"),
		"no exporter persists":                    formatPipeline("exporters: [debug]"),
		"receiver otlp (http) listens":            formatPipeline("receivers: [otlp]"),
		"queue of exporter otlp_http": formatPipeline("exporters: [otlp_http]") +
			`exporters: {otlp_http: {endpoint: "http://` + rig.FreeAddress(t) + `"}}`,
		"receiver tcp_log would write evidence without authentication": formatPipeline("receivers: [tcp_log]") +
			`receivers: {tcp_log: {listen_address: "127.0.0.1:0"}}`,
		"receiver forward would write evidence without authentication": `
connectors: {forward: }
service: {pipelines: {logs: {receivers: [forward]}, logs/in: {receivers: [otlp], exporters: [forward]}}}`,
	} {
		t.Run(expectedError, func(t *testing.T) {
			c := newCollector(t, config)
			require.False(t, c.TryStart())
			require.Contains(t, c.Log(), expectedError)
			require.NoDirExists(t, filepath.Join(c.Home, "journal"))
		})
	}
}
