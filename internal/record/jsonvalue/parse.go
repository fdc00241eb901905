package jsonvalue

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/xpdata"

	"github.com/agentaudit/agentaudit/internal/platform/textfile"
)

const (
	// MaxDepth is how deep a payload may nest.
	MaxDepth = 128
	// MaxTokens is how many values, keys and closing brackets a payload may hold.
	// Parsed, each takes up to fifty bytes, so the size limit alone does not bound memory.
	MaxTokens = 1_000_000
)

// Payloads past the limits.
var (
	ErrTooDeep       = fmt.Errorf("nested deeper than the limit of %d levels", MaxDepth)
	ErrTooManyTokens = fmt.Errorf("more JSON tokens than the limit of %d", MaxTokens)
)

// Trim removes the white space and byte order marks around a payload.
func Trim(text string) string {
	for text != "" && (text[0] <= ' ' || text[0] == textfile.BOM[0] || text[len(text)-1] <= ' ') {
		rest, marked := strings.CutPrefix(strings.Trim(text, " \t\r\n"), textfile.BOM)
		if text = rest; !marked {
			break
		}
	}
	return text
}

// Parse reads one JSON value as agents really write it. Invalid UTF-8 and unpaired
// surrogates become U+FFFD, the last of two equal keys wins, and a number that
// fits neither int64 nor float64 becomes a string with the same digits.
//
// An error never quotes the text, so it may be logged and stored.
func Parse(text string) (Value, error) { return parse(text, MaxDepth, MaxTokens) }

// ParseDepth is Parse for stored records, which can be deeper and hold more.
func ParseDepth(text string, depth int) (Value, error) { return parse(text, depth, math.MaxInt) }

func parse(text string, depth, tokens int) (Value, error) {
	text = Trim(text)
	if text == "" {
		return Value{}, errors.New("empty, where JSON was expected")
	}
	p := parsers.Get().(*parser)
	p.text, p.offset, p.tokens = text, 0, tokens
	v := pcommon.NewValueEmpty()
	if err := p.readValue(v, depth); err != nil {
		return Value{}, err
	}
	if p.offset < len(text) {
		return Value{}, fmt.Errorf("more text follows the JSON value that ends at byte %d", p.offset)
	}
	// An unusual payload's buffers are not worth keeping.
	if p.text = ""; len(p.buf) <= 4<<20 && len(p.members) <= 1<<10 {
		parsers.Put(p)
	}
	return Of(v), nil
}

