package jsonvalue

import (
	"slices"
	"strings"
	"sync/atomic"
)

// A layout is how an object with certain keys is written. Most objects have the
// keys of an earlier one, and sorting and quoting those was half of encoding.
type layout struct {
	keys    []string
	entries []layoutEntry
}

// A layoutEntry is a member's index, and the text that precedes its value.
type layoutEntry struct {
	member int
	prefix string
}

// layouts caches the latest layout for each hash, of objects up to these sizes.
var layouts [1024]atomic.Pointer[layout]

const maxCachedKeys, maxCachedKeyBytes = 48, 2048

func lookupLayout(members []Member) *layout {
	hash, size := uint32(0), 0
	for i := range members {
		key := members[i].Key
		hash, size = (hash+uint32(hashKey(key)))*0x9e3779b1, size+len(key)
	}
	slot := &layouts[hash>>22]
	l := slot.Load()
	if l != nil && slices.EqualFunc(l.keys, members, func(key string, m Member) bool { return key == m.Key }) {
		return l
	}
	l = &layout{entries: sortEntries(members)}
	if len(members) <= maxCachedKeys && size <= maxCachedKeyBytes {
		l.keys = make([]string, len(members))
		for i, m := range members {
			l.keys[i] = strings.Clone(m.Key) // It would keep its payload alive.
		}
		slot.Store(l)
	}
	return l
}

// sortEntries sorts the keys as they will be written. The last of equal keys wins.
func sortEntries(members []Member) []layoutEntry {
	entries := make([]layoutEntry, len(members))
	for i, m := range members {
		entries[len(entries)-1-i] = layoutEntry{i, strings.ToValidUTF8(m.Key, "\ufffd")}
	}
	slices.SortStableFunc(entries, func(a, b layoutEntry) int { return strings.Compare(a.prefix, b.prefix) })
	entries = slices.CompactFunc(entries, func(a, b layoutEntry) bool { return a.prefix == b.prefix })
	text, opening := make([]byte, 0, 64), "{"
	for i := range entries {
		text = append(AppendString(append(text[:0], opening...), entries[i].prefix), ": "...)
		entries[i].prefix, opening = string(text), ", "
	}
	return entries
}
