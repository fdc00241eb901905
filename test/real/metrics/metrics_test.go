//go:build real

// Package metrics has the real Prometheus scrape a collector and apply the shipped alert rules.
package metrics

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

// startPrometheus starts scraping target, and returns whether a query finds anything.
func startPrometheus(t *testing.T, target string) (finds func(query string) bool) {
	// The rules wait minutes, which a test cannot.
	rules, err := os.ReadFile(rig.Root("config", "alerts.yaml"))
	require.NoError(t, err)
	config := fmt.Sprintf(`{global: {scrape_interval: 200ms, evaluation_interval: 200ms}, rule_files: [%q],
scrape_configs: [{job_name: agentaudit, static_configs: [{targets: [%q]}]}]}`, rig.WriteFile(t, "alerts.yaml", strings.Replace(string(rules), "> 300", "> 1", 1)), target)
	address := rig.FreeAddress(t)
	server := exec.Command(rig.Tool(t, "prometheus", "prometheus"), "--config.file", rig.WriteFile(t, "prometheus.yaml", config),
		"--storage.tsdb.path", rig.TempDir(t), "--web.listen-address", address, "--log.level", "warn")
	server.Env, server.Stderr = []string{}, os.Stderr
	require.NoError(t, server.Start())
	t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	return func(query string) bool {
		response, err := http.Get("http://" + address + "/api/v1/query?query=" + url.QueryEscape(query))
		if err != nil {
			return false
		}
		defer response.Body.Close()
		var answer struct{ Data struct{ Result []any } }
		return json.NewDecoder(response.Body).Decode(&answer) == nil && len(answer.Data.Result) > 0
	}
}

func TestAStoreOutageRaisesTheAlerts(t *testing.T) {
	target := rig.FreeAddress(t)
	_, port, err := net.SplitHostPort(target)
	require.NoError(t, err)
	s3 := rig.StartSeaweedFS(t)
	s3.Bucket("audit")
	c := rig.NewCollector(t, "s3.yaml", "metrics.yaml", "processors: {hashchain: {max_size_mib: 1, seal_after: 100ms}}")
	c.Env = append(append(c.Env, s3.Env()...), "AGENTAUDIT_BUCKET=audit", "AGENTAUDIT_RETENTION=1d", "AGENTAUDIT_METRICS_PORT="+port)
	c.Start()
	finds := startPrometheus(t, target)
	await := func(query string) { rig.WaitUntil(t, query, func() bool { return finds(query) }) }
	send := func(n int) bool {
		status, _ := c.Post("/v1/hooks/draft", fmt.Sprintf(`{"event":"agent.session_start","what":{"session_id":"%d"}}`, n))
		return status == http.StatusOK
	}

	require.True(t, send(0))
	await(`agentaudit_commit_duration_seconds_count > 0`)
	await(`agentaudit_journal_size_bytes == 0`)
	require.True(t, send(1))
	await(`histogram_quantile(0.99, rate(agentaudit_commit_duration_seconds_bucket[10m])) > 0`)
	require.False(t, finds(`ALERTS{alertname=~".*(Down|Refusing|Filling|Failing)"}`))

	s3.Kill()
	for n := 2; send(n); n++ {
		require.Less(t, n, 100_000, "the journal has no limit")
	}
	for _, name := range []string{"Refusing", "JournalFilling", "NotStoring", "WriterFailing"} {
		await(`ALERTS{alertname="Agentaudit` + name + `"}`)
	}
	c.Kill()
	await(`ALERTS{alertname="AgentauditDown"}`)
}
