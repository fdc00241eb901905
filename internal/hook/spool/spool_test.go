package spool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func newTestSpool(t *testing.T) Spool { return New(filepath.Join(t.TempDir(), "spool", "local")) }

// drainAll returns the entries, then the losses.
func drainAll(t *testing.T, s Spool) (drained []string) {
	require.NoError(t, s.Drain(func(entry []byte) error {
		drained = append(drained, string(entry))
		return nil
	}, func(_ string, cause LossCause, count int64) error {
		drained = append(drained, fmt.Sprint(count, " ", string(cause)))
		return nil
	}))
	require.False(t, s.NeedsDrain())
	return drained
}

func TestEntriesArePrivateAndOrdered(t *testing.T) {
	s := newTestSpool(t)
	require.False(t, s.NeedsDrain())
	require.Empty(t, drainAll(t, s))
	for _, text := range []string{"a", "b", "c"} {
		require.NoError(t, s.Put([]byte(text), []byte("!")))
	}
	require.NoError(t, filepath.Walk(filepath.Dir(s.Dir), func(path string, info fs.FileInfo, err error) error {
		require.Zero(t, info.Mode().Perm()&0o077, path)
		return err
	}))
	require.True(t, s.NeedsDrain())
	require.Equal(t, []string{"a!", "b!", "c!"}, drainAll(t, s))
	remaining, err := s.listNames()
	require.NoError(t, err)
	require.Empty(t, remaining)
}

func TestConcurrentWritersStayWithinTheLimits(t *testing.T) {
	for name, limit := range map[string]func(*Spool){
		"entries": func(s *Spool) { s.maxEntries = 3 },
		"bytes":   func(s *Spool) { s.maxBytes = 7 },
	} {
		s := newTestSpool(t)
		limit(&s)
		var writers sync.WaitGroup
		for range 20 {
			writers.Go(func() { _ = s.Put([]byte("xx")) })
		}
		writers.Wait()
		require.Equal(t, []string{"xx", "xx", "xx", "17 spool_full"}, drainAll(t, s), name)
	}
}

func TestCorruptEntriesAreCounted(t *testing.T) {
	s := newTestSpool(t)
	require.NoError(t, s.Put([]byte("truncated")))
	names, err := s.listNames()
	require.NoError(t, err)
	require.NoError(t, os.Truncate(filepath.Join(s.Dir, names[0]), 3))
	require.NoError(t, os.WriteFile(filepath.Join(s.Dir, partialName), []byte("its writer was killed"), 0o600))
	require.NoError(t, s.Put([]byte("whole")))
	require.Equal(t, []string{"whole", "2 spool_damaged"}, drainAll(t, s))
}

func TestFailedDrainKeepsEntries(t *testing.T) {
	s, unavailable := newTestSpool(t), errors.New("unavailable")
	require.NoError(t, s.Put([]byte("a")))
	require.NoError(t, s.RecordLoss("cause"))
	require.ErrorIs(t, s.Drain(func([]byte) error { return unavailable }, nil), unavailable)

	var delivered, ids []string
	for range 2 {
		require.ErrorIs(t, s.Drain(func(entry []byte) error {
			require.False(t, s.NeedsDrain(), "one drain at a time")
			delivered = append(delivered, string(entry))
			return nil
		}, func(id string, _ LossCause, _ int64) error {
			ids = append(ids, id)
			return unavailable
		}), unavailable)
	}
	require.Equal(t, []string{"a"}, delivered)
	require.Equal(t, ids[0], ids[1])
	require.Equal(t, []string{"1 cause"}, drainAll(t, s))
}

func TestEntryOfOtherOwnerExpires(t *testing.T) {
	first := newTestSpool(t)
	second := first
	first.Owner, second.Owner = "first", "second"
	require.NoError(t, first.Put([]byte("a")))
	require.False(t, second.NeedsDrain())
	require.Empty(t, drainAll(t, second))

	writeExpired := func(owner string) {
		name := entry{time.Now().Add(-OwnerTimeout - time.Minute), owner, 3}.formatName()
		require.NoError(t, os.WriteFile(filepath.Join(first.Dir, name), []byte("old"), 0o600))
	}
	writeExpired("first")
	require.Equal(t, []string{"old", "a"}, drainAll(t, first))
	writeExpired("first")
	require.True(t, second.NeedsDrain())
	require.Equal(t, []string{"1 identity_changed"}, drainAll(t, second))
}

func TestNonPrivateDirectoryIsRejected(t *testing.T) {
	s := newTestSpool(t)
	require.NoError(t, s.Put([]byte("a")))
	require.NoError(t, os.Chmod(s.Dir, 0o755))
	require.ErrorContains(t, s.Put([]byte("b")), "mode 0700")
	require.ErrorContains(t, s.Drain(nil, nil), "mode 0700")
}
