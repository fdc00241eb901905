package posix

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/storage"
	"github.com/agentaudit/agentaudit/internal/storage/storagetest"
)

func newStore(t *testing.T) storage.Store {
	s, err := Open(filepath.Join(t.TempDir(), "new", "store"))
	require.NoError(t, err)
	return s
}

func TestConformance(t *testing.T) { storagetest.Run(t, newStore) }

func TestCreateLeavesOneReadOnlyFile(t *testing.T) {
	s := newStore(t)
	require.NoError(t, s.Create(t.Context(), "a", []byte("original")))
	require.ErrorIs(t, s.Create(t.Context(), "a", []byte("other")), storage.ErrConflict)
	entries, err := os.ReadDir(s.String())
	require.NoError(t, err)
	require.Len(t, entries, 1)
	info, err := entries[0].Info()
	require.NoError(t, err)
	assert.Zero(t, info.Mode()&0o222)
}

func TestListSortsByKeyAndSkipsDotfiles(t *testing.T) {
	s := newStore(t)
	for _, key := range []string{"a/x", "a-b/x"} {
		require.NoError(t, s.Create(t.Context(), key, nil))
	}
	require.NoError(t, os.WriteFile(filepath.Join(s.String(), "a", ".DS_Store"), nil, 0o600))
	var keys []string
	for o, err := range s.List(t.Context(), "", "") {
		require.NoError(t, err)
		keys = append(keys, o.Key)
	}
	assert.Equal(t, []string{"a-b/x", "a/x"}, keys)
	directories, err := s.ListDirectories(t.Context(), "")
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "a-b"}, directories)
}

func TestMissingRootIsAnError(t *testing.T) {
	_, err := newStore(t).ListDirectories(t.Context(), "")
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestStaleTempFilesAreRemoved(t *testing.T) {
	root := t.TempDir()
	stale, recent := filepath.Join(root, ".new-1"), filepath.Join(root, ".new-2")
	require.NoError(t, os.WriteFile(stale, nil, 0o440))
	require.NoError(t, os.WriteFile(recent, nil, 0o440))
	require.NoError(t, os.Chtimes(stale, time.Time{}, time.Now().Add(-2*time.Hour)))
	s, err := Open(root)
	require.NoError(t, err)
	require.NoError(t, s.Create(t.Context(), "a", nil))
	assert.NoFileExists(t, stale)
	assert.FileExists(t, recent)
}
