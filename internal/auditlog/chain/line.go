package chain

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strconv"
	"strings"
)

// Inside a JSON string every quote is escaped, so these can only match real keys.
const (
	eventKey    = `, "event": "`
	occurredKey = `, "occurred": "`
	prevKey     = `, "prev": "`
	seqKey      = `, "seq": `
	whenKey     = `, "when": "`
	hashKey     = `, "hash": "`
	sessionKey  = `"session_id": "`
	whoKey      = `, "who": {`

	hexSize        = 2 * sha256.Size
	hashSuffixSize = len(hashKey) + hexSize + len(`"}`)
)

// A Hash is a SHA-256 sum, written in lower-case hex.
type Hash [sha256.Size]byte

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText implements encoding.TextMarshaler.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// nibbles holds each lower-case hex digit's value, and 0xff for any other byte.
var nibbles = func() (values [256]byte) {
	for c := range values {
		values[c] = byte(strings.IndexByte("0123456789abcdef", byte(c)))
	}
	return values
}()

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hash) UnmarshalText(text []byte) error {
	if len(text) == hexSize {
		var combined byte
		for i := range h {
			high, low := nibbles[text[2*i]], nibbles[text[2*i+1]]
			h[i], combined = high<<4|low, combined|high|low
		}
		if combined < 16 {
			return nil
		}
	}
	return errors.New("a hash is not 64 lower-case hex digits")
}

// A Line holds the members that are scanned from a stored record without parsing it. Its slices alias
// the record, and strings are still JSON-escaped.
type Line struct {
	Seq        int64
	Prev, Hash Hash
	Event      []byte
	// When and Occurred are in TimeLayout, which sorts as text.
	When []byte
	// Occurred and Session are empty if the record has none.
	Occurred, Session []byte
}

var errNotRecord = errors.New("the line is not a record")

// CheckLine reads a line, given without its line break, and checks its hash.
func CheckLine(text []byte) (Line, error) {
	l, err := ScanLine(text)
	if err != nil {
		return l, err
	}
	var sum Hash
	h := sha256.New()
	h.Write(text[:len(text)-hashSuffixSize])
	h.Write(text[len(text)-1:])
	if h.Sum(sum[:0]); sum != l.Hash {
		return l, errors.New("the record does not match its hash")
	}
	return l, nil
}

// ScanLine is like CheckLine, but does not verify the hash.
func ScanLine(text []byte) (Line, error) {
	l, prev, err := scanMembers(text)
	if err != nil || l.Prev.UnmarshalText(prev) != nil || l.Hash.UnmarshalText(text[len(text)-hexSize-2:len(text)-2]) != nil {
		return l, errNotRecord
	}
	return l, nil
}

// ScanLineMetadata is like ScanLine, but does not decode Prev and Hash.
func ScanLineMetadata(text []byte) (Line, error) {
	l, _, err := scanMembers(text)
	return l, err
}

func scanMembers(text []byte) (l Line, prev []byte, err error) {
	end := len(text) - hashSuffixSize
	if end < 0 || string(text[end:end+len(hashKey)]) != hashKey || string(text[len(text)-2:]) != `"}` {
		return l, nil, errNotRecord
	}
	leading, rest, ok := cutAtKey(text[:end], prevKey)
	if !ok || len(rest) < hexSize {
		return l, nil, errNotRecord
	}
	prev = rest[:hexSize]
	_, rest, _ = cutAtKey(rest[hexSize:], seqKey)
	digits, rest, _ := bytes.Cut(rest, []byte(","))
	if l.Seq, err = strconv.ParseInt(string(digits), 10, 64); err != nil {
		return l, nil, errNotRecord
	}

	l.Event, l.Occurred = scanLeadingMembers(leading)
	rest = cutAfterLastKey(rest, whenKey)
	if l.When = readStringContent(rest); len(l.When) != len(TimeLayout) || len(l.Event) == 0 {
		return l, nil, errNotRecord
	}
	where, _, _ := cutAtKey(rest, whoKey)
	if before, id, ok := cutAtKey(where, sessionKey); ok && !bytes.HasSuffix(before, []byte(`\`)) {
		l.Session = readStringContent(id)
	}
	return l, prev, nil
}

// scanLeadingMembers reads the members that sort before prev. A later release may add
// others among them.
func scanLeadingMembers(leading []byte) (event, occurred []byte) {
	rest := cutAfterLastKey(leading, eventKey)
	_, after, _ := cutAtKey(rest, occurredKey)
	return readStringContent(rest), readStringContent(after)
}

// indexKey is like bytes.Index, but searches for the key's least frequent byte. The first byte, a
// comma, is frequent in records.
func indexKey(text []byte, key string) int {
	rareIndex := 0
	for rareIndex < len(key)-1 && key[rareIndex] < 'u' && key[rareIndex] != 'q' && key[rareIndex] != '_' {
		rareIndex++
	}
	for offset := 0; offset+len(key) <= len(text); offset++ {
		skip := bytes.IndexByte(text[offset+rareIndex:], key[rareIndex])
		if offset += skip; skip < 0 || offset+len(key) > len(text) {
			break
		}
		if string(text[offset:offset+len(key)]) == key {
			return offset
		}
	}
	return -1
}

func cutAtKey(text []byte, key string) (before, after []byte, found bool) {
	if offset := indexKey(text, key); offset >= 0 {
		return text[:offset], text[offset+len(key):], true
	}
	return text, nil, false
}

// cutAfterLastKey returns what follows the last key in text, or nil. A forward search is
// faster than bytes.LastIndex.
func cutAfterLastKey(text []byte, key string) (after []byte) {
	for offset := indexKey(text, key); offset >= 0; offset = indexKey(text, key) {
		after, text = text[offset+len(key):], text[offset+1:]
	}
	return after
}

// readStringContent returns text up to the quote that ends a JSON string, or nil.
func readStringContent(text []byte) []byte {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return text[:i]
		}
	}
	return nil
}
