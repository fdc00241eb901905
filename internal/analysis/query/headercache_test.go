package query

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/analysis/query/querytest"
	"github.com/agentaudit/agentaudit/internal/storage"
)

type countingStore struct {
	storage.Store
	reads atomic.Int64
}

func (s *countingStore) Read(ctx context.Context, o storage.Object, limit int64) ([]byte, error) {
	s.reads.Add(1)
	return s.Store.Read(ctx, o, limit)
}

func TestHeaderCachePreservesResults(t *testing.T) {
	s, cacheDirectory := querytest.New(t, t.TempDir()), t.TempDir()
	c := s.NewChain("a", noon)
	var paths []string
	appendSegments := func(n int) {
		for range n {
			c.Now = c.Now.Add(time.Second)
			addRecord(c, fmt.Sprint(len(paths)), fmt.Sprintf(`"where": {"session_id": "s%03d"}`, len(paths)))
			paths = append(paths, s.Seal(c))
		}
	}
	find := func(session string) (found []string, result Result, reads int64) {
		ev := s.Open()
		counted := &countingStore{Store: ev.Store}
		ev.Store = counted
		rd := NewReader(ev).EnableHeaderCache(cacheDirectory)
		rd.uploadTimeout = 0
		found, result = scanIDs(t, rd, Query{Sessions: []string{session}})
		return found, result, counted.reads.Load()
	}
	const maxCachedReads = 12
	requireCached := func(session, id string) {
		t.Helper()
		found, result, reads := find(session)
		require.Equal(t, []string{id}, found)
		require.Zero(t, result.InvalidCount)
		require.Less(t, reads, int64(maxCachedReads))
	}
	appendSegments(pageSize + 20)
	_, _, reads := find("s140")
	require.Greater(t, reads, int64(pageSize))
	requireCached("s140", "140")
	appendSegments(3)
	requireCached("s150", "150")

	files, err := filepath.Glob(filepath.Join(cacheDirectory, "*", "*"))
	require.NoError(t, err)
	require.Len(t, files, 1)
	original, err := os.ReadFile(files[0])
	require.NoError(t, err)
	flipped := append([]byte(nil), original...)
	flipped[len(original)/2] ^= 1
	for _, corrupted := range [][]byte{original[:len(original)/2], flipped, append(original[:len(original):len(original)], original...)} {
		require.NoError(t, os.WriteFile(files[0], corrupted, 0o600))
		for _, n := range []int{75, 76, 150} {
			found, _, _ := find(fmt.Sprintf("s%03d", n))
			require.Equal(t, []string{fmt.Sprint(n)}, found)
		}
		requireCached("s075", "75")
	}

	// A modification that preserves size and mtime is detected when the segment is read.
	info, err := os.Stat(paths[40])
	require.NoError(t, err)
	s.Corrupt(paths[40])
	require.NoError(t, os.Chtimes(paths[40], info.ModTime(), info.ModTime()))
	found, result, _ := find("s040")
	assert.Empty(t, found)
	assert.Equal(t, 1, result.InvalidCount)

	require.NoError(t, os.Remove(paths[50]))
	_, result, _ = find("s060")
	assert.Contains(t, result.Problems[0], "are not in the store")

	// Cache entries that were verified with one key are invalid under another.
	other := querytest.New(t, t.TempDir())
	other.NewChain("a", noon)
	s.KeyFile = other.KeyFile
	_, result, _ = find("absent")
	assert.Equal(t, len(paths)-1, result.InvalidCount)
}
