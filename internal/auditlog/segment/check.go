package segment

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
)

var getDecoder = sync.OnceValue(func() *zstd.Decoder {
	d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(MaxLines))
	return d
})

// A RecordError identifies the first invalid record of a segment.
type RecordError struct {
	Seq int64
	Err error
}

func (e *RecordError) Error() string { return fmt.Sprintf("seq %d: %v", e.Seq, e.Err) }
func (e *RecordError) Unwrap() error { return e.Err }

// Parse returns the header of a complete object, after verifying that the header's key signed every
// byte. It does not decompress the body.
func Parse(object []byte) (*Header, error) {
	h, err := ParseHeader(object)
	if err != nil {
		return nil, err
	}
	if err := h.CheckBody(object); err != nil {
		return nil, err
	}
	return h, nil
}

// CheckBody verifies the body of object against h. Where possible, the error identifies the first
// invalid record.
func (h *Header) CheckBody(object []byte) error {
	if len(object) == h.Length+h.Body.Length && sha256.Sum256(object[h.Length:]) == h.Body.SHA256 {
		return nil
	}
	// The extra capacity allows for an edit that made the records longer.
	lines, err := getDecoder().DecodeAll(object[h.Length:], make([]byte, 0, h.Body.Size+MaxHeader))
	if err == nil {
		if err := h.Check(lines, nil); err != nil {
			return fmt.Errorf("its records are not the signed ones: %w", err)
		}
	}
	return errors.New("its compressed records do not match the signed digest")
}

// Open is like Parse, and also returns the decompressed lines. They overwrite buf, which may be nil.
func Open(object, buf []byte) (*Header, []byte, error) {
	h, err := Parse(object)
	if err != nil {
		return nil, nil, err
	}
	// The decoder is faster with some spare capacity.
	capacity := h.Body.Size + 64
	buf = slices.Grow(buf[:0], capacity)
	lines, err := getDecoder().DecodeAll(object[h.Length:], buf[:0:capacity])
	if err != nil || len(lines) != h.Body.Size {
		return nil, nil, fmt.Errorf("its records do not decompress to the stated %d bytes", h.Body.Size)
	}
	return h, buf[:len(lines)], nil
}

// Check verifies what a valid signature does not imply: each line's hash, the links, the tree, the
// checkpoint and the index. It calls visit, if not nil, for each line; the caller must discard the
// results if Check returns an error.
func (h *Header) Check(lines []byte, visit func(text []byte, l chain.Line)) error {
	var x indexer
	state := h.Start.Clone()
	err := forEachLine(lines, func(text []byte) error {
		l, err := chain.CheckLine(text)
		if err == nil {
			err = state.Advance(l)
		}
		if err != nil {
			return &RecordError{state.Size, err}
		}
		if x.add(l); visit != nil {
			visit(text, l)
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case state.Size < h.Checkpoint.Size:
		return &RecordError{state.Size, errors.New("the record is missing")}
	case state.Size > h.Checkpoint.Size:
		return &RecordError{h.Checkpoint.Size, errors.New("the record is beyond the checkpoint")}
	case state.Root() != h.Checkpoint.Root || state.Last != h.Last:
		return fmt.Errorf("seq %d to %d do not lead to the signed checkpoint", h.Start.Size, state.Size-1)
	}
	if actual, err := x.buildIndex(); err != nil || !h.Index.matches(actual) {
		return errors.New("its index does not describe its records")
	}
	_, err = chain.OpenCheckpoint(h.Note, h.Key)
	return err
}

// BuildTree checks the lines and returns their tree, whose proofs lead to h.Checkpoint.
func (h *Header) BuildTree(lines []byte) (*chain.Tree, error) {
	var hashes []chain.Hash
	if err := h.Check(lines, func(_ []byte, l chain.Line) { hashes = append(hashes, l.Hash) }); err != nil {
		return nil, err
	}
	return chain.NewTree(h.Start, hashes), nil
}
