package textfile

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

func TestDecode(t *testing.T) {
	for input, expected := range map[string]string{
		"":                      "",
		"a":                     "a",
		"a\xff\r\n":             "a\xff\r\n",
		BOM + "é":               "é",
		"\xff\xfea\x00\xe9\x00": "aé",
		"\xfe\xff\x00a\x00\xe9": "aé",
		"\xff\xfea\x00b":        "a\ufffd",
	} {
		require.Equal(t, expected, string(Decode([]byte(input))), "%q", input)
		streamed, err := io.ReadAll(NewReader(iotest.OneByteReader(strings.NewReader(input))))
		require.NoError(t, err)
		require.Equal(t, expected, string(streamed), "%q", input)
	}
}
