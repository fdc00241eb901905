package segment

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/signing"
)

// splitThreshold is the size above which a batch is split without an attempt to seal it.
const splitThreshold = 8 << 20

// The pool lets an idle collector release the encoders' memory.
var encoders = sync.Pool{New: func() any {
	// The header's digest makes zstd's checksum redundant. On records, which are
	// half hashes, the fastest level also compresses better than the default.
	e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false),
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(256<<10))
	return e
}}

func compress(lines []byte) []byte {
	e := encoders.Get().(*zstd.Encoder)
	defer encoders.Put(e)
	return e.EncodeAll(lines, make([]byte, 0, len(lines)/6))
}

// CompressedSize returns the size of a segment's body that holds only text.
func CompressedSize(text []byte) int { return len(compress(text)) }

// A Batch is the lines that take a chain from one state to another.
type Batch struct {
	chain.ID
	Start, End chain.State
	Lines      []byte
}

// Seal returns the batch as one segment. It does not hash the records again.
func (b Batch) Seal(s *signing.Signer) ([]byte, error) {
	if len(b.Lines) > MaxLines {
		return nil, fmt.Errorf("%d bytes of records exceed the segment limit of %d", len(b.Lines), MaxLines)
	}
	var x indexer
	err := forEachLine(b.Lines, func(text []byte) error {
		l, err := chain.ScanLineMetadata(text)
		x.add(l)
		return err
	})
	if err != nil {
		return nil, err
	}
	h := Header{Version: Version, ID: b.ID, Key: s.Public(), Start: b.Start, Last: b.End.Last}
	if h.Index, err = x.buildIndex(); err != nil {
		return nil, err
	}
	if x.sessions.size > maxIndexListBytes {
		h.Index.Sessions = nil
	}
	if x.events.size > maxIndexListBytes {
		h.Index.Events = nil
	}
	if h.Note, err = b.End.Checkpoint(b.ID).Sign(s); err != nil {
		return nil, err
	}

	body := compress(b.Lines)
	h.Body = Body{len(body), sha256.Sum256(body), len(b.Lines)}
	object, err := h.marshal(s)
	if err != nil {
		return nil, err
	}
	return append(object, body...), nil
}

// SealAll seals the batch into segments of at most limit bytes. Only a segment with a single record
// can be larger.
func (b Batch) SealAll(s *signing.Signer, limit int) ([][]byte, error) {
	middle := findSplitOffset(b.Lines)
	if middle == 0 || len(b.Lines) <= splitThreshold {
		if object, err := b.Seal(s); err != nil || middle == 0 || len(object) <= limit {
			return [][]byte{object}, err
		}
	}
	middleState, err := b.Start.AfterLines(b.Lines[:middle])
	if err != nil {
		return nil, err
	}
	firstHalf, err := Batch{b.ID, b.Start, middleState, b.Lines[:middle]}.SealAll(s, limit)
	if err != nil {
		return nil, err
	}
	secondHalf, err := Batch{b.ID, middleState, b.End, b.Lines[middle:]}.SealAll(s, limit)
	return append(firstHalf, secondHalf...), err
}

// findSplitOffset returns the start of a line near the middle, or 0 if there is only one.
func findSplitOffset(lines []byte) int {
	half := len(lines) / 2
	if offset := half + bytes.IndexByte(lines[half:], '\n') + 1; offset > half && offset < len(lines) {
		return offset
	}
	return bytes.LastIndexByte(lines[:half], '\n') + 1
}

// forEachLine calls visit with each line, without its line break.
func forEachLine(lines []byte, visit func(text []byte) error) error {
	if !bytes.HasSuffix(lines, []byte("\n")) {
		return errors.New("its records do not end with a line break")
	}
	for line := range bytes.Lines(lines) {
		if err := visit(line[:len(line)-1]); err != nil {
			return err
		}
	}
	return nil
}
