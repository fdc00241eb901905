package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agentaudit/agentaudit/test/rig"
)

func init() { groups["hosts"] = benchHosts }

// hostSamples names each format's sample, and the numbers in it that must keep rising.
var hostSamples = []struct{ format, file, numbers string }{
	{"auditd", "auditd.log", `(msg=audit\([\d.]+:)(\d+)`},
	{"eslogger", "eslogger.written.jsonl", `("global_seq_num":)(\d+)`},
	{"falco", "falco.written.jsonl", `("proc.pid":)(\d+)`},
	{"sysmon", "sysmon.written.xml", `(<EventRecordID>)(\d+)`},
	{"tetragon", "tetragon.written.jsonl", `("pid":)(\d+)`},
}

// repeatHostLog repeats a sample up to a size, and renumbers each copy to follow the last.
func (b *B) repeatHostLog(format, file, numbers string, size int) string {
	sample, err := os.ReadFile(rig.Sample(format, file))
	b.check(err)
	// The audit daemon's own lines have another counter.
	text := regexp.MustCompile(`(?m)^type=DAEMON_.*\n`).ReplaceAllString(string(sample), "")
	matches := regexp.MustCompile(numbers).FindAllStringSubmatchIndex(text, -1)
	values := make([]int, len(matches))
	for i, at := range matches {
		values[i], err = strconv.Atoi(text[at[4]:at[5]])
		b.check(err)
	}
	var log strings.Builder
	for shift := 0; log.Len() < size; shift += slices.Max(values) - slices.Min(values) + 1 {
		from := 0
		for i, at := range matches {
			log.WriteString(text[from:at[4]] + strconv.Itoa(values[i]+shift))
			from = at[5]
		}
		log.WriteString(text[from:])
	}
	return log.String()
}

// benchHosts imports each format through host.yaml's processors, until it is in the store.
func benchHosts(b *B) {
	for _, s := range hostSamples {
		text := b.repeatHostLog(s.format, s.file, s.numbers, b.scaleSize(200<<20))
		file := rig.WriteFile(b, s.file, text)
		c := rig.StartCollector(b, "host.yaml", "service: {pipelines: {logs: {receivers: [agent_hook]}}}")
		var out rig.Result
		elapsed := measureSeconds(func() {
			out = c.Agentaudit("import", s.format, file)
			c.Stop()
		})
		var events float64
		if _, err := fmt.Sscanf(out.Stdout, file+": %f recorded", &events); err != nil || out.Exit != 0 {
			b.Fatalf("import %s: %+v", s.format, out)
		}
		b.report(fmt.Sprintf("import %s (%.0f MB/s)", s.format, float64(len(text))/1e6/elapsed), events/elapsed, "events/s")
		b.check(os.Remove(file))
	}
}
