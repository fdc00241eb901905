package e2e

import (
	"encoding/base64"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/test/rig"
)

// newKafkaEdge prepares edge-kafka.yaml, without TLS, and its broker, which is franz-go's mock.
func newKafkaEdge(t *testing.T, config string) (*rig.Collector, *kfake.Cluster) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "agentaudit"))
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	return newRemoteCollector(t, broker.ListenAddrs()[0], "edge-kafka.yaml", "exporters: {kafka: {tls: null}}", config), broker
}

func TestOversizedRecordDoesNotBlockAKafkaEdge(t *testing.T) {
	t.Parallel()
	// The transform makes the record larger than its claims alone could be.
	c, broker := newKafkaEdge(t, `
processors:
  transform:
    log_statements:
      - set(log.attributes["url.path"], Substring(log.body["prompt"], 0, 700000))
      - set(log.attributes["process.command_line"], Substring(log.body["prompt"], 0, 700000))
  redact: {max_content: 900000, content: [{claims: [prompt, url.path, process.command_line]}]}
service: {pipelines: {logs: {processors: [claims, identity, transform, redact, hashchain]}}}`)
	c.Start()
	random := make([]byte, 600_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random) // It never fails.
	for _, prompt := range []string{base64.StdEncoding.EncodeToString(random), strings.Repeat("compressible ", 60_000)} {
		status, body := c.Post("/v1/hooks/draft", `{"event":"agent.before_prompt_submit","what":{"session_id":"`+prompt[:4]+`","prompt":"`+prompt+`"}}`)
		require.Equal(t, http.StatusOK, status, body)
	}
	c.Stop()
	require.NotContains(t, c.Log(), "records stay in the journal")

	consumer, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.ConsumeTopics("agentaudit"))
	require.NoError(t, err)
	defer consumer.Close()
	decoder, err := zstd.NewReader(nil)
	require.NoError(t, err)
	defer decoder.Close()
	var records rig.Records
	for len(records.WithEvent("collector.stop")) == 0 {
		for _, message := range consumer.PollFetches(t.Context()).Records() {
			logs, err := new(plog.ProtoUnmarshaler).UnmarshalLogs(message.Value)
			require.NoError(t, err)
			for r := range record.All(logs) {
				lines, err := decoder.DecodeAll(r.Body().Bytes().AsRaw(), nil)
				require.NoError(t, err)
				records = append(records, rig.ParseRecords(t, string(lines))...)
			}
		}
	}
	prompts, gaps := records.WithEvent("agent."), records.WithEvent("collector.gap")
	require.Len(t, prompts, 2)
	require.Equal(t, []string{"record_too_large"}, gaps.Texts("what", "cause"))
	require.Contains(t, gaps[0].Get("what", "detail").Str(), prompts[0].Get("id").Str())
	require.Equal(t, `["prompt"]`, prompts[0].Get("missing").Text())
	require.Len(t, prompts[1].Get("what", "prompt").Str(), 780_000, "a record that fits when compressed stays whole")
	require.Len(t, prompts[1].Get("attributes", "url.path").Str(), 700_000)
}

func TestMaxContentBeyondAKafkaMessageFailsValidate(t *testing.T) {
	t.Parallel()
	out := rig.Run(t, newRemoteCollector(t, rig.FreeAddress(t)).Command("otelcol-agentaudit", "validate", "--config", rig.Root("config", "edge-kafka.yaml"),
		"--config", "yaml:processors: {redact: {max_content: 4000000, content: [{claims: [prompt]}]}}"), "")
	require.NotZero(t, out.Exit)
	require.Contains(t, out.Stderr, "lower max_content to 950000")
}

func TestShutdownDoesNotWaitForAProduceRequestInFlight(t *testing.T) {
	t.Parallel()
	c, broker := newKafkaEdge(t, "processors: {hashchain: {seal_after: 1ms, drain_timeout: 100ms}}")
	var inFlight atomic.Bool
	broker.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		inFlight.Store(true)
		return nil, nil, true // No response is sent.
	})
	c.Start()
	requireAccepted(t, c, "kept")
	rig.WaitUntil(t, "a produce request", inFlight.Load)
	c.Stop()

	c.Configs = []string{"local.yaml"}
	c.Start()
	requireStoredSessions(t, c, "kept")
}
