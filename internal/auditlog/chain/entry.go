// Package chain links records by their hashes. It does not depend on the Collector.
//
// A record is one line of JSON with sorted keys. Its "hash" is the SHA-256 of the
// object without that member, which is then added last, so a line is checked
// without being parsed. docs/format.md is the specification.
package chain

import (
	"bytes"
	"errors"
	"fmt"
	"time"
)

// TimeLayout is the format of a record's timestamps, which are in UTC.
const TimeLayout = "2006-01-02T15:04:05.000000000Z"

// MaxEntry is the size of the largest entry that may be linked.
const MaxEntry = 63 << 20

// An Entry is a record that is encoded but not yet linked. Encoding is expensive, so it happens
// outside the chain's lock.
type Entry struct {
	// Text is the canonical JSON object without prev, seq, when and hash.
	Text []byte
	// PrevAt, SeqAt and WhenAt are the offsets in Text at which those members
	// belong. Another member always follows, so each is written with its ", ".
	PrevAt, SeqAt, WhenAt int
}

// Validate returns an error unless readers can verify the line that e produces. They search for the
// chain's members by name, so no nested member may match first.
func (e Entry) Validate() error {
	event, occurred := scanLeadingMembers(e.Text[:e.PrevAt])
	switch {
	// Once committed, a line that cannot be indexed would never be sealed.
	case len(event) == 0:
		return errors.New("a record must name its event")
	case occurred != nil && !isTime(occurred):
		return errors.New(`a record's id and missing must not have a member named "occurred"`)
	case len(e.Text) > MaxEntry:
		return fmt.Errorf("a record of %d bytes exceeds the limit of %d", len(e.Text), MaxEntry)
	case indexKey(e.Text[:e.PrevAt], prevKey) >= 0, indexKey(e.Text[e.PrevAt:e.SeqAt], seqKey) >= 0:
		return errors.New(`a record's attributes and decision must not have a member named "prev" or "seq"`)
	case indexKey(e.Text[e.WhenAt:], whenKey) >= 0:
		return errors.New(`a record's where and who must not have a member named "when"`)
	case bytes.IndexByte(e.Text, '\n') >= 0:
		return errors.New("a record must not contain a line break")
	}
	return nil
}

func isTime(text []byte) bool {
	return len(text) == len(TimeLayout) && new(time.Time).UnmarshalText(text) == nil
}
