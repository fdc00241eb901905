package jsonvalue

import (
	"bytes"
	"encoding/base64"
	"math"
	"strconv"
	"unicode/utf8"

	"encoding/json/jsontext"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

// Append adds v's canonical JSON to dst: byte for byte what Python's
// json.dumps(v, sort_keys=True, ensure_ascii=False) gives. Bytes, NaN and the
// infinities, which JSON lacks, become strings.
func Append(dst []byte, v pcommon.Value) []byte {
	// Most values are text, and Str is faster than a type check.
	if s := v.Str(); s != "" {
		return AppendString(dst, s)
	}
	switch v.Type() {
	case pcommon.ValueTypeStr:
		return append(dst, `""`...)
	case pcommon.ValueTypeInt:
		return strconv.AppendInt(dst, v.Int(), 10)
	case pcommon.ValueTypeDouble:
		return appendFloat(dst, v.Double())
	case pcommon.ValueTypeBool:
		return strconv.AppendBool(dst, v.Bool())
	case pcommon.ValueTypeBytes:
		return AppendString(dst, base64.StdEncoding.EncodeToString(v.Bytes().AsRaw()))
	case pcommon.ValueTypeMap:
		return appendMap(dst, v.Map())
	case pcommon.ValueTypeSlice:
		dst = append(dst, '[')
		for i, item := range v.Slice().All() {
			if i > 0 {
				dst = append(dst, ", "...)
			}
			dst = Append(dst, item)
		}
		return append(dst, ']')
	}
	return append(dst, "null"...)
}

func appendMap(dst []byte, m pcommon.Map) []byte {
	var bufferSize [12]Member
	members := bufferSize[:0]
	for key, v := range m.All() {
		members = append(members, Member{key, v})
	}
	return AppendObject(dst, members)
}

// A Member is one key of an object with its value.
type Member struct {
	Key   string
	Value pcommon.Value
}

// AppendObject adds the canonical object with these members.
func AppendObject(dst []byte, members []Member) []byte {
	if len(members) == 0 {
		return append(dst, "{}"...)
	}
	for _, p := range lookupLayout(members).entries {
		dst = Append(append(dst, p.prefix...), members[p.member].Value)
	}
	return append(dst, '}')
}

// AppendString adds s in quotes. Invalid UTF-8 becomes U+FFFD.
func AppendString(dst []byte, s string) []byte {
	if isVerbatim(s) {
		return append(append(append(dst, '"'), s...), '"')
	}
	dst, _ = jsontext.AppendQuote(dst, s)
	return dst
}

// isVerbatim reports whether s is ASCII that needs no escape.
func isVerbatim(s string) bool {
	if len(s) < 8 {
		for i := range len(s) {
			if c := s[i]; c < ' ' || c >= utf8.RuneSelf || c == '"' || c == '\\' {
				return false
			}
		}
		return true
	}
	for i := 0; i < len(s); i += 8 {
		// The last word overlaps the one before it.
		if w := loadWord(s, min(i, len(s)-8)); (w|(w-ones*' ')|((w^quotes)-ones)|((w^slashes)-ones))&highs != 0 {
			return false
		}
	}
	return true
}

func appendFloat(dst []byte, f float64) []byte {
	if !isFinite(f) {
		return AppendString(dst, strconv.FormatFloat(f, 'g', -1, 64))
	}
	if size := math.Abs(f); size != 0 && (size < 1e-4 || size >= 1e16) {
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, 'f', -1, 64)
	if bytes.IndexByte(dst[start:], '.') < 0 {
		dst = append(dst, ".0"...)
	}
	return dst
}
