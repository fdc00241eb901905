package reader

import (
	"bytes"
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
	"github.com/agentaudit/agentaudit/internal/auditlog/signing"
)

// rescanInterval is the minimum time between scans that an untrusted key triggers.
const rescanInterval = 5 * time.Second

// A keyHistory holds one collector's keys and rotations, as read from the store. Callers of its
// methods must hold mu.
type keyHistory struct {
	mu        sync.Mutex
	collector string
	keyring   *Keyring
	used      map[signing.PublicKey]TrustBasis

	scannedAt time.Time
	// chains holds the scanned chains. The value is true once the first segment was read.
	chains map[chain.ID]bool
	// rotationsLoaded holds the keys whose start record, with its rotations, was read.
	rotationsLoaded map[signing.PublicKey]bool
}

func newKeyHistory(collector string) *keyHistory {
	return &keyHistory{
		collector: collector, keyring: NewKeyring(nil),
		used: map[signing.PublicKey]TrustBasis{}, chains: map[chain.ID]bool{}, rotationsLoaded: map[signing.PublicKey]bool{},
	}
}

func (l *keyHistory) check(ctx context.Context, r *Reader, h *segment.Header, lines []byte) error {
	if len(l.keyring.anchors) == 0 {
		_, err := l.keyring.Check(h.Key, estimateSigningTime(h))
		return err
	}
	l.loadRotations(h, lines)
	// A trusted key also requires a scan, which may show that it was retired.
	_, known := l.chains[h.ID]
	basis, err := l.keyring.Check(h.Key, estimateSigningTime(h))
	if err == nil && !known || err != nil && time.Since(l.scannedAt) > rescanInterval {
		if err := l.scanChains(ctx, r); err != nil {
			return err
		}
		basis, err = l.keyring.Check(h.Key, estimateSigningTime(h))
	}
	if err != nil {
		return err
	}
	if l.keyring.addKeyUse(h.Key, h.ID); !known {
		l.chains[h.ID] = l.chains[h.ID] || l.rotationsLoaded[h.Key]
	}
	l.used[h.Key] = basis
	return nil
}

// loadRotations adds the rotations that lead to a key, from a chain's first lines.
func (l *keyHistory) loadRotations(h *segment.Header, lines []byte) {
	if h.Start.Size > 0 || lines == nil || l.rotationsLoaded[h.Key] {
		return
	}
	first, _, _ := bytes.Cut(lines, []byte("\n"))
	if start, err := chain.ParseLifecycleClaims(first); err == nil {
		_ = l.keyring.AddRotations(start.Rotations) // Invalid rotations are skipped.
		l.rotationsLoaded[h.Key] = true
	}
}

// scanChains reads the first valid header of each new chain, and one start record
// for each new key.
func (l *keyHistory) scanChains(ctx context.Context, r *Reader) error {
	ids, err := r.listCollectorChains(ctx, l.collector)
	if err != nil {
		return err
	}
	type firstSegment struct {
		ref    Ref
		header *segment.Header
		done   bool
	}
	firstSegments := make([]firstSegment, len(ids))
	var group errgroup.Group
	group.SetLimit(16)
	for i, id := range ids {
		if !l.chains[id] {
			group.Go(func() error {
				ref, h, err := r.readFirstHeader(ctx, id)
				firstSegments[i] = firstSegment{ref, h, err == nil}
				return err
			})
		}
	}
	// Keep partial results after an error, so that retries make progress.
	scanErr := group.Wait()
	for i, o := range firstSegments {
		if !o.done {
			continue
		}
		complete := o.header != nil && o.header.Start.Size == 0
		if complete && !l.rotationsLoaded[o.header.Key] {
			object, err := r.Fetch(ctx, o.ref)
			if err != nil {
				scanErr = err
				continue
			}
			if h, lines, err := o.ref.decodeSignedLines(object, nil); err == nil {
				l.loadRotations(h, lines)
			}
		}
		if l.chains[ids[i]] = complete; o.header != nil {
			l.keyring.addKeyUse(o.header.Key, ids[i])
		}
	}
	if scanErr == nil {
		l.scannedAt = time.Now()
	}
	return scanErr
}

// readFirstHeader returns a chain's first segment with a valid header, if it has one.
func (r *Reader) readFirstHeader(ctx context.Context, id chain.ID) (Ref, *segment.Header, error) {
	for ref, err := range r.ListSegments(ctx, id, "") {
		if err != nil {
			return ref, nil, err
		}
		if h, err := r.readSignedHeader(ctx, ref); !IsInvalidSegment(err) {
			return ref, h, err
		}
	}
	return Ref{}, nil, nil
}

// findOldestKey returns the key of the collector's first chain.
func (l *keyHistory) findOldestKey() (oldest signing.PublicKey, ok bool) {
	for key, since := range l.keyring.since {
		if !ok || since.Before(l.keyring.since[oldest]) {
			oldest, ok = key, true
		}
	}
	return oldest, ok
}
