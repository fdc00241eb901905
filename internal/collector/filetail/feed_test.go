package filetail_test

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/receiver/receivertest"

	"github.com/agentaudit/agentaudit/internal/collector/filetail"
	"github.com/agentaudit/agentaudit/internal/collector/server"
	"github.com/agentaudit/agentaudit/internal/format/framing"
	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
	"github.com/agentaudit/agentaudit/test/rig"
)

// A follower is a feed on a scratch folder, with a pipeline that can refuse.
type follower struct {
	t    *testing.T
	dir  string
	kind schema.Kind
	cfg  filetail.Config
	feed *filetail.Feed

	mu       sync.Mutex
	refusing bool
	// refuseCall counts from 1.
	calls, refuseCall, refused int
	// permanentErrorCount is how many calls fail permanently at the start.
	permanentErrorCount int
	// seen has each input's request id, or else its event.
	seen, ids []string
}

func newFollower(t *testing.T) *follower {
	f := &follower{t: t, dir: t.TempDir(), kind: schema.Gateway}
	f.cfg = filetail.Config{Positions: filepath.Join(f.dir, "positions"), Files: []filetail.Files{
		{Format: "envoy", Include: []string{filepath.Join(f.dir, "log*")}, PollInterval: 5 * time.Millisecond},
	}}
	return f
}

func (f *follower) consume(ctx context.Context, logs plog.Logs) error {
	if err := pipeline.GetOrder(ctx).BeginCommit(); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.calls++; f.refusing || f.calls == f.refuseCall {
		f.refused++
		return errors.New("the journal is full")
	}
	if f.calls <= f.permanentErrorCount {
		return consumererror.NewPermanent(errors.New("invalid record"))
	}
	for r := range record.All(logs) {
		if !r.Get(record.Derived).IsSet() {
			f.seen = append(f.seen, r.Claim("request_id").Or(r.Claim("cause")).Text())
			f.ids = append(f.ids, r.Get(record.ID).Raw().AsString())
		}
	}
	return nil
}

func (f *follower) start() {
	next, _ := consumer.NewLogs(f.consume)
	set := receivertest.NewNopSettings(receivertest.NopType)
	set.ID = component.NewID(receivertest.NopType)
	pipeline, err := server.NewPipeline(set, next)
	require.NoError(f.t, err)
	f.feed = filetail.New(&f.cfg, f.kind, set, pipeline)
	require.NoError(f.t, f.feed.Start(f.t.Context(), componenttest.NewNopHost()))
	f.t.Cleanup(f.stop)
}

func (f *follower) stop() { require.NoError(f.t, f.feed.Shutdown(context.Background())) }

func (f *follower) write(name, text string) {
	file, err := os.OpenFile(filepath.Join(f.dir, name), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(f.t, err)
	defer file.Close()
	_, err = file.WriteString(text)
	require.NoError(f.t, err)
}

func (f *follower) when(what string, done func() bool) {
	rig.WaitUntil(f.t, what, func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return done()
	})
}

// expect waits for as many inputs as are named, and checks that they are those.
func (f *follower) expect(expected ...string) {
	f.t.Helper()
	f.when("the inputs", func() bool { return len(f.seen) >= len(expected) })
	f.when("", func() bool {
		require.ElementsMatch(f.t, expected, f.seen)
		return true
	})
}

func entry(id string) string {
	return fmt.Sprintf(`{"x-request-id":%q,"response_code":200,"cookie":"planted-secret"}`+"\n", id)
}

func TestTailFollowsRenamesTruncationAndCompression(t *testing.T) {
	t.Parallel()
	f := newFollower(t)
	f.write("log", "\ufeff"+entry("a")+"\r\n")
	f.start()
	f.expect("a")

	// The writer goes on in the renamed file until it is told to reopen.
	require.NoError(t, os.Rename(filepath.Join(f.dir, "log"), filepath.Join(f.dir, "log.1")))
	f.write("log.1", entry("b"))
	f.write("log", entry("c"))
	f.expect("a", "b", "c")
	require.NoError(t, os.Truncate(filepath.Join(f.dir, "log"), 0))
	f.write("log", entry("d"))
	f.expect("a", "b", "c", "d")

	// A stop between the commit and the saving of its position would repeat the line.
	head := sha256.Sum256([]byte(entry("d")))
	f.when("the position", func() bool { return strings.Contains(f.positions(), base64.StdEncoding.EncodeToString(head[:])) })
	f.stop()
	require.NoError(t, os.Remove(filepath.Join(f.dir, "log")))
	f.write("log.2.gz", zipped(t, entry("d")+entry("e")))
	f.write("log", entry("f"))
	f.start()
	f.expect("a", "b", "c", "d", "e", "f")
}

func TestTailWaitsForPartialLine(t *testing.T) {
	t.Parallel()
	f := newFollower(t)
	f.write("log", entry("a")+entry("b")[:20])
	f.start()
	f.expect("a")
	f.write("log", entry("b")[20:]+strings.TrimSpace(entry("c")))
	f.expect("a", "b", "c")
	f.write("log", "\n"+entry("d"))
	f.expect("a", "b", "c", "d")
}

func TestPositionAdvancesAfterCommit(t *testing.T) {
	t.Parallel()
	f := newFollower(t)
	f.refusing = true
	f.write("log", entry("a"))
	f.start()
	f.when("a second try", func() bool { return f.refused > 1 })
	f.stop()
	f.refusing = false
	f.start()
	f.expect("a")
}

