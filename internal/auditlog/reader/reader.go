// Package reader reads a store's segments. It returns only those that are signed by a trusted key and
// stored under their canonical name.
package reader

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
	"github.com/agentaudit/agentaudit/internal/auditlog/signing"
	"github.com/agentaudit/agentaudit/internal/storage"
)

// A Reader is safe for concurrent use.
type Reader struct {
	Store storage.Store
	trust *trustStore
}

// A Ref is a listed segment, not yet verified.
type Ref struct {
	storage.Object
	Name segment.Name
}

// InvalidSegmentError is the error for an object that fails verification.
// Any other error means that the store could not be read.
type InvalidSegmentError struct {
	Key string
	Err error
}

func (e *InvalidSegmentError) Error() string { return e.Key + ": " + e.Err.Error() }
func (e *InvalidSegmentError) Unwrap() error { return e.Err }

// IsInvalidSegment reports whether err is an *InvalidSegmentError.
func IsInvalidSegment(err error) bool { return errors.As(err, new(*InvalidSegmentError)) }

// New returns a reader that trusts the keys in keyFile. If keyFile is empty, it trusts the local
// collector's key and the keys in the store at first use, which it caches. In both cases it follows
// signed rotations.
func New(ctx context.Context, s storage.Store, keyFile string) (*Reader, error) {
	r := &Reader{Store: s}
	r.trust = &trustStore{reader: r, histories: map[string]*keyHistory{}}
	if err := r.trust.load(ctx, keyFile); err != nil {
		return nil, err
	}
	return r, nil
}

// ListChains lists every chain, by collector and then oldest first.
func (r *Reader) ListChains(ctx context.Context) ([]chain.ID, error) {
	collectors, err := r.listCollectors(ctx)
	if err != nil {
		return nil, err
	}
	var all []chain.ID
	for _, collector := range collectors {
		ids, err := r.listCollectorChains(ctx, collector)
		if err != nil {
			return nil, err
		}
		all = append(all, ids...)
	}
	return all, nil
}

func (r *Reader) listCollectors(ctx context.Context) (names []string, err error) {
	directories, err := r.Store.ListDirectories(ctx, "")
	for _, name := range directories {
		if signing.CheckName(name) == nil {
			names = append(names, name)
		}
	}
	return names, err
}

func (r *Reader) listCollectorChains(ctx context.Context, collector string) (ids []chain.ID, err error) {
	directories, err := r.Store.ListDirectories(ctx, collector)
	for _, name := range directories {
		if id := (chain.ID{Collector: collector, Chain: name}); id.Validate() == nil {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// ListSegments yields a chain's segments with keys greater than after, in order. It includes
// conflicting segments, whose records are signed like any others.
func (r *Reader) ListSegments(ctx context.Context, id chain.ID, after string) iter.Seq2[Ref, error] {
	return r.list(ctx, id.String(), after)
}

// ListAllSegments is ListSegments for every chain, in one listing.
func (r *Reader) ListAllSegments(ctx context.Context) iter.Seq2[Ref, error] {
	return r.list(ctx, "", "")
}

func (r *Reader) list(ctx context.Context, directory, after string) iter.Seq2[Ref, error] {
	return func(yield func(Ref, error) bool) {
		for o, err := range r.Store.List(ctx, directory, after) {
			if err != nil {
				yield(Ref{}, err)
				return
			}
			if name, err := segment.ParseName(o.Key); err == nil && !yield(Ref{o, name}, nil) {
				return
			}
		}
	}
}

// ReadHeader reads and verifies only a segment's header, which includes its index.
func (r *Reader) ReadHeader(ctx context.Context, ref Ref) (*segment.Header, error) {
	h, err := r.readSignedHeader(ctx, ref)
	if err == nil {
		err = r.trust.check(ctx, ref.Key, h, nil)
	}
	if err != nil {
		return nil, err
	}
	return h, nil
}

// Read returns a segment's lines, exactly as a trusted key signed them. They
// overwrite buf, which may be nil.
func (r *Reader) Read(ctx context.Context, ref Ref, buf []byte) (*segment.Header, []byte, error) {
	object, err := r.Fetch(ctx, ref)
	if err != nil {
		return nil, nil, err
	}
	return r.Open(ctx, ref, object, buf)
}

// Fetch is the I/O step of Read. It verifies nothing.
func (r *Reader) Fetch(ctx context.Context, ref Ref) ([]byte, error) {
	return r.Store.Read(ctx, ref.Object, segment.MaxObject+1)
}

// Open is the CPU-bound step of Read: it verifies and decompresses object.
func (r *Reader) Open(ctx context.Context, ref Ref, object, buf []byte) (*segment.Header, []byte, error) {
	h, lines, err := ref.decodeSignedLines(object, buf)
	if err == nil {
		err = r.trust.check(ctx, ref.Key, h, lines)
	}
	if err != nil {
		return nil, nil, err
	}
	return h, lines, nil
}

// CheckKey checks the key of a segment that is not stored yet.
func (r *Reader) CheckKey(ctx context.Context, h *segment.Header, object []byte) error {
	key := h.Name().String()
	err := r.trust.check(ctx, key, h, nil)
	if !IsInvalidSegment(err) || h.Start.Size > 0 {
		return err
	}
	// Its start record may contain the rotation that leads to its key.
	_, lines, err := segment.Open(object, nil)
	if err != nil {
		return &InvalidSegmentError{key, err}
	}
	return r.trust.check(ctx, key, h, lines)
}

// readSignedHeader, like decodeSignedLines, verifies everything except that the key is trusted.
func (r *Reader) readSignedHeader(ctx context.Context, ref Ref) (*segment.Header, error) {
	prefix, err := r.Store.Read(ctx, ref.Object, segment.Prefix)
	if length, _ := segment.HeaderLength(prefix); err == nil && length > len(prefix) {
		prefix, err = r.Store.Read(ctx, ref.Object, int64(length))
	}
	if err != nil {
		return nil, err
	}
	h, err := segment.ParseHeader(prefix)
	return h, ref.checkLocation(h, err)
}

func (ref Ref) decodeSignedLines(object, buf []byte) (*segment.Header, []byte, error) {
	h, lines, err := segment.Open(object, buf)
	return h, lines, ref.checkLocation(h, err)
}

func (ref Ref) checkLocation(h *segment.Header, err error) error {
	switch {
	case err != nil:
	case h.ID != ref.Name.ID || h.Start.Size != ref.Name.First:
		err = fmt.Errorf("it was moved or copied from %s", h.Name())
	case ref.Size != int64(h.Length+h.Body.Length):
		err = fmt.Errorf("it has %d bytes, and %d were signed", ref.Size, h.Length+h.Body.Length)
	default:
		return nil
	}
	return &InvalidSegmentError{ref.Key, err}
}
