//go:build real && linux

// Package crash kills the real collector, fills its disk and restores its state.
// The tests of internal/auditlog/journal cover power cuts and failed syncs on a simulated disk.
package crash

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

// With short segments, most faults hit sealing or storing.
const shortSealConfig = "processors: {hashchain: {seal_after: 10ms, segment_size_kib: 32}}"

// A loadGenerator sends numbered events, each once, and records which were acknowledged.
type loadGenerator struct {
	*testing.T
	sent  atomic.Int64
	mu    sync.Mutex
	acked []string
}

// send returns why the event was not acknowledged, or "".
func (l *loadGenerator) send(c *rig.Collector) string {
	id := fmt.Sprint("s", l.sent.Add(1))
	response, err := c.Client.Post("http://collector/v1/hooks/draft", "application/json",
		strings.NewReader(`{"event":"agent.session_start","what":{"session_id":"`+id+`"}}`))
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	responseBody, _ := io.ReadAll(response.Body) // The status is the acknowledgement.
	if response.StatusCode != http.StatusOK {
		return response.Status + ": " + string(responseBody)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.acked = append(l.acked, id)
	return ""
}

func (l *loadGenerator) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.acked)
}

func (l *loadGenerator) requireOnce(records rig.Records) {
	counts := map[string]int{}
	for _, id := range records.WithEvent("agent.").Texts("what", "session_id") {
		counts[id]++
		require.Equal(l, 1, counts[id], "%s is stored twice", id)
	}
	for _, id := range l.acked {
		require.Equal(l, 1, counts[id], "%s was acknowledged", id)
	}
	l.Logf("%d acknowledged, %d stored, %d chains", len(l.acked), len(counts), len(records.WithEvent("collector.start")))
}

func requireVerifies(t *testing.T, c *rig.Collector) {
	out := c.Agentaudit("verify")
	require.Zero(t, out.Exit, out.Stdout+out.Stderr)
}

func TestCrashRecoveryStoresEachRecordOnce(t *testing.T) {
	c, l := rig.NewCollector(t, "local.yaml", shortSealConfig), &loadGenerator{T: t}
	random := rand.New(rand.NewPCG(2027, 1))
	for kill := range 100 {
		began := time.Now()
		c.Start()
		startup := time.Since(began)

		ctx, stop := context.WithCancel(t.Context())
		var senders sync.WaitGroup
		target := l.count() + random.IntN(400)
		for range 64 {
			senders.Go(func() {
				for rejection := ""; ctx.Err() == nil && rejection == ""; {
					rejection = l.send(c)
				}
			})
		}
		rig.WaitUntil(t, "acknowledgements", func() bool { return l.count() >= target })
		time.Sleep(time.Duration(random.IntN(10_000)) * time.Microsecond)
		c.Kill()
		stop()
		senders.Wait()

		// Further kills land in the start-up, which includes the recovery.
		if kill%4 == 0 {
			early := c.Command("otelcol-agentaudit", "--config", rig.Root("config", "local.yaml"))
			require.NoError(t, early.Start())
			time.Sleep(time.Duration(float64(startup) * (0.5 + random.Float64()/2)))
			require.NoError(t, early.Process.Kill())
			require.ErrorContains(t, early.Wait(), "killed")
		}
	}
	c.Start()
	records := c.Records()
	l.requireOnce(records)
	require.Empty(t, records.WithEvent("collector.gap"))
	requireVerifies(t, c)
	python := rig.Run(t, exec.Command("python3", rig.Root("docs", "verify.py"), rig.WriteFile(t, "keys", c.Agentaudit("keys").Stdout), c.Store()), "")
	require.Zero(t, python.Exit, python.Stdout+python.Stderr)
}

// mountSmallDisk returns a directory on a tmpfs that is mounted only in a helper's namespace.
func mountSmallDisk(t *testing.T) string {
	dir := rig.TempDir(t)
	holder := exec.Command("unshare", "--mount", "--propagation", "private",
		"sh", "-c", `mount -t tmpfs -o size=4m tmpfs "$0" && echo mounted && exec sleep infinity`, dir)
	holder.Stderr, holder.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	out, err := holder.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, holder.Start())
	t.Cleanup(func() { _, _ = holder.Process.Kill(), holder.Wait() })
	require.True(t, bufio.NewScanner(out).Scan(), "mounting needs root")
	return fmt.Sprintf("/proc/%d/root%s", holder.Process.Pid, dir)
}

func TestFullDiskRejectsInputWithoutLoss(t *testing.T) {
	disk, c, l := mountSmallDisk(t), rig.NewCollector(t, "local.yaml", shortSealConfig), &loadGenerator{T: t}
	c.Home = filepath.Join(disk, "home")
	c.Start()
	filler := filepath.Join(disk, "filler")
	for _, interrupt := range []func(){func() {}, c.Kill, c.Stop} {
		require.Empty(t, l.send(c))
		require.ErrorIs(t, os.WriteFile(filler, make([]byte, 4<<20), 0o600), syscall.ENOSPC)
		var rejection string
		rig.WaitUntil(t, "a rejection", func() bool { rejection = l.send(c); return rejection != "" })
		require.Regexp(t, "^503 .*no space left on device", rejection)
		if interrupt(); !c.Running() {
			c.Start()
			l.send(c) // Either outcome is right.
		}
		require.NoError(t, os.Remove(filler))
		rig.WaitUntil(t, "input to be accepted again", func() bool { return l.send(c) == "" })
	}
	records := c.Records()
	l.requireOnce(records)
	require.Subset(t, []string{"input_refused"}, records.WithEvent("collector.gap").Texts("what", "cause"))
	requireVerifies(t, c)
}

func TestSecondCollectorFailsWithoutAffectingTheFirst(t *testing.T) {
	c, second, l := rig.StartCollector(t), rig.NewCollector(t), &loadGenerator{T: t}
	second.Home = c.Home
	require.False(t, second.TryStart())
	require.Contains(t, second.Log(), "another collector is using the journal")
	require.Empty(t, l.send(c))
	l.requireOnce(c.Records())
	requireVerifies(t, c)
}

func TestARestoredJournalIsReportedAndALostOneIsNoFailure(t *testing.T) {
	c, l := rig.StartCollector(t, "local.yaml", "processors: {hashchain: {seal_after: 10m}}"), &loadGenerator{T: t}
	journal, backup := filepath.Join(c.Home, "journal"), filepath.Join(rig.TempDir(t), "backup")
	require.Empty(t, l.send(c))
	require.NoError(t, os.CopyFS(backup, os.DirFS(journal)))
	require.Empty(t, l.send(c))
	c.Stop()

	require.NoError(t, os.RemoveAll(journal))
	c.Start()
	require.Empty(t, l.send(c))
	l.requireOnce(c.Records())
	requireVerifies(t, c)
	before := rig.ReadStore(t, c.Store())

	require.NoError(t, os.RemoveAll(journal))
	require.NoError(t, os.CopyFS(journal, os.DirFS(backup)))
	c.Start()
	require.Empty(t, l.send(c))
	after := c.Records()
	l.requireOnce(after)
	require.Equal(t, before.Texts("hash"), after[:len(before)].Texts("hash"), "the stored chains are as they were")
	out := c.Agentaudit("verify")
	require.Equal(t, 1, out.Exit)
	require.Contains(t, out.Stdout, "cloned or restored")
}
