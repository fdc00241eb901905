package parallel

import (
	"runtime"
	"sync"
)

// minChunkSize is the smallest item count that outweighs the cost of a goroutine.
const minChunkSize = 32

// Split calls work on chunks that cover [0, n), concurrently if n is large, and waits for them. It
// returns the first chunk's error and propagates a panic.
func Split(n int, work func(from, to int) error) error {
	// Two chunks per CPU balance the load when one CPU is busy.
	chunkCount := min(n/minChunkSize, 2*runtime.GOMAXPROCS(0))
	if chunkCount <= 1 {
		return work(0, n)
	}
	results := make([]struct {
		err      error
		panicked any
	}, chunkCount)
	var wg sync.WaitGroup
	for i := range results {
		wg.Go(func() {
			defer func() { results[i].panicked = recover() }()
			results[i].err = work(i*n/chunkCount, (i+1)*n/chunkCount)
		})
	}
	wg.Wait()
	for _, o := range results {
		if o.panicked != nil {
			panic(o.panicked)
		}
		if o.err != nil {
			return o.err
		}
	}
	return nil
}
