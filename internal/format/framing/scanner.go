package framing

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"slices"
	"sync"

	"github.com/agentaudit/agentaudit/internal/platform/textfile"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

// A read is for at least minRead bytes. maxRead bounds what is read ahead of a frame.
const minRead, maxRead = 32 << 10, 256 << 10

// maxRetainedBuffer is the largest buffer that outlives its frame, and so the memory reserved for it.
const maxRetainedBuffer = 3 << 20

// A scanner accumulates frames, and keeps only the hash of an oversized one.
type scanner struct {
	in    io.Reader
	yield func(Frame, error) bool
	err   error
	done  bool

	// buf[from:pos] is the current frame, and what follows is the window.
	buf         []byte
	from, pos   int
	line, start int
	size        int64
	overflow    hash.Hash
}

var scannerPool = sync.Pool{New: func() any { return new(scanner) }}

// newScanner returns a pooled scanner that is valid until finish.
func newScanner(r io.Reader, yield func(Frame, error) bool) *scanner {
	c := scannerPool.Get().(*scanner)
	c.in, c.yield, c.line = r, yield, 1
	return c
}

// fill reads until the window has n bytes or the stream has ended.
func (c *scanner) fill(n int) {
	for len(c.buf)-c.pos < n && c.err == nil {
		if c.from > 0 {
			c.buf, c.from, c.pos = append(c.buf[:0], c.buf[c.from:]...), 0, c.pos-c.from
		}
		if cap(c.buf)-len(c.buf) < minRead {
			c.buf = slices.Grow(c.buf, minRead+min(len(c.buf), MaxSize-len(c.buf)+maxRead))
		}
		var more int
		more, c.err = c.in.Read(c.buf[len(c.buf):min(cap(c.buf), len(c.buf)+maxRead)])
		c.buf = c.buf[:len(c.buf)+more]
	}
}

// window returns the buffered bytes, and none at the stream's end.
func (c *scanner) window() []byte {
	c.fill(1)
	return c.buf[c.pos:]
}

// peek returns up to n of the next bytes.
func (c *scanner) peek(n int) []byte {
	c.fill(n)
	return c.buf[c.pos:min(c.pos+n, len(c.buf))]
}

// discard drops w, the start of the window, between frames.
func (c *scanner) discard(w []byte) {
	c.line += bytes.Count(w, []byte{'\n'})
	c.pos += len(w)
	c.from = c.pos
}

// skip drops white space, byte order marks and the separators, and
// reports whether anything follows.
func (c *scanner) skip(separators string) bool {
	for w := c.window(); len(w) > 0; w = c.window() {
		if blank := len(w) - len(bytes.TrimLeft(w, " \t\r\n"+separators)); blank > 0 {
			c.discard(w[:blank])
		} else if w[0] == 0xef && string(c.peek(3)) == textfile.BOM {
			c.discard(c.peek(3))
		} else {
			c.start = c.line
			return true
		}
	}
	return false
}

// consume moves w, the start of the window, into the frame.
func (c *scanner) consume(w []byte) {
	c.line += bytes.Count(w, []byte{'\n'})
	c.pos, c.size = c.pos+len(w), c.size+int64(len(w))
	// Two bytes of slack, for the line end.
	if c.overflow == nil && c.size > MaxSize+2 {
		c.overflow = sha256.New()
	}
	if c.overflow != nil {
		c.overflow.Write(c.buf[c.from:c.pos])
		c.from = c.pos
	}
}

func (c *scanner) scanLine() bool {
	for w := c.window(); len(w) > 0; w = c.window() {
		if end := bytes.IndexByte(w, '\n'); end >= 0 {
			c.consume(w[:end+1])
			return c.emit()
		}
		c.consume(w)
	}
	return c.emitLast()
}

// emitLast yields the unterminated last frame, unless reading failed.
func (c *scanner) emitLast() bool { return errors.Is(c.err, io.EOF) && c.emit() }

func (c *scanner) emit() bool {
	text := c.buf[c.from:c.pos]
	p := Frame{Text: jsonvalue.Trim(string(text)), Line: c.start}
	if c.overflow != nil {
		p.Rejection = &Rejection{ErrTooLarge, c.size, c.overflow.Sum(nil)}
	} else if len(p.Text) > MaxSize {
		sum := sha256.Sum256(text)
		p.Text, p.Rejection = "", &Rejection{ErrTooLarge, c.size, sum[:]}
	}
	if cap(c.buf) > maxRetainedBuffer {
		c.buf, c.pos = slices.Clone(c.buf[c.pos:]), 0
	}
	c.from, c.size, c.overflow = c.pos, 0, nil
	c.done = !c.yield(p, nil)
	return !c.done
}

func (c *scanner) finish() {
	if !c.done && c.err != nil && !errors.Is(c.err, io.EOF) {
		c.yield(Frame{Line: c.line}, c.err)
	}
	if cap(c.buf) <= maxRetainedBuffer {
		*c = scanner{buf: c.buf[:0]}
		scannerPool.Put(c)
	}
}
