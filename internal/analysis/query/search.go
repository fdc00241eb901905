package query

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
)

// readSegment verifies a segment and calls use with its lines, which are valid only during the call.
func (rd *Reader) readSegment(ctx context.Context, ref reader.Ref, use func(lines []byte) error) error {
	buf, _ := rd.buffers.Get().(*[]byte)
	if buf == nil {
		buf = new([]byte)
	}
	defer rd.buffers.Put(buf)
	_, lines, err := rd.storeReader.Read(ctx, ref, *buf)
	if err != nil {
		return err
	}
	*buf = lines
	return use(lines)
}

// searchSegment returns a segment's matching records in order.
func (s *scan) searchSegment(ctx context.Context, t *segmentTask) (hits []hit, err error) {
	q, chainID, filters := &s.query, t.chain.String(), slices.Clone(s.filters)
	err = s.readSegment(ctx, t.getRef(), func(lines []byte) error {
		if len(q.Values) > 0 {
			l := q.newValueSearch(t.chain.Collector)
			s.opaque.inspect(filters[0], l, chainID, lines)
			filters[0].predicates = append([]predicate{l.predicate}, filters[0].predicates...)
			if id := l.findUnknownKeyID(lines); id != "" {
				s.mu.Lock()
				s.unknownKeyErr = fmt.Errorf("the search is incomplete: the digests in %s were made with key %s, which is not among those given; add that collector's key or the root key with --digest-key", chainID, id)
				s.mu.Unlock()
			}
		}
		var buf []byte
		for line := range bytes.Lines(lines) {
			r, err := matchLine(filters, chainID, line[:len(line)-1])
			if err != nil {
				return err
			} else if r == nil {
				continue
			}
			h := hit{Record: r, timestamp: toNanoseconds(q.getSortTime(r))}
			if !q.IncludeDuplicates {
				h.fingerprint, buf = computeFingerprint(r, buf)
			}
			hits = append(hits, h)
		}
		return nil
	})
	slices.SortFunc(hits, compareHits)
	return hits, err
}

// matchLine returns the parsed line if any filter matches it, or nil.
func matchLine(filters []filter, chainID string, line []byte) (*Record, error) {
	for i := range filters {
		if !filters[i].mayMatchLine(line) {
			continue
		}
		r := Parse(chainID, string(line))
		if ok, err := filters[i].matchRecord(r); err != nil {
			return nil, fmt.Errorf("%s seq %d: %w", chainID, r.Seq, err)
		} else if ok {
			return r, nil
		}
	}
	return nil, nil
}
