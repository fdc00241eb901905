package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/analysis/query/querytest"
	"github.com/agentaudit/agentaudit/test/rig"
)

func init() { groups["search"] = benchSearch }

// jqSampleStride is the part of the segments on which jq is timed. It is compared by rate.
const jqSampleStride = 20

func benchSearch(b *B) {
	dir := rig.TempDir(b)
	store := querytest.New(b, dir)
	sites := writeSites(store, b.scaleSize(10_000_000))
	a, z := sites[0], sites[1]
	records := float64(a.records + z.records)
	fmt.Printf("%.0f records of %.0f bytes in %d segments\n", records, float64(a.bytes+z.bytes)/records, a.segments+z.segments)

	var peak float64
	// ours returns the seconds that a command takes, and how many lines it prints.
	ours := func(args ...string) (seconds float64, lines int) {
		cmd := exec.Command(rig.Program(b, "agentaudit"), append(args, "--store", store.Dir, "--key", store.KeyFile)...)
		cmd.Env = []string{"HOME=" + dir}
		run := b.measureCommand(cmd)
		if peak = max(peak, run.peakMB); run.lines == 0 {
			b.Fatalf("agentaudit %v printed nothing", args)
		}
		return run.seconds, run.lines
	}
	row := func(label string, runs int, args ...string) {
		var samples []float64
		var lines int
		for range runs {
			var seconds float64
			seconds, lines = ours(args...)
			samples = append(samples, seconds)
		}
		b.report(fmt.Sprintf("%s (%d lines)", label, lines), median(samples), "s")
	}
	hour := firstDay.Add(time.Hour).Add(a.Now.Sub(firstDay).Truncate(48*time.Hour) / 2)
	period := []string{"--since", hour.Format(time.RFC3339), "--until", hour.Add(time.Hour).Format(time.RFC3339)}
	row("the first query, which checks every header", 1, "log", "--json", "--session", a.session)
	row("log of one session", 5, "log", "--json", "--session", a.session)
	row("log of one hour", 5, append([]string{"log", "--json"}, period...)...)
	row("show, the list", 3, "show")
	row("show, one session", 3, "show", a.session)
	row("coverage of one hour", 3, append([]string{"coverage"}, period...)...)
	row("coverage of everything", 1, "coverage")

	// No index applies to this query.
	const user, tool = "user-07@example.com", "mcp__desk__close_ticket"
	seconds, found := ours("log", "--json", "--user", user, "--tool", tool)
	b.report(fmt.Sprintf("full scan (%d lines)", found), seconds, "s")
	b.compare(fmt.Sprintf("full scan, with jq on 1/%d of the segments", jqSampleStride), records/seconds, "records/s", "zstd -dc | jq",
		b.measureJQRate(store.Dir, fmt.Sprintf(`select(.who.on_behalf_of == %q and .attributes["gen_ai.tool.name"] == %q)`, user, tool)))
	reference := b.measureCommand(exec.Command(rig.Tool(b, "duckdb", "duckdb"), "-no-init", "-noheader", "-list", "-c", fmt.Sprintf(
		`SELECT json FROM read_ndjson_objects('%s/*/*/*.jsonl.zst') WHERE (json->>'$.who.on_behalf_of') = '%s' AND (json->>'$.attributes."gen_ai.tool.name"') = '%s'`,
		store.Dir, user, tool)))
	if reference.lines != found {
		b.Fatalf("DuckDB found %d records, and agentaudit %d", reference.lines, found)
	}
	b.compare("full scan", records/seconds, "records/s", fmt.Sprintf("DuckDB, %.1f s, %.0f MB", reference.seconds, reference.peakMB), records/reference.seconds)
	row("log of everything", 1, "log", "--json")
	b.report("peak memory of all the commands", peak, "MB")
}

// measureJQRate returns jq's throughput in records per second.
func (b *B) measureJQRate(store, filter string) float64 {
	segments, err := filepath.Glob(filepath.Join(store, "*", "*", "*.jsonl.zst"))
	b.check(err)
	var sample []string
	for i := 0; i < len(segments); i += jqSampleStride {
		sample = append(sample, segments[i])
	}
	pipe := func(script string) *exec.Cmd {
		cmd := exec.Command("bash", "-o", "pipefail", "-c", "xargs -0 zstd -dc"+script, "bash", filter)
		cmd.Stdin = strings.NewReader(strings.Join(sample, "\x00"))
		return cmd
	}
	records := b.measureCommand(pipe("")).lines
	return float64(records) / b.measureCommand(pipe(` | jq -c "$1"`)).seconds
}
