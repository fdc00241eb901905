package sysmon

import (
	"bufio"
	"bytes"
	"errors"
	"html"
	"io"
	"iter"
	"strings"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/framing"
	"github.com/agentaudit/agentaudit/internal/format/framing/container"
	"github.com/agentaudit/agentaudit/internal/platform/textfile"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

// An event is a Windows event log entry, parsed from XML or JSON.
type event struct {
	provider, id, recordID, computer, systemTime string
	data                                         map[string]string
}

// getField returns the first non-empty field in names. Sysmon encodes an empty field as "-".
func (e *event) getField(names ...string) string {
	for _, name := range names {
		if v := e.data[name]; v != "" && v != "-" {
			return v
		}
	}
	return ""
}

// decodeAndFrame splits r into XML or JSON events. Windows PowerShell redirects output as UTF-16.
func decodeAndFrame(r io.Reader) iter.Seq2[framing.Frame, error] {
	return func(yield func(framing.Frame, error) bool) {
		container.Frame(frameEvents)(textfile.NewReader(r))(yield)
	}
}

func frameEvents(r io.Reader) iter.Seq2[framing.Frame, error] {
	return func(yield func(framing.Frame, error) bool) {
		in := bufio.NewReader(r)
		head, _ := in.Peek(256) // The decoder returns any error again on the next read.
		if isJSON(head) {
			framing.SplitJSON(in)(yield)
		} else {
			framing.SplitXML(in, "Event")(yield)
		}
	}
}

func isJSON(text []byte) bool {
	// A syslog header can start with "<" too.
	start := bytes.IndexByte(text, '{')
	return start >= 0 && !bytes.Contains(text[:start], []byte("<Event"))
}

// splitEvents returns the shortest prefix of data's lines that leaves no XML event open, or the first of
// several events on one line, as wevtutil writes them.
func splitEvents(data []byte, _ bool) (advance int, token []byte, err error) {
	// In JSON, a command line could contain the XML tags.
	if firstLine, _, _ := bytes.Cut(data[:min(len(data), 2048)], []byte("\n")); isJSON(firstLine) {
		advance = container.MeasureEntry(data)
		return advance, data[:advance], nil
	}
	isOpen := false
	for line := range bytes.Lines(data) {
		if _, rest, _ := bytes.Cut(line, []byte("</Event>")); bytes.HasPrefix(bytes.TrimLeft(rest, " "), []byte("<Event")) {
			advance += len(line) - len(rest)
			return advance, data[:advance], nil
		} else if line[len(line)-1] != '\n' {
			break
		}
		advance += len(line)
		start := max(bytes.LastIndex(line, []byte("<Event ")), bytes.LastIndex(line, []byte("<Event>")))
		if end := bytes.LastIndex(line, []byte("</Event>")); start >= 0 || end >= 0 {
			isOpen = start > end
		}
		if !isOpen {
			return advance, data[:advance], nil
		}
	}
	return 0, nil, nil
}

func parseEvent(in *format.Input) (*event, error) {
	body := in.Body
	if !body.IsObject() {
		text := jsonvalue.Trim(in.Text)
		if !strings.HasPrefix(text, "{") {
			return readXML(text)
		}
		var err error
		if body, err = jsonvalue.Parse(text); err != nil {
			return nil, err
		}
	}
	return readJSON(body), nil
}

// readXML scans the tags, which is sufficient for this flat schema. encoding/xml rejects control characters,
// so a process could suppress its event by putting one in its command line.
func readXML(text string) (*event, error) {
	if !strings.HasPrefix(text, "<") {
		return nil, errors.New("neither an XML event nor a JSON object")
	}
	if !strings.HasSuffix(text, "</Event>") {
		return nil, errors.New("XML that does not end in </Event>")
	}
	e := &event{data: make(map[string]string, 24)}
	for part := range strings.SplitSeq(text, "<") {
		tag, content, _ := strings.Cut(part, ">")
		if strings.HasSuffix(tag, "/") {
			content = ""
		}
		name := tag
		if end := strings.IndexAny(tag, " \t\r\n"); end >= 0 {
			name = tag[:end]
		}
		switch name {
		case "Provider":
			e.provider = getXMLAttribute(tag, "Name")
		case "TimeCreated":
			e.systemTime = getXMLAttribute(tag, "SystemTime")
		case "EventID":
			e.id = strings.TrimSpace(content)
		case "EventRecordID":
			e.recordID = strings.TrimSpace(content)
		case "Computer":
			e.computer = html.UnescapeString(strings.TrimSpace(content))
		case "Data":
			e.data[getXMLAttribute(tag, "Name")] = html.UnescapeString(content)
		case "RenderingInfo":
			// RenderingInfo has its own Provider element, and repeats the data as message text.
			return e, nil
		}
	}
	return e, nil
}

func getXMLAttribute(tag, name string) string {
	_, rest, _ := strings.Cut(tag, name+"=")
	if rest == "" {
		return ""
	}
	v, _, _ := strings.Cut(rest[1:], rest[:1])
	return v
}
