package filetail

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/framing"
	"github.com/agentaudit/agentaudit/internal/format/framing/container"
	"github.com/agentaudit/agentaudit/internal/platform/textfile"
)

const (
	// chunkSize is the target size of a chunk, unless an input is longer.
	chunkSize = 64 << 10
	// maxChunk is enough of an oversized line for the framing to reject it.
	maxChunk = framing.MaxSize + 16
)

// A chunk is whole inputs at an offset in a text.
type chunk struct {
	text   []byte
	offset int64
	// unreadable is set if text is to be recorded as one unreadable input.
	unreadable error
}

// splitChunks splits data, which starts at p, and returns the position after the last chunk.
// With flush, an incomplete last input is a chunk too.
func splitChunks(format *format.Format, data []byte, p position, atEOF, flush bool) (chunks []chunk, next position) {
	for len(data) > 0 {
		size := measureChunk(format, data, atEOF)
		if size == 0 && flush {
			size = len(data)
		} else if size == 0 {
			break
		}
		skipped := 0
		if p.InLongLine {
			// The line's start is already recorded as unreadable.
			skipped = cmp.Or(container.MeasureEntry(data[:size]), size)
		}
		if skipped < size {
			chunks = append(chunks, chunk{text: data[skipped:size], offset: p.Offset + int64(skipped)})
		}
		p.Offset, p.InLongLine = p.Offset+int64(size), size == maxChunk && data[size-1] != '\n'
		data = data[size:]
	}
	return chunks, p
}

// measureChunk returns the size of data's first chunk, or 0 if its first input is incomplete.
func measureChunk(format *format.Format, data []byte, atEOF bool) (size int) {
	split := format.Split
	if split == nil {
		split = splitCompleteLine
	}
	for size < min(chunkSize, len(data)) {
		// The end of a growing file does not end an input of several lines.
		more, _, err := split(data[size:], atEOF && format.Split == nil)
		if err != nil || more == 0 {
			break
		}
		// An id depends on where its chunk begins within a line, so such boundaries must not vary.
		if size += more; data[size-1] != '\n' {
			break
		}
	}
	if size > maxChunk || size == 0 && len(data) >= maxChunk {
		return maxChunk
	}
	return size
}

// splitCompleteLine accepts a last line without a newline only if it is valid JSON, and so complete.
func splitCompleteLine(data []byte, atEOF bool) (int, []byte, error) {
	n := container.MeasureEntry(data)
	if n == 0 && atEOF && bytes.HasSuffix(data, []byte("}")) && json.Valid(bytes.TrimPrefix(data, []byte(textfile.BOM))) {
		n = len(data)
	}
	return n, nil, nil
}

// listLineOffsets returns the offset of each line of a chunk.
func listLineOffsets(chunk []byte) []int {
	starts := []int{0}
	for line := range bytes.Lines(chunk) {
		starts = append(starts, starts[len(starts)-1]+len(line))
	}
	return starts
}
