package admission

import (
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
)

// maxWindow bounds a decoder's memory, which the caller's frame would otherwise choose.
const maxWindow = 8 << 20

// windowPool bounds zstd windows, which are allocated before the body's size is known.
var windowPool = newPool(4 * maxWindow)

var errZstd = errors.New("not zstd with a window of at most 8 MiB")

// IsCorrupt reports whether err is a decompression error, which a retry cannot fix.
func IsCorrupt(err error) bool {
	return errors.Is(err, errZstd) || errors.As(err, new(flate.CorruptInputError)) ||
		errors.Is(err, gzip.ErrHeader) || errors.Is(err, gzip.ErrChecksum) || errors.Is(err, zlib.ErrChecksum)
}

// A connectionReader distinguishes the connection's errors from the decoder's.
type connectionReader struct {
	io.Reader
	hasFailed bool
}

func (w *connectionReader) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	w.hasFailed = w.hasFailed || err != nil && err != io.EOF
	return n, err
}

// reserveWindow must precede the first read of a request's body. The window is held until the request ends.
func reserveWindow(ctx context.Context) (err error) {
	if t := getTransfer(ctx); t != nil && t.isZstd {
		t.releaseWindow, err = windowPool.reserve(ctx, maxWindow)
	}
	return err
}

// A zstdBody marks the decoder's own errors with errZstd.
type zstdBody struct {
	// Embedded, its WriteTo would let io.Copy bypass Read.
	decoder          *zstd.Decoder
	connectionReader *connectionReader
}

// DecodeZstd is a confighttp decoder whose window is at most maxWindow.
func DecodeZstd(body io.ReadCloser) (io.ReadCloser, error) {
	w := &connectionReader{Reader: body}
	d, err := zstd.NewReader(w, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderLowmem(true))
	if err != nil {
		return nil, err
	}
	return &zstdBody{decoder: d, connectionReader: w}, nil
}

func (b *zstdBody) Read(p []byte) (n int, err error) {
	if n, err = b.decoder.Read(p); err != nil && !errors.Is(err, io.EOF) && !b.connectionReader.hasFailed {
		err = fmt.Errorf("%w: %w", errZstd, err)
	}
	return n, err
}

func (b *zstdBody) Close() error {
	b.decoder.Close()
	return nil
}
