package query

import (
	"encoding/json/jsontext"
	"strings"
)

// An Object is the stored text of one of a record's objects. Members are scanned
// on demand, without validation or copying: BenchmarkScanMembers compares that with jsontext.
type Object string

// Members yields each key with its value's JSON text. It requires the stored format's whitespace, and
// stops at any other.
func (o Object) Members(yield func(key, raw string) bool) {
	rest, ok := strings.CutPrefix(string(o), "{")
	for ok && strings.HasPrefix(rest, `"`) {
		end := findStringEnd(rest)
		key := DecodeText(rest[:end])
		if rest, ok = strings.CutPrefix(rest[end:], ": "); !ok {
			return
		}
		if end = findValueEnd(rest); !yield(key, rest[:end]) {
			return
		}
		rest, ok = strings.CutPrefix(rest[end:], ", ")
	}
}

// findStringEnd returns the length of the JSON string that text starts with.
func findStringEnd(text string) int {
	for offset := 1; ; offset++ {
		quote := strings.IndexByte(text[offset:], '"')
		if quote < 0 {
			return len(text)
		}
		offset += quote
		escape := offset
		for text[escape-1] == '\\' {
			escape--
		}
		if (offset-escape)%2 == 0 {
			return offset + 1
		}
	}
}

// findValueEnd returns the length of the JSON value that text starts with.
func findValueEnd(text string) int {
	for offset, depth := 0, 0; offset < len(text); offset++ {
		switch text[offset] {
		case '"':
			offset += findStringEnd(text[offset:]) - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth < 0 {
				return offset
			}
		case ',':
			if depth == 0 {
				return offset
			}
		}
	}
	return len(text)
}

// DecodeText returns the value of a JSON string, "" for null, and raw for any other value.
func DecodeText(raw string) string {
	switch {
	case raw == "null":
		return ""
	case len(raw) < 2 || raw[0] != '"':
		return raw
	case strings.IndexByte(raw, '\\') < 0:
		return raw[1 : len(raw)-1]
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(raw)), raw) // Stored strings are valid JSON.
	return string(text)
}

// Raw returns the JSON text of the member with exactly this key, or "".
func (o Object) Raw(key string) string {
	for k, raw := range o.Members {
		// Keys are stored in order.
		if k == key {
			return raw
		} else if k > key {
			break
		}
	}
	return ""
}

// Text returns the member with this key, decoded by DecodeText.
func (o Object) Text(key string) string { return DecodeText(o.Raw(key)) }

// Texts returns the items of a list member.
func (o Object) Texts(key string) []string { return decodeTexts(o.Raw(key)) }

func decodeTexts(list string) (items []string) {
	for raw := range Array(list).Items {
		items = append(items, DecodeText(raw))
	}
	return items
}

// An Array is the stored JSON text of an array.
type Array string

// Items yields each item's JSON text.
func (a Array) Items(yield func(raw string) bool) {
	rest, ok := strings.CutPrefix(string(a), "[")
	for ok && rest != "]" {
		end := findValueEnd(rest)
		if !yield(rest[:end]) {
			return
		}
		rest, ok = strings.CutPrefix(rest[end:], ", ")
	}
}

// IsObject reports whether raw is the JSON text of an object.
func IsObject(raw string) bool { return strings.HasPrefix(raw, "{") }

// IsContainer reports whether raw is the JSON text of an object or an array.
func IsContainer(raw string) bool { return IsObject(raw) || strings.HasPrefix(raw, "[") }