func TestBacklogKeepsOrderAfterRejection(t *testing.T) {
	t.Parallel()
	f := newFollower(t)
	f.refuseCall = 3
	var expected []string
	var text strings.Builder
	for i := range 5000 {
		expected = append(expected, fmt.Sprint(i))
		text.WriteString(entry(expected[i]))
	}
	f.write("log", text.String())
	f.start()
	f.when("every line", func() bool { return len(f.seen) >= len(expected) })
	f.stop()
	require.Equal(t, 1, f.refused)
	require.Equal(t, expected, f.seen)
}

func TestTruncationDuringRetryLosesNothing(t *testing.T) {
	t.Parallel()
	f := newFollower(t)
	var expected []string
	// Each text is more than the reader takes at once.
	text := func(name string) (lines string) {
		for i := range 130 {
			expected = append(expected, fmt.Sprint(name, i))
			lines += entry(expected[len(expected)-1]) + strings.Repeat(" ", 33<<10) + "\n"
		}
		return lines
	}
	old := text("old")
	f.refusing = true
	f.write("log", old)
	f.start()
	f.when("a refusal", func() bool { return f.refused > 0 })
	f.write("log.1", old)
	require.NoError(t, os.Truncate(filepath.Join(f.dir, "log"), 0))
	f.write("log", text("newer"))
	f.when("", func() bool { f.refusing = false; return true })

	distinct := func(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }
	f.when("every line", func() bool { return len(distinct(f.seen)) >= len(expected) })
	f.stop()
	require.Equal(t, distinct(expected), distinct(f.seen))
	require.Len(t, distinct(f.ids), len(expected))
}

func TestStartAtEndAppliesToFirstStart(t *testing.T) {
	t.Parallel()
	f := newFollower(t)
	f.cfg.Files[0].StartAt = "end"
	f.write("log", entry("old"))
	f.start()
	f.when("a position", func() bool { return strings.Contains(f.positions(), "head_size") })
	f.stop()
	require.NoError(t, os.Remove(filepath.Join(f.dir, "log")))
	f.write("log", entry("new"))
	f.start()
	f.expect("new")
}

func (f *follower) positions() string {
	text, _ := os.ReadFile(filepath.Join(f.cfg.Positions, "nop.envoy.1.json"))
	return string(text)
}

func TestPositionsContainNoContent(t *testing.T) {
	t.Parallel()
	f := newFollower(t)
	f.write("log", entry("a"))
	f.start()
	f.expect("a")
	f.stop()
	require.Contains(t, f.positions(), "head_size")
	for part := range strings.SplitSeq(f.positions(), `"`) {
		decoded, _ := base64.StdEncoding.DecodeString(part)
		require.NotContains(t, part+string(decoded), "planted-secret")
	}
}

func TestIDsAreIndependentOfChunkBoundaries(t *testing.T) {
	t.Parallel()
	f := newFollower(t)
	f.start()
	var expected []string
	for range 4 {
		f.write("log", strings.Repeat(entry("same"), 333))
		expected = append(expected, slices.Repeat([]string{"same"}, 333)...)
		f.expect(expected...)
	}
	f.stop()
	first := f.ids
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(first))), len(expected), "equal lines are different inputs")

	require.NoError(t, os.RemoveAll(f.cfg.Positions))
	require.NoError(t, os.Rename(filepath.Join(f.dir, "log"), filepath.Join(f.dir, "log.1")))
	f.seen, f.ids = nil, nil
	f.start()
	f.expect(expected...)
	require.Equal(t, first, f.ids)
}

func TestSharedLineIDsAreIndependentOfChunkBoundaries(t *testing.T) {
	t.Parallel()
	f := newFollower(t)
	f.kind, f.cfg.Files[0].Format = schema.Host, "sysmon"
	events := strings.Repeat("<Event><System/></Event>", 150)
	f.start()
	f.write("log", events)
	f.when("all but the last", func() bool { return len(f.ids) >= 149 })
	f.write("log", events+"\r\n")
	f.when("all", func() bool { return len(f.ids) >= 300 })
	f.stop()
	first := f.ids
	require.Len(t, f.distinct(), 300)

	require.NoError(t, os.RemoveAll(f.cfg.Positions))
	f.seen, f.ids = nil, nil
	f.start()
	f.when("all again", func() bool { return len(f.ids) >= 300 })
	f.stop()
	require.Equal(t, first, f.ids)
}

func TestOversizedLineIsOneUnreadableInput(t *testing.T) {
	t.Parallel()
	for _, excess := range []int{0, 1 << 20, framing.MaxSize + 100} {
		f := newFollower(t)
		f.write("log", entry("a")+entry(strings.Repeat("x", framing.MaxSize+excess))+"{\n"+entry("b"))
		f.start()
		f.expect("a", framing.ErrTooLarge.Error(), "JSON cut short after 1 bytes", "b")
	}
}

func TestOversizedLineIsSkippedAfterRestart(t *testing.T) {
	t.Parallel()
	f := newFollower(t)
	f.write("log", entry("a")+strings.Repeat("x", framing.MaxSize+16))
	f.start()
	f.expect("a", framing.ErrTooLarge.Error())
	f.when("the position", func() bool { return strings.Contains(f.positions(), "head_size") })
	f.stop()
	f.write("log", entry("forged")+entry("b"))
	f.start()
	f.expect("a", framing.ErrTooLarge.Error(), "b")
}

func TestTailRecordsGapAfterPermanentError(t *testing.T) {
	t.Parallel()
	f := newFollower(t)
	f.permanentErrorCount = 2 // The concurrent attempt, and the first sequential one.
	f.write("log", entry("rejected"))
	f.start()
	f.expect(pipeline.RejectedCause)
	f.write("log", entry("next"))
	f.expect(pipeline.RejectedCause, "next")
}
