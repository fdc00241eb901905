// Package storagetest is the conformance suite for implementations of storage.Store.
package storagetest

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/storage"
)

// Run tests the contract of storage.Store. newStore returns an empty store, which applies a
// retention of at least an hour if the backend supports retention.
func Run(t *testing.T, newStore func(*testing.T) storage.Store) {
	for name, test := range map[string]func(*testing.T, storage.Store){
		"create is idempotent and never replaces": testCreate,
		"one concurrent create succeeds":          testConcurrentCreate,
		"invalid keys are rejected":               testInvalidKeys,
		"list is in key order":                    testList,
		"cancelled list fails":                    testCancelledList,
		"read honors limit":                       testRead,
		"metadata matches capabilities":           testCapabilities,
	} {
		t.Run(name, func(t *testing.T) { test(t, newStore(t)) })
	}
}

// createObjects stores each key with the key as its content.
func createObjects(t *testing.T, s storage.Store, keys ...string) {
	for _, key := range keys {
		require.NoError(t, s.Create(t.Context(), key, []byte(key)))
	}
}

func listKeys(t *testing.T, s storage.Store, directory, after string) (keys []string) {
	for o, err := range s.List(t.Context(), directory, after) {
		require.NoError(t, err)
		keys = append(keys, o.Key)
	}
	return keys
}

func getOnlyObject(t *testing.T, s storage.Store) storage.Object {
	var objects []storage.Object
	for o, err := range s.List(t.Context(), "", "") {
		require.NoError(t, err)
		objects = append(objects, o)
	}
	require.Len(t, objects, 1)
	return objects[0]
}

func readObject(t *testing.T, s storage.Store, limit int64) string {
	data, err := s.Read(t.Context(), getOnlyObject(t, s), limit)
	require.NoError(t, err)
	return string(data)
}

func testCreate(t *testing.T, s storage.Store) {
	createObjects(t, s, "a/b", "a/b")
	for _, other := range []string{"a/c", "a/", "a/bb"} {
		require.ErrorIs(t, s.Create(t.Context(), "a/b", []byte(other)), storage.ErrConflict)
	}
	assert.Equal(t, "a/b", readObject(t, s, 100))
	assert.Empty(t, getOnlyObject(t, s).Newer)
}

func testConcurrentCreate(t *testing.T, s storage.Store) {
	const writerCount = 16
	created := make(chan string, writerCount)
	var wg sync.WaitGroup
	for i := range writerCount {
		wg.Go(func() {
			if err := s.Create(t.Context(), "a/b", fmt.Append(nil, i)); err == nil {
				created <- fmt.Sprint(i)
			} else {
				assert.ErrorIs(t, err, storage.ErrConflict)
			}
		})
	}
	wg.Wait()
	require.Len(t, created, 1)
	assert.Equal(t, <-created, readObject(t, s, 100))
}

func testInvalidKeys(t *testing.T, s storage.Store) {
	for _, key := range []string{"", "../x", "/x", "a//b", "a/.b", `a\..\b`} {
		assert.ErrorContains(t, s.Create(t.Context(), key, nil), "not a valid key", key)
	}
}

func testList(t *testing.T, s storage.Store) {
	createObjects(t, s, "a/1/y", "c/1/x", "a/1/x", "a/2/x", "b")
	assert.Equal(t, []string{"a/1/x", "a/1/y", "a/2/x", "b", "c/1/x"}, listKeys(t, s, "", ""))
	assert.Equal(t, []string{"a/1/y", "a/2/x"}, listKeys(t, s, "a", "a/1/x"))
	assert.Empty(t, listKeys(t, s, "absent", ""))
	directories, err := s.ListDirectories(t.Context(), "")
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "c"}, directories)
}

func testCancelledList(t *testing.T, s storage.Store) {
	createObjects(t, s, "a/b")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var lastErr error
	for _, err := range s.List(ctx, "", "") {
		lastErr = err
	}
	assert.ErrorIs(t, lastErr, context.Canceled)
}

func testRead(t *testing.T, s storage.Store) {
	createObjects(t, s, "a/b")
	for limit, expected := range []string{"", "a", "a/", "a/b", "a/b"} {
		assert.Equal(t, expected, readObject(t, s, int64(limit)))
	}
}

func testCapabilities(t *testing.T, s storage.Store) {
	createObjects(t, s, "a/b")
	o, capabilities := getOnlyObject(t, s), s.Capabilities()
	assert.EqualValues(t, 3, o.Size)
	assert.WithinDuration(t, time.Now(), o.Stored, time.Hour)
	assert.Equal(t, capabilities.Versions, o.Version != "")

	lock, err := s.GetLock(t.Context(), o)
	require.NoError(t, err)
	assert.Equal(t, capabilities.Retention, lock.Mode != storage.Unlocked)
	assert.Equal(t, capabilities.Retention, lock.Until.After(time.Now()))
	data, readLock, err := s.ReadWithLock(t.Context(), o, 2)
	require.NoError(t, err)
	assert.Equal(t, "a/", string(data))
	assert.Equal(t, lock, readLock)
}
