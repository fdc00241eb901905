package journal

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
)

// recover queues the batches of earlier runs, and finds the predecessor checkpoint. It never extends
// their chains, so restored or cloned state cannot fork one.
func (j *Journal) recover(keysDisk disk) error {
	sizes, err := j.disk.List()
	if err != nil {
		return err
	}
	_, hasSlots := sizes[slotNames[0]]
	previous, err := j.openWatermark(keysDisk, hasSlots)
	if err != nil {
		return err
	}
	sealed, err := j.recoverSealed(sizes)
	if err != nil {
		return err
	}
	j.number = sealed
	if err := j.recoverSlots(sealed); err != nil {
		return err
	}
	if err := j.checkWatermark(previous); err != nil {
		return err
	}
	// A killed process can leave directory entries that are visible but not yet durable.
	return j.disk.Sync()
}

// recoverSealed returns the number of the latest batch that was sealed.
func (j *Journal) recoverSealed(sizes map[string]int64) (sealed uint64, err error) {
	names := []string{lastName}
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		digits, _, _ := strings.Cut(name, ".")
		if number, _ := strconv.ParseUint(digits, 10, 64); name == formatFileName(number, sealedSuffix) {
			names, j.sealedFiles, j.backlog, sealed = append(names, name), append(j.sealedFiles, sealedFile{number, sizes[name]}), j.backlog+sizes[name], number
		}
	}
	// The newest valid file has the checkpoint.
	for _, name := range slices.Backward(names) {
		data, err := j.disk.ReadFile(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return 0, err
		}
		if b, err := parseSealed(data); err == nil {
			j.setPredecessor(b.last.ID, b.last.Note)
			return max(sealed, b.number), nil
		}
	}
	return sealed, nil
}

// setPredecessor sets the checkpoint for the next start record, unless it belongs to another
// collector.
func (j *Journal) setPredecessor(id chain.ID, checkpoint string) {
	if id.Collector == j.signer.Public().Collector() {
		j.id, j.predecessor = id, checkpoint
	}
}

// A recoveredSlot is a slot's content at startup.
type recoveredSlot struct {
	slot *slot
	data []byte
	batch
}

func (j *Journal) recoverSlots(sealed uint64) error {
	var found []recoveredSlot
	for _, name := range slotNames {
		f, err := j.disk.Open(name)
		if err != nil {
			return err
		}
		s := &slot{file: f}
		j.slots = append(j.slots, s)
		data, err := j.disk.ReadFile(name)
		if err != nil {
			return err
		}
		s.allocated = int64(len(data))
		l := recoveredSlot{s, data, readBatch(data)}
		if err := l.makeDurable(sealed); err != nil {
			return err
		}
		found = append(found, l)
	}
	slices.SortFunc(found, func(a, b recoveredSlot) int { return cmp.Compare(a.number, b.number) })

	// committed is the older batch's committed length, if the newer batch records it.
	older, newer, committed := &found[0], found[1], int64(0)
	if older.number > sealed && newer.number == older.number+1 {
		if committed = newer.Previous; committed == 0 {
			sealed = older.number // An earlier run saw it sealed, by a file that is now lost.
		}
		older.batch = readBatch(older.data[:min(committed, older.length)])
	}
	return errors.Join(j.resumeSlot(*older, sealed, committed), j.resumeSlot(newer, sealed, 0))
}

// makeDurable rewrites and syncs the slot before a start record references it. A sync alone is
// insufficient: after a failed sync, the kernel marks the unwritten pages clean.
func (l recoveredSlot) makeDurable(sealed uint64) error {
	if l.number > sealed {
		// A full disk must not stop the start that would drain it.
		if _, err := l.slot.file.WriteAt(l.data[:l.length], 0); err != nil && !errors.Is(err, syscall.ENOSPC) {
			return err
		}
	}
	return l.slot.file.Sync()
}

// resumeSlot queues a slot's batch for sealing, or frees the slot.
func (j *Journal) resumeSlot(l recoveredSlot, sealed uint64, committed int64) (err error) {
	// A commit starts only once the one before is synced, so a crash tears at most
	// the last. A valid frame after a corrupt one means that the disk lost data.
	lost := findMaxBatchNumber(l.data[l.length:])
	if committed > 0 {
		if lost = 0; l.length < committed {
			lost = l.number
		}
	}
	if lost > sealed && lost >= l.number {
		if err := writeAtomically(j.disk, formatFileName(lost, damagedSuffix), l.data); err != nil {
			return err
		}
		j.number = max(j.number, lost)
		j.pendingGaps = append(j.pendingGaps, j.logCorruption(lost, errors.New("frame checksum mismatch")))
	}

	s := l.slot
	if l.number <= sealed {
		j.free = append(j.free, s)
		return nil
	}
	s.number, s.preamble, s.length, s.lines = l.number, l.preamble, l.length, l.lines
	// If the key was lost, sign with the new key: an untrusted signature is better than lost records.
	if s.signer, err = j.signer.WithName(l.Collector); err != nil {
		return err
	}
	if s.end, err = l.Start.AfterLines(l.lines); err != nil {
		return err
	}
	checkpoint, err := s.end.Checkpoint(l.ID).Sign(s.signer)
	j.setPredecessor(l.ID, checkpoint)
	j.unsealed, j.backlog = append(j.unsealed, s), j.backlog+s.length
	j.number, j.previous = max(j.number, s.number), s.length
	return err
}
