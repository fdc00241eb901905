package chain

import (
	"fmt"

	"golang.org/x/mod/sumdb/tlog"
)

// A Tree is the part of a chain's Merkle tree that a range of records and the preceding frontier
// determine. It can prove the inclusion of any record in the range.
type Tree struct {
	first, size int64
	nodes       nodes
}

// nodes holds subtree roots by tlog.StoredHashIndex.
type nodes map[int64]tlog.Hash

func (n nodes) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, offset := range indexes {
		hash, ok := n[offset]
		if !ok {
			return nil, fmt.Errorf("tree node %d precedes the record range", offset)
		}
		hashes[i] = hash
	}
	return hashes, nil
}

// NewTree returns the tree of the records that follow start.
func NewTree(start State, records []Hash) *Tree {
	s, treeNodes := start.Clone(), make(nodes, 2*len(records))
	for level, i := 0, len(s.Frontier)-1; i >= 0; level++ {
		if s.Size>>level&1 == 1 {
			treeNodes[tlog.StoredHashIndex(level, s.Size>>level-1)] = s.Frontier[i]
			i--
		}
	}
	for _, record := range records {
		s.add(record, func(level int, node tlog.Hash) { treeNodes[tlog.StoredHashIndex(level, s.Size>>level)] = node })
	}
	return &Tree{start.Size, s.Size, treeNodes}
}

// Prove returns the proof that record seq is in the tree that ends with the range.
func (t *Tree) Prove(seq int64) (tlog.RecordProof, error) {
	if seq < t.first || seq >= t.size {
		return nil, fmt.Errorf("seq %d is outside the range %d to %d", seq, t.first, t.size-1)
	}
	return tlog.ProveRecord(t.size, seq, t.nodes)
}

// RootAt returns the root that the chain had at a size within the range.
func (t *Tree) RootAt(size int64) (tlog.Hash, error) {
	if size < t.first || size > t.size {
		return tlog.Hash{}, fmt.Errorf("size %d is outside the range %d to %d", size, t.first, t.size)
	}
	return tlog.TreeHash(size, t.nodes)
}

// CheckInclusion checks a stored line and the proof that it is in c's tree.
func (c Checkpoint) CheckInclusion(text []byte, proof tlog.RecordProof) (Line, error) {
	l, err := CheckLine(text)
	if err != nil {
		return l, err
	}
	if tlog.CheckRecord(proof, c.Size, c.Root, l.Seq, tlog.RecordHash(l.Hash[:])) != nil {
		return l, fmt.Errorf("the proof does not lead from seq %d to the checkpoint", l.Seq)
	}
	return l, nil
}
