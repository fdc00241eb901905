// Package entryid gives log entries the ids by which readers deduplicate them.
package entryid

import (
	"crypto/sha256"
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/gateway/agentgateway"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// WrapFormat returns inputFormat with a Map that also identifies each self-identifying
// entry by its content alone, so that it deduplicates in any file, batch or position.
// An import keeps its positional id, which earlier imports of the file have stored.
func WrapFormat(inputFormat *format.Format, imported bool, hashInput func(*format.Input) xxh3.Uint128) *format.Format {
	if inputFormat.Kind != schema.Gateway && inputFormat.Kind != schema.Host {
		return inputFormat
	}
	wrapped := *inputFormat
	wrapped.Map = func(in *format.Input, out *format.Output) error {
		if err := inputFormat.Map(in, out); err != nil || out.ID != "" || out.List.Len() == 0 {
			return err
		}
		first := record.Record{LogRecord: out.List.At(0)}
		if !isSelfIdentifying(inputFormat, first) {
			return nil
		}
		// An OTLP record's time is not part of its text.
		hash := hashInput(in).Bytes()
		sum := sha256.Sum256(binary.BigEndian.AppendUint64(hash[:], uint64(first.Timestamp())))
		id := record.Unkeyed + string(sum[:])
		if !imported {
			out.ID = id
			return nil
		}
		if repeatCount := countRepeats(in.State, sum); repeatCount > 0 {
			id += strconv.Itoa(repeatCount)
		}
		for _, r := range out.List.All() {
			r.Attributes().PutStr(record.EntryID, id)
		}
		return nil
	}
	return &wrapped
}

// maxCountedEntries bounds the memory of countRepeats. Equal entries have the same time, so they are close together.
const maxCountedEntries = 1 << 16

// countRepeats returns how many earlier entries of the file had the same sum. A client
// chooses its request id, so its retries can be equal within the log's time resolution.
func countRepeats(state *format.State, sum [sha256.Size]byte) int {
	counts, unlock := format.LockState[map[uint64]int](state, "entryid")
	defer unlock()
	if *counts == nil || len(*counts) == maxCountedEntries {
		*counts = map[uint64]int{}
	}
	key := binary.BigEndian.Uint64(sum[:])
	(*counts)[key]++
	return (*counts)[key] - 1
}

// HashText hashes an input that is a text.
func HashText(in *format.Input) xxh3.Uint128 { return xxh3.HashString128(in.Text) }

// isSelfIdentifying reports whether two distinct events cannot have the same entry.
// Host sources log a serial number or nanoseconds, and agentgateway microseconds.
// Envoy and Kong log milliseconds, which need a request id.
func isSelfIdentifying(f *format.Format, first record.Record) bool {
	return first.Timestamp() != 0 &&
		(f.Kind == schema.Host || f.Name == agentgateway.Format.Name || first.Claim("request_id").IsSet())
}

// SaltUntimedIDs separates the untimed inputs of a file from equal ones in other files.
func SaltUntimedIDs(records plog.Logs, salt string) {
	untimed := false
	for r := range record.All(records) {
		if !r.Get(record.Derived).Bool() {
			untimed = r.Timestamp() == 0
		}
		if id := r.Get(record.ID).Raw().Str(); untimed && strings.HasPrefix(id, record.Unkeyed) {
			r.Attributes().PutStr(record.ID, id+salt)
		}
	}
}
