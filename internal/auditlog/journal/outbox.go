package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
)

const (
	// maxSegmentSize leaves space for an envelope within Kafka's 1,000,000 bytes.
	maxSegmentSize = 900_000

	// A sealed file is its batch's number in eight bytes, their CRC-32C, and then its
	// segments. A wrong number would make unsealed records look stored.
	sealedHeaderSize = 8 + 4
	sealedSuffix     = ".sealed"
	damagedSuffix    = ".damaged"
	lastName         = "last"

	firstRetryDelay, maxRetryDelay = 20 * time.Millisecond, 5 * time.Second
)

type sealedFile struct {
	number uint64
	size   int64
}

func formatFileName(number uint64, suffix string) string {
	return fmt.Sprintf("%020d%s", number, suffix)
}

// sealLoop turns finished batches into sealed files, outside the commit path.
func (j *Journal) sealLoop() {
	var s *slot
	for j.waitUntil(func() bool { return len(j.unsealed) > 0 }) {
		j.update(func() { s = j.unsealed[0] })
		var size int64
		if !j.retry("seal a segment", &j.sealErr, func() (err error) { size, err = j.seal(s); return err }) {
			return
		}
		s.lines = s.lines[:0]
		if s.allocated > 2*(j.BatchSize+preallocSize) && s.file.Truncate(0) == nil {
			s.allocated, s.lines = 0, nil
		}
		j.update(func() {
			j.unsealed, j.free = j.unsealed[1:], append(j.free, s)
			j.sealedFiles, j.backlog = append(j.sealedFiles, sealedFile{s.number, size}), j.backlog+size-s.length
			// Release the buffers when the collector is mostly idle.
			for i := 0; s.length < j.BatchSize && i < len(j.free); i++ {
				j.free[i].lines = nil
			}
		})
	}
}

// seal returns the sealed file's size. Nothing is stored before that file is
// durable, so the store never sees two versions of a segment.
func (j *Journal) seal(s *slot) (int64, error) {
	objects, err := segment.Batch{ID: s.ID, Start: s.Start, End: s.end, Lines: s.lines}.SealAll(s.signer, maxSegmentSize)
	if err != nil {
		return 0, err
	}
	sealed := slices.Concat(append([][]byte{encodeSealedHeader(s.number)}, objects...)...)
	return int64(len(sealed)), writeAtomically(j.disk, formatFileName(s.number, sealedSuffix), sealed)
}

func encodeSealedHeader(number uint64) []byte {
	header := binary.BigEndian.AppendUint64(nil, number)
	return binary.BigEndian.AppendUint32(header, crc32.Checksum(header, castagnoli))
}

// A sealedBatch is a parsed and verified sealed file.
type sealedBatch struct {
	number      uint64
	objects     [][]byte
	first, last *segment.Header
}

func parseSealed(data []byte) (b sealedBatch, err error) {
	if len(data) <= sealedHeaderSize {
		return b, errors.New("sealed file is truncated")
	}
	if b.number = binary.BigEndian.Uint64(data); !bytes.HasPrefix(data, encodeSealedHeader(b.number)) {
		return sealedBatch{}, errors.New("batch number checksum mismatch")
	}
	for data = data[sealedHeaderSize:]; len(data) > 0; {
		if b.last, data, err = b.consumeSegment(data); err != nil {
			return sealedBatch{}, err
		}
		if b.first == nil {
			b.first = b.last
		}
	}
	return b, nil
}

// consumeSegment moves the segment at the start of data to b.
func (b *sealedBatch) consumeSegment(data []byte) (h *segment.Header, rest []byte, err error) {
	if h, err = segment.ParseHeader(data); err != nil {
		return nil, nil, err
	}
	size := min(len(data), h.Length+h.Body.Length)
	b.objects = append(b.objects, data[:size:size])
	return h, data[size:], h.CheckBody(data[:size])
}

// storeLoop stores sealed files in order. Only one is in memory at a time.
func (j *Journal) storeLoop() {
	var next sealedFile
	for j.waitUntil(func() bool { return len(j.sealedFiles) > 0 }) {
		j.update(func() { next = j.sealedFiles[0] })
		if !j.retry("store a segment", &j.storeErr, func() error { return j.storeSealedFile(next.number) }) {
			return
		}
		j.update(func() {
			j.sealedFiles, j.backlog, j.storingSince = j.sealedFiles[1:], j.backlog-next.size, time.Time{}
			j.saveWatermark()
		})
	}
}

// storeSealedFile returns nil once the file is stored, or recorded as missing or corrupt.
func (j *Journal) storeSealedFile(number uint64) error {
	name := formatFileName(number, sealedSuffix)
	data, err := j.disk.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return j.recordCorruption(func() (string, error) {
			return fmt.Sprintf("the journal's file %s was removed before it was stored", name), nil
		})
	}
	if err != nil {
		return err
	}
	b, err := parseSealed(data)
	if err != nil {
		// The store would reject it permanently and block the later files.
		return j.recordCorruption(func() (string, error) { return j.quarantineFile(number, err) })
	}
	j.update(func() { j.storingSince = b.first.Index.When.Min })
	for _, object := range b.objects {
		if !j.retry("store a segment", &j.storeErr, func() error { return j.Store(j.ctx, object) }) {
			return j.ctx.Err()
		}
	}
	// If a power loss reverts the rename, the same bytes are sent again.
	return j.disk.Rename(name, lastName)
}

func (j *Journal) quarantineFile(number uint64, cause error) (detail string, err error) {
	if err := j.disk.Rename(formatFileName(number, sealedSuffix), formatFileName(number, damagedSuffix)); err != nil {
		return "", err
	}
	return j.logCorruption(number, cause), nil
}

// recordCorruption calls discard, and writes a gap record now, or after an error with the next
// start record. A closed journal can do neither, so it leaves the file to the next run.
func (j *Journal) recordCorruption(discard func() (detail string, err error)) error {
	j.commitMu.Lock()
	defer j.commitMu.Unlock()
	if j.closed {
		return ErrClosed
	}
	detail, err := discard()
	if err != nil {
		return err
	}
	if j.commit() != nil || j.writeLifecycle(j.clock(), newGapRecord(detail)) != nil {
		j.pendingGaps = append(j.pendingGaps, detail)
	}
	return nil
}

// logCorruption logs a corrupt file, and returns the detail for its gap record.
func (j *Journal) logCorruption(number uint64, cause error) string {
	name := formatFileName(number, damagedSuffix)
	j.Log.Errorw("a journal file is damaged, and records in it will not reach the store", "kept_as", name, "directory", j.Dir, "error", cause)
	return "what is left is in the journal as " + name
}

// retry calls attempt until it succeeds, and sets *lastErr to each result. It returns false if the
// journal is halted.
func (j *Journal) retry(operation string, lastErr *error, attempt func() error) bool {
	var loggedAt time.Time
	closing := j.closing
	delays := backoff.ExponentialBackOff{InitialInterval: firstRetryDelay, MaxInterval: maxRetryDelay, Multiplier: 2}
	for j.ctx.Err() == nil {
		err := attempt()
		j.update(func() { *lastErr = err })
		if err == nil {
			if !loggedAt.IsZero() {
				j.Log.Infow("able to " + operation + " again")
			}
			return true
		}
		if j.ctx.Err() == nil && time.Since(loggedAt) >= time.Minute {
			loggedAt = time.Now()
			j.Log.Warnw("cannot "+operation+"; the journal keeps it and tries again", "error", err)
		}
		select {
		case <-time.After(delays.NextBackOff()):
		case <-closing:
			closing = nil
		case <-j.ctx.Done():
		}
	}
	return false
}
