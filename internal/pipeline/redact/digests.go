package redact

import (
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

// maxDigests bounds one claim, since a digest is longer than many values. What
// does not fit is digested as a whole.
const maxDigests = 2048

// digest caches the latest long text, since a derived record often repeats it.
func (rd *Redactor) digest(text string) string {
	if len(text) < 1<<10 {
		return rd.key.Sum(text)
	}
	return rd.long.get(text, rd.key.Sum)
}

// A resultCache caches a function's latest result.
type resultCache struct{ text, result string }

func (m *resultCache) get(text string, f func(string) string) string {
	if text != m.text {
		m.text, m.result = text, f(text)
	}
	return m.result
}

// replaceWithDigest replaces v by one digest. Null has no content, and stays.
func (rd *Redactor) replaceWithDigest(v pcommon.Value) bool {
	if v.Type() == pcommon.ValueTypeEmpty {
		return false
	}
	if jsonvalue.Of(v).Len() > 0 {
		rd.nested.add(jsonvalue.Of(v))
	}
	v.SetStr(rd.digest(jsonvalue.Of(v).Text()))
	return true
}

// digestMembers gives an object's members and a list's items a digest each. With deep, a
// nested object or list becomes the list of the digests of all scalars in it.
func (rd *Redactor) digestMembers(v pcommon.Value, deep bool, budget *int) (digested bool) {
	if v.Type() != pcommon.ValueTypeMap {
		return rd.digestMember(v, deep, budget)
	}
	if v.Map().Len() > *budget {
		return rd.replaceWithDigest(v)
	}
	*budget -= v.Map().Len()
	for _, member := range v.Map().All() {
		digested = rd.digestMember(member, deep, budget) || digested
	}
	return rd.renameKeys(v, rd.redactKey) || digested
}

func (rd *Redactor) digestMember(raw pcommon.Value, deep bool, budget *int) (digested bool) {
	v := jsonvalue.Of(raw)
	if deep && (v.IsObject() || v.IsArray()) {
		if scalars, ok := collectScalars(nil, v, *budget); ok {
			*budget -= len(scalars)
			list := raw.SetEmptySlice()
			list.EnsureCapacity(len(scalars))
			for _, text := range scalars {
				list.AppendEmpty().SetStr(rd.digest(text))
			}
			return len(scalars) > 0
		}
	}
	if !v.IsArray() || v.Len() > *budget {
		return rd.replaceWithDigest(raw)
	}
	*budget -= v.Len()
	for item := range v.Items() {
		digested = rd.replaceWithDigest(item.Raw()) || digested
	}
	return digested
}

// collectScalars appends the text of each scalar in v, unless that makes more than limit.
func collectScalars(scalars []string, v jsonvalue.Value, limit int) (_ []string, ok bool) {
	if v.IsSet() && !v.IsObject() && !v.IsArray() {
		return append(scalars, v.Text()), len(scalars) < limit
	}
	for item := range v.Items() {
		if scalars, ok = collectScalars(scalars, item, limit); !ok {
			return nil, false
		}
	}
	for _, member := range v.Members() {
		if scalars, ok = collectScalars(scalars, member, limit); !ok {
			return nil, false
		}
	}
	return scalars, true
}

func (rd *Redactor) redactKey(key string) string {
	if isIdentifier(key) && rd.isPlain(key, "_-$") {
		return key
	}
	return rd.key.Sum(key)
}

// renameKeys reports whether any key changed.
func (rd *Redactor) renameKeys(v pcommon.Value, rename func(string) string) (changed bool) {
	for key := range v.Map().All() {
		if changed = rename(key) != key; changed {
			break
		}
	}
	if changed {
		old := pcommon.NewValueEmpty()
		v.MoveTo(old)
		renamed := jsonvalue.Builder{Map: v.SetEmptyMap()}
		for key, member := range old.Map().All() {
			member.MoveTo(renamed.Put(rename(key)))
		}
		renamed.Finish()
	}
	return changed
}
