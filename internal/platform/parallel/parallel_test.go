package parallel

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func generateIntegers(yield func(int, error) bool) {
	for i := 0; yield(i, nil); i++ {
		continue
	}
}

func TestMapPreservesOrderUntilError(t *testing.T) {
	const concurrency = 4
	errWork, secondDone := errors.New("work failed"), make(chan struct{})
	var started atomic.Int32
	var actual []int
	var lastErr error
	for n, err := range Map(t.Context(), generateIntegers, concurrency, func(_ context.Context, n int) (int, error) {
		switch started.Add(1); n {
		case 0:
			<-secondDone
		case 1:
			close(secondDone)
		case 3:
			return n, errWork
		}
		return n, nil
	}) {
		actual, lastErr = append(actual, n), err
	}
	assert.Equal(t, []int{0, 1, 2, 3}, actual)
	assert.ErrorIs(t, lastErr, errWork)
	assert.LessOrEqual(t, int(started.Load()), len(actual)+concurrency)
}

func TestMapReportsCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var lastErr error
	for _, lastErr = range Map(ctx, generateIntegers, 4, func(_ context.Context, n int) (int, error) { return n, nil }) {
		cancel()
	}
	require.ErrorIs(t, lastErr, context.Canceled)
}
