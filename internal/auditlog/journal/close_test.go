package journal

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestCloseTimesOutAfterRejectedCommit(t *testing.T) {
	o := newFixture(t, newKeys(t), 0).Options
	o.Store = func(ctx context.Context, _ []byte) error { <-ctx.Done(); return ctx.Err() }
	synctest.Test(t, func(t *testing.T) {
		m := &mount{memDisk: newMemDisk(0)}
		j, err := open(o, m, m, func() clockSample { return clockSample{wall: time.Now()} })
		require.NoError(t, err)
		closed := make(chan error, 1)
		go func() { closed <- j.Close(t.Context()) }()
		time.Sleep(10 * time.Second)
		require.Empty(t, closed)

		rejectedAt := time.Now()
		require.ErrorIs(t, j.Commit(newEntries("late", 0), 0), ErrClosed)
		require.NoError(t, <-closed)
		require.Equal(t, busyCloseTimeout, time.Since(rejectedAt))
	})
}
