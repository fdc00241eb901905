// Package pipeline defines what receivers and processors share about a batch besides its
// records: its Origin, a waiting caller's DecisionRequest, and its Order in a stream.
// They are passed in the context, which no sender can write to.
package pipeline

import (
	"context"
	"slices"
	"sync"

	"github.com/agentaudit/agentaudit/internal/schema"
)

// A Peer is the process at the other end of a local socket, as reported by the kernel.
type Peer struct {
	UID string
	PID int
}

// A Mode says when a batch is sent, relative to its events.
type Mode int

const (
	// Live batches are sent as their events occur.
	Live Mode = iota
	// Delayed batches come from a hook's spool.
	Delayed
	// Imported batches come from `agentaudit import`.
	Imported
)

// ImportKinds are the event kinds that an import may report.
var ImportKinds = []schema.Kind{schema.Agent, schema.Auth, schema.Gateway, schema.Host}

// An Origin describes the sender of a batch. The receiver sets it, and processors get copies.
type Origin struct {
	// Receiver, Transport, Sender and Mode are stored in each record's "via".
	// Sender is authenticated, or empty.
	Receiver, Transport, Sender string
	Mode                        Mode
	// Peer is set for a local socket.
	Peer *Peer
	// Kinds are the event kinds that the sender may report.
	Kinds []schema.Kind
	// Host and User are asserted by a remote sender, and are not verified.
	Host, User string
	// DecodeWarning is the first warning from decoding the batch. The claims processor logs it.
	DecodeWarning error
}

// MayReport reports whether the sender may report events of this kind.
func (o *Origin) MayReport(kind schema.Kind) bool { return slices.Contains(o.Kinds, kind) }

type (
	originKey      struct{}
	importStateKey struct{}
)

// WithOrigin returns a context that carries a copy of origin.
func WithOrigin(ctx context.Context, origin Origin) context.Context {
	return context.WithValue(ctx, originKey{}, origin)
}

// GetOrigin returns the origin in ctx. A stock receiver's batch has none before the claims processor.
func GetOrigin(ctx context.Context) (origin Origin, ok bool) {
	origin, ok = ctx.Value(originKey{}).(Origin)
	return origin, ok
}

// WithImportState returns the context for the batches of one imported file.
func WithImportState(ctx context.Context) context.Context {
	return context.WithValue(ctx, importStateKey{}, new(sync.Map))
}

// GetImportState returns the map in which each processor keeps its state for one
// imported file, or nil if the batch is not imported.
func GetImportState(ctx context.Context) *sync.Map {
	state, _ := ctx.Value(importStateKey{}).(*sync.Map)
	return state
}
