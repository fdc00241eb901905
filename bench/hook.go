package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/agentaudit/agentaudit/test/rig"
)

func init() { groups["hook"] = benchHook }

// benchHook times whole hook processes, each of which ends once its record is
// committed. The floor is an empty Go program plus one append and fsync on the same
// disk. They alternate, so that both run under the same load.
func benchHook(b *B) {
	c := rig.StartCollector(b)
	dir := rig.TempDir(b)
	if out, err := exec.Command("go", "build", "-C", rig.Root(), "-o", dir, "./bench/testdata/empty", "./bench/testdata/reading").CombinedOutput(); err != nil {
		b.Fatalf("go build: %v\n%s", err, out)
	}
	file, err := os.Create(filepath.Join(dir, "synced"))
	b.check(err)
	defer file.Close()

	sent := 0
	row := func(label, floor string, payloads []string) {
		var ours, started, synced []float64
		for _, payload := range payloads {
			ours = append(ours, b.timeProcess(c.Command("agentaudit-hook", "claude-code"), payload, "{}"))
			input := ""
			if floor == "reading" {
				input = payload
			}
			started = append(started, b.timeProcess(exec.Command(filepath.Join(dir, floor)), input, ""))
			synced = append(synced, 1000*measureSeconds(func() {
				_, err := file.WriteString(payload[:600])
				b.check(err)
				b.check(file.Sync())
			}))
		}
		sent += len(payloads)
		b.compare(label, median(ours), "ms", floor+" program + fsync", median(started)+median(synced))
		b.report("  of the floor, the fsync", median(synced), "ms")
	}
	calls := generateToolCalls(b.scaleSize(2000))
	row("one hook process, committed", "empty", calls)

	row("with a 3 MB payload", "reading", generateLargeResults(b.scaleSize(100)))

	// A shell call is two records.
	history := generateToolCalls(b.scaleSize(500_000))
	if out := c.Agentaudit("import", "claude-code", rig.WriteFile(b, "calls.jsonl", joinLines(history))); out.Exit != 0 {
		b.Fatalf("import: %s", out.Stderr)
	}
	row(fmt.Sprintf("after %d records", 2*len(history)), "empty", calls)

	c.Stop()
	stored := strings.Count(rig.ReadTree(b, c.Store(), func(string) bool { return true }), `_tool_use", "id"`)
	if stored != sent+len(history) {
		b.Fatalf("%d of %d calls are in the store", stored, sent+len(history))
	}
}

// timeProcess returns the milliseconds from a program's start to its end. It feeds a
// pipe as agents do, and checks the whole output.
func (b *B) timeProcess(cmd *exec.Cmd, input, expected string) float64 {
	stdin, err := cmd.StdinPipe()
	b.check(err)
	stdout, err := cmd.StdoutPipe()
	b.check(err)
	cmd.Stderr = cmd.Stdout
	var response []byte
	elapsed := measureSeconds(func() {
		b.check(cmd.Start())
		if input != "" {
			_, err = io.WriteString(stdin, input)
			b.check(err)
		}
		b.check(stdin.Close())
		response, err = io.ReadAll(stdout)
		b.check(err)
		b.check(cmd.Wait())
	})
	if string(response) != expected {
		b.Fatalf("%s printed %q", cmd.Path, response)
	}
	return 1000 * elapsed
}
