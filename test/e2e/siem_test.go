package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/test/rig"
)

func TestSIEMReceivesOnlyVerifiedRecordsAfterAnOutage(t *testing.T) {
	t.Parallel()
	c := rig.StartCollector(t, "local.yaml", "processors: {hashchain: {segment_size_kib: 1}}")
	call := func(session string) {
		status, responseBody := c.Post("/v1/hooks/draft", formatDraftCall(session))
		require.Equal(t, http.StatusOK, status, responseBody)
	}
	s := rig.StartSIEM(t)
	follower := s.Follow(c.Store(), c.Agentaudit("keys").Stdout)
	call("before")
	call("before")
	s.WaitForRecords(1, "agent.before_tool_use")

	// An exporter treats this status as permanent.
	s.RejectStatus.Store(http.StatusUnauthorized)
	for i := range 10 {
		call(fmt.Sprint("during-", i))
	}
	stored := c.Records()
	require.Len(t, stored.WithEvent("agent."), 12, "the store did not wait")
	rig.WaitUntil(t, "several attempts", func() bool { return s.RejectedCount.Load() > 2 })
	follower.Stop()

	segments, err := filepath.Glob(filepath.Join(c.Store(), "*", "*", "*.zst"))
	require.NoError(t, err)
	altered := segments[len(segments)-3]
	withheld := rig.ParseRecords(t, rig.ReadTree(t, altered, func(string) bool { return true })).Texts("hash")
	data, err := os.ReadFile(altered)
	require.NoError(t, err)
	data[len(data)-9] ^= 1
	require.NoError(t, os.Remove(altered))
	require.NoError(t, os.WriteFile(altered, data, 0o600))

	s.RejectStatus.Store(0)
	follower.Start()
	actual := s.WaitForRecords(1, "collector.stop")
	for _, expected := range stored {
		switch hash := expected.Get("hash").Str(); {
		case hash == withheld[0]:
			require.Equal(t, "agentaudit.bad_evidence", actual[0].EventName())
			require.Equal(t, altered, filepath.Join(c.Store(), actual[0].Claim("object").Str()))
		case slices.Contains(withheld, hash):
			continue
		default:
			require.Equal(t, expected.Get("event").Str(), actual[0].EventName())
			require.Equal(t, expected.Get("what").Text(), jsonvalue.Of(actual[0].Body()).Text())
			for _, field := range []string{"seq", "hash", "who"} {
				require.Equal(t, expected.Get(field).Text(), actual[0].Get("agentaudit."+field).Text())
			}
			require.Equal(t, filepath.Dir(altered), filepath.Join(c.Store(), actual[0].Get("agentaudit.chain").Str()))
			require.NotZero(t, actual[0].Timestamp())
		}
		actual = actual[1:]
	}
	require.Empty(t, actual)
}
