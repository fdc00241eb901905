package server

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/agentaudit/agentaudit/internal/collector/admission"
	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/pipeline"
)

// maxInflightBytes bounds the text of the in-flight batches, unless there is only one.
const maxInflightBytes = 4 << 20

// An OrderedCommitter processes several batches concurrently, and commits them in order.
// After a rejection it commits no more.
type OrderedCommitter struct {
	pipeline *Pipeline
	ctx      context.Context
	origin   pipeline.Origin
	prepare  PrepareFunc
	// inflight are the batches that may still be running, oldest first.
	inflight      []*inflightBatch
	inflightBytes int

	mu           sync.Mutex
	runningCount int
	firstErr     error
	undoFuncs    []func()
}

// An inflightBatch implements pipeline.Order.
type inflightBatch struct {
	previous *inflightBatch
	size     int
	// stageDone[s] is closed once the batch has left stage s. stage is the first that it has not left.
	stageDone [pipeline.Committing + 1]chan struct{}
	stage     pipeline.Stage
	err       error
	undoFuncs []func()
}

func (b *inflightBatch) EnterStage(stage pipeline.Stage) {
	for ; b.stage < stage; b.stage++ {
		// Even a skipped stage must not let later batches overtake earlier ones.
		if b.previous != nil {
			<-b.previous.stageDone[b.stage]
		}
		close(b.stageDone[b.stage])
	}
	if b.previous != nil && stage != pipeline.Redacting {
		<-b.previous.stageDone[stage]
	}
}

func (b *inflightBatch) BeginCommit() error {
	if b.EnterStage(pipeline.Committing); b.previous == nil {
		return nil
	}
	return b.previous.err
}

func (b *inflightBatch) Rollback(undo func()) { b.undoFuncs = append(b.undoFuncs, undo) }

func (b *inflightBatch) wait() error {
	<-b.stageDone[pipeline.Committing]
	return b.err
}

// NewOrderedCommitter returns a committer for one stream. The caller must call Wait. prepare may be nil.
func (p *Pipeline) NewOrderedCommitter(ctx context.Context, origin pipeline.Origin, prepare PrepareFunc) *OrderedCommitter {
	return &OrderedCommitter{pipeline: p, ctx: ctx, origin: origin, prepare: prepare}
}

// Send starts a batch, or returns an earlier batch's error. onCommit is called once
// the batch is on disk: in order, and on another goroutine.
func (c *OrderedCommitter) Send(batch format.Batch, onCommit func(format.Result)) error {
	b := &inflightBatch{size: batch.Size()}
	// One batch per core, one that waits for fsync, and one that is queued for it.
	for len(c.inflight) >= min(runtime.GOMAXPROCS(0), 8)+2 || len(c.inflight) > 0 && c.inflightBytes+b.size > maxInflightBytes {
		if err := c.inflight[0].wait(); err != nil {
			return err
		}
		c.inflightBytes -= c.inflight[0].size
		c.inflight = slices.Delete(c.inflight, 0, 1)
	}
	// Memory is reserved in order, or a batch could wait for memory that later batches hold.
	release, err := admission.ReserveParsed(c.ctx, batch.Inputs)
	if err != nil {
		return cmp.Or(c.Wait(), err)
	}
	if err := c.beginBatch(); err != nil {
		release()
		return err
	}
	if len(c.inflight) > 0 {
		b.previous = c.inflight[len(c.inflight)-1]
	}
	for i := range b.stageDone {
		b.stageDone[i] = make(chan struct{})
	}
	c.inflight, c.inflightBytes = append(c.inflight, b), c.inflightBytes+b.size
	go func() {
		growStack(false)
		var result format.Result
		result, b.err = c.commitBatch(b, batch)
		release()
		if err := b.BeginCommit(); err != nil {
			b.err = err
		} else if b.err == nil {
			onCommit(result)
		}
		c.endBatch(b)
		b.previous = nil
		close(b.stageDone[pipeline.Committing])
	}()
	return nil
}

func (c *OrderedCommitter) commitBatch(order pipeline.Order, batch format.Batch) (result format.Result, err error) {
	// net/http recovers from a panic only on the handler's own goroutine.
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%w: panic (%T), which is a bug in agentaudit", ErrNotCommitted, value)
		}
	}()
	return c.pipeline.commitReserved(pipeline.WithOrder(c.ctx, order), c.origin, batch, c.prepare)
}

func (c *OrderedCommitter) beginBatch() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.firstErr == nil {
		c.runningCount++
	}
	return c.firstErr
}

// endBatch rolls back the rejected batches when the last of them ends. It cannot leave that to
// the caller, which may be blocked in a read while the same input arrives on another connection.
func (c *OrderedCommitter) endBatch(b *inflightBatch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.firstErr, c.undoFuncs = cmp.Or(c.firstErr, b.err), append(c.undoFuncs, b.undoFuncs...)
	if c.runningCount--; c.runningCount == 0 {
		for _, undo := range slices.Backward(c.undoFuncs) {
			undo()
		}
	}
}

// Wait returns the first error, once no batch is in flight.
func (c *OrderedCommitter) Wait() error {
	if len(c.inflight) == 0 {
		return nil
	}
	// The last batch ends last, and inherits any earlier error.
	return c.inflight[len(c.inflight)-1].wait()
}
