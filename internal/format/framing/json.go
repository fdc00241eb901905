package framing

import (
	"bytes"
	"io"
	"iter"
)

// SplitJSON yields the objects of a stream that holds them a line each, indented over
// several lines, or in arrays. It does not parse them, so a malformed one is a frame
// like any other and does not affect the next. So is a line of plain text.
func SplitJSON(r io.Reader) iter.Seq2[Frame, error] {
	return func(yield func(Frame, error) bool) {
		c := newScanner(r, yield)
		for more := true; more && c.skip(""); {
			switch first := c.window()[0]; {
			case first == '[' && c.opensArray():
				more = c.scanArray()
			case first == '{' && c.opensBlock():
				more = c.scanValue()
			default:
				more = c.scanLine()
			}
		}
		c.finish()
	}
}

// opensArray tells an array of objects from a text line such as "[info] ready".
func (c *scanner) opensArray() bool {
	rest := bytes.TrimLeft(c.peek(64)[1:], " \t\r\n")
	return len(rest) == 0 || bytes.IndexByte([]byte(`{]"`), rest[0]) >= 0 || bytes.HasPrefix(rest, []byte("null"))
}

// opensBlock tells an indented object from one that was truncated after its brace.
func (c *scanner) opensBlock() bool {
	if w := c.window(); len(w) > 1 && w[1] == '"' {
		return false
	}
	rest := bytes.TrimLeft(c.peek(64)[1:], " \t\r")
	return len(rest) > 0 && rest[0] == '\n' && !bytes.HasPrefix(rest, []byte("\n{"))
}

func (c *scanner) scanArray() bool {
	c.discard(c.window()[:1])
	for c.skip(",") {
		if w := c.window(); w[0] == ']' {
			c.discard(w[:1])
			return true
		}
		if !c.scanValue() {
			return false
		}
	}
	return false
}

// scanValue consumes one value by matching its brackets. A string does not span
// lines, and a brace at the start of a line opens a new value unless a list
// expects one: both keep damage local.
func (c *scanner) scanValue() bool {
	var (
		depth             int
		inString, escaped bool
		lineStart         bool
		previous          byte
	)
	for w := c.window(); len(w) > 0; w = c.window() {
		lineEnd := -1
		for i := 0; i < len(w); i++ {
			if inString && !escaped {
				if lineEnd < i {
					lineEnd = i + indexOrLength(w[i:], '\n')
				}
				if i += countStringBytes(w[i:lineEnd]); i == len(w) {
					break
				}
			}
			b := w[i]
			if inString {
				inString = b != '\n' && (escaped || b != '"')
				escaped = !escaped && b == '\\'
				lineStart = b == '\n'
				continue
			}
			end := -1
			switch b {
			case '"':
				inString, escaped = true, false
			case '{', '[':
				if depth++; lineStart && previous != 0 && previous != '[' && previous != ',' && previous != ':' {
					end = i
				}
			case '}', ']':
				if depth--; depth == 0 || previous == 0 {
					end = i + 1
				} else if depth < 0 {
					end = i
				}
			case ',':
				if depth == 0 {
					end = i
				}
			}
			if end >= 0 {
				c.consume(w[:end])
				return c.emit()
			}
			if lineStart = b == '\n'; b > ' ' {
				previous = b
			}
		}
		c.consume(w)
	}
	return c.emitLast()
}

// countStringBytes counts bytes that surely do not end a string, and leave no escape open.
func countStringBytes(w []byte) int {
	for from := 0; ; {
		end := from + indexOrLength(w[from:], '"')
		run := end
		for run > from && w[run-1] == '\\' {
			run--
		}
		open := (end - run) % 2
		if open == 0 || end == len(w) {
			return end - open
		}
		from = end + 1
	}
}

func indexOrLength(w []byte, b byte) int {
	if i := bytes.IndexByte(w, b); i >= 0 {
		return i
	}
	return len(w)
}
