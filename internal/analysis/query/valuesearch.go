package query

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/agentaudit/agentaudit/internal/record/digest"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// A valueSearch finds values in one collector's records.
type valueSearch struct {
	predicate
	// prefixes matches the digest prefixes of Query.Keys.
	prefixes predicate
}

func (q *Query) newValueSearch(collector string) *valueSearch {
	var l valueSearch
	var texts, numbers, digests, programDigests []string
	for _, v := range q.Values {
		variants := listJSONVariants(v)
		texts, numbers = append(append(texts, v), variants...), append(numbers, variants...)
	}
	for _, file := range q.Keys {
		key := file.Key(collector)
		l.prefixes.needles = append(l.prefixes.needles, []byte(digest.Prefix+key.ID()+":"))
		for _, text := range texts {
			digests = append(digests, key.Sum(text))
		}
		for _, v := range q.Values {
			if name := schema.ProgramName(v); name != v && !strings.ContainsAny(v, `/\`) {
				programDigests = append(programDigests, key.Sum(name))
			}
		}
	}
	for _, text := range slices.Concat(digests, programDigests, texts) {
		l.needles = append(l.needles, encodeStringContent(text))
	}
	l.matchRecord = func(r *Record) bool {
		return containsAny(r.Line, digests) || containsAny(r.Attributes.Raw(schema.Programs), programDigests) ||
			slices.ContainsFunc(q.Values, func(v string) bool { return r.containsPlaintext(v, numbers...) })
	}
	return &l
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// listJSONVariants returns the other texts that are stored for a value that was sent as
// JSON: 19.9 for 19.90, 1500.0 for 1500 and the reverse, and an object's canonical form.
func listJSONVariants(text string) []string {
	v, err := jsonvalue.Parse(text)
	if err != nil || v.IsString() || !v.IsSet() {
		return nil
	}
	variants := []string{v.Text()}
	if n, ok := v.Int(); ok && int64(float64(n)) == n {
		variants = append(variants, strconv.FormatInt(n, 10), jsonvalue.Of(pcommon.NewValueDouble(float64(n))).Text())
	}
	slices.Sort(variants)
	return slices.DeleteFunc(slices.Compact(variants), func(variant string) bool { return variant == text })
}

var digestPattern = regexp.MustCompile(digest.Prefix + `([0-9a-f]{8}):[0-9a-f]{32}`)

// findUnknownKeyID returns the id of the key of a segment's digests, or "" if it is in Query.Keys. A
// chain has one key, so one known prefix is sufficient.
func (l *valueSearch) findUnknownKeyID(lines []byte) string {
	if l.prefixes.mayMatchLine(lines) {
		return ""
	}
	for line := range bytes.Lines(lines) {
		// A sender can forge text in digest format, but cannot write the "redacted" member.
		if bytes.Contains(line, []byte(`"redacted": [`)) {
			if found := digestPattern.FindSubmatch(line); found != nil {
				return string(found[1])
			}
		}
	}
	return ""
}

// containsPlaintext reports whether r contains expected as a whole value, an argument name, or whole
// words in a string. A number also matches if it is in numbers.
func (r *Record) containsPlaintext(expected string, numbers ...string) bool {
	if expected == r.ID || expected == r.Correlation {
		return true
	}
	for _, o := range [...]Object{r.What, r.Attributes, r.Who, r.Where, r.Decision, r.Via} {
		for _, raw := range o.Members {
			if containsValue(raw, expected, numbers) {
				return true
			}
		}
	}
	return false
}

func containsValue(raw, expected string, numbers []string) bool {
	if strings.HasPrefix(raw, `"`) {
		return containsWords(DecodeText(raw), expected)
	} else if !IsContainer(raw) {
		return raw == expected || slices.Contains(numbers, raw)
	}
	for key, member := range Object(raw).Members {
		if key == expected || containsValue(member, expected, numbers) {
			return true
		}
	}
	for item := range Array(raw).Items {
		if containsValue(item, expected, numbers) {
			return true
		}
	}
	return false
}

// containsWords finds T-1042 in "close T-1042." but not in "T-10420".
func containsWords(text, expected string) bool {
	if expected == "" {
		return text == ""
	}
	first, _ := utf8.DecodeRuneInString(expected)
	last, _ := utf8.DecodeLastRuneInString(expected)
	for from := 0; ; from++ {
		offset := strings.Index(text[from:], expected)
		if offset < 0 {
			return false
		}
		from += offset
		before, _ := utf8.DecodeLastRuneInString(text[:from])
		after, _ := utf8.DecodeRuneInString(text[from+len(expected):])
		if !isSameWord(before, first) && !isSameWord(last, after) {
			return true
		}
	}
}

// isSameWord reports whether adjacent runes belong to one word. It is false for scripts without word
// separators.
func isSameWord(a, b rune) bool {
	inWord := func(r rune) bool {
		return unicode.IsDigit(r) || unicode.In(r, unicode.Latin, unicode.Greek, unicode.Cyrillic)
	}
	return inWord(a) && inWord(b)
}
