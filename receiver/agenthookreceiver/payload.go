package agenthookreceiver

import (
	"io"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/text/transform"

	"github.com/agentaudit/agentaudit/internal/collector/admission"
	"github.com/agentaudit/agentaudit/internal/format/framing"
	"github.com/agentaudit/agentaudit/internal/hook/jsonsummary"
	"github.com/agentaudit/agentaudit/internal/hook/protocol"
	"github.com/agentaudit/agentaudit/internal/platform/textfile"
)

// maxSummarizedSize bounds how much more of an oversized body is read for its summary.
const maxSummarizedSize = 8 * framing.MaxSize

// readPayload returns a request's payload as UTF-8. For an oversized payload, the frame has a Rejection and its
// Text is the summary.
func readPayload(w http.ResponseWriter, r *http.Request) (frame framing.Frame, release func(), err error) {
	var summary jsonsummary.Writer
	if r.ContentLength < 0 || r.ContentLength > framing.MaxSize {
		r.Body = struct {
			io.Reader
			io.Closer
		}{io.TeeReader(r.Body, transform.NewWriter(&summary, textfile.NewDecoder())), r.Body}
	}
	if frame, release, err = admission.ReadPayload(w, r); err != nil {
		return frame, nil, err
	}
	switch oversized := r.Header.Get(protocol.HeaderOversized); {
	case frame.Rejection != nil:
		release() // The body is no longer buffered, so other requests need not wait for the scan.
		release = func() {}
		if summary.IsOpen() {
			// An incomplete body is also rejected, with a shorter summary.
			_, _ = io.CopyN(io.Discard, r.Body, maxSummarizedSize)
		}
		frame.Text = string(summary.Finish())
	case oversized != "":
		// An invalid header still produces an unreadable record.
		size, _ := strconv.ParseInt(oversized, 10, 64)
		body := frame.Text
		frame = admission.RejectOversized(size, body)
		frame.Text = body[min(len(body), protocol.SampleSize):]
	case !strings.HasPrefix(frame.Text, "{"): // Decoding would copy every large payload.
		frame.Text, _, _ = transform.String(textfile.NewDecoder(), frame.Text) // Invalid UTF-16 becomes U+FFFD.
	}
	return frame, release, nil
}
