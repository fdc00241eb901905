// Package parallel processes items concurrently and preserves their order.
package parallel

import (
	"context"
	"iter"
	"sync"
)

// Map yields the result of work for each item, in order, and stops at the first error. It reads at
// most concurrency items ahead, and waits for its goroutines before it returns.
func Map[In, Out any](ctx context.Context, items iter.Seq2[In, error], concurrency int, work func(context.Context, In) (Out, error)) iter.Seq2[Out, error] {
	type result struct {
		out Out
		err error
	}
	return func(yield func(Out, error) bool) {
		var wg sync.WaitGroup
		defer wg.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()

		queue := make(chan chan result, concurrency)
		wg.Go(func() {
			defer close(queue)
			for item, err := range items {
				done := make(chan result, 1)
				select {
				case queue <- done:
				case <-ctx.Done():
					return
				}
				if err != nil {
					done <- result{err: err}
					return
				}
				wg.Go(func() {
					out, err := work(ctx, item)
					done <- result{out, err}
				})
			}
		})
		for done := range queue {
			if r := <-done; !yield(r.out, r.err) || r.err != nil {
				return
			}
		}
		// Report cancellation, so that a partial result is not taken as complete.
		if err := ctx.Err(); err != nil {
			yield(*new(Out), err)
		}
	}
}
