package journal

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
	"github.com/agentaudit/agentaudit/internal/auditlog/signing"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// A fixture is the state that persists across processes: the disk, the store, the clock and the
// acknowledged records.
type fixture struct {
	testing.TB
	Options
	memDisk *memDisk

	mu  sync.Mutex
	now clockSample
	// stored holds the distinct segments in their order of arrival.
	stored [][]byte
	sent   int
	acked  []string
}

func newFixture(t testing.TB, keysDir string, seed uint64) *fixture {
	return &fixture{
		TB: t, memDisk: newMemDisk(seed), now: clockSample{wall: time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)},
		Options: Options{
			Keys: keysDir, Collector: "desk", MaxSize: 1 << 20, BatchSize: 2500, SealAfter: time.Hour,
			EncodeLifecycle: record.EncodeLifecycle, Log: zap.NewNop().Sugar(),
		},
	}
}

// newKeys returns a directory with a key, which fixtures that do not rotate it can share.
func newKeys(t testing.TB) string {
	dir := t.TempDir()
	_, err := signing.Open(dir, "desk")
	require.NoError(t, err)
	return dir
}

// advanceClock advances the clocks by running time, suspended time and a wall clock step.
func (fx *fixture) advanceClock(awake, asleep, step time.Duration) clockSample {
	fx.mu.Lock()
	defer fx.mu.Unlock()
	fx.now = clockSample{fx.now.wall.Add(awake + asleep + step), fx.now.awake + awake, fx.now.total + awake + asleep}
	return fx.now
}

// A process is one run of a journal. Journal is nil if it could not be opened.
type process struct {
	*Journal
	fx *fixture
	*mount
}

func (fx *fixture) start(f fault) process {
	m, o := &mount{memDisk: fx.memDisk, fault: f}, fx.Options
	o.Store = func(_ context.Context, object []byte) error {
		return m.call("store", func(failing bool) error {
			// An upload that fails may still have been stored.
			if !failing || m.random.IntN(2) == 0 {
				fx.addSegment(object)
			}
			return nil
		})
	}
	j, err := open(o, m, m, func() clockSample { return fx.advanceClock(time.Millisecond, 0, 0) })
	if f == nil {
		require.NoError(fx, err)
	}
	return process{j, fx, m}
}

func (fx *fixture) addSegment(object []byte) {
	fx.mu.Lock()
	defer fx.mu.Unlock()
	if !slices.ContainsFunc(fx.stored, func(other []byte) bool { return bytes.Equal(object, other) }) {
		fx.stored = append(fx.stored, slices.Clone(object))
	}
}

func (fx *fixture) countSegments() int {
	fx.mu.Lock()
	defer fx.mu.Unlock()
	return len(fx.stored)
}

func newEntries(session string, padding int) []chain.Entry {
	_, list := record.NewBatch()
	r := record.Add(list, "agent.session_start")
	r.SetSession(session)
	r.What().PutStr("source", strings.Repeat("x", padding))
	e, _ := record.Encode(nil, r)
	return []chain.Entry{e}
}

// send commits n records of several sizes, one at a time, and returns the last outcome.
func (p process) send(n int) (err error) {
	for ; n > 0 && p.Journal != nil; n-- {
		p.fx.mu.Lock()
		p.fx.sent++
		id, padding := fmt.Sprint(p.fx.sent), p.fx.sent*397%900
		p.fx.mu.Unlock()
		if err = p.Commit(newEntries(id, padding), 0); err == nil {
			p.fx.mu.Lock()
			p.fx.acked = append(p.fx.acked, id)
			p.fx.mu.Unlock()
		}
	}
	return err
}

func (p process) stop() {
	if p.Journal != nil {
		require.NoError(p.fx, p.Close(context.Background()))
	}
}

func (p process) crash() {
	p.kill()
	p.stop()
}

// A storedRecord holds the fields of a line that the tests check.
type storedRecord struct {
	event, session string
	claims         chain.LifecycleClaims
	key            signing.PublicKey
}

// read checks each segment, and that no two have different records at one seq. It returns the
// records by chain and seq, with the checkpoint after each.
func (fx *fixture) read() (records []storedRecord, checkpoints map[chain.Checkpoint]bool) {
	hashes, byPosition, checkpoints := map[string]chain.Hash{}, map[string]storedRecord{}, map[chain.Checkpoint]bool{}
	for _, object := range fx.stored {
		h, lines, err := segment.Open(object, nil)
		require.NoError(fx, err)
		state := h.Start.Clone()
		require.NoError(fx, h.Check(lines, func(text []byte, l chain.Line) {
			position := fmt.Sprintf("%s/%09d", h.ID, l.Seq)
			if earlier, ok := hashes[position]; ok {
				require.Equal(fx, earlier, l.Hash, "the chain forks at %s", position)
			}
			claims, err := chain.ParseLifecycleClaims(text)
			require.NoError(fx, err)
			state.AddHash(l.Hash)
			hashes[position], byPosition[position] = l.Hash, storedRecord{string(l.Event), string(l.Session), claims, h.Key}
			checkpoints[state.Checkpoint(h.ID)] = true
		}))
	}
	for _, position := range slices.Sorted(maps.Keys(byPosition)) {
		records = append(records, byPosition[position])
	}
	return records, checkpoints
}

// drainAndVerify stores the backlog with a fault-free process, and checks that segments arrived in
// order, that each chain references the end of its predecessor, and that each acknowledged record is
// stored exactly once.
func (fx *fixture) drainAndVerify() []storedRecord {
	p := fx.start(nil)
	p.stop()
	backlog, _ := p.Backlog()
	require.Zero(fx, backlog)

	records, _ := fx.read()
	starts := filterByEvent(records, schema.Start)
	before := new(segment.Header)
	for _, object := range fx.stored {
		h, err := segment.Parse(object)
		require.NoError(fx, err)
		if h.Start.Size > 0 {
			require.True(fx, h.Follows(before), "%s does not follow %s", h.Name(), before.Name())
		} else {
			require.Equal(fx, before.Note, starts[0].claims.Predecessor, "predecessor of %s", h.ID)
			starts = starts[1:]
		}
		before = h
	}
	for _, gap := range filterByEvent(records, schema.Gap) {
		require.NotEqual(fx, "journal_damaged", gap.claims.Cause)
	}
	fx.requireOnce(records, fx.acked)
	return records
}

func (fx *fixture) requireOnce(records []storedRecord, ids []string) {
	counts := map[string]int{}
	for _, r := range filterByEvent(records, "agent.session_start") {
		counts[r.session]++
		require.Equal(fx, 1, counts[r.session], "record %s is stored twice", r.session)
	}
	for _, id := range ids {
		require.Equal(fx, 1, counts[id], "record %s was acknowledged", id)
	}
}

func filterByEvent(records []storedRecord, event string) []storedRecord {
	return slices.DeleteFunc(slices.Clone(records), func(r storedRecord) bool { return r.event != event })
}

// summarizeEvents lists each record, and its cause if it has one.
func summarizeEvents(records []storedRecord) string {
	var names []string
	for _, r := range records {
		_, name, _ := strings.Cut(r.event, ".")
		names = append(names, strings.TrimSuffix(name+":"+r.claims.Cause, ":"))
	}
	return strings.Join(names, " ")
}

func waitForCondition(t testing.TB, done func() bool) {
	t.Helper()
	require.Eventually(t, done, 2*time.Minute, time.Millisecond)
}
