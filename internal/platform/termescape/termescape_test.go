package termescape

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEscape(t *testing.T) {
	require.Equal(t, "résumé 日本語", Escape("résumé 日本語"))
	require.Equal(t, `\u001b[2J\u000d\u009b\u202e\udb40\udc41`+"\ufffd", Escape("\x1b[2J\r\u009b\u202e\U000e0041\x9b"))
	require.Equal(t, "a\n\\u0007", EscapeLines("a\n\a"))
}

func TestPrintablePrefixChecksEveryByte(t *testing.T) {
	for b := range 256 {
		for offset := range 16 {
			text := []byte("~ ~ ~ ~ ~ ~ ~ ~ ")
			if text[offset] = byte(b); (b < ' ' || b > '~') != (countPrintablePrefix(string(text)) <= offset) {
				t.Fatalf("byte %#x at %d", b, offset)
			}
		}
	}
}
