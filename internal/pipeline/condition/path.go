package condition

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/digest"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
	"github.com/agentaudit/agentaudit/internal/schema/docgen"
)

// A path is a use of log.body or log.attributes in a condition, with its literal keys.
type path struct {
	text   string
	isBody bool
	keys   []string
	// testsPresence is set for a comparison with nil, and testsShape for the argument of Len, IsMap or IsList.
	testsPresence, testsShape bool
	seen                      atomic.Bool
}

func findPaths(text string, tokens []token) (paths []*path) {
	textAt := func(i int) string {
		if i < 0 || i >= len(tokens) {
			return ""
		}
		return tokens[i].text
	}
	for i, t := range tokens {
		root := strings.TrimPrefix(t.text, "log.")
		if root != "body" && root != "attributes" && root != "body.string" {
			continue
		}
		p, end := &path{isBody: root != "attributes"}, i
		for ; textAt(end+1) == "[" && textAt(end+3) == "]"; end += 3 {
			key, err := strconv.Unquote(textAt(end + 2))
			if err != nil {
				key = textAt(end + 2) // An index.
			}
			p.keys = append(p.keys, key)
		}
		p.text = text[t.start : tokens[end].start+len(tokens[end].text)]
		p.testsPresence = strings.HasSuffix(textAt(end+1), "=") && textAt(end+2) == "nil" || strings.HasSuffix(textAt(i-1), "=") && textAt(i-2) == "nil"
		p.testsShape = textAt(i-1) == "(" && slices.Contains([]string{"Len", "IsMap", "IsList"}, textAt(i-2))
		paths = append(paths, p)
	}
	return paths
}

// checkNames rejects an unknown claim, and an unknown member of a record's field.
// listed is false for an attribute that may be the operator's own.
func (p *path) checkNames() (listed bool, err error) {
	if len(p.keys) == 0 {
		return true, nil
	}
	if p.isBody {
		claims := map[string]bool{}
		for _, event := range schema.Events() {
			for _, claim := range event.Claims {
				claims[claim.Name] = true
			}
		}
		if !claims[p.keys[0]] {
			return false, fmt.Errorf("no event has the claim %q: use one of %s", p.keys[0], strings.Join(slices.Sorted(maps.Keys(claims)), ", "))
		}
		return true, nil
	}
	fields, err := docgen.FieldMembers()
	if err != nil {
		return false, err
	}
	field, hasPrefix := strings.CutPrefix(p.keys[0], "agentaudit.")
	members, isField := fields[field]
	if !hasPrefix || !isField {
		return slices.ContainsFunc(schema.Attributes(), func(a schema.Attribute) bool { return a.Name == p.keys[0] }), nil
	}
	if len(p.keys) > 1 && len(members) > 0 && !slices.Contains(members, p.keys[1]) {
		return false, fmt.Errorf("%s has no member %q: use one of %s", p.keys[0], p.keys[1], strings.Join(members, ", "))
	}
	return true, nil
}

// A visibility says how much of a path's value is stored in plaintext.
type visibility uint8

const (
	visible visibility = iota
	partlyHidden
	hidden
)

func (p *path) visibilityIn(r record.Record) visibility {
	if !p.isBody && len(p.keys) == 0 {
		for _, attribute := range r.Attributes().All() {
			if !p.testsPresence && !p.testsShape && hasDigest(jsonvalue.Of(attribute)) {
				return partlyHidden
			}
		}
		return visible
	}
	v := jsonvalue.Of(r.Body())
	for i, key := range p.keys {
		index, err := strconv.Atoi(key)
		switch {
		case i == 0 && !p.isBody:
			v = r.Get(key)
		case v.IsArray() && err == nil:
			v = v.At(index)
		case digest.Is(v.Str()), v.IsArray() && hasDigest(v):
			// The path leads into an object that is stored as a digest or as a list of them.
			return hidden
		default:
			v = v.Get(key)
		}
	}
	switch {
	case p.testsPresence:
	case digest.Is(v.Str()):
		return hidden
	case !p.testsShape && hasDigest(v):
		return partlyHidden
	}
	return visible
}

// hasDigest reports whether v has a value that is a digest, or a text that was truncated.
func hasDigest(v jsonvalue.Value) bool {
	for item := range v.Items() {
		if hasDigest(item) {
			return true
		}
	}
	for _, member := range v.Members() {
		if hasDigest(member) {
			return true
		}
	}
	return digest.Is(v.Str()) || strings.Contains(v.Str(), digest.TruncationMark+digest.Prefix)
}
