// Package termescape escapes control characters in text that is written to a terminal.
package termescape

import (
	"encoding/binary"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// isUnsafe matches control characters, line breaks, and format characters that reorder or hide text.
func isUnsafe(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}

// countPrintablePrefix returns the length of a printable ASCII prefix of s. It tests eight bytes at a
// time, because s can be a complete record.
func countPrintablePrefix(s string) (n int) {
	const ones = 0x0101010101010101
	for ; len(s)-n >= 8; n += 8 {
		// A byte's top bit is set by the first term if it is under 0x20 or 0xff, and by the second if over 0x7e.
		word := binary.LittleEndian.Uint64([]byte(s[n : n+8]))
		if ((word-0x20*ones)|(word+ones))&(0x80*ones) != 0 {
			break
		}
	}
	return n
}

// Escape encodes unsafe characters as JSON escapes, so a line of JSON keeps its value.
func Escape(s string) string {
	if !strings.ContainsFunc(s[countPrintablePrefix(s):], isUnsafe) {
		return s
	}
	var out strings.Builder
	for _, r := range s {
		if !isUnsafe(r) || r == utf8.RuneError {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// EscapeLines is like Escape, but preserves line feeds.
func EscapeLines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = Escape(line)
	}
	return strings.Join(lines, "\n")
}
