package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/test/rig"
)

func init() { groups["outage"] = benchOutage }

// benchOutage fills the journal while the bucket is down, and times whole hook
// calls before that, with the backlog waiting, and while it drains.
func benchOutage(b *B) {
	server := rig.StartSeaweedFS(b)
	c := b.startOnS3(server, "outage")
	calls := generateToolCalls(b.scaleSize(500_000))
	hook := func(more func(done int) bool) float64 {
		var samples []float64
		for more(len(samples)) {
			time.Sleep(5 * time.Millisecond)
			samples = append(samples, 1000*measureSeconds(func() {
				if out := c.Hook(calls[0], "claude-code"); strings.TrimSpace(out.Stdout) != "{}" {
					b.Fatalf("unexpected hook result: %+v", out)
				}
			}))
		}
		return median(samples)
	}
	measureBacklog := func() (files int, bytes float64) {
		sealed, err := filepath.Glob(filepath.Join(c.Home, "journal", "*.sealed"))
		b.check(err)
		for _, path := range sealed {
			if info, err := os.Stat(path); err == nil {
				bytes += float64(info.Size())
			}
		}
		return len(sealed), bytes
	}
	usual := hook(func(done int) bool { return done < 300 })

	server.Kill()
	if out := c.Agentaudit("import", "claude-code", rig.WriteFile(b, "calls.jsonl", joinLines(calls))); out.Exit != 0 {
		b.Fatalf("import: %s", out.Stderr)
	}
	b.compare("hook, with the store down", hook(func(done int) bool { return done < 300 }), "ms", "usual", usual)
	files, bytes := measureBacklog()
	b.report(fmt.Sprintf("journal with %d records", 2*len(calls)), bytes/1e6, "MB")

	server.Start()
	rig.WaitUntil(b, "the journal to start draining", func() bool { left, _ := measureBacklog(); return left < files })
	var draining float64
	elapsed := measureSeconds(func() {
		draining = hook(func(done int) bool { left, _ := measureBacklog(); return done == 0 || left > 0 && done < 50_000 })
	})
	b.compare("hook, while it drains", draining, "ms", "usual", usual)
	b.report("until it has drained", elapsed, "s")
	b.report("the collector's peak memory, import included", b.readMemoryMB(c.PID(), "VmHWM"), "MB")

	c.Stop()
	out := c.Agentaudit("verify", "--store", "s3://outage")
	if left, _ := measureBacklog(); out.Exit != 0 || left > 0 {
		b.Fatalf("%d files are left; verify: %s%s", left, out.Stdout, out.Stderr)
	}
	fmt.Print(out.Stdout)
}
