package filetail

import (
	"encoding/json/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzDecodeState(f *testing.F) {
	text, err := os.ReadFile(filepath.Join("testdata", "positions.v1.json"))
	require.NoError(f, err)
	var positions []position
	require.NoError(f, json.Unmarshal(text, &positions))
	for _, p := range positions {
		f.Add(p.State)
	}
	f.Fuzz(func(t *testing.T, state []byte) {
		if p := (position{State: state, HeadSum: []byte{1}}); p.decodeState() == nil {
			require.GreaterOrEqual(t, p.Offset, int64(0))
			require.NotEmpty(t, p.TextID)
		}
	})
}
