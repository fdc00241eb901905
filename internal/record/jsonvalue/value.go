// Package jsonvalue carries JSON as the Collector's own values, so that a payload is
// parsed once and encoded once, with OTTL and every exporter able to work on it
// in between.
package jsonvalue

import (
	"iter"
	"math"
	"strconv"
	"unsafe"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

// Value is a value that may be absent. Every method is safe on any Value, and gives a
// zero result where the value is absent or of another type.
type Value struct {
	v       pcommon.Value
	present bool
}

// Of wraps v.
func Of(v pcommon.Value) Value { return Value{v, true} }

// Raw returns the wrapped value, which must be present.
func (v Value) Raw() pcommon.Value { return v.v }

// Clone returns a deep copy of v, which must be present.
func (v Value) Clone() Value {
	clone := pcommon.NewValueEmpty()
	v.v.CopyTo(clone)
	return Of(clone)
}

// Type returns ValueTypeEmpty for both null and absence.
func (v Value) Type() pcommon.ValueType {
	if !v.present {
		return pcommon.ValueTypeEmpty
	}
	return v.v.Type()
}

// Present reports whether there is a value, null included.
func (v Value) Present() bool { return v.present }

// IsSet reports whether there is a value other than null.
func (v Value) IsSet() bool { return v.Type() != pcommon.ValueTypeEmpty }

// IsObject reports whether v is an object.
func (v Value) IsObject() bool { return v.Type() == pcommon.ValueTypeMap }

// IsArray reports whether v is an array.
func (v Value) IsArray() bool { return v.Type() == pcommon.ValueTypeSlice }

// IsString reports whether v is a string.
func (v Value) IsString() bool { return v.Type() == pcommon.ValueTypeStr }

// Get follows a path of keys through nested objects.
func (v Value) Get(path ...string) Value {
	for _, key := range path {
		if !v.IsObject() {
			return Value{}
		}
		v.v, v.present = v.v.Map().Get(key)
	}
	return v
}

// First returns the first of the members that is neither null nor "".
func (v Value) First(keys ...string) Value {
	if !v.IsObject() {
		return Value{}
	}
	for _, key := range keys {
		if m, ok := v.v.Map().Get(key); ok && (m.Str() != "" || Of(m).IsSet() && !Of(m).IsString()) {
			return Of(m)
		}
	}
	return Value{}
}

// Or returns v, or other where v is null or absent.
func (v Value) Or(other Value) Value {
	if v.IsSet() {
		return v
	}
	return other
}

// Len returns the number of items or members.
func (v Value) Len() int {
	switch {
	case v.IsArray():
		return v.v.Slice().Len()
	case v.IsObject():
		return v.v.Map().Len()
	}
	return 0
}

// At returns an array's item.
func (v Value) At(i int) Value {
	if !v.IsArray() || i < 0 || i >= v.Len() {
		return Value{}
	}
	return Of(v.v.Slice().At(i))
}

// Items yields an array's items.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for i := 0; v.IsArray() && i < v.Len(); i++ {
			if !yield(v.At(i)) {
				return
			}
		}
	}
}

// Members yields an object's members.
func (v Value) Members() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		if v.IsObject() {
			v.v.Map().Range(func(key string, m pcommon.Value) bool { return yield(key, Of(m)) })
		}
	}
}

// Str returns a string. It shares memory with the whole payload: clone what
// outlives the request.
func (v Value) Str() string {
	if !v.present {
		return ""
	}
	return v.v.Str()
}

// Text returns a string as it is and anything else as canonical JSON, so that
// 42 and "42" have the same text. Null and absence give "".
func (v Value) Text() string {
	if v.IsString() || !v.IsSet() {
		return v.Str()
	}
	return string(Append(nil, v.v))
}

// Bool reports whether v is true or "true".
func (v Value) Bool() bool {
	return v.present && (v.v.Bool() || v.v.Str() == "true")
}

// Int reads a whole number, also from a decimal string.
func (v Value) Int() (int64, bool) {
	switch v.Type() {
	case pcommon.ValueTypeInt:
		return v.v.Int(), true
	case pcommon.ValueTypeDouble:
		f := v.v.Double()
		return int64(f), f == math.Trunc(f) && math.Abs(f) <= 1<<53
	case pcommon.ValueTypeStr:
		n, err := strconv.ParseInt(v.v.Str(), 10, 64)
		return n, err == nil
	}
	return 0, false
}

// Float reads a finite number, also from a string.
func (v Value) Float() (float64, bool) {
	switch v.Type() {
	case pcommon.ValueTypeInt:
		return float64(v.v.Int()), true
	case pcommon.ValueTypeDouble:
		return v.v.Double(), isFinite(v.v.Double())
	case pcommon.ValueTypeStr:
		f, err := strconv.ParseFloat(v.v.Str(), 64)
		return f, err == nil && isFinite(f)
	}
	return 0, false
}

// Unwrap returns the object or array that a string holds as JSON, or else v.
func (v Value) Unwrap() Value {
	if text := Trim(v.Str()); text != "" && (text[0] == '{' || text[0] == '[') {
		if inner, err := Parse(text); err == nil {
			return inner
		}
	}
	return v
}

func isFinite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

// IsDigits reports whether s is an unsigned decimal number of at most 64 bits.
func IsDigits(s string) bool {
	_, err := strconv.ParseUint(s, 10, 64)
	return err == nil
}

// Bytes returns a string's own memory, which must only be read.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
