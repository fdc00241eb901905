package auditd

import (
	"encoding/hex"
	"strconv"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/format/framing/container"
	"github.com/agentaudit/agentaudit/internal/format/host/hostevent"
)

// An eventKey identifies the event that a line belongs to.
type eventKey struct {
	node string
	// id is SECONDS.MILLIS:SERIAL.
	id string
}

// A line is [node=NAME ]type=TYPE msg=audit(ID): FIELDS[0x1D TRANSLATIONS].
type line struct {
	eventKey
	kind string
	// rest is the fields and their translations.
	rest string
}

func parseLine(text string) (l line, ok bool) {
	if !strings.HasPrefix(text, "type=") && !strings.HasPrefix(text, "node=") {
		// One syslog file can contain several hosts, whose pids and serials are tracked separately.
		text, l.node = container.UnwrapLine(text)
		text = restoreSeparator(text)
	}
	if rest, ok := strings.CutPrefix(text, "node="); ok {
		l.node, text, _ = strings.Cut(rest, " ")
	}
	if text, ok = strings.CutPrefix(text, "type="); !ok {
		return l, false
	}
	l.kind, text, _ = strings.Cut(text, " ")
	if text, ok = strings.CutPrefix(text, "msg=audit("); !ok {
		return l, false
	}
	l.id, l.rest, ok = strings.Cut(text, ")")
	return l, ok
}

// restoreSeparator undoes rsyslog's escape of the 0x1D before the translations.
// The same characters inside quotes are part of a file name.
func restoreSeparator(text string) string {
	const escaped = "#035"
	inQuotes := false
	for i := range len(text) {
		if text[i] == '"' {
			inQuotes = !inQuotes
		} else if !inQuotes && strings.HasPrefix(text[i:], escaped) {
			return text[:i] + "\x1d" + text[i+len(escaped):]
		}
	}
	return text
}

func (s eventKey) parseID() (at time.Time, serial int64, ok bool) {
	timestamp, counter, _ := strings.Cut(s.id, ":")
	integer, fraction, _ := strings.Cut(timestamp, ".")
	seconds, err1 := strconv.ParseUint(integer, 10, 33)
	millis, err2 := strconv.ParseUint(fraction, 10, 10)
	n, err3 := strconv.ParseUint(counter, 10, 32)
	return time.Unix(int64(seconds), int64(millis)*1e6), int64(n), len(fraction) == 3 && err1 == nil && err2 == nil && err3 == nil
}

// isFromDaemon reports whether auditd generated the line, in which case its serial is not the kernel's.
func (l line) isFromDaemon() bool { return strings.HasPrefix(l.kind, "DAEMON_") }

// isLastLine reports whether l terminates its event. A user-space message, unlike a kernel message, is always
// a single line.
func (l line) isLastLine() bool {
	switch l.kind {
	case "PROCTITLE", "EOE":
		return true
	case "SYSCALL", "PATH", "CWD", "EXECVE":
		return false
	}
	return l.isFromDaemon() || strings.Contains(l.rest, " msg='")
}

func (l line) splitFields() (raw, translated fields) {
	before, after, _ := strings.Cut(l.rest, "\x1d")
	return fields(before), fields(after)
}

// fields is a list of " key=value" pairs. The kernel hex-encodes a value that contains a space, so no value
// can be parsed as a key.
type fields string

// get returns the value of key, which includes the leading space and the equals sign, as in " pid=".
func (f fields) get(key string) string {
	_, rest, _ := strings.Cut(string(f), key)
	v, _, _ := strings.Cut(rest, " ")
	return v
}

func (f fields) getText(key string) string { return decodeString(f.get(key)) }

func (f fields) getDecimal(key string) int64 {
	n, err := strconv.ParseInt(f.get(key), 10, 64)
	if err != nil {
		return 0
	}
	return n
}

func (f fields) getUID() hostevent.OptionalUint { return hostevent.ParseUint(f.get(" uid="), 10) }

// decodeString decodes a quoted or hex-encoded value. A placeholder such as (null) yields "".
func decodeString(v string) string {
	if len(v) >= 2 && v[0] == '"' && v[len(v)-1] == '"' {
		return v[1 : len(v)-1]
	}
	b, err := hex.DecodeString(v)
	if err != nil {
		return ""
	}
	return string(b)
}
