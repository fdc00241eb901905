package auditd

import (
	"bytes"
	"io"
	"iter"
	"strings"

	"github.com/agentaudit/agentaudit/internal/format/framing"
	"github.com/agentaudit/agentaudit/internal/format/framing/container"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

const (
	// An event without a terminating line is closed after this many unrelated lines: callWindow if it has a
	// SYSCALL line, otherwise messageWindow.
	callWindow    = 2048
	messageWindow = 64
	// maxBufferedBytes and maxBufferedLines limit the lines queued behind an open event. An exec's arguments are
	// at most 6 MiB, or 12 MiB in hex.
	maxBufferedBytes = 16 << 20
	maxBufferedLines = 16 << 10
)

// An eventGroup buffers the lines of one event.
type eventGroup struct {
	eventKey
	lines     []string
	start     int
	rejection *framing.Rejection
	// lastLineNumber is the grouper's lineCount at the group's most recent line.
	lastLineNumber, size int
	hasSyscall, closed   bool
}

// An eventGrouper groups interleaved lines and returns events in the order of their first lines.
type eventGrouper struct {
	open                         map[eventKey]*eventGroup
	queue                        []*eventGroup
	lineCount                    int
	bufferedBytes, bufferedLines int
}

func (g *eventGrouper) addLine(frame framing.Frame) {
	l, ok := parseLine(frame.Text)
	if !ok && frame.Rejection == nil && isSeparator(frame.Text) {
		return
	}
	e := g.open[l.eventKey]
	if !ok || e == nil {
		// PROCTITLE already closed the event. An audit plugin's stream appends EOE after it.
		if ok && l.kind == "EOE" {
			return
		}
		e = &eventGroup{eventKey: l.eventKey, lines: make([]string, 0, 5), start: frame.Line, rejection: frame.Rejection}
		g.queue = append(g.queue, e)
		if ok {
			if g.open == nil {
				g.open = map[eventKey]*eventGroup{}
			}
			g.open[l.eventKey] = e
		}
	}
	g.lineCount++
	g.bufferedBytes, g.bufferedLines = g.bufferedBytes+len(frame.Text), g.bufferedLines+1
	e.lines, e.size, e.lastLineNumber = append(e.lines, frame.Text), e.size+len(frame.Text), g.lineCount
	e.hasSyscall = e.hasSyscall || l.kind == "SYSCALL"
	if !ok || l.isLastLine() {
		g.closeGroup(e)
	}
}

// isSeparator reports whether line is blank or an event separator from ausearch or journalctl.
func isSeparator(line string) bool {
	text, _ := container.UnwrapLine(line)
	return text == "" || text == "----" || strings.HasPrefix(text, "time->")
}

func (g *eventGrouper) closeGroup(e *eventGroup) {
	if e.closed = true; g.open[e.eventKey] == e {
		delete(g.open, e.eventKey)
	}
}

// popCompleted dequeues the oldest event if it is complete, or returns nil.
func (g *eventGrouper) popCompleted(atEnd bool) *eventGroup {
	if len(g.queue) == 0 {
		return nil
	}
	e, window := g.queue[0], messageWindow
	if e.hasSyscall {
		window = callWindow
	}
	if !e.closed && !atEnd && g.lineCount-e.lastLineNumber < window && g.bufferedBytes <= maxBufferedBytes && g.bufferedLines <= maxBufferedLines {
		return nil
	}
	g.closeGroup(e)
	g.queue[0], g.queue = nil, g.queue[1:]
	g.bufferedBytes, g.bufferedLines = g.bufferedBytes-e.size, g.bufferedLines-len(e.lines)
	return e
}

// frameEvents yields the lines of each event as one frame.
func frameEvents(r io.Reader) iter.Seq2[framing.Frame, error] {
	return func(yield func(framing.Frame, error) bool) {
		var g eventGrouper
		flushCompleted := func(atEnd bool) bool {
			for e := g.popCompleted(atEnd); e != nil; e = g.popCompleted(atEnd) {
				if !yield(framing.Frame{Text: strings.Join(e.lines, "\n"), Line: e.start, Rejection: e.rejection}, nil) {
					return false
				}
			}
			return true
		}
		for frame, err := range framing.SplitLines(r) {
			if err != nil {
				// The sender receives the error and resends the open events in full.
				yield(frame, err)
				return
			}
			if g.addLine(frame); !flushCompleted(false) {
				return
			}
		}
		flushCompleted(true)
	}
}

// maxTokenBytes limits a token when some event is always open, as on a host under heavy load.
// mergePartialEvent reassembles an event that is split at this limit.
const maxTokenBytes = 1 << 20

// splitEvents returns the shortest prefix of data's lines that leaves no event open.
func splitEvents(data []byte, _ bool) (advance int, token []byte, err error) {
	var g eventGrouper
	for text := range bytes.Lines(data[:bytes.LastIndexByte(data, '\n')+1]) {
		advance += len(text)
		g.addLine(framing.Frame{Text: jsonvalue.Trim(string(text))})
		for g.popCompleted(false) != nil {
			continue
		}
		if len(g.queue) == 0 || advance >= maxTokenBytes && g.queue[0].size < maxPartialEventBytes {
			return advance, data[:advance], nil
		}
	}
	return 0, nil, nil
}
