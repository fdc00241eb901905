package follower

import (
	"cmp"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
	"github.com/agentaudit/agentaudit/internal/platform/atomicfile"
)

// A cursor records the delivered part of one chain. Segments can arrive in any order, so it holds
// ranges instead of one offset.
type cursor struct {
	// Ranges are sorted, and are neither adjacent nor overlapping.
	Ranges []seqRange `json:"runs"`
	// Stopped means that the chain's stop record was delivered.
	Stopped bool `json:"stopped"`
	// AdvancedAt is when the latest segment was delivered.
	AdvancedAt time.Time `json:"moved"`
	// Reported holds the keys of the problems that were reported.
	Reported map[string]bool `json:"told"`

	path string
	// lastKey is the last key that was delivered or reported.
	lastKey string
	dirty   bool
	savedAt time.Time
}

// A seqRange is the records with seq in [From, To).
type seqRange struct {
	From int64      `json:"from"`
	To   int64      `json:"to"`
	Prev chain.Hash `json:"prev"`
	Last chain.Hash `json:"last"`
}

func getSeqRange(h *segment.Header) seqRange {
	return seqRange{h.Start.Size, h.Checkpoint.Size, h.Start.Last, h.Last}
}

func loadCursor(path string) (*cursor, error) {
	c := &cursor{path: path, savedAt: time.Now()}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	}
	if err == nil {
		err = json.Unmarshal(data, c)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the cursor %s; if it is corrupt, delete it to resend that chain: %w", path, err)
	}
	return c, nil
}

func (c *cursor) save() error {
	if !c.dirty {
		return nil
	}
	data, err := json.Marshal(c, json.Deterministic(true))
	if err == nil {
		err = atomicfile.Replace(c.path, data)
	}
	if err != nil {
		return fmt.Errorf("cannot save the cursor: %w", err)
	}
	c.dirty, c.savedAt = false, time.Now()
	return nil
}

func (c *cursor) contains(seq int64) bool {
	return slices.ContainsFunc(c.Ranges, func(r seqRange) bool { return r.From <= seq && seq < r.To })
}

// isContiguous reports whether the ranges start at seq 0 and have no gap.
func (c *cursor) isContiguous() bool { return len(c.Ranges) == 1 && c.Ranges[0].From == 0 }

// linksTo reports whether the hashes of next match those of the adjacent ranges.
func (c *cursor) linksTo(next seqRange) bool {
	return !slices.ContainsFunc(c.Ranges, func(r seqRange) bool {
		return r.To == next.From && r.Last != next.Prev || next.To == r.From && next.Last != r.Prev
	})
}

func (c *cursor) add(next seqRange) {
	ranges := append(c.Ranges, next)
	slices.SortFunc(ranges, func(a, b seqRange) int { return cmp.Compare(a.From, b.From) })
	c.Ranges, c.AdvancedAt, c.dirty = ranges[:1], time.Now(), true
	for _, r := range ranges[1:] {
		if last := &c.Ranges[len(c.Ranges)-1]; r.From > last.To {
			c.Ranges = append(c.Ranges, r)
		} else if r.To > last.To {
			last.To, last.Last = r.To, r.Last
		}
	}
}

func (c *cursor) markReported(problemKey string) {
	if c.Reported == nil {
		c.Reported = map[string]bool{}
	}
	c.Reported[problemKey], c.dirty = true, true
}
