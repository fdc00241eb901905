package proof

import (
	"bufio"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"iter"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
	"github.com/agentaudit/agentaudit/internal/platform/parallel"
)

// Summary describes a written bundle.
type Summary struct {
	// Session is the full id.
	Session string
	Records int64
	// Skipped counts the segments that failed verification and may contain more of the session's records.
	// Failure is the error of the first.
	Skipped int
	Failure error
}

// WriteBundle writes a bundle of the records that have the exact id session and that include accepts.
// It returns an error if there are none.
func WriteBundle(ctx context.Context, out io.Writer, r *reader.Reader, session string, include func(chainID, line string) bool) (Summary, error) {
	buffered := bufio.NewWriter(out)
	w := &writer{
		Summary: Summary{Session: session}, reader: r, include: include, encoder: jsontext.NewEncoder(buffered),
		rotationCounts: map[string]int{}, seen: map[chain.Hash]bool{},
	}
	for c, err := range w.listCandidates(ctx) {
		if err == nil && c.verifyErr == nil && c.index.MayContainSession(session) {
			err = w.writeSegment(ctx, c.Ref)
		}
		if reader.IsInvalidSegment(err) {
			c.verifyErr = err
		} else if err != nil {
			return w.Summary, err
		}
		if c.verifyErr != nil {
			if w.Skipped++; w.Failure == nil {
				w.Failure = c.verifyErr
			}
		}
	}
	if w.Records == 0 {
		return w.Summary, fmt.Errorf("%s has no verified record of session %q: `agentaudit show` lists the sessions", r.Store, session)
	}
	if err := w.writeEntry(entry{Records: w.Records}); err != nil {
		return w.Summary, err
	}
	return w.Summary, buffered.Flush()
}

type writer struct {
	Summary
	reader  *reader.Reader
	include func(chainID, line string) bool
	encoder *jsontext.Encoder
	buf     []byte
	// rotationCounts counts the rotations written for each collector.
	rotationCounts map[string]int
	// seen deduplicates the records that both branches of a fork contain.
	seen map[chain.Hash]bool
}

func (w *writer) writeEntry(e entry) error { return json.MarshalEncode(w.encoder, e) }

type candidate struct {
	reader.Ref
	index     segment.Index
	verifyErr error
}

func (w *writer) listCandidates(ctx context.Context) iter.Seq2[candidate, error] {
	return parallel.Map(ctx, w.reader.ListAllSegments(ctx), 32, func(ctx context.Context, ref reader.Ref) (candidate, error) {
		h, err := w.reader.ReadHeader(ctx, ref)
		switch {
		case reader.IsInvalidSegment(err):
			return candidate{Ref: ref, verifyErr: err}, nil
		case err != nil:
			return candidate{}, err
		}
		return candidate{Ref: ref, index: h.Index}, nil
	})
}

func (w *writer) writeSegment(ctx context.Context, ref reader.Ref) error {
	h, lines, err := w.reader.Read(ctx, ref, w.buf)
	if err != nil {
		return err
	}
	w.buf = lines
	var hashes []chain.Hash
	var selected []int
	var texts [][]byte
	if err := h.Check(lines, func(text []byte, l chain.Line) {
		if decodeSessionID(l) == w.Session && !w.seen[l.Hash] && w.include(h.String(), string(text)) {
			selected, texts = append(selected, len(hashes)), append(texts, text)
		}
		hashes = append(hashes, l.Hash)
	}); err != nil {
		return &reader.InvalidSegmentError{Key: ref.Key, Err: err}
	}
	if len(selected) == 0 {
		return nil
	}

	if w.Records == 0 {
		if err := w.writeEntry(entry{Version: version, Session: w.Session}); err != nil {
			return err
		}
	}
	rotations := w.reader.Rotations(h.Collector)
	if err := w.writeEntry(entry{Checkpoint: h.Note, Key: h.Key, Rotations: rotations[w.rotationCounts[h.Collector]:]}); err != nil {
		return err
	}
	w.rotationCounts[h.Collector] = len(rotations)
	tree := chain.NewTree(h.Start, hashes)
	for i, index := range selected {
		proof, err := tree.Prove(h.Start.Size + int64(index))
		if err == nil {
			err = w.writeEntry(entry{Record: string(texts[i]), Proof: proof})
		}
		if err != nil {
			return err
		}
		w.seen[hashes[index]] = true
		w.Records++
	}
	return nil
}
