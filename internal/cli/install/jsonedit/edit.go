package jsonedit

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentaudit/agentaudit/internal/platform/textfile"
)

const whitespace = " \t\r\n"

// A Document is a text whose value is an object. Each change makes all nodes
// stale. After an error, changes do nothing, and Result returns it.
type Document struct {
	Root *Node
	text string
	err  error
}

// ParseDocument reads text. One that holds no value is given an empty object.
func ParseDocument(text string) (*Document, error) {
	root, err := parse(text)
	if errors.Is(err, errNoValue) {
		if strings.Trim(text, textfile.BOM) != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		return ParseDocument(text + "{}\n")
	}
	if err == nil && !root.IsObject() {
		err = errors.New("expected an object at the top level")
	}
	return &Document{Root: root, text: text}, err
}

// Result returns the text as it now is.
func (d *Document) Result() (string, error) { return d.text, d.err }

func (d *Document) replaceText(text string) {
	if d.err != nil {
		return
	}
	var root *Node
	if root, d.err = parse(text); d.err == nil {
		d.Root, d.text = root, text
	}
}

// Set sets the member at path to v, and creates missing parent objects.
func (d *Document) Set(path []string, v any) {
	parent, key := path[:len(path)-1], path[len(path)-1]
	switch n, in := d.Root.Get(path...), d.Root.Get(parent...); {
	case n.Equal(v):
	case n != nil:
		d.replaceText(d.text[:n.start] + d.encodeValue(v, d.getIndentAt(n.memberStart), d.isOneLine(in)) + d.text[n.end:])
	case in == nil || in.IsLiteral("null"):
		d.Set(parent, map[string]any{key: v})
	case in.IsObject():
		d.appendChild(in, d.encodeValue(key, "", true)+": ", v)
	case d.err == nil:
		d.err = fmt.Errorf("%s must be an object", strings.Join(parent, "."))
	}
}

// Append adds v to the array at path, which it creates if necessary.
func (d *Document) Append(path []string, v any) {
	switch n := d.Root.Get(path...); {
	case n == nil || n.IsLiteral("null"):
		d.Set(path, []any{v})
	case n.IsArray():
		d.appendChild(n, "", v)
	case d.err == nil:
		d.err = fmt.Errorf("%s must be a list", strings.Join(path, "."))
	}
}

// appendChild appends v to n, in the style of its other children.
func (d *Document) appendChild(n *Node, label string, v any) {
	offset := len(strings.TrimRight(d.text[:n.end-1], whitespace))
	head, tail := d.text[:offset], d.text[offset:]
	outer, oneLine := d.getIndentAt(n.start), d.isOneLine(n)
	indent, comma := outer+d.getIndentUnit(), ""
	if len(n.Children) > 0 {
		last := n.Children[len(n.Children)-1]
		if last.comma != 0 {
			comma = ","
		} else {
			head = head[:last.end] + "," + head[last.end:]
		}
		if lastIndent := d.getIndentAt(last.memberStart); lastIndent != outer {
			indent = lastIndent
		}
	} else if !oneLine && !strings.Contains(d.text[offset:n.end], "\n") {
		tail = d.getNewline() + outer + d.text[n.end-1:]
	}
	separator := d.getNewline() + indent
	if oneLine {
		separator = " "
	}
	d.replaceText(head + separator + label + d.encodeValue(v, indent, oneLine) + comma + tail)
}

// isOneLine reports whether n is written on one line. An empty n follows its parent.
func (d *Document) isOneLine(n *Node) bool {
	if len(n.Children) == 0 {
		return n.Parent != nil && d.isOneLine(n.Parent)
	}
	return !strings.Contains(n.raw, "\n")
}

func (d *Document) getIndentAt(offset int) string {
	line := d.text[strings.LastIndexByte(d.text[:offset], '\n')+1 : offset]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

func (d *Document) getIndentUnit() string {
	if len(d.Root.Children) > 0 && d.getIndentAt(d.Root.Children[0].memberStart) != "" {
		return d.getIndentAt(d.Root.Children[0].memberStart)
	}
	return "  "
}

func (d *Document) getNewline() string {
	if strings.Contains(d.text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

func (d *Document) encodeValue(v any, indent string, oneLine bool) string {
	options := []json.Options{lenient, json.Deterministic(true)}
	if !oneLine {
		options = append(options, jsontext.WithIndentPrefix(indent), jsontext.WithIndent(d.getIndentUnit()))
	}
	text, err := json.Marshal(v, options...)
	d.err = errors.Join(d.err, err)
	return strings.ReplaceAll(string(text), "\n", d.getNewline())
}

// hasDuplicateKey reports whether an earlier member of the same name would take effect without n.
func (n *Node) hasDuplicateKey() bool {
	return n.Parent.IsObject() && slices.ContainsFunc(n.Parent.Children, func(other *Node) bool { return other != n && other.Key == n.Key })
}

// Remove deletes n, and each container below the root that would be
// left with neither a child nor a comment. n may be nil.
func (d *Document) Remove(n *Node) {
	if n == nil {
		return
	}
	parent := n.Parent
	head, tail := d.text[:n.memberStart], d.text[n.end:]
	if n.comma != 0 {
		tail = d.text[n.end:n.comma] + d.text[n.comma+1:]
	} else if count := len(parent.Children); count > 1 {
		comma := parent.Children[count-2].comma
		head = head[:comma] + head[comma+1:]
	}
	// The line break before n stays if a comment above would otherwise include the next token.
	trimmed := strings.TrimRight(head, whitespace)
	if rest, _, _ := strings.Cut(tail, "\n"); strings.Trim(rest, whitespace) == "" || !strings.Contains(head[len(trimmed):], "\n") {
		head = trimmed
	}
	if len(trimmed) == parent.start+1 && len(strings.TrimLeft(tail, whitespace)) == len(d.text)-parent.end+1 {
		if parent != d.Root && !strings.Contains(d.text[parent.memberStart:parent.start], "/") && !parent.hasDuplicateKey() {
			d.Remove(parent)
			return
		}
		head, tail = trimmed, d.text[parent.end-1:]
	}
	d.replaceText(head + tail)
}
