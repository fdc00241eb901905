package pipeline

import (
	"context"

	"github.com/agentaudit/agentaudit/internal/platform/parallel"
)

// A Stage is a section of the pipeline. Several batches of one stream can be in flight,
// so that processing overlaps with fsync. They keep their order in the stages that need it.
type Stage int

// The stages, in pipeline order.
const (
	// Decoding is ordered for formats that keep state between inputs.
	Decoding Stage = iota
	// Tracking is ordered, for the processors that keep state between records.
	Tracking
	// Redacting is unordered.
	Redacting
	// Committing is ordered, and lasts until the batch is acknowledged.
	Committing
)

// An Order synchronizes a batch with the other in-flight batches of its stream.
type Order interface {
	// EnterStage leaves all earlier stages, and waits until the previous batch has left stage.
	EnterStage(stage Stage)
	// BeginCommit enters Committing. It fails if the previous batch was rejected.
	BeginCommit() error
	// Rollback calls undo after all later batches have been rolled back.
	Rollback(undo func())
}

type orderKey struct{}

// WithOrder returns a context that carries order.
func WithOrder(ctx context.Context, order Order) context.Context {
	return context.WithValue(ctx, orderKey{}, order)
}

// GetOrder returns the batch's Order. Without one in ctx, the result never waits.
func GetOrder(ctx context.Context) Order {
	if order, ok := ctx.Value(orderKey{}).(Order); ok {
		return order
	}
	return singleBatch{}
}

// singleBatch is the Order of a batch that is the only one in flight.
type singleBatch struct{}

func (singleBatch) EnterStage(Stage)     {}
func (singleBatch) BeginCommit() error   { return nil }
func (singleBatch) Rollback(undo func()) { undo() }

// SplitWork calls parallel.Split, unless the stream's other batches already use the cores.
func SplitWork(ctx context.Context, count int, work func(from, to int) error) error {
	if ctx.Value(orderKey{}) != nil {
		return work(0, count)
	}
	return parallel.Split(count, work)
}
