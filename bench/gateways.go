package main

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
	"github.com/agentaudit/agentaudit/test/rig"
)

func init() { groups["gateways"] = benchGateways }

// benchGateways times each format from the first byte until all is in the bucket.
// Both sides sync to disk before they acknowledge.
func benchGateways(b *B) {
	fmt.Println("No stock receiver takes these pushes, so the stock Collector gets the same lines in OTLP protobuf.")
	server := rig.StartSeaweedFS(b)
	server.Bucket("audit")
	server.Bucket("gateways")
	for _, g := range gatewayLogs {
		for _, size := range []struct {
			name           string
			entries        []string
			entriesPerPush int
		}{
			{"small", b.generateGatewayEntries(g, b.scaleSize(g.smallCount), 0), 100},
			{"1 MB", b.generateGatewayEntries(g, b.scaleSize(200), 950_000), 1},
		} {
			var raw, wrapped []string
			for batch := range slices.Chunk(size.entries, size.entriesPerPush) {
				raw, wrapped = append(raw, g.encodePush(batch)), append(wrapped, b.encodeOTLP(batch))
			}
			n, file := len(size.entries), rig.WriteFile(b, "log", joinLines(size.entries))
			tail := func(in string) { b.check(os.Link(file, filepath.Join(in, "log.jsonl"))) }
			row := func(transport string, ours func() float64, reference deliverFunc) {
				stock := func(lean bool) func() float64 {
					return func() float64 { return float64(n) / b.timeStockGateway(server, g.buildStatements(lean), n, reference) }
				}
				b.compareAlternating(fmt.Sprintf("%s, %s, %s", g.format, size.name, transport), "entries/s",
					func() float64 { return float64(n) / ours() }, baseline{"stock", stock(false)}, baseline{"lean stock", stock(true)})
			}
			row("pushed", func() float64 { return b.timePush(server, g, n, raw) }, func(string) {
				b.sendLoad(workerCount, "tcp", stockOTLP, "/v1/logs", wrapped, "Content-Type: application/x-protobuf")
			})
			row("tailed", func() float64 { return b.timeTail(server, g, n, tail) }, tail)
			b.check(os.Remove(file))
		}
	}
}

// workerCount is how many of a gateway's workers push at once.
const workerCount = 8

func (b *B) encodeOTLP(entries []string) string {
	logs, list := record.NewBatch()
	for _, entry := range entries {
		list.AppendEmpty().Body().SetStr(entry)
	}
	wire, err := new(plog.ProtoMarshaler).MarshalLogs(logs)
	b.check(err)
	return string(wire)
}

// A deliverFunc pushes entries, or writes them into the directory in.
type deliverFunc func(in string)

// timeGateway times deliver and the shutdown, and then requires n responses in the bucket.
func (b *B) timeGateway(server *rig.SeaweedFS, n int, config string, deliver func()) float64 {
	bucket := "gateways/" + rand.Text()
	c := b.startOnS3(server, bucket, "service: {pipelines: {logs: {receivers: [gateway_log]}}}", config)
	elapsed := measureSeconds(func() {
		deliver()
		c.Stop()
	})
	out := c.Agentaudit("log", "--json", "--store", "s3://"+bucket, "--event", schema.BeforeResponseForwarding)
	if stored := strings.Count(out.Stdout, "\n"); stored != n {
		b.Fatalf("%d of %d entries are in the bucket: %s", stored, n, out.Stderr)
	}
	return elapsed
}

func (b *B) timePush(server *rig.SeaweedFS, g gatewayLog, n int, bodies []string) float64 {
	address := rig.FreeAddress(b)
	config := fmt.Sprintf(`
extensions: {bearertokenauth: {token: bench}}
receivers: {gateway_log: {http: {endpoint: %q, auth: {authenticator: bearertokenauth}}}}
service: {extensions: [bearertokenauth]}`, address)
	return b.timeGateway(server, n, config, func() {
		b.sendLoad(workerCount, "tcp", address, "/v1/logs/"+g.format, bodies, "Authorization: Bearer bench")
	})
}

var acceptedMetric = regexp.MustCompile(`(?m)^otelcol_receiver_accepted_log_records\S* (\S+)$`)

func (b *B) timeTail(server *rig.SeaweedFS, g gatewayLog, n int, deliver deliverFunc) float64 {
	in, metrics := rig.TempDir(b), rig.FreeAddress(b)
	defer os.RemoveAll(in)
	_, port, _ := net.SplitHostPort(metrics)
	config := fmt.Sprintf(`
receivers: {gateway_log: {files: [{format: %s, include: ["%s/*"], poll_interval: 20ms}]}}
service: {telemetry: {metrics: {level: basic, readers: [{pull: {exporter: {prometheus: {host: 127.0.0.1, port: %s}}}}]}}}`,
		g.format, in, port)
	return b.timeGateway(server, n, config, func() {
		deliver(in)
		b.waitForCount(metrics, acceptedMetric, n)
	})
}

func (b *B) timeStockGateway(server *rig.SeaweedFS, statements []string, n int, deliver deliverFunc) float64 {
	// The baseline must not truncate long lines or wait for its default timers.
	config := `
receivers: {file_log: {max_log_size: 4MiB, poll_interval: 20ms}}
exporters: {awss3: {sending_queue: {batch: {flush_timeout: 100ms}}}}
processors:
  transform:
    log_statements:
      - ` + strings.Join(statements, "\n      - ")
	_, in, stop := b.startStockOnS3(server, true, rig.WriteFile(b, "gateway.yaml", config))
	defer stop()
	return measureSeconds(func() {
		deliver(in)
		b.waitForCount(stockMetrics, stockSentMetric, n)
	})
}
