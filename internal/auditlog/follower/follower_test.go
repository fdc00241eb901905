package follower_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/analysis/query/querytest"
	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/follower"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment/segmenttest"
)

var testTime = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

// A fixture is a store with one chain, and the sink of a follower of that store.
type fixture struct {
	*testing.T
	*querytest.Store
	chain    *segmenttest.Chain
	cursor   string
	follower *follower.Follower

	mu       sync.Mutex
	received []string
	sinkErr  error
}

func newFixture(t *testing.T) *fixture {
	s := &fixture{T: t, Store: querytest.New(t, t.TempDir()), cursor: t.TempDir()}
	s.chain = s.NewChain("desk", testTime)
	s.restart()
	t.Cleanup(func() { s.follower.Close() })
	return s
}

func (s *fixture) restart() {
	if s.follower != nil {
		require.NoError(s, s.follower.Close())
	}
	var err error
	s.follower, err = follower.Open(s.Open(), s, s.cursor)
	require.NoError(s, err)
}

// seal stores a segment with one record of the session, and returns its path.
func (s *fixture) seal(c *segmenttest.Chain, session string) string {
	c.AddJSON(fmt.Sprintf(`{"event": "agent.session_start", "where": {"session_id": %q}}`, session))
	return s.Seal(c)
}

func (s *fixture) WriteRecords(_ context.Context, _ chain.ID, lines []byte) error {
	for line := range bytes.Lines(lines) {
		if l, _ := chain.ScanLine(line[:len(line)-1]); len(l.Session) > 0 {
			s.appendReceived(string(l.Session))
		}
	}
	return s.sinkErr
}

func (s *fixture) ReportProblem(_ context.Context, _ chain.ID, _, text string) error {
	s.appendReceived("(" + text + ")")
	return s.sinkErr
}

func (s *fixture) appendReceived(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.received = append(s.received, text)
}

// expectPoll polls, and then checks that neither another poll nor a restart repeats anything.
func (s *fixture) expectPoll(fullScan bool, pattern string) {
	s.Helper()
	s.received = nil
	require.NoError(s, s.follower.Poll(s.Context(), fullScan))
	require.Regexp(s, "^"+pattern+"$", strings.Join(s.received, " "))
	s.received = nil
	require.NoError(s, s.follower.Poll(s.Context(), true))
	s.restart()
	require.NoError(s, s.follower.Poll(s.Context(), false))
	require.Empty(s, s.received)
}

// removeSegment removes a segment from the store until restore is called.
func (s *fixture) removeSegment(path string) (restore func()) {
	data, err := os.ReadFile(path)
	require.NoError(s, errors.Join(err, os.Remove(path)))
	return func() { require.NoError(s, os.WriteFile(path, data, 0o600)) }
}

func TestDeliveryOrderAcrossChainsAndKeys(t *testing.T) {
	s := newFixture(t)
	s.seal(s.chain, "a")
	s.seal(s.chain, "b")
	s.expectPoll(false, "a b")
	s.seal(s.chain, "c")
	afterKill := s.chain.Next(testTime.Add(time.Hour))
	s.seal(afterKill, "d")
	rotated := afterKill.Rotate(testTime.Add(2 * time.Hour))
	s.Seal(afterKill)
	s.seal(rotated, "e")
	s.expectPoll(false, "c d e")
}

func TestFailedDeliveryIsRetried(t *testing.T) {
	s := newFixture(t)
	s.seal(s.chain, "a")
	s.Corrupt(s.seal(s.chain, "b"))
	s.sinkErr = errors.New("down")
	require.ErrorIs(t, s.follower.Poll(t.Context(), false), s.sinkErr)
	s.sinkErr = nil
	s.expectPoll(false, `a \(.*withheld.*\)`)
}

func TestLateAndMissingSegments(t *testing.T) {
	s := newFixture(t)
	s.seal(s.chain, "a")
	restore := s.removeSegment(s.seal(s.chain, "b"))
	s.seal(s.chain, "c")
	s.removeSegment(s.seal(s.chain, "d"))
	s.chain.Rotate(testTime)
	last := s.seal(s.chain, "e")
	s.expectPoll(false, "a c e")
	restore()
	require.NoError(t, os.Chtimes(last, time.Time{}, time.Now().Add(-time.Hour)))
	s.expectPoll(true, `b \(records before seq 5 are missing from the store\)`)
}

func TestInvalidSegmentsAreSkipped(t *testing.T) {
	for expected, corrupt := range map[string]func(s *fixture){
		"signed": func(s *fixture) { s.Corrupt(s.seal(s.chain, "bad")) },
		"does not match its hash": func(s *fixture) {
			s.chain.AddJSON(`{"event": "agent.session_start", "where": {"session_id": "old"}}`)
			s.chain.Lines = bytes.ReplaceAll(s.chain.Lines, []byte("old"), []byte("bad"))
			s.Seal(s.chain)
		},
		"does not link": func(s *fixture) {
			s.chain.State.Last[0]++
			s.chain.Sealed.Last[0]++
			s.seal(s.chain, "bad")
		},
		"neither trusted": func(s *fixture) {
			forged := segmenttest.New("desk", testTime.Add(-time.Hour))
			s.seal(forged, "bad")
			s.seal(forged, "bad")
		},
	} {
		t.Run(expected, func(t *testing.T) {
			s := newFixture(t)
			s.seal(s.chain, "a")
			s.expectPoll(false, "a")
			corrupt(s)
			s.seal(s.chain, "c")
			s.expectPoll(true, `\(its records are withheld: [^()]*`+expected+`[^()]*\) c`)
		})
	}
}

func TestRepairedSegmentIsDelivered(t *testing.T) {
	s := newFixture(t)
	path := s.seal(s.chain, "a")
	s.Corrupt(path)
	s.seal(s.chain, "b")
	s.expectPoll(false, `\(.*withheld.*\) b`)
	s.Corrupt(path)
	s.expectPoll(true, "a")
}

func TestConflictingSegmentsAreDelivered(t *testing.T) {
	s := newFixture(t)
	s.seal(s.chain, "a")
	clone := *s.chain
	clone.State, clone.Sealed, clone.Lines = clone.State.Clone(), clone.Sealed.Clone(), nil
	path := s.seal(&clone, "twin")
	conflictName := segment.Name{ID: clone.ID, First: 2}.ConflictName(nil)
	require.NoError(t, os.Rename(path, filepath.Join(s.Dir, conflictName.String())))
	s.seal(s.chain, "b")
	s.expectPoll(false, `a twin \(its place was taken.*\) b`)
}

func TestCursorLockIsExclusive(t *testing.T) {
	s := newFixture(t)
	_, err := follower.Open(s.Open(), s, s.cursor)
	require.ErrorContains(t, err, "another receiver is using the cursor")
}
