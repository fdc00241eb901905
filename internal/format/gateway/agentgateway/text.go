package agentgateway

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

// A field is a key and its value's place in the line.
type field struct {
	key        string
	start, end int
}

// maxFields is far more than any line has. The rest is taken for the last value.
const maxFields = 512

// leading are the prefixes of the fields that come before "protocol", and so
// before any value into which a client can put a space.
var leading = []string{"gateway", "listener", "route", "endpoint", "src.", "client.", "server.", "url.", "http.", "trace.", "span.", "jwt.sub"}

var levels = []string{"trace", "debug", "info", "warn", "error"}

var (
	errJoined  = errors.New("several log lines that end in a bare carriage return: convert the file's line ends to LF or CRLF")
	opensEntry = regexp.MustCompile(`\r\d{4}-\d\d-\d\dT\S+\t`)
)

// joined reports whether a line holds further entries, whose fields would mix with its own.
func joined(line string) bool { return strings.Contains(line, "\r") && opensEntry.MatchString(line) }

// parseText reads "TIME\tLEVEL\tSCOPE k=v k=v". The gateway does not escape its own
// fields, so a model's or tool's name can imitate others. A field counts only where
// the gateway would have put it, and a line that shows imitation is ambiguous.
func parseText(line string) (entry jsonvalue.Value, ambiguous bool) {
	// rsyslog escapes the tabs.
	if first, _ := word(line); strings.Contains(first, "#011") {
		line = strings.Replace(line, "#011", "\t", 2)
	}
	stamp, rest := word(line)
	// The time is parsed later, so that a bad one does not cost the entry. It can have a space.
	if next, afterNext := word(rest); isNumeric(next) {
		stamp, rest = stamp+" "+next, afterNext
	}
	level, rest := word(rest)
	scope, rest := word(rest)
	if !isNumeric(stamp) || !slices.Contains(levels, strings.ToLower(level)) || scope == "" || strings.ContainsFunc(scope, unicode.IsSpace) {
		return jsonvalue.Value{}, false
	}
	entry = jsonvalue.Of(pcommon.NewValueMap())
	m := entry.Raw().Map()
	m.EnsureCapacity(24)
	m.PutStr("time", stamp)
	m.PutStr("level", level)
	m.PutStr("scope", scope)
	if scope != "request" {
		return entry, false
	}

	fields := cut(rest)
	protocol := slices.IndexFunc(fields, func(f field) bool { return f.key == "protocol" })
	// The operator's fields follow the gateway's last, which is the duration.
	duration := len(fields) - 1
	for duration >= 0 && fields[duration].key != "duration" {
		duration--
	}
	for i, f := range fields {
		_, repeated := m.Get(f.key)
		misplaced := protocol >= 0 && i > protocol && i < duration && (f.key == "duration" || !isMiddle(f.key))
		// An operator's claims are of the token whose subject the gateway logged.
		if strings.HasPrefix(f.key, "jwt") && i > protocol && protocol >= 0 && !entry.Get("jwt.sub").IsSet() {
			misplaced = true
		}
		if repeated || misplaced {
			ambiguous = true
			continue
		}
		text := rest[f.start:f.end]
		if strings.HasPrefix(text, `"`) {
			if unquoted, err := strconv.Unquote(text); err == nil {
				text = unquoted
			}
		}
		m.PutStr(f.key, text)
	}
	return entry, ambiguous
}

// isMiddle reports whether a field can stand between "protocol" and "duration".
func isMiddle(key string) bool {
	return !slices.ContainsFunc(leading, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) &&
		!strings.HasPrefix(key, "jwt") && key != "session.id" && (strings.Contains(key, ".") || key == "error" || key == "reason")
}

// isNumeric reports whether s starts with a digit.
func isNumeric(s string) bool { return s != "" && s[0] >= '0' && s[0] <= '9' }

func word(s string) (first, rest string) {
	end := strings.IndexAny(s, " \t")
	if end < 0 {
		return s, ""
	}
	return s[:end], strings.TrimLeft(s[end:], " \t")
}

// cut finds the fields. A word that opens none belongs to the value before it.
func cut(s string) []field {
	fields := make([]field, 0, 24)
	for i := 0; i < len(s); i++ {
		end := len(s)
		if n := strings.IndexByte(s[i:], ' '); n >= 0 && len(fields) < maxFields {
			end = i + n
		}
		if key, _, ok := strings.Cut(s[i:end], "="); ok && isKey(key) && len(fields) < maxFields {
			start := i + len(key) + 1
			if closed := start + quoted(s[start:]); closed > start {
				end = closed
			}
			fields = append(fields, field{key, start, end})
		} else if len(fields) > 0 {
			fields[len(fields)-1].end = end
		}
		i = end
	}
	return fields
}

func isKey(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		return (r|0x20 < 'a' || r|0x20 > 'z') && (r < '0' || r > '9') && r != '.' && r != '_' && r != '-'
	})
}

// quoted returns the length of the quoted value that s starts with, or 0.
func quoted(s string) int {
	if !strings.HasPrefix(s, `"`) {
		return 0
	}
	for i := 1; i < len(s); i++ {
		if s[i] == '\\' {
			i++
		} else if s[i] == '"' {
			if i+1 == len(s) || s[i+1] == ' ' {
				return i + 1
			}
			break
		}
	}
	return 0
}
