package jsonvalue

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Strings are read eight bytes at a time.
const ones, highs = 0x0101010101010101, 0x8080808080808080

// loadWord returns the eight bytes at i.
func loadWord(s string, i int) uint64 { return binary.LittleEndian.Uint64([]byte(s[i : i+8])) }

// As variables these stay in registers.
var lows, quotes, slashes, gatherMultiplier uint64 = ones * 0x7f, ones * '"', ones * '\\', 0x02040810204081

// scanPlainBytes counts the bytes before the first quote or backslash. byteUnion is the OR of those, and of
// a few beyond, to show whether any is not ASCII.
func scanPlainBytes(s string) (n int, byteUnion uint64) {
	for rest := s; len(rest) >= 8; rest = rest[8:] {
		w := loadWord(rest, 0)
		byteUnion |= w
		if found := (((w ^ quotes) - ones) | ((w ^ slashes) - ones)) &^ w & highs; found != 0 {
			return n + bits.TrailingZeros64(found)/8, byteUnion
		}
		n += 8
	}
	for ; n < len(s) && s[n] != '"' && s[n] != '\\'; n++ {
		byteUnion |= uint64(s[n])
	}
	return n, byteUnion
}

var escapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// readString reads the string that starts at the current offset. It keeps the raw control
// characters and stray backslashes that some agents leave: rejecting them would block the agent.
func (p *parser) readString() (string, error) {
	text, start := p.text, p.offset+1
	n, byteUnion := scanPlainBytes(text[start:])
	i := start + n
	s := text[start:i]
	if i < len(text) && text[i] == '\\' {
		var more uint64
		s, i, more = p.unescape(s, i)
		byteUnion |= more
	}
	if p.offset = i + 1; i == len(text) {
		return "", p.syntaxError()
	}
	if byteUnion&highs != 0 && !utf8.ValidString(s) {
		var valid strings.Builder
		for _, r := range s {
			valid.WriteRune(r)
		}
		s = valid.String()
	}
	return s, nil
}

// unescape reads on from the backslash at i, which follows head, to the closing quote.
func (p *parser) unescape(head string, i int) (s string, end int, byteUnion uint64) {
	text := p.text
	// No escape is shorter than what it stands for.
	if bufferSize := len(head) + len(text) - i + len(window{}); len(p.buf) < bufferSize {
		p.buf = make([]byte, bufferSize)
	}
	var padded window
	for size := copy(p.buf, head); ; {
		in := &padded
		if len(text)-i >= len(in) {
			in = (*window)(Bytes(text[i:]))
		} else {
			// A backslash before the NUL is a stray one, and the quote ends the loop.
			n := copy(in[:len(in)-2], text[i:])
			in[n], in[n+1] = 0, '"'
		}
		marks, bytes := in.findMarks()
		read, written := in.unescape((*window)(p.buf[size:]), marks)
		if byteUnion, i, size = byteUnion|bytes, i+read, size+written; i >= len(text) {
			return "", len(text), 0
		} else if read >= block {
			continue
		} else if text[i] == '"' {
			return string(p.buf[:size]), i, byteUnion
		}
		r, length := decodeEscapedRune(text[i:])
		i, size = i+length, size+utf8.EncodeRune(p.buf[size:], r)
	}
}

// Source code has an escape every few bytes, so those of a block are found at once.
const block = 64

// A window is a block, with padding for copies past its end.
type window [256 + 2*block]byte

// findMarks returns a bit for each quote and backslash of the block, and the OR of its bytes.
func (in *window) findMarks() (findMarks, byteUnion uint64) {
	lows, quotes, slashes, multiplier := lows, quotes, slashes, gatherMultiplier
	for at := 0; at < block; at += 8 {
		w := binary.LittleEndian.Uint64(in[at:])
		others := ((w&lows^quotes)+lows)&((w&lows^slashes)+lows) | w | lows
		findMarks, byteUnion = findMarks>>8|(^others*multiplier)>>56<<56, byteUnion|w
	}
	return findMarks, byteUnion
}

// unescape copies the block up to a quote, or to an escape of more than two bytes.
func (in *window) unescape(out *window, marks uint64) (int, int) {
	// Offsets that are bytes need no checks of bounds.
	var read, written uint8
	for ; marks != 0; marks &^= (marks & -marks) * 3 {
		at := uint8(bits.TrailingZeros64(marks))
		copyBlock(out[written:], in[read:])
		written += at - read
		c := escapes[in[at+1]]
		if c == 0 || in[at] == '"' {
			return int(at), int(written)
		}
		out[written], written, read = c, written+1, at+2
	}
	rest := block - min(read, block)
	copyBlock(out[written:], in[read:])
	return int(read + rest), int(written + rest)
}

// copyBlock copies more than is needed, which is faster than computing the length.
// Sixteen bytes are the most that need no call.
func copyBlock(out, in []byte) {
	*(*[16]byte)(out) = [16]byte(in)
	*(*[16]byte)(out[16:]) = [16]byte(in[16:])
	*(*[16]byte)(out[32:]) = [16]byte(in[32:])
	*(*[16]byte)(out[48:]) = [16]byte(in[48:])
}

// decodeEscapedRune reads \uXXXX, a surrogate pair of them, or else a stray backslash.
func decodeEscapedRune(s string) (r rune, length int) {
	first, ok := decodeCodeUnit(s)
	if !ok {
		return '\\', 1
	}
	if utf16.IsSurrogate(first) {
		second, _ := decodeCodeUnit(s[6:])
		if pair := utf16.DecodeRune(first, second); pair != utf8.RuneError {
			return pair, 12
		}
	}
	return first, 6
}

func decodeCodeUnit(s string) (rune, bool) {
	if len(s) < 6 || s[:2] != `\u` {
		return 0, false
	}
	unit, err := strconv.ParseUint(s[2:6], 16, 16)
	return rune(unit), err == nil
}
