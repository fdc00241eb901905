// Package digest computes the keyed digests that replace content. Whoever holds
// the key can look a value up; nobody else can test a guess.
//
// A digest is "hmac:", the key's id, ":", and the first 128 bits of the
// HMAC-SHA256 of the value's text, in hex.
package digest

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base32"
	"encoding/hex"
	"hash"
	"strings"
	"sync"

	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

// Prefix starts every digest.
const Prefix = "hmac:"

// TruncationMark follows a truncated text. The digest of the whole text and "]" follow it.
const TruncationMark = "… [cut from "

const (
	idSize  = 4
	sumSize = 16
	// Length is the length of every digest.
	Length = len(Prefix) + 2*idSize + 1 + 2*sumSize
)

// Is reports whether text has the form of a digest.
func Is(text string) bool { return len(text) == Length && strings.HasPrefix(text, Prefix) }

// A Key makes one collector's digests. It is safe for concurrent use.
type Key struct {
	id   string
	macs sync.Pool
}

type mac struct {
	hash.Hash
	buf [sha256.Size]byte
}

func newKey(secret []byte) *Key {
	id := sha256.Sum256(append([]byte("agentaudit digest key id\n"), secret...))
	k := &Key{id: hex.EncodeToString(id[:idSize])}
	k.macs.New = func() any { return &mac{Hash: hmac.New(sha256.New, secret)} }
	return k
}

// ID names the key in its digests.
func (k *Key) ID() string { return k.id }

func (k *Key) sum(text string) (sum [sumSize]byte) {
	m := k.macs.Get().(*mac)
	defer k.macs.Put(m)
	m.Reset()
	m.Write(jsonvalue.Bytes(text))
	copy(sum[:], m.Sum(m.buf[:0]))
	return sum
}

// Sum returns the digest of a value's text.
func (k *Key) Sum(text string) string {
	sum := k.sum(text)
	out := append(append(append(make([]byte, 0, Length), Prefix...), k.id...), ':')
	return string(hex.AppendEncode(out, sum[:]))
}

// RecordID is the digest in the form of a record's id.
func (k *Key) RecordID(text string) string {
	sum := k.sum(text)
	return string(base32.StdEncoding.AppendEncode(make([]byte, 0, 32), sum[:])[:20])
}
