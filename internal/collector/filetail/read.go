package filetail

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"go.uber.org/zap"

	"github.com/agentaudit/agentaudit/internal/collector/server"
	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/framing"
	"github.com/agentaudit/agentaudit/internal/pipeline"
)

const (
	// blockSize is how much is read at a time, unless an input is longer.
	blockSize = 8 << 20
	// maxReadPerPoll keeps a plain file's backlog from delaying the other files.
	maxReadPerPoll = 64 << 20
)

var (
	errGzipTruncated = errors.New("the gzip file broke off in this line: it is read again if it grows")
	errGzipCorrupt   = errors.New("the gzip file is corrupt: the rest of it cannot be read")
)

// readFile commits the inputs after the file's position, and reports whether it
// stopped at maxReadPerPoll. With finished, an incomplete last input is committed too.
func (t *tail) readFile(ctx context.Context, f *logFile, finished bool) (backlog bool) {
	p, compressed := f.position, f.isGzip()
	if compressed && p.GzipSize == f.info.Size() {
		f.pending = false
		return false
	}
	// An input of several lines has no terminator, so a settled file ends it.
	finished = finished || compressed || t.format.Split != nil && f.isSettled()
	start := p.Offset
	tailSample, _ := f.readBefore(start) // holdsText below detects a truncation.
	text, readErr := f.openText(start)
	var buffer []byte
	for more := true; more; more = readErr == nil {
		if !compressed && p.Offset-start >= maxReadPerPoll {
			return true
		}
		if readErr == nil {
			size := int64(blockSize)
			if !compressed {
				size = min(size, max(f.info.Size()-p.Offset, 0)+1)
			}
			buffer, readErr = appendBlock(buffer, text, min(max(int(size), len(buffer)), maxChunk-len(buffer)))
		}
		atEOF := errors.Is(readErr, io.EOF)
		chunks, next := splitChunks(t.format, buffer, *p, atEOF, atEOF && finished)
		consumed := int(next.Offset - p.Offset)
		if compressed && readErr != nil && !atEOF {
			cause := errGzipCorrupt
			if errors.Is(readErr, io.ErrUnexpectedEOF) {
				cause = errGzipTruncated
			}
			t.feed.set.Logger.Warn("Cannot read a gzip file to its end", zap.String("path", f.path), zap.Error(readErr))
			chunks = append(chunks, chunk{text: buffer[consumed:], offset: next.Offset, unreadable: cause})
		}
		// After a truncation the buffer holds another text. The next poll starts over.
		if !compressed && !f.holdsText(p) || !t.commitChunks(ctx, chunks, p.TextID) {
			return false
		}
		tailSample = getSuffix(append(tailSample, getSuffix(buffer[:consumed])...))
		p.Offset, p.InLongLine, p.TailSum = next.Offset, next.InLongLine, hashBytes(tailSample)
		buffer = buffer[:copy(buffer, buffer[consumed:])]
	}
	if compressed {
		p.GzipSize = f.info.Size()
	} else if !errors.Is(readErr, io.EOF) {
		t.feed.set.Logger.Error("Cannot read a tailed file", zap.Error(readErr))
		return false
	}
	f.pending = !compressed && t.format.Split != nil && len(buffer) > 0
	return false
}

func getSuffix(text []byte) []byte { return text[max(0, len(text)-sampleSize):] }

// appendBlock reads size bytes, or up to the first error.
func appendBlock(buffer []byte, text io.Reader, size int) (_ []byte, err error) {
	buffer = slices.Grow(buffer, size)
	for end := len(buffer) + size; len(buffer) < end && err == nil; {
		var n int
		n, err = text.Read(buffer[len(buffer):end])
		buffer = buffer[:len(buffer)+n]
	}
	return buffer, err
}

// commitChunks reports whether all chunks were committed before ctx was done.
func (t *tail) commitChunks(ctx context.Context, chunks []chunk, textID string) bool {
	origin := pipeline.Origin{Transport: "file", Sender: cmp.Or(t.files.Sender, "file")}
	emptyBatch := t.feed.NewBatch(t.format, origin.Transport, textID)

	var batches []func() format.Batch
	from, lines, size := 0, 0, 0
	for i, c := range chunks {
		lines, size = lines+bytes.Count(c.text, []byte("\n")), size+len(c.text)
		if server.IsBatchFull(lines, size) || i == len(chunks)-1 {
			part := chunks[from : i+1]
			batches = append(batches, func() format.Batch {
				batch := emptyBatch
				for _, c := range part {
					t.addChunk(&batch, c, textID)
				}
				return batch
			})
			from, lines, size = i+1, 0, 0
		}
	}
	return t.feed.commitInOrder(ctx, origin, batches)
}

// addChunk derives each input's id from textID, its offset and its text. None of them
// depends on chunk boundaries, so an input that is read again keeps its id.
func (t *tail) addChunk(batch *format.Batch, c chunk, textID string) {
	starts := listLineOffsets(c.text)
	var seed []byte
	line := 0
	frames := t.format.Frame(bytes.NewReader(c.text))
	if c.unreadable != nil {
		frames = framing.YieldRejection(c.text, c.unreadable)
	}
	for frame, err := range frames {
		if err != nil {
			frame.Line, frame.Rejection = max(frame.Line, 1), &framing.Rejection{Cause: err, Size: int64(len(c.text)), Sum: hashBytes(c.text)}
		}
		// Inputs that share a line are chained.
		if frame.Line != line {
			line = frame.Line
			seed = binary.BigEndian.AppendUint64([]byte(textID), uint64(c.offset)+uint64(starts[min(line, len(starts))-1]))
		}
		var input format.RawInput
		input, seed = format.NewHashedInput(frame, seed)
		batch.Inputs = append(batch.Inputs, input)
	}
}
