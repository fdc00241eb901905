//go:build real && linux

package gateways

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

// A rotatingLog is written and rotated as a gateway and logrotate would.
type rotatingLog struct {
	t         *testing.T
	path      string
	random    *rand.Rand
	rotations int
	ids       []string
}

func newRotatingLog(t *testing.T) *rotatingLog {
	return &rotatingLog{t: t, path: filepath.Join(t.TempDir(), "access.log"), random: rand.New(rand.NewPCG(1, 2))}
}

func (l *rotatingLog) config() string {
	return fmt.Sprintf("receivers: {gateway_log: {files: [{format: envoy, include: [%q], poll_interval: 10ms}]}}", l.path+"*")
}

// write appends lines in chunks that end at any offset, as a buffering writer does.
func (l *rotatingLog) write(lines int) {
	var text []byte
	for range lines {
		id := fmt.Sprintf("%d-%016x%016x", len(l.ids), l.random.Uint64(), l.random.Uint64())
		l.ids = append(l.ids, id)
		text = fmt.Appendf(text, `{"x-request-id":%q,"response_code":200,"duration":3,":authority":"example.com"}`+"\n", id)
	}
	file, err := os.OpenFile(l.path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(l.t, err)
	defer file.Close()
	for len(text) > 0 {
		n, err := file.Write(text[:min(len(text), 1+l.random.IntN(20_000))])
		require.NoError(l.t, err)
		text = text[n:]
		time.Sleep(time.Millisecond)
	}
}

// rotate cycles through logrotate's modes: create, copytruncate and compress.
func (l *rotatingLog) rotate() {
	l.rotations++
	script := []string{`mv "$0" "$1"`, `cp "$0" "$1" && : >"$0"`, `mv "$0" "$1" && gzip "$1"`}[l.rotations%3]
	out, err := exec.Command("sh", "-ec", script, l.path, fmt.Sprint(l.path, ".", l.rotations)).CombinedOutput()
	require.NoError(l.t, err, "%s", out)
}

// requireEachOnce waits for the lines to be stored, and has the readers list them.
func (l *rotatingLog) requireEachOnce(g *rig.Gateways) {
	rig.WaitUntil(l.t, "every line to be stored", func() bool {
		time.Sleep(300 * time.Millisecond)
		stored := map[string]bool{}
		for _, id := range rig.ReadStore(l.t, g.Store()).WithEvent(response).Texts("what", "request_id") {
			stored[id] = true
		}
		return len(stored) >= len(l.ids)
	})
	l.t.Logf("%d lines, %d rotations, %d commits", len(l.ids), l.rotations, len(g.Records().WithEvent(response)))
	shown := rig.ParseRecords(l.t, g.Agentaudit("log", "--json").Stdout).WithEvent("gateway.")
	times := map[string]int{}
	for _, r := range shown {
		times[r.Get("event").Str()+r.Get("what", "request_id").Str()]++
	}
	for _, id := range l.ids {
		require.Equal(l.t, [2]int{1, 1}, [2]int{times[request+id], times[response+id]}, id)
	}
	require.Equal(l.t, 2*len(l.ids), len(shown))
	out := g.Agentaudit("verify")
	require.Zero(l.t, out.Exit, out.Stdout)
}

func TestKillsWhileTailingARotatingFileLoseNoLine(t *testing.T) {
	l := newRotatingLog(t)
	g := rig.NewGateways(t, l.config(), "processors: {hashchain: {seal_after: 100ms}}")
	for round := range 10 {
		g.Start()
		for range 2 {
			l.write(200 + l.random.IntN(400))
			l.rotate()
		}
		l.write(300)
		time.Sleep(time.Duration(l.random.IntN(60)) * time.Millisecond)
		g.Kill()
		l.write(100)
		if round%2 == 0 {
			l.rotate()
		}
	}
	g.Start()
	l.requireEachOnce(g)
}

func TestAFullJournalWhileTailingARotatingFileLosesNoLine(t *testing.T) {
	l := newRotatingLog(t)
	g := rig.NewGateways(t, l.config(), "processors: {hashchain: {max_size_mib: 1, segment_size_kib: 256, seal_after: 100ms}}")
	// The journal fills, because a file has the name of the store's directory.
	require.NoError(t, os.MkdirAll(g.Home, 0o700))
	require.NoError(t, os.WriteFile(g.Store(), nil, 0o600))
	g.Start()
	holds := func() int { return strings.Count(g.Log(), "Cannot commit a batch: retrying") }
	// Sealing frees space, so only sealed segments keep it full. Logs may use nine tenths.
	sealed := func() (size int64) {
		paths, _ := filepath.Glob(filepath.Join(g.Home, "journal", "*.sealed"))
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil {
				size += info.Size()
			}
		}
		return size
	}
	for sealed() <= 9<<20/10 {
		require.Less(t, len(l.ids), 100_000, "the journal did not fill")
		l.write(1000)
		l.rotate()
		time.Sleep(200 * time.Millisecond)
	}
	for range 3 {
		l.write(300)
		l.rotate()
	}
	before := holds()
	g.Kill()
	g.Start()
	rig.WaitUntil(t, "the journal to be full again", func() bool { return holds() > before })
	l.write(300)
	l.rotate()

	// LiteLLM sends nothing again, so refusing it is a loss that must be on record.
	for range 2 {
		status, _ := rig.Post(t, http.DefaultClient, g.URL("litellm"), `[{"call_type":"acompletion","status":"success"}]`,
			"Authorization", "Bearer "+rig.GatewayToken, "User-Agent", "litellm/1.82.6")
		require.Equal(t, http.StatusServiceUnavailable, status)
	}
	require.NoError(t, os.Remove(g.Store()))
	require.NoError(t, os.MkdirAll(g.Store(), 0o700))
	rig.WaitUntil(t, "the gap", func() bool { return strings.Contains(g.Log(), "Committed the batch after retrying") })
	l.requireEachOnce(g)
	require.Contains(t, g.Records().WithEvent("collector.gap").Texts("what", "cause"), "push_refused")
}
