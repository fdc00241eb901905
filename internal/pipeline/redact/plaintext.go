package redact

import (
	"strings"
	"unicode/utf8"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/agentaudit/agentaudit/internal/record/digest"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// The limits on plaintext values. Past them a value becomes a digest.
const (
	maxMetadata = 4096
	maxName     = 64
	maxItems    = 256
	// maxListBytes is for all the text of one list.
	maxListBytes = 32 << 10
)

// The punctuation that each kind of name may contain.
const (
	programBytes = "_-.+"
	wordBytes    = "_-.:/"
)

// isPlain reports whether s is a short name that holds no secret.
func (rd *Redactor) isPlain(s, punctuation string) bool {
	if len(s) > maxName {
		return false
	}
	for i := range len(s) {
		if classes[s[i]]&alnum == 0 && strings.IndexByte(punctuation, s[i]) < 0 {
			return false
		}
	}
	return rd.metadata.Scrub(s) == s
}

// redactMetadata bounds and scrubs a scalar or a list of scalars.
func (rd *Redactor) redactMetadata(v pcommon.Value, class schema.Class, budget *int) (digested bool) {
	switch v.Type() {
	case pcommon.ValueTypeStr:
		text := v.Str()
		if class == schema.Endpoint {
			text = urlOrigin(text)
		}
		if len(text) > min(maxMetadata, *budget) || !rd.hasShape(text, class) {
			return rd.replaceWithDigest(v)
		}
		scrubbed := text
		if class != schema.Enum { // A plain name holds no secret.
			scrubbed = rd.metadata.Scrub(text)
		}
		if *budget -= len(scrubbed); scrubbed != v.Str() {
			v.SetStr(scrubbed)
		}
		return scrubbed != text
	case pcommon.ValueTypeSlice:
		if v.Slice().Len() > maxItems || !isFlat(v) {
			return rd.replaceWithDigest(v)
		}
		for _, item := range v.Slice().All() {
			digested = rd.redactMetadata(item, class, budget) || digested
		}
		return digested
	case pcommon.ValueTypeMap, pcommon.ValueTypeBytes:
		return rd.replaceWithDigest(v)
	}
	return false
}

// urlOrigin reduces a URL to scheme, host and port, and strips the query of any other text.
func urlOrigin(s string) string {
	s, _, _ = strings.Cut(s, "?")
	s, _, _ = strings.Cut(s, "#")
	scheme, rest, ok := strings.Cut(s, "://")
	if !ok {
		return s
	}
	rest = rest[:until(rest, `/\`)]
	return scheme + "://" + rest[strings.LastIndexByte(rest, '@')+1:]
}

// keepNumbers keeps an object's numbers, and leaves the rest out.
func (rd *Redactor) keepNumbers(v pcommon.Value, depth int, budget *int) (digested bool) {
	if v.Type() != pcommon.ValueTypeMap || v.Map().Len() > *budget {
		return rd.replaceWithDigest(v)
	}
	*budget -= v.Map().Len()
	v.Map().RemoveIf(func(key string, member pcommon.Value) bool {
		switch member.Type() {
		case pcommon.ValueTypeInt, pcommon.ValueTypeDouble:
		case pcommon.ValueTypeMap:
			if depth == 1 {
				return true
			}
			digested = rd.keepNumbers(member, depth-1, budget) || digested
		default:
			return true
		}
		return !rd.isPlain(key, programBytes)
	})
	return digested
}

// keepContent scrubs opted-in content, and truncates it to the byte budget.
func (rd *Redactor) keepContent(v pcommon.Value, budget *int) (digested bool) {
	return rd.keepMember(v, "", budget)
}

// keepMember is keepContent for a value that may be the argument list of program.
func (rd *Redactor) keepMember(v pcommon.Value, program string, budget *int) (digested bool) {
	const perValue = 16
	// A container's items are charged up front, since each will take at least a digest.
	cost := perValue * jsonvalue.Of(v).Len()
	if cost >= *budget || v.Type() == pcommon.ValueTypeBytes {
		return rd.replaceWithDigest(v)
	}
	*budget -= cost
	switch v.Type() {
	case pcommon.ValueTypeStr:
		return rd.keepString(v, budget)
	case pcommon.ValueTypeSlice:
		return rd.keepList(v.Slice(), program, budget)
	case pcommon.ValueTypeMap:
		return rd.keepObject(v, budget)
	}
	return false
}

func (rd *Redactor) keepString(v pcommon.Value, budget *int) (digested bool) {
	text := v.Str()
	// Reading past the limit finds a secret that spans it. Replacing can
	// shorten the text, so what was read last is dropped all the same.
	const lookahead = 1024
	head := text[:min(len(text), *budget+lookahead)]
	kept := rd.prose.Scrub(head)
	if truncated := len(head) < len(text); truncated || len(kept) > *budget {
		end := min(len(kept), *budget)
		if truncated {
			end = max(0, min(end, len(kept)-lookahead))
		}
		for end > 0 && !utf8.RuneStart(kept[end]) {
			end--
		}
		kept = kept[:end] + digest.TruncationMark + rd.key.Sum(text) + "]"
	}
	*budget -= len(kept)
	v.SetStr(kept)
	return kept != text
}
