// Package jsonedit edits a settings file in JSON, JSON with comments or JSON5, and preserves all other
// bytes: comments, order, layout, line endings and byte order mark. encoding/json parses neither comments
// nor JSON5.
package jsonedit

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agentaudit/agentaudit/internal/platform/textfile"
)

const maxDepth = 128

// lenient accepts what JSON.parse does.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// A Node is a value and its offsets in the text.
type Node struct {
	// Key is the name of an object's member.
	Key      string
	Children []*Node
	Parent   *Node

	raw string
	// memberStart is the offset of the member's key, or of an array element.
	memberStart, start, end int
	// comma is the offset of the comma that follows, or 0.
	comma int
}

// IsObject reports whether n exists and is an object.
func (n *Node) IsObject() bool { return n != nil && n.raw[0] == '{' }

// IsArray reports whether n exists and is an array.
func (n *Node) IsArray() bool { return n != nil && n.raw[0] == '[' }

// IsLiteral reports whether n exists and its source text equals literal.
func (n *Node) IsLiteral(literal string) bool { return n != nil && n.raw == literal }

// Items returns the children of n, which may be nil.
func (n *Node) Items() []*Node {
	if n == nil {
		return nil
	}
	return n.Children
}

// Get follows keys, and returns nil where one is missing. Of two members with one
// name the last takes precedence, as in JavaScript.
func (n *Node) Get(keys ...string) *Node {
	for _, key := range keys {
		var found *Node
		for _, child := range n.Items() {
			if child.Key == key && n.IsObject() {
				found = child
			}
		}
		n = found
	}
	return n
}

// Text returns a string's value, and "" for anything else.
func (n *Node) Text() string {
	if n == nil || !isQuote(n.raw[0]) {
		return ""
	}
	return unquote(n.raw)
}

// Equal reports whether n holds what v marshals to, in any order and layout.
func (n *Node) Equal(v any) bool {
	text, err := json.Marshal(v, lenient)
	if err != nil {
		return false
	}
	other, err := parse(string(text))
	return err == nil && n.equalNode(other)
}

func (n *Node) equalNode(other *Node) bool {
	if n == nil || n.IsObject() != other.IsObject() || n.IsArray() != other.IsArray() || len(n.Children) != len(other.Children) {
		return false
	}
	for i, child := range other.Children {
		if n.IsObject() && !n.Get(child.Key).equalNode(child) || n.IsArray() && !n.Children[i].equalNode(child) {
			return false
		}
	}
	return n.IsObject() || n.IsArray() || n.raw == other.raw || isQuote(n.raw[0]) && isQuote(other.raw[0]) && n.Text() == other.Text()
}

func isQuote(c byte) bool { return c == '"' || c == '\'' }

// unquote leaves the escapes that only JSON5 has, but for \', as they are.
func unquote(raw string) string {
	inner := raw[1 : len(raw)-1]
	if !strings.Contains(inner, `\`) {
		return inner
	}
	strict := strings.NewReplacer(`\\`, `\\`, `\'`, `'`, `\"`, `\"`, `"`, `\"`).Replace(inner)
	var text string
	if json.Unmarshal([]byte(`"`+strict+`"`), &text, lenient) != nil {
		return inner
	}
	return text
}

var (
	literal = regexp.MustCompile(`^(true|false|null|[+-]?(Infinity|NaN|0[xX][0-9a-fA-F]+|(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?))`)
	bareKey = regexp.MustCompile(`^[\pL_$][\pL\pN_$]*`)

	errNoValue = errors.New("no value")
)

type parser struct {
	text   string
	offset int
	// comments holds the start and end offsets of each skipped comment.
	comments [][2]int
}

func parse(text string) (*Node, error) {
	p := &parser{text: text}
	if p.peekByte() == 0 && p.offset == len(text) {
		return nil, errNoValue
	}
	root, err := p.parseValue(0)
	if p.peekByte(); err == nil && p.offset < len(text) {
		err = p.newSyntaxError("the end of the file")
	}
	return root, err
}

func (p *parser) newSyntaxError(description string) error {
	return fmt.Errorf("line %d: expected %s", getLineNumber(p.text, p.offset), description)
}

// peekByte skips space and comments, and returns the byte after them, or 0 at the end.
func (p *parser) peekByte() byte {
	for p.offset < len(p.text) {
		rest := p.text[p.offset:]
		switch r, size := utf8.DecodeRuneInString(rest); {
		case unicode.IsSpace(r) || strings.HasPrefix(rest, textfile.BOM):
			p.offset += size
		case strings.HasPrefix(rest, "//"):
			line, _, _ := strings.Cut(rest, "\n")
			p.skipComment(len(line))
		case strings.HasPrefix(rest, "/*") && strings.Contains(rest[2:], "*/"):
			p.skipComment(strings.Index(rest[2:], "*/") + len("/**/"))
		default:
			return rest[0]
		}
	}
	return 0
}

func (p *parser) skipComment(size int) {
	p.comments = append(p.comments, [2]int{p.offset, p.offset + size})
	p.offset += size
}

// parseToken consumes a quoted string, or else a match of bare.
func (p *parser) parseToken(bare *regexp.Regexp, description string) (string, error) {
	quote, rest := p.peekByte(), p.text[p.offset:]
	var token string
	if !isQuote(quote) {
		token = bare.FindString(rest)
	}
	for i := 1; isQuote(quote) && token == "" && i < len(rest) && rest[i] != '\n'; i++ {
		switch rest[i] {
		case '\\':
			i++
		case quote:
			token = rest[:i+1]
		}
	}
	if token == "" {
		return "", p.newSyntaxError(description)
	}
	p.offset += len(token)
	return token, nil
}

func (p *parser) parseValue(depth int) (n *Node, err error) {
	first := p.peekByte()
	n = &Node{memberStart: p.offset, start: p.offset}
	switch {
	case depth > maxDepth:
		err = p.newSyntaxError(fmt.Sprintf("at most %d levels of nesting", maxDepth))
	case first == '{':
		err = p.parseChildren(n, '}', depth)
	case first == '[':
		err = p.parseChildren(n, ']', depth)
	default:
		_, err = p.parseToken(literal, "a value")
	}
	n.end, n.raw = p.offset, p.text[n.start:p.offset]
	return n, err
}

func (p *parser) parseChildren(n *Node, closingBracket byte, depth int) (err error) {
	for p.offset++; p.peekByte() != closingBracket; {
		memberStart, key := p.offset, ""
		if closingBracket == '}' {
			if key, err = p.parseToken(bareKey, "a key"); err != nil {
				return err
			}
			if isQuote(key[0]) {
				key = unquote(key)
			}
			if p.peekByte() != ':' {
				return p.newSyntaxError(":")
			}
			p.offset++
		}
		child, err := p.parseValue(depth + 1)
		if err != nil {
			return err
		}
		child.Key, child.memberStart, child.Parent = key, memberStart, n
		n.Children = append(n.Children, child)
		if next := p.peekByte(); next == ',' {
			child.comma = p.offset
			p.offset++
		} else if next != closingBracket {
			return p.newSyntaxError(", or " + string(closingBracket))
		}
	}
	p.offset++
	return nil
}
