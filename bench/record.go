package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/agentaudit/agentaudit/test/rig"
)

func init() {
	groups["requests"], groups["file"], groups["idle"] = benchRequests, benchFile, benchIdle
}

// startOnS3 starts the shipped S3 configuration on a bucket, or on a prefix in one that exists.
func (b *B) startOnS3(server *rig.SeaweedFS, bucket string, configs ...string) *rig.Collector {
	if !strings.Contains(bucket, "/") {
		server.Bucket(bucket)
	}
	c := rig.NewCollector(b, append([]string{"s3.yaml"}, configs...)...)
	c.Env = append(append(c.Env, server.Env()...), "AGENTAUDIT_BUCKET="+bucket, "AGENTAUDIT_RETENTION=1d")
	c.Start()
	return c
}

func benchRequests(b *B) {
	server := rig.StartSeaweedFS(b)
	server.Bucket("audit")
	calls := generateToolCalls(b.scaleSize(200_000))
	stock := func(fsync bool, calls []string) float64 {
		bodies := make([]string, len(calls))
		for i, call := range calls {
			bodies[i] = `{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"body":{"stringValue":` + strconv.Quote(call) + `}}]}]}]}`
		}
		_, _, stop := b.startStockOnS3(server, fsync)
		defer stop()
		return b.sendLoad(64, "tcp", stockOTLP, "/v1/logs", bodies, jsonContentType)
	}
	synced, unsynced := stock(true, calls[:len(calls)/20]), stock(false, calls[:len(calls)/4])

	address := rig.FreeAddress(b)
	c := b.startOnS3(server, "requests", fmt.Sprintf(`
extensions: {bearertokenauth: {token: bench}}
receivers: {agent_hook: {http: {endpoint: %q, auth: {authenticator: bearertokenauth}}}}
service: {extensions: [bearertokenauth]}`, address))
	const path = "/v1/hooks/claude-code"
	socket := b.sendLoad(64, "unix", c.Socket(), path, calls, jsonContentType)
	tcp := b.sendLoad(64, "tcp", address, path, calls, jsonContentType, "Authorization: Bearer bench")
	b.compare("64 connections, hook socket", socket, "calls/s", "stock with fsync", synced)
	b.compare("", socket, "calls/s", "stock without", unsynced)
	b.compare("64 connections, TCP with a token", tcp, "calls/s", "stock with fsync", synced)
	b.compare("", tcp, "calls/s", "stock without", unsynced)
	b.report("until the rest is in the bucket", measureSeconds(c.Stop), "s")
}

var stockSentMetric = regexp.MustCompile(`(?m)^otelcol_exporter_sent_log_records\S* (\S+)$`)

// waitForCount returns once a collector's metric has reached n.
func (b *B) waitForCount(address string, metric *regexp.Regexp, n int) {
	began := time.Now()
	rig.WaitUntil(b, metric.String(), func() bool {
		response, err := http.Get("http://" + address + "/metrics")
		b.check(err)
		defer response.Body.Close()
		metrics, err := io.ReadAll(response.Body)
		b.check(err)
		var sent float64
		if m := metric.FindSubmatch(metrics); m != nil {
			sent, err = strconv.ParseFloat(string(m[1]), 64)
			b.check(err)
		}
		// Scraping must not slow it down, so sleep for a third of the estimated remaining time.
		time.Sleep(min(200*time.Millisecond, time.Duration(float64(time.Since(began))*(float64(n)-sent)/max(sent, float64(n)/4)/3)))
		return int(sent) >= n
	})
}

func benchFile(b *B) {
	server := rig.StartSeaweedFS(b)
	server.Bucket("audit")
	n := b.scaleSize(300_000)
	text := joinLines(generateToolCalls(n))
	file := rig.WriteFile(b, "calls.jsonl", text)

	pid, in, stop := b.startStockOnS3(server, true)
	reference := measureSeconds(func() {
		b.check(os.Link(file, filepath.Join(in, "calls.jsonl")))
		b.waitForCount(stockMetrics, stockSentMetric, n)
	})
	theirMemory := b.readMemoryMB(pid, "VmHWM")
	stop()

	c := b.startOnS3(server, "file")
	var memory float64
	ours := measureSeconds(func() {
		if out := c.Agentaudit("import", "claude-code", file); out.Exit != 0 {
			b.Fatalf("import: %s", out.Stderr)
		}
		memory = b.readMemoryMB(c.PID(), "VmHWM")
		c.Stop()
	})
	b.compare(fmt.Sprintf("%d lines from a file, until in the bucket", n), float64(n)/ours, "lines/s", "stock", float64(n)/reference)
	b.compare("peak memory", memory, "MB", "stock", theirMemory)

	var stored int64
	bucket := "file"
	for pages := s3.NewListObjectsV2Paginator(server.ClientOf(rig.S3Admin), &s3.ListObjectsV2Input{Bucket: &bucket}); pages.HasMorePages(); {
		page, err := pages.NextPage(context.Background())
		b.check(err)
		for _, object := range page.Contents {
			stored += *object.Size
		}
	}
	b.compare("stored for each input", float64(stored)/float64(n), "bytes", "input", float64(len(text))/float64(n))
}

// benchIdle measures two copies, since how much of a program the kernel maps around
// each page in use depends on how its file was written.
func benchIdle(b *B) {
	prefix := rig.TempDir(b)
	if out, err := exec.Command("make", "-C", rig.Root(), "install", "PREFIX="+prefix).CombinedOutput(); err != nil {
		b.Fatalf("make install: %v\n%s", err, out)
	}
	for _, from := range []struct{ name, bin string }{{"as installed", filepath.Join(prefix, "bin")}, {"straight from the linker", ""}} {
		c := rig.NewCollector(b)
		c.Bin = from.bin
		c.Start()
		c.Hook(generateToolCalls(1)[0], "claude-code")
		time.Sleep(6 * time.Second) // The first segment is sealed by then.
		before := b.readCPUSeconds(c.PID())
		wait := measureSeconds(func() { time.Sleep(10 * time.Second) })
		b.report("idle collector, "+from.name, b.readMemoryMB(c.PID(), "VmRSS"), "MB")
		b.report("  its own, and not the mapped program", b.readMemoryMB(c.PID(), "RssAnon"), "MB")
		b.report("  CPU", 100*(b.readCPUSeconds(c.PID())-before)/wait, "% of a core")
		c.Stop()
	}
}
