package journal

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"path/filepath"
	"syscall"
)

// A watermark records which batches the journal holds. It is kept beside the signing
// key, so that the next start can distinguish a truncated journal from an empty one.
//
// It is overwritten after each commit's sync, and is not synced itself. So it survives
// a kill, and after a power loss it may lag behind the journal but is never ahead.
type watermark struct {
	// Count batches, numbered from First to Last, are not yet stored. There are
	// gaps in that range after a loss.
	First, Last, Count uint64
	// Length is how many bytes of batch Last are committed.
	Length int64
}

// A watermark file is four big-endian 64-bit integers and their CRC-32C.
const watermarkSize = 4*8 + 4

func (w watermark) appendTo(data []byte) []byte {
	for _, n := range [...]uint64{w.First, w.Last, w.Count, uint64(w.Length)} {
		data = binary.BigEndian.AppendUint64(data, n)
	}
	return binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

func parseWatermark(data []byte) (w watermark, ok bool) {
	_, err := binary.Decode(data, binary.BigEndian, &w)
	return w, err == nil && len(data) >= watermarkSize && string(w.appendTo(nil)) == string(data[:watermarkSize])
}

// getWatermarkName differs between journals that share a key, and stays when both directories move together.
func (o Options) getWatermarkName() string {
	keys, _ := filepath.Abs(o.Keys) // After an error the name is still the same at each start.
	dir, _ := filepath.Abs(o.Dir)
	relative, _ := filepath.Rel(keys, dir)
	return fmt.Sprintf("journal-%.4x.watermark", sha256.Sum256([]byte(relative)))
}

// openWatermark returns the previous run's watermark, or nil if it is missing or
// damaged. It runs before the slots are created.
func (j *Journal) openWatermark(keys disk, hasSlots bool) (*watermark, error) {
	name := j.getWatermarkName()
	data, err := keys.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		if err = nil; !hasSlots {
			data = watermark{}.appendTo(nil)
			err = writeAtomically(keys, name, data)
		}
	}
	if err == nil {
		j.watermarkFile, err = keys.Open(name)
	}
	// Keys may be mounted read-only, and a full disk must not stop the start that would drain it.
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.ENOSPC) {
		j.Log.Warnw("cannot write the journal's watermark, so a loss of journal files may go unrecorded", "directory", j.Keys, "error", err)
		j.watermarkFile = nil
		return new(watermark), nil
	}
	if w, ok := parseWatermark(data); ok {
		return &w, err
	}
	return nil, err
}

// saveWatermark runs under mu. It does nothing before this run's first commit, which
// records any loss that the previous watermark shows.
func (j *Journal) saveWatermark() {
	w := j.committed
	if j.watermarkFile == nil || w.Last == 0 {
		return
	}
	w.First, w.Count = w.Last, uint64(len(j.sealedFiles)+len(j.unsealed))
	if !j.activeSince.IsZero() {
		w.Count++
	}
	if len(j.sealedFiles) > 0 {
		w.First = j.sealedFiles[0].number
	} else if len(j.unsealed) > 0 {
		w.First = j.unsealed[0].number
	}
	_, _ = j.watermarkFile.WriteAt(w.appendTo(j.watermarkBuffer[:0]), 0) // A stale watermark claims too little, never too much.
}

// checkWatermark compares what recovery has queued with what the previous run held.
func (j *Journal) checkWatermark(w *watermark) error {
	if w == nil {
		// A journal that was ever started has a batch in a slot, a sealed file or "last".
		if j.number == 0 {
			j.reportLoss("the journal's files and its watermark are empty or unreadable, so records that were not yet stored may be lost")
		}
		return nil
	}
	// Each corrupt slot has its gap record already.
	intact := uint64(len(j.pendingGaps))
	for _, f := range j.sealedFiles {
		if w.First <= f.number && f.number <= w.Last {
			intact++
		}
	}
	for _, s := range j.unsealed {
		if w.First <= s.number && s.number < w.Last || s.number == w.Last && s.length >= w.Length {
			intact++
		}
	}
	if intact >= w.Count {
		return nil
	}
	// Batches may have been stored since the watermark was written.
	data, err := j.disk.ReadFile(lastName)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if b, err := parseSealed(data); err == nil && b.number >= w.First {
		intact += b.number - w.First + 1
	}
	if intact < w.Count {
		j.reportLoss(fmt.Sprintf("journal files were truncated, overwritten or deleted: acknowledged records are missing from %d of the %d batches that were not yet stored",
			w.Count-intact, w.Count))
	}
	return nil
}

func (j *Journal) reportLoss(detail string) {
	j.Log.Errorw(detail, "directory", j.Dir)
	j.pendingGaps = append(j.pendingGaps, detail)
}
