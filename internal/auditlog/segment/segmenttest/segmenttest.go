// Package segmenttest builds chains with arbitrary timestamps for tests and benchmarks, without a
// journal. It panics on input that a collector would reject.
package segmenttest

import (
	"time"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
	"github.com/agentaudit/agentaudit/internal/auditlog/signing"
	"github.com/agentaudit/agentaudit/internal/platform/version"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// A Chain is a chain under construction. Tests may modify any field to forge data.
type Chain struct {
	Signer *signing.Signer
	ID     chain.ID
	// Now is the next record's when.
	Now time.Time
	// State is after the last record, and Sealed after the last sealed one.
	State, Sealed chain.State
	// Lines are the records that are not yet sealed.
	Lines []byte
}

// New opens the first chain of a collector with a new key.
func New(collector string, now time.Time) *Chain {
	return Open(must(signing.Generate(collector)), now, "")
}

// Open opens a chain whose start record references a signed checkpoint, or none.
func Open(s *signing.Signer, now time.Time, predecessor string) *Chain {
	c := &Chain{Signer: s, ID: chain.NewID(s.Public().Collector(), now), Now: now}
	c.AddLifecycle(schema.Start, chain.LifecycleClaims{
		Cause: chain.CauseStartup, Version: version.Version, Collector: c.ID.Collector, Chain: c.ID.Chain,
		Predecessor: predecessor, Rotations: s.Rotations, HeartbeatInterval: time.Hour.Seconds(),
	})
	return c
}

// Next opens the chain that succeeds c.
func (c *Chain) Next(now time.Time) *Chain { return Open(c.Signer, now, c.Checkpoint()) }

// Rotate ends c with a key rotation, still to be sealed, and opens the next chain.
func (c *Chain) Rotate(now time.Time) *Chain {
	next := must(c.Signer.Rotate(now))
	c.AddLifecycle(schema.KeyRotation, chain.LifecycleClaims{Rotation: next.Rotations[len(next.Rotations)-1]})
	c.AddLifecycle(schema.Stop, chain.LifecycleClaims{Cause: chain.CauseRotation})
	return Open(next, now, c.Checkpoint())
}

// Checkpoint returns the signed checkpoint of all records so far.
func (c *Chain) Checkpoint() string { return must(c.State.Checkpoint(c.ID).Sign(c.Signer)) }

// AddLifecycle adds a lifecycle record.
func (c *Chain) AddLifecycle(event string, claims chain.LifecycleClaims) {
	c.Link(must(record.EncodeLifecycle(event, "test-host", claims)))
}

// Add adds a record.
func (c *Chain) Add(r record.Record) {
	e, _ := record.Encode(nil, r)
	c.Link(e)
}

// AddJSON adds a record given in its stored form, in any spacing and order.
func (c *Chain) AddJSON(text string) {
	_, list := record.NewBatch()
	c.Add(must(record.Decode(list, text)))
}

// Link adds an encoded record.
func (c *Chain) Link(e chain.Entry) {
	c.Lines = c.State.Link(c.Lines, must(e, e.Validate()), chain.AppendTime(nil, c.Now))
}

// Seal returns the records since the last call as a segment, with its key in a store.
func (c *Chain) Seal() (key string, object []byte) {
	key = segment.Name{ID: c.ID, First: c.Sealed.Size}.String()
	end := must(c.Sealed.AfterLines(c.Lines))
	object = must(segment.Batch{ID: c.ID, Start: c.Sealed, End: end, Lines: c.Lines}.Seal(c.Signer))
	c.Sealed, c.Lines = end, c.Lines[:0]
	return key, object
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
