package jsonvalue

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/xpdata"
)

// Map is an object being filled in. Its setters skip what the source did not
// give, so that nothing is invented.
type Map struct{ pcommon.Map }

// Member returns the named member.
func (m Map) Member(key string) Value {
	v, ok := m.Get(key)
	return Value{v, ok}
}

// Set copies v, unless it is null or absent.
func (m Map) Set(key string, v Value) {
	switch {
	case v.IsString():
		m.PutStr(key, v.Str())
	case v.IsSet():
		v.v.CopyTo(m.PutEmpty(key))
	}
}

// SetStr sets s, unless it is empty.
func (m Map) SetStr(key, s string) {
	if s != "" {
		m.PutStr(key, s)
	}
}

// SetInt sets v, if it reads as a whole number.
func (m Map) SetInt(key string, v Value) {
	if n, ok := v.Int(); ok {
		m.PutInt(key, n)
	}
}

// SetStrings sets a list, unless it is empty.
func (m Map) SetStrings(key string, list []string) {
	if len(list) == 0 {
		return
	}
	s := m.PutEmptySlice(key)
	s.EnsureCapacity(len(list))
	for _, item := range list {
		s.AppendEmpty().SetStr(item)
	}
}

// Object returns the named object, which it creates if need be.
func (m Map) Object(key string) Map {
	if v := m.Member(key); v.IsObject() {
		return Map{v.v.Map()}
	}
	inner := m.PutEmptyMap(key)
	inner.EnsureCapacity(4)
	return Map{inner}
}

// A Builder fills an object in linear time, which pcommon.Map alone does not:
// it searches all its keys at each insertion. The last value for a key wins.
type Builder struct {
	Map   pcommon.Map
	extra map[string]pcommon.Value
	order []string
}

// Put returns the slot for key's value. It is valid until the next call.
func (b *Builder) Put(key string) pcommon.Value {
	const maxLinearSearch = 64
	if b.Map.Len() < maxLinearSearch {
		return b.Map.PutEmpty(key)
	}
	if v, ok := b.Map.Get(key); ok {
		pcommon.NewValueEmpty().MoveTo(v)
		return v
	}
	if b.extra == nil {
		b.extra = map[string]pcommon.Value{}
	}
	if _, seen := b.extra[key]; !seen {
		b.order = append(b.order, key)
	}
	v := pcommon.NewValueEmpty()
	b.extra[key] = v
	return v
}

// Finish completes the object.
func (b *Builder) Finish() {
	if b.extra == nil {
		return
	}
	var byteUnion xpdata.MapBuilder
	byteUnion.EnsureCapacity(b.Map.Len() + len(b.order))
	for key, v := range b.Map.All() {
		v.MoveTo(byteUnion.AppendEmpty(key))
	}
	for _, key := range b.order {
		b.extra[key].MoveTo(byteUnion.AppendEmpty(key))
	}
	byteUnion.UnsafeIntoMap(b.Map)
}
