package framing

import (
	"bytes"
	"io"
	"iter"
)

// SplitXML yields each element with the name, however the stream is indented, and
// whether or not a root element with the name's plural holds them. It does not
// parse them, so a malformed one does not affect the next.
func SplitXML(r io.Reader, name string) iter.Seq2[Frame, error] {
	return func(yield func(Frame, error) bool) {
		c := newScanner(r, yield)
		for more := true; more && c.skip(""); {
			switch {
			case c.window()[0] != '<':
				more = c.scanLine()
			case c.hasPrefix("<?"), c.hasPrefix("<" + name + "s"), c.hasPrefix("</" + name + "s"):
				c.skipTag()
			default:
				more = c.scanElement(name)
			}
		}
		c.finish()
	}
}

func (c *scanner) hasPrefix(text string) bool { return string(c.peek(len(text))) == text }

func (c *scanner) skipTag() {
	for w := c.window(); len(w) > 0; w = c.window() {
		if end := bytes.IndexByte(w, '>'); end >= 0 {
			c.discard(w[:end+1])
			return
		}
		c.discard(w)
	}
}

// scanElement consumes input up to the element's end, or up to the start of the next.
func (c *scanner) scanElement(name string) bool {
	end, spaced, bare := "</"+name+">", "<"+name+" ", "<"+name+">"
	c.consume(c.window()[:1])
	for w := c.window(); len(w) > 0; w = c.window() {
		switch tag := bytes.IndexByte(w, '<'); {
		case tag < 0:
			c.consume(w)
		case tag > 0:
			c.consume(w[:tag])
		case c.hasPrefix(end):
			c.consume(c.peek(len(end)))
			return c.emit()
		case c.hasPrefix(spaced), c.hasPrefix(bare):
			return c.emit()
		default:
			c.consume(c.window()[:1])
		}
	}
	return c.emitLast()
}
