package hostevent

import (
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

// An OptionalUint is an unsigned integer that a source may omit.
type OptionalUint struct {
	N     uint64
	Known bool
}

// NewOptionalUint returns an OptionalUint with the known value n.
func NewOptionalUint(n uint64) OptionalUint { return OptionalUint{n, true} }

// ReadUint reads a JSON number or a decimal string.
func ReadUint(v jsonvalue.Value) OptionalUint {
	if n, ok := v.Int(); ok && n >= 0 {
		return NewOptionalUint(uint64(n))
	}
	return ParseUint(v.Text(), 10)
}

// ParseUint parses digits in base. The result is unknown if digits is invalid.
func ParseUint(digits string, base int) OptionalUint {
	n, err := strconv.ParseUint(digits, base, 64)
	if err != nil {
		return OptionalUint{}
	}
	return NewOptionalUint(n)
}

// put stores n under key, as a decimal string if it overflows int64.
func (n OptionalUint) put(m jsonvalue.Map, key string) {
	switch {
	case !n.Known:
	case n.N > math.MaxInt64:
		m.PutStr(key, strconv.FormatUint(n.N, 10))
	default:
		m.PutInt(key, int64(n.N))
	}
}

// ReadInt returns v as an integer, or 0 if it is not one.
func ReadInt(v jsonvalue.Value) int64 {
	if n, ok := v.Int(); ok {
		return n
	}
	return 0
}

// ParseEndpoint parses address and port. It returns the zero value unless both are valid.
func ParseEndpoint(address, port jsonvalue.Value) Endpoint {
	ip, err := netip.ParseAddr(address.Str())
	n, ok := port.Int()
	if err != nil || !ok || n < 0 || n > math.MaxUint16 {
		return Endpoint{}
	}
	return Endpoint{Addr: netip.AddrPortFrom(ip, uint16(n))}
}

// ResolvePath resolves the Unix file name against dir. If dir is not absolute, a relative name is returned
// unchanged and marked unresolved, as is a path through a /proc link. ".." is preserved, because its target
// depends on symbolic links.
func ResolvePath(dir, name string) Path {
	switch {
	case name == "":
		return Path{}
	case name[0] == '/':
	case strings.HasPrefix(dir, "/"):
		name = dir + "/" + name
	default:
		return Path{Name: name, Unresolved: true}
	}
	if strings.Contains(name, "//") || strings.Contains(name, "/.") || strings.HasSuffix(name, "/") {
		parts := slices.DeleteFunc(strings.Split(name, "/"), func(part string) bool { return part == "" || part == "." })
		name = "/" + strings.Join(parts, "/")
	}
	_, isLink := ParseProcLink(name)
	return Path{Name: name, Unresolved: isLink}
}

// escapeInvalidUTF8 percent-encodes "%" and each invalid UTF-8 byte as "%XX".
func escapeInvalidUTF8(s string) string {
	const digits = "0123456789ABCDEF"
	var b strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if r == '%' || r == utf8.RuneError && size == 1 {
			b.Write([]byte{'%', digits[s[0]>>4], digits[s[0]&15]})
		} else {
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}

func putText(r record.Record, m jsonvalue.Map, key, s string) {
	if !utf8.ValidString(s) {
		s = escapeInvalidUTF8(s)
		appendMarker(r, Escaped, key)
	}
	m.SetStr(key, s)
}

func putPath(r record.Record, m jsonvalue.Map, key string, p Path) {
	putText(r, m, key, p.Name)
	if p.Unresolved {
		appendMarker(r, Unresolved, key)
	} else if p.Inferred {
		appendMarker(r, Inferred, key)
	}
}

// putArgs escapes all arguments or none, so that one marker applies to the list.
func putArgs(r record.Record, args []string) {
	if slices.ContainsFunc(args, func(arg string) bool { return !utf8.ValidString(arg) }) {
		args = slices.Clone(args)
		for i, arg := range args {
			args[i] = escapeInvalidUTF8(arg)
		}
		appendMarker(r, Escaped, Args)
	}
	r.AttributeMap().SetStrings(Args, args)
}
