package admission

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/agentaudit/agentaudit/internal/format/framing"
)

// A StreamReader reads a request with many inputs, and reserves more memory when one is large.
type StreamReader struct {
	ctx          context.Context
	body         io.Reader
	control      *http.ResponseController
	maxInputSize int64
	hasDeadline  bool
	// batchSize is the number of bytes read since EndBatch.
	batchSize int
	// releaseLarge is set while the batch holds a lease on largePool.
	release, releaseLarge func()
}

// NewStreamReader reserves the memory for reading r. hasDeadline is false for an
// import, which may come through a pipe at any rate. The caller must call Close.
func NewStreamReader(w http.ResponseWriter, r *http.Request, hasDeadline bool) (s *StreamReader, err error) {
	s = &StreamReader{ctx: r.Context(), body: r.Body, control: http.NewResponseController(w), maxInputSize: framing.MaxSize, hasDeadline: hasDeadline}
	if r.ContentLength >= 0 {
		s.maxInputSize = min(s.maxInputSize, r.ContentLength)
	}
	if err := reserveWindow(s.ctx); err != nil {
		return nil, err
	}
	if s.release, err = streamPool.reserve(s.ctx, textCopyCount*min(s.maxInputSize, 2*largeBodySize)); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *StreamReader) Read(p []byte) (n int, err error) {
	if s.batchSize == 0 && s.hasDeadline {
		// One deadline per batch, so that a slow sender cannot hold memory for long.
		_ = s.control.SetReadDeadline(time.Now().Add(3 * ReadTimeout))
	}
	if s.batchSize > 2*largeBodySize && s.releaseLarge == nil {
		if s.releaseLarge, err = largePool.reserve(s.ctx, textCopyCount*s.maxInputSize); err != nil {
			return 0, err
		}
	}
	n, err = s.body.Read(p)
	s.batchSize += n
	return n, err
}

// HoldsLargeLease reports whether the current batch holds memory that other requests may wait for.
func (s *StreamReader) HoldsLargeLease() bool { return s.releaseLarge != nil }

// EndBatch releases the current batch's memory.
func (s *StreamReader) EndBatch() {
	if s.releaseLarge != nil {
		s.releaseLarge()
	}
	s.batchSize, s.releaseLarge = 0, nil
}

// Close releases all of the reader's memory.
func (s *StreamReader) Close() {
	s.EndBatch()
	s.release()
}
