package filetail

import (
	"context"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// commitInOrder builds and commits each batch. It reports whether all were committed before ctx was done.
func (f *Feed) commitInOrder(ctx context.Context, origin pipeline.Origin, batches []func() format.Batch) bool {
	// Host formats keep state between inputs, so they must not decode past a batch that may be rejected.
	if f.kind == schema.Gateway {
		batches = batches[f.commitConcurrently(ctx, origin, batches):]
	}
	for _, buildBatch := range batches {
		if ctx.Err() != nil || f.CommitWithRetry(ctx, origin, buildBatch()) != nil {
			return false
		}
	}
	return true
}

// commitConcurrently stops at the first rejected batch.
func (f *Feed) commitConcurrently(ctx context.Context, origin pipeline.Origin, batches []func() format.Batch) (committedCount int) {
	f.commitSemaphore <- struct{}{}
	defer func() { <-f.commitSemaphore }()
	origin.Kinds = []schema.Kind{f.kind}
	committer := f.pipeline.NewOrderedCommitter(ctx, origin, nil)
	for _, buildBatch := range batches {
		if ctx.Err() != nil || committer.Send(buildBatch(), func(format.Result) { committedCount++ }) != nil {
			break
		}
	}
	_ = committer.Wait() // CommitWithRetry sends the rejected batch again, and logs its error.
	return committedCount
}
