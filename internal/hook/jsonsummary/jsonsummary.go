// Package jsonsummary reduces a JSON stream of any size and depth to a small document
// with the same outer structure, so that a rejected payload can still be identified.
//
// Each nested value has a size limit of its own, so a large one cannot displace the
// members that follow it. The hook program links this package, which therefore does not
// use encoding/json. It does not validate: a summary of invalid JSON may be invalid.
package jsonsummary

import "bytes"

// Omitted is the string that replaces a long string or a deep container, and that
// ends a container which lacks some of its members.
const Omitted = "agentaudit.omitted"

const maxStringSize = 1 << 10

// containerLimits has the size in bytes at which a container is truncated, by depth.
var containerLimits = [...]int{256 << 10, 48 << 10, 12 << 10, 3 << 10}

// A Writer summarizes the first object or array that is written to it.
type Writer struct {
	out  []byte
	open []container
	// skippedDepth counts the open containers whose content is discarded.
	skippedDepth      int
	inString, escaped bool
	stringStart       int
}

// A container holds offsets into Writer.out.
type container struct {
	start int
	// membersEnd is the end of its last complete member, or of its opening bracket.
	membersEnd int
}

// Write implements io.Writer, and never fails.
func (w *Writer) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0 && (len(w.open) > 0 || len(w.out) == 0); {
		if w.inString {
			rest = w.scanString(rest)
		} else {
			w.scanByte(rest[0])
			rest = rest[1:]
		}
	}
	return len(p), nil
}

// IsOpen reports whether the input so far has started a container and not ended it.
func (w *Writer) IsOpen() bool { return len(w.open) > 0 }

// Finish closes the containers that the input left open, and returns the summary.
// It is empty if the input had no container.
func (w *Writer) Finish() []byte {
	for len(w.open) > 0 {
		w.truncateContainer()
	}
	return w.out
}

func (w *Writer) scanByte(c byte) {
	opens, closes := c == '{' || c == '[', c == '}' || c == ']'
	switch {
	case len(w.open) == 0 && !opens, c == ' ', c == '\n', c == '\r', c == '\t':
	case w.skippedDepth > 0:
		if w.inString = c == '"'; opens {
			w.skippedDepth++
		} else if closes {
			w.skippedDepth--
		}
	case closes:
		w.out = append(w.out, c)
		w.popContainer()
	case len(w.open) > 0 && len(w.out)-w.open[len(w.open)-1].start > containerLimits[len(w.open)-1]:
		if c == ',' {
			w.endMember()
		}
		w.truncateContainer()
		w.skippedDepth = 1
		w.scanByte(c)
	case opens && len(w.open) == len(containerLimits):
		w.out = append(w.out, `"`+Omitted+`"`...)
		w.skippedDepth = 1
	default:
		switch {
		case opens:
			w.open = append(w.open, container{start: len(w.out), membersEnd: len(w.out) + 1})
		case c == ',':
			w.endMember()
		case c == '"':
			w.inString, w.stringStart = true, len(w.out)+1
		}
		w.out = append(w.out, c)
	}
}

// scanString consumes p through the end of the open string, and returns the remainder.
func (w *Writer) scanString(p []byte) []byte {
	var end int
	end, w.escaped = FindClosingQuote(p, w.escaped)
	w.inString = end == len(p)
	if w.skippedDepth == 0 {
		w.out = append(w.out, p[:min(end, w.stringStart+maxStringSize+1-len(w.out))]...)
		if !w.inString {
			if len(w.out)-w.stringStart > maxStringSize {
				w.out = append(w.out[:w.stringStart], Omitted...)
			}
			w.out = append(w.out, '"')
		}
	}
	return p[min(end+1, len(p)):]
}

// FindClosingQuote returns the index of the first unescaped quote in a part of a JSON
// string, or len(p). escaped says that p starts inside an escape, and escapeOpen that it ends so.
func FindClosingQuote(p []byte, escaped bool) (index int, escapeOpen bool) {
	if escaped {
		index = 1
	}
	for ; index < len(p); index++ {
		start := index
		if offset := bytes.IndexByte(p[start:], '"'); offset >= 0 {
			index += offset
		} else {
			index = len(p)
		}
		backslashCount := index - start - len(bytes.TrimRight(p[start:index], `\`))
		if odd := backslashCount%2 == 1; !odd || index == len(p) {
			return index, odd
		}
	}
	return len(p), index > len(p)
}

func (w *Writer) endMember() {
	if len(w.open) > 0 {
		w.open[len(w.open)-1].membersEnd = len(w.out)
	}
}

func (w *Writer) popContainer() {
	w.open = w.open[:len(w.open)-1]
	w.endMember()
}

// truncateContainer closes the innermost container after its last complete member.
func (w *Writer) truncateContainer() {
	c := w.open[len(w.open)-1]
	if w.out = w.out[:c.membersEnd]; c.membersEnd > c.start+1 {
		w.out = append(w.out, ',')
	}
	if w.out[c.start] == '{' {
		w.out = append(w.out, `"`+Omitted+`":null}`...)
	} else {
		w.out = append(w.out, `"`+Omitted+`"]`...)
	}
	w.popContainer()
}
