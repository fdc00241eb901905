package parallel

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSplitCoversEachItemOnce(t *testing.T) {
	for n := range 300 {
		visits := make([]int, n)
		require.NoError(t, Split(n, func(from, to int) error {
			for i := from; i < to; i++ {
				visits[i]++
			}
			return nil
		}))
		require.Equal(t, slices.Repeat([]int{1}, n), visits)
	}
}

func TestSplitReturnsFirstError(t *testing.T) {
	require.EqualError(t, Split(1000, func(from, _ int) error { return fmt.Errorf("at %d", from) }), "at 0")
	require.PanicsWithValue(t, "bug", func() { _ = Split(1000, func(int, int) error { panic("bug") }) })
}
