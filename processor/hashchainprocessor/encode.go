package hashchainprocessor

import (
	"context"
	"sync"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/record"
)

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// encodeRecords encodes a batch, on all cores if it is large. The entries are valid until
// release is called. validationErr is set if the chain would reject one of them.
func encodeRecords(ctx context.Context, records []record.Record) (entries []chain.Entry, release func(), validationErr error) {
	entries, usedBuffers := make([]chain.Entry, len(records)), make([]*[]byte, len(records))
	validationErr = pipeline.SplitWork(ctx, len(records), func(from, to int) (err error) {
		buffer := buffers.Get().(*[]byte)
		text := (*buffer)[:0]
		for i := from; i < to; i++ {
			if entries[i], text = record.Encode(text, records[i]); err == nil {
				err = entries[i].Validate()
			}
		}
		*buffer, usedBuffers[from] = text, buffer
		return err
	})
	return entries, func() {
		for _, buffer := range usedBuffers {
			if buffer != nil && cap(*buffer) <= 1<<20 {
				buffers.Put(buffer)
			}
		}
	}, validationErr
}
