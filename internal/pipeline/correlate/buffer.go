package correlate

import (
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
)

const (
	maxBufferedBytes = 16 << 20
	maxRelease       = 256
)

// A bufferedRecord is outside every known tree, and is kept in case its agent calls a hook soon.
type bufferedRecord struct {
	observation
	// encoded shares no memory with the input, so its length is its memory cost.
	encoded    []byte
	bufferedAt time.Time
}

type recordBuffer struct {
	list  []bufferedRecord
	bytes int
	// lastEvicted is the time of the latest record evicted by maxBufferedBytes, and lastReported its value at the
	// latest gap.
	lastEvicted, lastReported time.Time
}

func encodeRecord(lr plog.LogRecord, observed observation) bufferedRecord {
	logs, list := record.NewBatch()
	lr.MoveTo(list.AppendEmpty())
	encoded, _ := new(plog.ProtoMarshaler).MarshalLogs(logs) // It cannot fail.
	return bufferedRecord{observation: observed, encoded: encoded}
}

func (c *Correlator) bufferRecords(more []bufferedRecord) {
	now := c.now()
	c.mu.Lock()
	defer c.mu.Unlock()
	h := &c.buffer
	for _, w := range more {
		w.bufferedAt = now
		h.list, h.bytes = append(h.list, w), h.bytes+len(w.encoded)
		// Its agent's first hook may have arrived during the batch's commit.
		if c.findPosition(w.host, w.process, w.time).agent != nil {
			c.signalDiscovery()
		}
	}
	c.evictRecords(now)
}

func (c *Correlator) evictRecords(now time.Time) {
	for h := &c.buffer; len(h.list) > 0; h.list = h.list[1:] {
		if w := &h.list[0]; now.Sub(w.bufferedAt) <= c.Lookback {
			if h.bytes <= maxBufferedBytes {
				return
			}
			h.lastEvicted = w.time
		}
		h.bytes -= len(h.list[0].encoded)
		h.list[0] = bufferedRecord{}
	}
}

// A ReleasedBatch is buffered records whose agent is now known.
type ReleasedBatch struct {
	correlator *Correlator
	list       []bufferedRecord
	gap        bool
}

// Release removes and returns the buffered records whose agents are now known.
func (c *Correlator) Release() (batches []ReleasedBatch) {
	now := c.now()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.evictRecords(now)
	h := &c.buffer
	var found []bufferedRecord
	h.list = slices.DeleteFunc(h.list, func(w bufferedRecord) bool {
		if c.findPosition(w.host, w.process, w.time).agent == nil {
			return false
		}
		found, h.bytes = append(found, w), h.bytes-len(w.encoded)
		return true
	})
	for list := range slices.Chunk(found, maxRelease) {
		batches = append(batches, ReleasedBatch{correlator: c, list: list})
	}
	// Records evicted since a new agent started may have been that agent's.
	if h.lastEvicted.After(h.lastReported) && now.Sub(h.lastEvicted) <= c.Lookback && slices.ContainsFunc(c.agents.Values(), func(a *agent) bool {
		return a.PID != 0 && a.Start.Before(h.lastEvicted) && a.firstSeen.After(h.lastEvicted)
	}) {
		h.lastReported = h.lastEvicted
		batches = append(batches, ReleasedBatch{correlator: c, gap: true})
	}
	return batches
}

// ReleaseOrigin is the origin of every ReleasedBatch.
var ReleaseOrigin = pipeline.Origin{Receiver: "correlate", Kinds: []schema.Kind{schema.Host}}

// Len returns the number of released records.
func (b ReleasedBatch) Len() int { return len(b.list) }

// Logs returns a new copy of the labelled records.
func (b ReleasedBatch) Logs() plog.Logs {
	if b.gap {
		return NewGap("lookback_full", 0)
	}
	logs, list := record.NewBatch()
	for _, w := range b.list {
		one, _ := new(plog.ProtoUnmarshaler).UnmarshalLogs(w.encoded) // encodeRecord produced these bytes.
		for r := range record.All(one) {
			b.correlator.labelRecord(r, w.observation)
			r.MoveTo(list.AppendEmpty())
		}
	}
	return logs
}

// NewGap returns a batch with one gap record from ReleaseOrigin. A lostCount of zero means unknown.
func NewGap(cause string, lostCount int) plog.Logs {
	logs, list := record.NewBatch()
	r := record.Add(list, schema.Gap)
	r.What().PutStr("cause", cause)
	if lostCount > 0 {
		r.What().PutInt("lost", int64(lostCount))
	}
	r.AttributeMap().PutStr(record.ID, record.NewID())
	r.AttributeMap().PutStr(record.Source, ReleaseOrigin.Receiver)
	r.Object(record.Via).PutStr("receiver", ReleaseOrigin.Receiver)
	r.Object(record.Who).PutStr("assurance", "none")
	return logs
}
