package verify

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment/segmenttest"
)

func FuzzCheckpoints(f *testing.F) {
	note := segmenttest.New("desk", time.Now()).Checkpoint()
	for _, seed := range []string{note, note + "\n" + note + "— witness AAAA\n", "\xff\xfe#\x00", "— \n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		notes, err := parseCheckpoints(data)
		if err != nil {
			return
		}
		for _, note := range notes {
			_, err := chain.ParseCheckpoint(note)
			require.NoError(t, err)
		}
		again, err := parseCheckpoints([]byte(strings.Join(notes, "\n")))
		require.NoError(t, err)
		require.Equal(t, notes, again)
	})
}