// A parser reads a text in one pass, and shares its memory wherever it can. Parsing
// is most of the work on a large payload, and a general decoder takes three passes.
type parser struct {
	text   string
	offset int
	// tokens is the remaining token budget.
	tokens int
	buf    []byte
	// members holds those of the open objects up to top, so that each object is allocated once.
	members []Member
	top     int
	object  xpdata.MapBuilder
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

// peek skips white space, and returns the next byte, or 0 at the end.
func (p *parser) peek() byte {
	for ; p.offset < len(p.text); p.offset++ {
		if c := p.text[p.offset]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

func (p *parser) consume(c byte) bool {
	if p.peek() != c {
		return false
	}
	p.offset++
	return true
}

func (p *parser) syntaxError() error {
	if p.offset >= len(p.text) {
		return fmt.Errorf("JSON cut short after %d bytes", len(p.text))
	}
	return fmt.Errorf("invalid JSON at byte %d", p.offset)
}

func (p *parser) readValue(dst pcommon.Value, depth int) error {
	if p.tokens--; p.tokens < 0 {
		return ErrTooManyTokens
	}
	switch c := p.peek(); c {
	case '"':
		s, err := p.readString()
		dst.SetStr(s)
		return err
	case '{', '[':
		if p.offset, p.tokens = p.offset+1, p.tokens-1; depth == 0 {
			return ErrTooDeep
		} else if p.tokens < 0 {
			return ErrTooManyTokens
		} else if c == '{' {
			return p.readObject(dst, depth-1)
		}
		return p.readArray(dst.SetEmptySlice(), depth-1)
	case 't':
		dst.SetBool(true)
		return p.readLiteral("true")
	case 'f':
		dst.SetBool(false)
		return p.readLiteral("false")
	case 'n':
		return p.readLiteral("null")
	}
	return p.readNumber(dst)
}

func (p *parser) readLiteral(word string) error {
	for i := range len(word) {
		if !p.skip(word[i], word[i]) {
			return p.syntaxError()
		}
	}
	return nil
}

// skip consumes the next byte if it is one of the two.
func (p *parser) skip(a, b byte) bool {
	found := p.offset < len(p.text) && (p.text[p.offset] == a || p.text[p.offset] == b)
	if found {
		p.offset++
	}
	return found
}

func (p *parser) readDigits() bool {
	start := p.offset
	for p.offset < len(p.text) && p.text[p.offset]-'0' <= 9 {
		p.offset++
	}
	return p.offset > start
}

func (p *parser) readNumber(dst pcommon.Value) error {
	start := p.offset
	p.skip('-', '-')
	ok := p.skip('0', '0') || p.readDigits()
	integerEnd := p.offset
	if ok && p.skip('.', '.') {
		ok = p.readDigits()
	}
	if ok && p.skip('e', 'E') {
		p.skip('+', '-')
		ok = p.readDigits()
	}
	if !ok {
		return p.syntaxError()
	}
	raw := p.text[start:p.offset]
	if p.offset > integerEnd {
		if f, err := strconv.ParseFloat(raw, 64); err == nil {
			dst.SetDouble(f)
			return nil
		}
	} else if n, err := strconv.ParseInt(raw, 10, 64); err == nil {
		dst.SetInt(n)
		return nil
	}
	dst.SetStr(raw)
	return nil
}

func (p *parser) readArray(list pcommon.Slice, depth int) error {
	for !p.consume(']') {
		if list.Len() > 0 && !p.consume(',') {
			return p.syntaxError()
		}
		if err := p.readValue(list.AppendEmpty(), depth); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) readObject(dst pcommon.Value, depth int) error {
	base := p.top
	var seen keySet
	for next := p.peek(); next != '}'; next = p.peek() {
		if p.top > base {
			if next != ',' {
				return p.syntaxError()
			}
			p.offset++
			next = p.peek()
		}
		if next != '"' {
			return p.syntaxError()
		}
		key, err := p.readString()
		if err != nil {
			return err
		} else if !p.consume(':') {
			return p.syntaxError()
		}
		i := base + seen.findIndex(key, p.members[base:p.top])
		if i < p.top {
			pcommon.NewValueEmpty().MoveTo(p.members[i].Value)
		} else if p.top++; i == len(p.members) {
			p.members = append(p.members, Member{Value: pcommon.NewValueEmpty()})
		}
		p.members[i].Key, p.tokens = key, p.tokens-1
		if err := p.readValue(p.members[i].Value, depth); err != nil {
			return err
		}
	}
	p.offset++
	p.object.EnsureCapacity(p.top - base)
	for i := range p.members[base:p.top] {
		m := &p.members[base+i]
		m.Value.MoveTo(p.object.AppendEmpty(m.Key))
		m.Key = ""
	}
	p.object.UnsafeIntoMap(dst.SetEmptyMap())
	p.top = base
	return nil
}

// ExceedsDepth reports whether v, which did not come from Parse, nests deeper than depth.
func ExceedsDepth(v Value, depth int) bool {
	if depth == 0 {
		return v.IsObject() || v.IsArray()
	}
	for item := range v.Items() {
		if ExceedsDepth(item, depth-1) {
			return true
		}
	}
	for _, member := range v.Members() {
		if ExceedsDepth(member, depth-1) {
			return true
		}
	}
	return false
}
