package query

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/analysis/query/querytest"
	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
	"github.com/agentaudit/agentaudit/internal/storage"
)

// writeTwoChains stores records 1 and 2 in one chain and 3 in its successor, each in its own segment.
func writeTwoChains(t *testing.T) (s *querytest.Store, paths []string) {
	s = querytest.New(t, t.TempDir())
	c := s.NewChain("a", noon)
	for i := range 3 {
		if i == 2 {
			c = c.Next(noon.Add(time.Hour))
		}
		addRecord(c, fmt.Sprint(i+1), "")
		paths = append(paths, s.Seal(c))
	}
	return s, paths
}

// A listingHook calls beforeList ahead of each listing of the directory store that it wraps.
type listingHook struct {
	storage.Store
	beforeList func()
}

func (h listingHook) ListDirectories(ctx context.Context, prefix string) ([]string, error) {
	if prefix == "" {
		h.beforeList()
	}
	return h.Store.ListDirectories(ctx, prefix)
}

func TestScanWaitsForInflightSegment(t *testing.T) {
	for index := range 2 {
		synctest.Test(t, func(t *testing.T) {
			s, paths := writeTwoChains(t)
			require.NoError(t, os.Rename(paths[index], paths[index]+".tmp"))
			var listings atomic.Int32
			ev, err := reader.New(t.Context(), listingHook{s.Open().Store, func() {
				if listings.Add(1) == 3 {
					require.NoError(t, os.Rename(paths[index]+".tmp", paths[index]))
				}
			}}, s.KeyFile)
			require.NoError(t, err)
			found, result := scanIDs(t, NewReader(ev), Query{IncludeDuplicates: true})
			require.EqualValues(t, 3, listings.Load())
			require.Equal(t, []string{"1", "2", "3"}, found)
			require.Empty(t, result.Problems)
		})
	}
}

func TestFollowReportsMissingSegmentOnce(t *testing.T) {
	s, paths := writeTwoChains(t)
	require.NoError(t, os.Rename(paths[0], paths[0]+".tmp"))
	rd := NewReader(s.Open())
	rd.uploadTimeout = 0
	var found []string
	round := 0
	result, err := rd.Follow(t.Context(), Query{Events: []string{"agent"}, IncludeDuplicates: true}, func(r *Record) error {
		found = append(found, r.ID)
		return nil
	}, func(Result) error {
		switch round++; round {
		case 3:
			return os.Rename(paths[0]+".tmp", paths[0])
		case 5:
			return ErrStop
		}
		return nil
	})
	require.NoError(t, err)
	require.Equal(t, []string{"2", "3", "1"}, found)
	require.Equal(t, 1, result.InvalidCount)
	require.Contains(t, result.Problems[0], "seq 0 to 1 are not in the store")
}
