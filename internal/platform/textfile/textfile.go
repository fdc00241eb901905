// Package textfile decodes text as editors and shells save it. After a UTF-8 or UTF-16 byte
// order mark, the result is UTF-8 without the mark. Input without a mark is unchanged.
package textfile

import (
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// BOM is the byte order mark in UTF-8. It also occurs inside concatenated files.
const BOM = "\ufeff"

// NewDecoder returns the decoder for one input.
func NewDecoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// NewReader decodes r.
func NewReader(r io.Reader) io.Reader { return transform.NewReader(r, NewDecoder()) }

// Decode returns a decoded copy of data.
func Decode(data []byte) []byte {
	text, _, _ := transform.Bytes(NewDecoder(), data) // Invalid UTF-16 becomes U+FFFD, not an error.
	return text
}

// Read returns the decoded content of the file at path.
func Read(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	return Decode(data), err
}
