// Package container reads a program's output as container runtimes and log daemons
// store it: in CRI's files, in Docker's json-file, or behind a syslog header, a
// container's name or the time that "logs --timestamps" adds.
package container

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"regexp"
	"strings"

	"github.com/agentaudit/agentaudit/internal/format/framing"
	"github.com/agentaudit/agentaudit/internal/platform/textfile"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

const (
	// headSize is enough of a line to tell how it is wrapped.
	headSize = 1024
	// dockerPart is where Docker cuts a line, and lineSize holds that much all escaped.
	dockerPart = 16 << 10
	lineSize   = 8 * dockerPart
	// maxHeld bounds what one stream may write while the other's line is unfinished.
	maxHeld = 1 << 20

	stamp = `\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+)`
)

var (
	cri   = regexp.MustCompile(`^` + stamp + ` (stdout|stderr) ([FP])(?: |\r?\n|$)`)
	timed = regexp.MustCompile(`^(` + stamp + ` )(?:[{\[]|` + stamp + `|` + textStart + `)`)
	// bare matches the start of a stream that is not wrapped, unless it is Docker's.
	bare   = regexp.MustCompile(`^\x{feff}?\s*(?:\{|\[\s*[{\]]|<\?xml|<Events|` + textStart + `)`)
	docker = []byte(`{"log":"`)
)

// A part is one stored line. Runtimes cut a long line into several.
type part struct {
	text []byte
	// host is set where a syslog header names one.
	host            []byte
	stderr, partial bool
}

// parse returns a line that is not wrapped as it is.
func parse(line []byte) part {
	line = bytes.TrimPrefix(line, []byte(textfile.BOM))
	if bytes.HasPrefix(line, docker) {
		if v, err := jsonvalue.Parse(string(line)); err == nil {
			text, ended := strings.CutSuffix(v.Get("log").Str(), "\n")
			// Log shippers use this shape too, for whole lines without their ends.
			return part{text: []byte(text + "\n"), stderr: v.Get("stream").Str() == "stderr", partial: !ended && len(text) >= dockerPart}
		}
		return part{text: line}
	}
	// Most lines that are not wrapped need no pattern: every prefix starts with a word and a space.
	head := line[:min(len(line), headSize)]
	if end := bytes.IndexAny(head, " \t{"); end <= 0 || head[end] != ' ' {
		return part{text: line}
	}
	if m := cri.FindSubmatch(head); m != nil {
		return part{text: line[len(m[0]):], stderr: string(m[1]) == "stderr", partial: m[2][0] == 'P'}
	}
	text, host := cutPrefix(line)
	if m := timed.FindSubmatch(text[:min(len(text), headSize)]); m != nil {
		text = text[len(m[1]):]
	}
	return part{text: text, host: host}
}

// UnwrapLine returns the program's own text in one stored line, and the host that
// its syslog header names, if any. Unlike Frame it joins no parts.
func UnwrapLine(line string) (text, host string) {
	p := parse([]byte(line))
	return jsonvalue.Trim(string(p.text)), string(p.host)
}

// MeasureEntry returns the length of data's first line, with those that continue it, and
// 0 if it has not ended.
func MeasureEntry(data []byte) (n int) {
	var stdoutOpen, stderrOpen bool
	for line := range bytes.Lines(data) {
		if line[len(line)-1] != '\n' {
			break
		}
		if p := parse(line); p.stderr {
			stderrOpen = p.partial
		} else {
			stdoutOpen = p.partial
		}
		if n += len(line); !stdoutOpen && !stderrOpen {
			return n
		}
	}
	return 0
}

// Frame gives next the program's own output. A stream that starts with a bare input is passed as it is.
func Frame(next framing.SplitFunc) framing.SplitFunc {
	return func(r io.Reader) iter.Seq2[framing.Frame, error] {
		return func(yield func(framing.Frame, error) bool) {
			peeked := bufio.NewReaderSize(r, headSize)
			head, err := peeked.Peek(headSize)
			if err != nil && !errors.Is(err, io.EOF) {
				yield(framing.Frame{Line: 1}, err)
			} else if !bare.Match(head) || bytes.HasPrefix(bytes.TrimPrefix(head, []byte(textfile.BOM)), docker) {
				next(&reader{in: bufio.NewReaderSize(peeked, lineSize)})(yield)
			} else {
				next(peeked)(yield)
			}
		}
	}
}

// A reader unwraps lines and joins their parts. Blank lines stand for the parts
// that were joined, so that later lines keep their numbers.
type reader struct {
	in  *bufio.Reader
	err error
	// held takes the other stream's output while out's line is open.
	out, held bytes.Buffer
	// stderr says whose the open line is.
	open, stderr bool
	joined       int
	// long is set inside a stored line that is longer than the buffer.
	long *part
}

func (r *reader) Read(p []byte) (int, error) {
	for r.out.Len() == 0 {
		if r.err != nil {
			return 0, r.err
		}
		r.next()
	}
	return r.out.Read(p)
}

func (r *reader) next() {
	line, err := r.in.ReadSlice('\n')
	p := part{text: line}
	if r.long != nil {
		p.stderr, p.partial = r.long.stderr, r.long.partial
	} else {
		p = parse(line)
	}
	if r.long = nil; errors.Is(err, bufio.ErrBufferFull) {
		r.long = &part{stderr: p.stderr, partial: p.partial}
		p.partial = true
	} else if r.err = err; p.partial {
		r.joined++
		p.text = bytes.TrimSuffix(bytes.TrimSuffix(p.text, []byte("\n")), []byte("\r"))
	} else if err == nil && !bytes.HasSuffix(p.text, []byte("\n")) {
		p.text = []byte("\n") // An empty line.
	}

	if r.open && p.stderr != r.stderr {
		r.held.Write(p.text)
		if r.held.Len() > maxHeld || errors.Is(r.err, io.EOF) {
			r.out.WriteByte('\n')
			r.release()
		}
		return
	}
	r.out.Write(p.text)
	if r.open, r.stderr = p.partial, p.stderr; errors.Is(r.err, io.EOF) && r.held.Len() > 0 {
		r.out.WriteByte('\n')
		r.release()
	} else if !r.open && r.err == nil {
		r.release()
	}
}

// release follows a line that has ended with what was held meanwhile.
func (r *reader) release() {
	r.open, r.stderr = r.held.Len() > 0 && !bytes.HasSuffix(r.held.Bytes(), []byte("\n")), !r.stderr
	_, _ = r.held.WriteTo(&r.out) // A buffer takes all.
	for ; !r.open && r.joined > 0; r.joined-- {
		r.out.WriteByte('\n')
	}
}
