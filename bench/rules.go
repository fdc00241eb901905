package main

import (
	_ "embed"
	"fmt"
	"strings"

	"github.com/agentaudit/agentaudit/test/rig"
)

func init() { groups["rules"] = benchRules }

//go:embed rules.yaml
var hundredRules string

// benchRules times the whole hook process on calls that no rule matches, so that
// every rule is tried. The collectors alternate, so that noise affects them equally.
func benchRules(b *B) {
	collectors := []*rig.Collector{
		rig.StartCollector(b, "local.yaml", "processors: {policy: {protect_audit: false}}"),
		rig.StartCollector(b),
		rig.StartCollector(b, "local.yaml", hundredRules),
	}
	calls := generateToolCalls(b.scaleSize(2000))
	forced := strings.Replace(calls[0], `"command":"`, `"command":"git push --force; `, 1)
	if out := collectors[2].Hook(forced, "claude-code"); !strings.Contains(out.Stdout, "rule force-push") {
		b.Fatalf("the force-push rule did not match: %+v", out)
	}
	times := make([][]float64, len(collectors))
	for i, call := range calls {
		for turn := range collectors {
			n := (i + turn) % len(collectors)
			var out rig.Result
			times[n] = append(times[n], 1000*measureSeconds(func() { out = collectors[n].Hook(call, "claude-code") }))
			if out != (rig.Result{Stdout: "{}"}) {
				b.Fatalf("unexpected hook result: %+v", out)
			}
		}
	}
	none := median(times[0])
	b.compare("hook process with the built-in rule, median", median(times[1]), "ms", "no rules", none)
	b.compare(fmt.Sprintf("hook process with that and %d more, median", strings.Count(hundredRules, "{name: ")), median(times[2]), "ms", "no rules", none)
}
