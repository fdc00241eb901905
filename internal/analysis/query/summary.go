package query

import (
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// A summary is the part of a signed header that a scan uses.
type summary struct {
	when, occurred segment.TimeRange
	// sessions is sorted, and nil if there were too many to list.
	sessions   []string
	events     eventSet
	size       int
	end        int64
	prev, last chain.Hash
}

// An eventSet has a bit for each of schema.Events. Events beyond 64 share bits, which only causes
// additional reads.
type eventSet uint64

func selectEvents(include func(name string) bool) (set eventSet) {
	for i, e := range schema.Events() {
		if include(e.Name) {
			set |= 1 << (i % 64)
		}
	}
	return set
}

func newEventSet(names ...string) eventSet {
	return selectEvents(func(name string) bool { return slices.Contains(names, name) })
}

func newSummary(h *segment.Header) *summary {
	x := h.Index
	return &summary{x.When, x.Occurred, x.Sessions, selectEvents(x.MayContainEvent), h.Body.Size, h.Checkpoint.Size, h.Start.Last, h.Last}
}

func (s *summary) listTimeFields() [4]*time.Time {
	return [...]*time.Time{&s.when.Min, &s.when.Max, &s.occurred.Min, &s.occurred.Max}
}

func (s *summary) appendTo(buf []byte) []byte {
	put := func(n int64) { buf = binary.AppendVarint(buf, n) }
	for _, t := range s.listTimeFields() {
		put(t.Unix())
		put(int64(t.Nanosecond()))
	}
	put(int64(s.events))
	put(int64(s.size))
	put(s.end)
	buf = append(append(buf, s.prev[:]...), s.last[:]...)
	if s.sessions == nil {
		put(-1)
		return buf
	}
	put(int64(len(s.sessions)))
	for _, id := range s.sessions {
		put(int64(len(id)))
		buf = append(buf, id...)
	}
	return buf
}

// A decoder reads the output of appendTo. After the end of input it returns zero values and sets
// corrupt.
type decoder struct {
	text    string
	corrupt bool
}

func (d *decoder) readInt() int64 {
	var window [binary.MaxVarintLen64]byte
	n, size := binary.Varint(window[:copy(window[:], d.text)])
	d.corrupt = d.corrupt || size <= 0
	d.readString(int64(size))
	return n
}

func (d *decoder) readString(n int64) (part string) {
	if n < 0 || n > int64(len(d.text)) {
		d.corrupt = true
		return ""
	}
	part, d.text = d.text[:n], d.text[n:]
	return part
}

func (d *decoder) readSummary() *summary {
	s := new(summary)
	for _, t := range s.listTimeFields() {
		*t = time.Unix(d.readInt(), d.readInt()).UTC()
	}
	s.events, s.size, s.end = eventSet(d.readInt()), int(d.readInt()), d.readInt()
	copy(s.prev[:], d.readString(int64(len(s.prev))))
	copy(s.last[:], d.readString(int64(len(s.last))))
	if n := d.readInt(); n >= 0 {
		s.sessions = make([]string, min(n, int64(len(d.text))))
		for i := range s.sessions {
			s.sessions[i] = d.readString(d.readInt())
		}
	}
	return s
}

// findWithPrefix returns copies of the sorted ids that start with prefix.
func findWithPrefix(sorted []string, prefix string) (ids []string) {
	for offset, _ := slices.BinarySearch(sorted, prefix); offset < len(sorted) && strings.HasPrefix(sorted[offset], prefix); offset++ {
		ids = append(ids, strings.Clone(sorted[offset]))
	}
	return ids
}
