package main

import (
	"encoding/json/v2"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/agentaudit/agentaudit/test/rig"
)

func init() { groups["verify"] = benchVerify }

func benchVerify(b *B) {
	c := rig.NewCollector(b)
	calls := rig.WriteFile(b, "calls.jsonl", joinLines(generateToolCalls(b.scaleSize(250_000))))
	record := func(times int) {
		c.Start()
		for range times {
			if out := c.Agentaudit("import", "claude-code", calls); out.Exit != 0 {
				b.Fatalf("import: %s", out.Stderr)
			}
		}
		c.Stop()
	}
	record(1)

	// The baseline gets its lines decompressed beforehand.
	segments, err := filepath.Glob(filepath.Join(c.Store(), "*", "*", "*.jsonl.zst"))
	b.check(err)
	plain, err := os.Create(filepath.Join(rig.TempDir(b), "chain.jsonl"))
	b.check(err)
	for _, segment := range segments {
		_, err := plain.WriteString(rig.ReadTree(b, segment, func(string) bool { return true }))
		b.check(err)
	}
	b.check(plain.Sync())
	b.check(plain.Close())

	verify := func() (resourceUsage, float64) {
		run := b.measureCommand(c.Command("agentaudit", "verify", "--json"))
		var report struct {
			Records float64 `json:"records"`
		}
		b.check(json.Unmarshal([]byte(run.output), &report))
		return run, report.Records
	}
	var ours, reference, ourCPU, theirCPU, peaks []float64
	var records float64
	for range 3 {
		var run resourceUsage
		run, records = verify()
		python := b.measureCommand(exec.Command("python3", rig.Root("bench", "baseline", "bare_chain.py"), plain.Name()))
		if checked := strings.TrimSpace(python.output); checked != fmt.Sprint(int(records)) {
			b.Fatalf("verify checked %.0f records and Python %s", records, checked)
		}
		ours, ourCPU, peaks = append(ours, records/run.seconds), append(ourCPU, records/run.cpu), append(peaks, run.peakMB)
		reference, theirCPU = append(reference, records/python.seconds), append(theirCPU, records/python.cpu)
	}
	b.compare(fmt.Sprintf("verify %.0f records", records), median(ours), "records/s", "Python", median(reference))
	b.compare("for each second of CPU", median(ourCPU), "records", "Python", median(theirCPU))
	b.report("peak memory", median(peaks), "MB")

	b.check(os.Remove(plain.Name()))
	record(9)
	large, records := verify()
	b.report(fmt.Sprintf("verify %.0f records", records), records/large.seconds, "records/s")
	b.compare("peak memory", large.peakMB, "MB", "at a tenth of the size", median(peaks))
}
