package spool

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/hook/protocol"
)

var errLocked = errors.New("locked by another process")

// A ReportFunc records losses. The id stays the same when the call is retried.
type ReportFunc func(id string, cause LossCause, count int64) error

// isDue reports whether e belongs to this owner or has expired.
func (s Spool) isDue(e entry) bool { return e.owner == s.Owner || time.Since(e.created) > OwnerTimeout }

// HasBacklog reports whether Drain has entries to deliver or losses to report.
func (s Spool) HasBacklog() bool {
	names, _ := s.listNames()
	return slices.ContainsFunc(names, func(name string) bool {
		e, ok := parseEntry(name)
		return ok && s.isDue(e) || name == partialName || strings.HasPrefix(name, lostPrefix)
	})
}

// NeedsDrain reports whether Drain has work, and is not already running.
func (s Spool) NeedsDrain() bool {
	if !s.HasBacklog() {
		return false
	}
	unlock, err := lockDirectory(s.Dir, false)
	if err == nil {
		unlock()
	}
	return err == nil
}

// Drain passes each of the owner's entries to deliver, oldest first, and removes
// it. Then it reports the losses. It stops at the first error that is not a LossCause, and
// does nothing while another Drain runs.
func (s Spool) Drain(deliver func(entry []byte) error, report ReportFunc) error {
	unlock, err := lockDirectory(s.Dir, false)
	if errors.Is(err, errLocked) || errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer unlock()
	if err := checkPrivate(s.Dir); err != nil {
		return err
	}
	names, err := s.listNames()
	if err != nil {
		return err
	}
	slices.Sort(names)
	for _, name := range names {
		e, ok := parseEntry(name)
		if !ok || !s.isDue(e) {
			continue
		}
		path := filepath.Join(s.Dir, name)
		err := s.deliverEntry(path, e, deliver)
		if cause, lost := errors.AsType[LossCause](err); lost {
			err = s.RecordLoss(cause)
		}
		if err == nil {
			err = os.Remove(path)
		}
		if err != nil {
			return err
		}
	}
	return s.reportLost(report)
}

func (s Spool) deliverEntry(path string, e entry, deliver func([]byte) error) error {
	if e.owner != s.Owner {
		return LossCause(protocol.LostIdentityChanged)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if int64(len(data)) != e.size {
		return LossCause(protocol.LostDamaged)
	}
	return deliver(data)
}
