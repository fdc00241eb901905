package admission

import (
	"crypto/sha256"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/format/framing"
	"github.com/agentaudit/agentaudit/internal/hook/protocol"
)

const (
	// ReadTimeout is how long a caller may send nothing during a request.
	ReadTimeout = 10 * time.Second
	// unreservedSize is how much of a body is read before memory is reserved for it.
	unreservedSize = 16 << 10
	// largeBodySize is the size from which a body draws on the large pool.
	largeBodySize = 1 << 20
)

// ReadPayload reads a request with one input. The caller must call release after its last use of the frame.
func ReadPayload(w http.ResponseWriter, r *http.Request) (p framing.Frame, release func(), err error) {
	if err := reserveWindow(r.Context()); err != nil {
		return p, nil, err
	}
	// One deadline for the whole body, so that a slow sender cannot hold memory for long.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(ReadTimeout))

	expected := r.ContentLength
	if expected < 0 {
		expected = framing.MaxSize
	}
	head := make([]byte, min(expected, unreservedSize)+1)
	n, err := readUpTo(r.Body, head)
	if err != nil || n < len(head) {
		return framing.Frame{Text: string(head[:n])}, func() {}, err
	}
	if expected > framing.MaxSize {
		return RejectOversized(expected, string(head)), func() {}, nil
	}

	sourcePool := hookPool
	if expected > largeBodySize {
		sourcePool = largePool
	}
	if release, err = sourcePool.reserve(r.Context(), textCopyCount*expected); err != nil {
		return p, nil, err
	}
	var text strings.Builder
	text.Grow(int(expected) + 1) // All of it is reserved, and growing would leave five times as much garbage.
	text.Write(head)
	if _, err := io.Copy(&text, io.LimitReader(r.Body, framing.MaxSize+1-int64(n))); err != nil {
		release()
		return p, nil, err
	}
	if text.Len() > framing.MaxSize {
		return RejectOversized(int64(text.Len()), text.String()), release, nil
	}
	return framing.Frame{Text: text.String()}, release, nil
}

// readUpTo is io.ReadFull for which only a broken body is an error, not a short one.
func readUpTo(r io.Reader, buf []byte) (n int, err error) {
	for n < len(buf) && err == nil {
		var more int
		more, err = r.Read(buf[n:])
		n += more
	}
	if err == io.EOF {
		err = nil
	}
	return n, err
}

// RejectOversized returns the frame for an oversized input. The rest is not read, so the digest covers only head.
func RejectOversized(size int64, head string) framing.Frame {
	sum := sha256.Sum256([]byte(head[:min(len(head), protocol.SampleSize)]))
	return framing.Frame{Rejection: &framing.Rejection{Cause: framing.ErrTooLarge, Size: size, Sum: sum[:]}}
}
