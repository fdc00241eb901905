package jsonvalue

// A keyFilter is a Bloom filter over an object's keys.
type keyFilter [4]uint64

// hashKey is cheap, and distinguishes most of an object's keys.
func hashKey(key string) byte {
	if key == "" {
		return 0
	}
	return byte(len(key)) + 7*key[len(key)-1] + 31*key[len(key)/2]
}

func (f *keyFilter) bit(key string) (word *uint64, bit uint64) {
	hash := hashKey(key)
	return &f[hash/64], 1 << (hash % 64)
}

// add reports whether key may have been added before.
func (f *keyFilter) add(key string) (maybe bool) {
	word, bit := f.bit(key)
	maybe, *word = *word&bit != 0, *word|bit
	return maybe
}

// An IndexedObject speeds up lookups of keys that the object lacks. Members must not
// be added afterwards.
type IndexedObject struct {
	Value
	keys keyFilter
}

// NewIndexedObject indexes the keys of v.
func NewIndexedObject(v Value) (w IndexedObject) {
	w.Value = v
	for key := range v.Members() {
		w.keys.add(key)
	}
	return w
}

// First is Value.First.
func (w *IndexedObject) First(keys ...string) Value {
	for _, key := range keys {
		if word, bit := w.keys.bit(key); *word&bit != 0 {
			if v := w.Value.First(key); v.present {
				return v
			}
		}
	}
	return Value{}
}

// A keySet finds an object's repeated keys in linear time.
type keySet struct {
	// filter avoids most searches in a small object, and index serves a large one.
	filter keyFilter
	index  map[string]int
}

// findIndex returns the index of key in members, or len(members) if it is absent.
func (s *keySet) findIndex(key string, members []Member) int {
	const maxLinearSearch = 128
	if len(members) < maxLinearSearch {
		for i, maybe := 0, s.filter.add(key); maybe && i < len(members); i++ {
			if members[i].Key == key {
				return i
			}
		}
		return len(members)
	}
	if s.index == nil {
		s.index = map[string]int{}
	}
	for i := len(s.index); i < len(members); i++ {
		s.index[members[i].Key] = i
	}
	if i, ok := s.index[key]; ok {
		return i
	}
	return len(members)
}
