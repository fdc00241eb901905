package query

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/schema"
)

const keySize = 16

// A dedupKey is a hash of the members that are equal in duplicate records. The zero key matches
// nothing.
type dedupKey [keySize]byte

// A fingerprint is two keys. Records that share either key are duplicates.
type fingerprint [2 * keySize]byte

// computeFingerprint hashes the id together with what the input determines, so that inputs
// that only share an id stay visible. It omits what the collector adds from its own
// state, which can differ between two deliveries.
func computeFingerprint(r *Record, buf []byte) (f fingerprint, _ []byte) {
	if r.ID == "" {
		return f, buf
	}
	buf = appendParts(buf[:0], r.Via.Text("sender"), r.Event, string(r.What), string(r.Decision), r.Where.Raw("host"), r.Where.Raw("cwd"))
	kind := r.Kind()
	// The user is inferred for a host event, and for an agent's own token.
	if kind != schema.Host && (r.Who.Raw("mode") != `"agent_token"` || r.Who.Raw("assurance") != `"asserted"`) {
		buf = appendParts(buf, r.Who.Raw("on_behalf_of"), r.Who.Raw("issuer"))
	}
	// Only these senders choose their ids. Other ids identify the entry.
	if kind == schema.Agent || kind == schema.Auth || kind == schema.Gateway && r.Source == "draft" {
		buf = appendParts(buf, r.Where.Raw("session_id"), r.Who.Raw("actor"))
		for key, raw := range r.Attributes.Members {
			if strings.HasPrefix(key, "gen_ai.") || strings.HasPrefix(key, "agentaudit.asserted.") {
				buf = appendParts(buf, key, raw)
			}
		}
	}
	if r.Source == "draft" {
		buf = appendParts(buf, r.Correlation)
	}
	contentSize := len(buf)
	setKey := func(key []byte, id string, occurred time.Time) {
		buf = binary.AppendVarint(appendParts(buf[:contentSize], id), occurred.UnixNano())
		segmentSummary := sha256.Sum256(buf)
		copy(key, segmentSummary[:keySize])
	}
	setKey(f[:], r.ID, r.Occurred)
	if r.Via.Raw("delayed") == "true" && !r.Occurred.IsZero() {
		// The spool gives a time to a payload whose first delivery had none.
		setKey(f[keySize:], r.ID, time.Time{})
	} else if r.Imported() {
		if entryID := Object(r.Line).Text("entry_id"); entryID != "" {
			setKey(f[keySize:], entryID, r.Occurred)
		}
	}
	return f, buf
}

func appendParts(buf []byte, parts ...string) []byte {
	for _, part := range parts {
		buf = append(binary.AppendUvarint(buf, uint64(len(part))), part...)
	}
	return buf
}

const (
	bloomFilterBits = 1 << 27
	bucketCount     = 1 << 11
)

// A fingerprintSet is an exact set in bounded memory, since a duplicate can arrive after any delay.
// Older keys are spilled to a file, behind a Bloom filter.
type fingerprintSet struct {
	spillFile *spillFile
	// limit is the maximum number of keys in memory.
	limit       int
	recent      map[dedupKey]struct{}
	bloomFilter []uint64
	tables      []fingerprintTable
	buf         []byte
}

// A fingerprintTable is a list of fingerprints in the file, grouped by bucket.
type fingerprintTable struct {
	offset int64
	starts [bucketCount + 1]uint32
}

func (p dedupKey) getBucket() int { return int(binary.BigEndian.Uint16(p[:])) % bucketCount }

// getBloomBits returns the key's word index and bit mask in the Bloom filter. Using a single word
// costs one cache miss.
func (p dedupKey) getBloomBits() (word int, mask uint64) {
	for _, b := range p[8:13] {
		mask |= 1 << (b % 64)
	}
	return int(binary.BigEndian.Uint32(p[4:]) % (bloomFilterBits / 64)), mask
}

// add reports whether both keys of f are new.
func (s *fingerprintSet) add(f fingerprint) (bool, error) {
	first, err := s.addKey(dedupKey(f[:keySize]))
	if err != nil {
		return false, err
	}
	second, err := s.addKey(dedupKey(f[keySize:]))
	return first && second, err
}

func (s *fingerprintSet) addKey(p dedupKey) (bool, error) {
	if p == (dedupKey{}) {
		return true, nil
	}
	if _, seen := s.recent[p]; seen {
		return false, nil
	}
	if seen, err := s.isSpilled(p); seen || err != nil {
		return false, err
	}
	if s.recent == nil {
		s.recent = map[dedupKey]struct{}{}
	}
	if s.recent[p] = struct{}{}; len(s.recent) >= s.limit {
		return true, s.spill()
	}
	return true, nil
}

func (s *fingerprintSet) isSpilled(p dedupKey) (bool, error) {
	if word, mask := p.getBloomBits(); s.bloomFilter == nil || s.bloomFilter[word]&mask != mask {
		return false, nil
	}
	for i := range s.tables {
		t := &s.tables[i]
		from, to := int(t.starts[p.getBucket()])*len(p), int(t.starts[p.getBucket()+1])*len(p)
		s.buf = slices.Grow(s.buf[:0], to-from)[:to-from]
		if _, err := s.spillFile.ReadAt(s.buf, t.offset+int64(from)); err != nil {
			return false, err
		}
		for other := range slices.Chunk(s.buf, len(p)) {
			if bytes.Equal(other, p[:]) {
				return true, nil
			}
		}
	}
	return false, nil
}

func (s *fingerprintSet) spill() error {
	if s.bloomFilter == nil {
		s.bloomFilter = make([]uint64, bloomFilterBits/64)
	}
	t := fingerprintTable{offset: s.spillFile.size}
	for p := range s.recent {
		t.starts[p.getBucket()+1]++
	}
	for i := range bucketCount {
		t.starts[i+1] += t.starts[i]
	}
	next, table := t.starts, make([]byte, len(s.recent)*len(dedupKey{}))
	for p := range s.recent {
		copy(table[int(next[p.getBucket()])*len(p):], p[:])
		next[p.getBucket()]++
		word, mask := p.getBloomBits()
		s.bloomFilter[word] |= mask
	}
	s.tables = append(s.tables, t)
	clear(s.recent)
	_, err := s.spillFile.Write(table)
	return err
}
