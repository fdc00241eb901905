package filetail

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"go.uber.org/zap"
)

const (
	// settleTime is how long a file must not change before its writer counts as finished.
	settleTime = 2 * time.Second
	// orphanTTL is how long a position waits for its text to appear in another file.
	// After that, the latest maxExpiredOrphans still wait for a gzip file, as with delaycompress.
	orphanTTL         = 10 * time.Second
	maxExpiredOrphans = 64
	// maxCopyTime is how long a growing file can be taken for an unfinished copy of another.
	maxCopyTime = time.Minute
)

// A tracker assigns a position to each file. Files are identified by inode, so equal
// content never merges two of them. Content only decides whether a new file continues
// a text that has left its own file, as after copytruncate or gzip.
type tracker struct {
	logger *zap.Logger
	// byID has the open files, and byPath those that the last poll matched.
	byID, byPath map[string]*logFile
	// orphans are the positions that belong to no open file.
	orphans []*position
	// unreadable has the paths whose error is already logged.
	unreadable map[string]bool
}

// openFiles tracks the files at paths, and returns all open files, least recently modified first.
func (t *tracker) openFiles(paths []string) []*logFile {
	for _, f := range t.byID {
		f.matched = false
	}
	byPath, unreadable := map[string]*logFile{}, map[string]bool{}
	for _, path := range paths {
		f, err := t.openFile(path)
		if err == nil {
			f.path, f.matched, byPath[path] = path, true, f
		} else if unreadable[path] = true; !t.unreadable[path] && !errors.Is(err, fs.ErrNotExist) {
			t.logger.Error("Cannot tail a file", zap.Error(err))
		}
	}
	t.byPath, t.unreadable = byPath, unreadable
	for _, f := range t.byID {
		f.refreshInfo()
	}
	return slices.SortedFunc(maps.Values(t.byID), func(a, b *logFile) int {
		return cmp.Or(a.info.ModTime().Compare(b.info.ModTime()), cmp.Compare(a.path, b.path))
	})
}

func (t *tracker) openFile(path string) (*logFile, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "open", Path: path, Err: errors.New("not a regular file")}
	}
	if f := t.byPath[path]; f != nil && t.byID[f.id] == f && os.SameFile(f.info, info) {
		return f, nil
	}
	f, err := openLogFile(path)
	if err != nil {
		return nil, err
	}
	if known := t.byID[f.id]; known != nil {
		if os.SameFile(known.info, f.info) {
			f.file.Close()
			return known, nil
		}
		// Two file systems without creation times can have the same inode number.
		if f.id += " " + path; t.byID[f.id] != nil {
			t.closeFile(t.byID[f.id])
		}
		f.position = &position{FileID: f.id, TextID: deriveTextID(f.id)}
	}
	// A position that was saved for this file, unless its text has already left it.
	isOwn := func(p *position) bool { return p.FileID == f.id || p.statePath == path && f.holdsText(p) }
	if index := slices.IndexFunc(t.orphans, isOwn); index >= 0 {
		t.adoptOrphan(f, index)
		f.assigned = f.position.HeadSize > 0 || f.position.GzipSize > 0
	}
	t.byID[f.id] = f
	return f, nil
}

// assignPositions detects truncation, and finds a position for each new file that is ready for one.
func (t *tracker) assignPositions(files []*logFile) {
	for _, f := range files {
		if p := f.position; f.assigned && f.pending && !f.isGzipInProgress() && !f.holdsText(p) {
			f.position = &position{FileID: f.id, TextID: deriveTextID(p.TextID)}
			f.assigned, f.opened, p.FileID, p.truncated = false, time.Now(), "", true
			t.addOrphan(p, f)
		}
	}
	waiting := false
	for _, f := range files {
		if !f.assigned && f.info.Size() > 0 {
			if !f.isGzipInProgress() {
				t.assignPosition(f, files)
			}
			waiting = waiting || !f.assigned
		}
		if p := f.position; f.assigned && f.pending && len(p.head) < sampleSize {
			if head := f.readHead(); p.matchesHead(head) {
				p.setHead(head)
			}
		}
	}
	if !waiting {
		t.expireOrphans()
	}
}

func (t *tracker) expireOrphans() {
	for _, p := range t.orphans {
		p.expired = time.Since(p.orphaned) > orphanTTL
	}
	excess := len(t.orphans) - maxExpiredOrphans
	t.orphans = slices.DeleteFunc(t.orphans, func(p *position) bool {
		excess--
		return p.expired && (excess >= 0 || p.Offset == 0)
	})
}

func deriveTextID(seed string) string { return hex.EncodeToString(hashBytes([]byte(seed))[:16]) }

// assignPosition leaves f unassigned while it may be a copy of another file.
func (t *tracker) assignPosition(f *logFile, files []*logFile) {
	head := f.readHead()
	isCandidate := func(p *position) bool {
		// A new log at the same path can start with equal lines. A copy that overwrites
		// the file, as rsync makes, has all of them when it appears.
		isNewLog := p.lastPath == f.path && (!p.unlinked || f.initialSize < p.Offset)
		return len(head) > 0 && p.overlapsHead(head) && !isNewLog && (!p.expired || f.isGzip())
	}
	if index := slices.IndexFunc(t.orphans, func(p *position) bool { return isCandidate(p) && f.holdsText(p) }); index >= 0 {
		t.adoptOrphan(f, index)
		return
	}
	if slices.ContainsFunc(files, func(original *logFile) bool { return mayBeCopy(f, head, original) }) {
		return
	}
	f.assigned = true
	// A copy can end before the position. It is read again, and its inputs keep their ids.
	index := slices.IndexFunc(t.orphans, func(p *position) bool {
		if !isCandidate(p) || !p.truncated && !f.isGzip() {
			return false
		}
		_, complete := f.readBefore(p.Offset)
		return !complete
	})
	if index >= 0 {
		f.position.TextID = t.orphans[index].TextID
		t.orphans = slices.Delete(t.orphans, index, index+1)
	}
}

// mayBeCopy reports whether f, which starts with head, may be a rotation of original
// that is still in progress. If original outlasts the wait, f is a log of its own.
func mayBeCopy(f *logFile, head []byte, original *logFile) bool {
	p := original.position
	switch {
	case !original.assigned || len(head) == 0 || !p.overlapsHead(head):
		return false
	case !original.matched:
		return true
	case f.isSettled() || time.Since(f.opened) > maxCopyTime:
		return !original.holdsText(p)
	case f.isGzip():
		return true
	}
	own, _ := f.readBefore(f.info.Size())
	other, _ := original.readBefore(f.info.Size())
	// The original may have been truncated during this poll.
	return bytes.Equal(own, other) || !original.holdsText(p)
}

func (t *tracker) adoptOrphan(f *logFile, index int) {
	p := t.orphans[index]
	t.orphans = slices.Delete(t.orphans, index, index+1)
	f.position, f.assigned, p.FileID, p.truncated, p.statePath = p, true, f.id, false, ""
}

func (t *tracker) addOrphan(p *position, f *logFile) {
	p.orphaned, p.lastPath, p.expired, p.unlinked = time.Now(), f.path, false, isUnlinked(f.file)
	t.orphans = append(t.orphans, p)
}

// closeFile keeps the file's position as an orphan.
func (t *tracker) closeFile(f *logFile) {
	t.addOrphan(f.position, f)
	f.file.Close()
	delete(t.byID, f.id)
}

func (t *tracker) listPositions() []*position {
	positions := slices.Clone(t.orphans)
	for _, f := range t.byID {
		positions = append(positions, f.position)
	}
	return positions
}
