// Package framing splits a stream into its inputs.
package framing

import (
	"crypto/sha256"
	"fmt"
	"io"
	"iter"

	"github.com/agentaudit/agentaudit/internal/hook/protocol"
)

// MaxSize is the limit on one payload or line, after decompression.
const MaxSize = protocol.MaxPayload

// ErrTooLarge reports an input past MaxSize.
var ErrTooLarge = fmt.Errorf("larger than the limit of %d MiB", MaxSize>>20)

// A Frame is one input.
type Frame struct {
	Text string
	// Line is where it starts in its stream, from 1.
	Line int
	// Rejection is set in place of Text for an input that was not kept.
	Rejection *Rejection
}

// A Rejection is all that is known of an input that was not kept.
type Rejection struct {
	Cause error
	// Size and Sum, a SHA-256, cover the bytes that were read.
	Size int64
	Sum  []byte
}

// A SplitFunc yields a stream's frames. An error is a read error and ends the sequence.
type SplitFunc func(r io.Reader) iter.Seq2[Frame, error]

// YieldRejection yields one rejected frame for text.
func YieldRejection(text []byte, cause error) iter.Seq2[Frame, error] {
	return func(yield func(Frame, error) bool) {
		sum := sha256.Sum256(text)
		yield(Frame{Line: 1, Rejection: &Rejection{cause, int64(len(text)), sum[:]}}, nil)
	}
}

// SplitLines yields each line that is not blank, without its line end.
func SplitLines(r io.Reader) iter.Seq2[Frame, error] {
	return func(yield func(Frame, error) bool) {
		c := newScanner(r, yield)
		for more := true; more; {
			more = c.skip("") && c.scanLine()
		}
		c.finish()
	}
}
