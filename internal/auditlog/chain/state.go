package chain

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"time"

	"golang.org/x/mod/sumdb/tlog"
)

// MaxSize bounds the length of a chain, within tlog's index range.
const MaxSize = 1 << 53

// A State is all that is needed to continue a chain or to check what follows.
// The zero value is an empty chain. Copy it with Clone.
type State struct {
	// Size is the number of records so far, and so the next seq.
	Size int64 `json:"size"`
	// Last is the hash of the last record, and so the next prev.
	Last Hash `json:"last"`
	// Frontier holds the roots of the RFC 6962 tree's complete subtrees, largest first.
	Frontier []tlog.Hash `json:"frontier"`
}

// Clone returns a state that advances independently of s.
func (s State) Clone() State {
	s.Frontier = slices.Clone(s.Frontier)
	return s
}

// Validate checks that the fields of a decoded state are consistent.
func (s State) Validate() error {
	switch {
	case s.Size < 0 || s.Size > MaxSize || len(s.Frontier) != bits.OnesCount64(uint64(s.Size)):
		return fmt.Errorf("a frontier of %d hashes does not fit a chain of %d records", len(s.Frontier), s.Size)
	case s.Size == 0 && s.Last != Hash{}:
		return errors.New("a chain's first prev must be zeros")
	}
	return nil
}

// Overhead bounds what Link adds to an entry.
const Overhead = 256

// Link appends e to dst as the chain's next line, line break included. when is from AppendTime.
func (s *State) Link(dst []byte, e Entry, when []byte) []byte {
	start := len(dst)
	dst = append(append(dst, e.Text[:e.PrevAt]...), prevKey[2:]...)
	dst = append(hex.AppendEncode(dst, s.Last[:]), `", `...)
	dst = append(append(dst, e.Text[e.PrevAt:e.SeqAt]...), seqKey[2:]...)
	dst = append(strconv.AppendInt(dst, s.Size, 10), ", "...)
	dst = append(append(dst, e.Text[e.SeqAt:e.WhenAt]...), whenKey[2:]...)
	dst = append(append(dst, when...), `", `...)
	dst = append(dst, e.Text[e.WhenAt:]...)
	sum := sha256.Sum256(dst[start:])
	s.AddHash(sum)
	dst = append(dst[:len(dst)-1], hashKey...)
	return append(hex.AppendEncode(dst, sum[:]), "\"}\n"...)
}

// AppendTime appends t in TimeLayout. It formats as RFC 3339 first, for which time has a fast path.
func AppendTime(dst []byte, t time.Time) []byte {
	dst = t.UTC().AppendFormat(dst, time.RFC3339)
	dot := len(dst) - 1
	dst = strconv.AppendInt(dst[:dot], 1e9+int64(t.Nanosecond()), 10)
	dst[dot] = '.'
	return append(dst, 'Z')
}

// Advance advances s over l, which must be the chain's next record.
func (s *State) Advance(l Line) error {
	switch {
	case l.Seq != s.Size:
		return fmt.Errorf("the record in its place has seq %d", l.Seq)
	case l.Prev != s.Last:
		return errors.New("its prev is not the hash of the record before it")
	}
	s.AddHash(l.Hash)
	return nil
}

// AfterLines returns the state after complete lines, which it does not verify.
func (s State) AfterLines(lines []byte) (State, error) {
	s = s.Clone()
	for text := range bytes.Lines(lines) {
		l, err := ScanLine(text[:len(text)-1])
		if err != nil {
			return s, err
		}
		s.AddHash(l.Hash)
	}
	return s, nil
}

// AddHash advances s over the record with this hash.
func (s *State) AddHash(record Hash) { s.add(record, nil) }

// add calls onNode, if not nil, with each subtree that the record completes.
func (s *State) add(record Hash, onNode func(level int, node tlog.Hash)) {
	node := tlog.RecordHash(record[:])
	for level := 0; ; level++ {
		if onNode != nil {
			onNode(level, node)
		}
		if s.Size>>level&1 == 0 {
			break
		}
		top := len(s.Frontier) - 1
		node, s.Frontier = tlog.NodeHash(s.Frontier[top], node), s.Frontier[:top]
	}
	s.Size, s.Last, s.Frontier = s.Size+1, record, append(s.Frontier, node)
}

// Root returns the RFC 6962 root of the records so far.
func (s State) Root() tlog.Hash {
	if len(s.Frontier) == 0 {
		return sha256.Sum256(nil)
	}
	root := s.Frontier[len(s.Frontier)-1]
	for _, left := range slices.Backward(s.Frontier[:len(s.Frontier)-1]) {
		root = tlog.NodeHash(left, root)
	}
	return root
}
