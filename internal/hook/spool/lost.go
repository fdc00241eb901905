package spool

import (
	"os"
	"path/filepath"
	"strings"
)

// Losses are counted in the length of the file lost-CAUSE, which can grow on a
// full disk without needing a block. Before it is reported it becomes
// lost-CAUSE-ID, which no longer changes.
const lostPrefix = "lost-"

// A LossCause is why an entry will never be delivered: one of protocol.LostCauses.
type LossCause string

func (l LossCause) Error() string { return "the payload is counted as lost (" + string(l) + ")" }

// RecordLoss counts a payload that never became an entry.
func (s Spool) RecordLoss(cause LossCause) error {
	return s.withWriteLock(func() error { return s.incrementLossCount(cause) })
}

func (s Spool) incrementLossCount(cause LossCause) error {
	f, err := os.OpenFile(filepath.Join(s.Dir, lostPrefix+string(cause)), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	return f.Truncate(info.Size() + 1)
}

// visitLossCounts visits the files that count losses. The id is empty while one is open.
func (s Spool) visitLossCounts(visit func(path, id string, cause LossCause) error) error {
	names, err := s.listNames()
	for _, name := range names {
		if rest, ok := strings.CutPrefix(name, lostPrefix); ok && err == nil {
			cause, id, _ := strings.Cut(rest, "-")
			err = visit(filepath.Join(s.Dir, name), id, LossCause(cause))
		}
	}
	return err
}

func (s Spool) reportLost(report ReportFunc) error {
	if err := s.withWriteLock(func() error {
		return s.visitLossCounts(func(path, id string, _ LossCause) error {
			if id != "" {
				return nil
			}
			return os.Rename(path, path+"-"+NewID())
		})
	}); err != nil {
		return err
	}
	return s.visitLossCounts(func(path, id string, cause LossCause) error {
		if id == "" {
			return nil
		}
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		// An empty file is that of a process killed while it counted.
		if err := report(id, cause, max(info.Size(), 1)); err != nil {
			return err
		}
		return os.Remove(path)
	})
}
