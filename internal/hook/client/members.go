package client

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/hook/jsonsummary"
)

// findMember returns payload from the value of its last top-level member named key.
// It does not validate: the hook must also identify a truncated or malformed payload.
func findMember(payload []byte, key string) (rest []byte, present bool) {
	var depth int
	var lastString []byte
	for i := 0; i < len(payload); i++ {
		switch payload[i] {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case '"':
			end := findClosingQuote(payload, i+1)
			lastString, i = payload[i+1:end], end
		case ':':
			if depth == 1 && unquote(lastString) == key {
				rest, present = payload[i+1:], true
			}
		}
	}
	return rest, present
}

// readMember returns the text of a top-level member, which is empty unless it is a string.
func readMember(payload []byte, key string) (text string, present bool) {
	rest, present := findMember(payload, key)
	if rest = trimSpace(rest); len(rest) > 0 && rest[0] == '"' {
		text = unquote(rest[1:findClosingQuote(rest, 1)])
	}
	return text, present
}

// blankMember returns a top-level member with "-" for each non-empty string value,
// or "" if the member is absent or truncated.
func blankMember(payload []byte, key string) string {
	rest, _ := findMember(payload, key)
	var out []byte
	var name string
	for i, depth := 0, 0; i < len(rest); i++ {
		c, token := rest[i], rest[i:i+1]
		switch {
		case depth == 0 && (c == ',' || c == '}'):
			return string(out)
		case c == '{' || c == '[':
			depth, name = depth+1, ""
		case c == '}' || c == ']':
			depth--
		case c == ',':
			name = ""
		case c == '"':
			end := findClosingQuote(rest, i+1)
			if end == len(rest) {
				return ""
			}
			text := rest[i+1 : end]
			token, i = rest[i:end+1], end
			if bytes.HasPrefix(trimSpace(rest[end+1:]), []byte(":")) {
				name = unquote(text)
			} else if len(text) > 0 && !catalog.IsStructure(name, string(text)) {
				token = []byte(`"-"`)
			}
		}
		out = append(out, token...)
	}
	return ""
}

func trimSpace(text []byte) []byte { return bytes.TrimLeft(text, " \t\r\n") }

func findClosingQuote(payload []byte, i int) int {
	length, _ := jsonsummary.FindClosingQuote(payload[i:], false)
	return i + length
}

// unquote is exact for ASCII, which suffices to identify agents and events.
func unquote(raw []byte) string {
	if bytes.IndexByte(raw, '\\') >= 0 {
		if text, err := strconv.Unquote(`"` + strings.NewReplacer(`\\`, `\\`, `\/`, `/`).Replace(string(raw)) + `"`); err == nil {
			return text
		}
	}
	return string(raw)
}
