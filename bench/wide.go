package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/agentaudit/agentaudit/test/rig"
)

func init() { groups["wide"] = benchWide }

// benchWide imports inputs of other shapes and sizes, into a directory store.
func benchWide(b *B) {
	const contentOn = `processors: {redact: {content: [{claims: ["*"]}]}}`
	row := func(label, format, text string, configs ...string) {
		file := rig.WriteFile(b, "input", text)
		defer os.Remove(file)
		c := rig.StartCollector(b, append([]string{"local.yaml"}, configs...)...)
		var peak float64
		elapsed := measureSeconds(func() {
			if out := c.Agentaudit("import", format, file); out.Exit != 0 {
				b.Fatalf("import %s: %s", format, out.Stderr)
			}
			peak = b.readMemoryMB(c.PID(), "VmHWM")
			c.Stop()
		})
		b.report(fmt.Sprintf("%s (%.0f MB/s, peak %.0f MB)", label, float64(len(text))/1e6/elapsed, peak), float64(strings.Count(text, "\n"))/elapsed, "lines/s")
	}
	calls := generateToolCalls(b.scaleSize(1_000_000))
	tenth := joinLines(calls[:len(calls)/10])
	row(fmt.Sprint(len(calls)/10, " calls"), "claude-code", tenth)
	row(fmt.Sprint(len(calls), " calls"), "claude-code", joinLines(calls))
	row("content on", "claude-code", tenth, contentOn)
	large := joinLines(generateLargeResults(b.scaleSize(100)))
	row("3 MB results", "claude-code", large)
	row("3 MB results, content on", "claude-code", large, contentOn)

	// Captured sessions, repeated: every kind of event, in its real proportion.
	for _, s := range [][2]string{
		{"claude-code", "claude-code"}, {"codex", "codex"}, {"copilot", "copilot-cli"}, {"cursor", "cursor.written"},
		{"gemini-cli", "gemini-cli"}, {"hermes", "hermes.written"}, {"openclaw", "openclaw"}, {"qwen-code", "qwen-code"},
	} {
		sample, err := os.ReadFile(rig.Root("internal", "format", "agent", "testdata", s[1]+".jsonl"))
		b.check(err)
		row(s[0]+" sessions", s[0], strings.Repeat(string(sample), 1+b.scaleSize(50<<20)/len(sample)))
	}
}
