package filetail

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"time"

	"github.com/agentaudit/agentaudit/internal/platform/fileid"
)

// A logFile is an open file. It stays open, so that it can be read to its end after
// it was renamed or deleted.
type logFile struct {
	file     *os.File
	id, path string
	info     os.FileInfo
	position *position
	// initialSize is the size at which the file was first seen.
	initialSize int64
	// assigned is unset while the file may turn out to continue another file's text.
	// Until then, position is at the start of a new text.
	assigned bool
	// matched is whether the last poll found the file by a pattern.
	matched bool
	// opened is when the file was first seen, changed when info last changed, and checked when it was last read.
	opened, changed, checked time.Time
	// pending is set while the file may have text that can be committed.
	pending bool
}

func openLogFile(path string) (*logFile, error) {
	file, err := openShared(path)
	if err != nil {
		return nil, err
	}
	f := &logFile{file: file, path: path, opened: time.Now(), changed: time.Now(), pending: true}
	if f.info, err = file.Stat(); err == nil {
		f.id, err = fileid.Get(file)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	f.position, f.initialSize = &position{FileID: f.id, TextID: deriveTextID(f.id)}, f.info.Size()
	return f, nil
}

// refreshInfo notes a change of size or modification time.
func (f *logFile) refreshInfo() {
	f.checked = time.Now()
	if info, err := f.file.Stat(); err == nil && (info.Size() != f.info.Size() || !info.ModTime().Equal(f.info.ModTime())) {
		f.info, f.changed, f.pending = info, time.Now(), true
	}
}

// isSettled reports whether the file was seen not to change for settleTime.
func (f *logFile) isSettled() bool { return f.checked.Sub(f.changed) > settleTime }

// isGzipInProgress reports whether the file is compressed and may still be growing.
func (f *logFile) isGzipInProgress() bool {
	return !f.isSettled() && f.checked.Sub(f.info.ModTime()) <= settleTime && f.isGzip()
}

func (f *logFile) isGzip() bool {
	var magic [2]byte
	n, _ := f.file.ReadAt(magic[:], 0) // A shorter file is not gzip.
	return string(magic[:n]) == "\x1f\x8b"
}

// openText returns the decompressed text from offset, up to the size in f.info.
func (f *logFile) openText(offset int64) (io.Reader, error) {
	if !f.isGzip() {
		return io.NewSectionReader(f.file, offset, max(0, f.info.Size()-offset)), nil
	}
	text, err := gzip.NewReader(io.NewSectionReader(f.file, 0, f.info.Size()))
	if err != nil {
		return nil, err
	}
	_, err = io.CopyN(io.Discard, text, offset)
	return text, err
}

// readSample returns up to size bytes of the text from offset: fewer if it ends or is corrupt.
func (f *logFile) readSample(offset, size int64) []byte {
	text, err := f.openText(offset)
	if err != nil {
		return nil
	}
	sample, _ := io.ReadAll(io.LimitReader(text, size))
	return sample
}

func (f *logFile) readHead() []byte { return f.readSample(0, sampleSize) }

// readBefore returns the sample that ends at offset, and whether the text is that long.
func (f *logFile) readBefore(offset int64) (sample []byte, complete bool) {
	size := min(offset, sampleSize)
	sample = f.readSample(offset-size, size)
	return sample, int64(len(sample)) == size
}

// holdsText reports whether the file's text is the one that p is a position in.
func (f *logFile) holdsText(p *position) bool {
	if !p.matchesHead(f.readHead()) {
		return false
	}
	if p.GzipSize > 0 && p.GzipSize == f.info.Size() && f.isGzip() && (p.FileID == f.id || p.FileID == "") {
		return true
	}
	sample, complete := f.readBefore(p.Offset)
	return complete && (p.TailSum == nil || bytes.Equal(hashBytes(sample), p.TailSum))
}
