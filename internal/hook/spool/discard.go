package spool

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// headSize is the length of the entry prefix that Discard passes to matches.
const headSize = 256

// Discard removes the entries, of any owner, whose first bytes match, and counts them as
// lost. It also removes a partial entry. It does not wait for a Drain, which may be stalled.
func (s Spool) Discard(cause LossCause, matches func(head []byte) bool) (discardedCount int, err error) {
	err = s.withWriteLock(func() error {
		names, err := s.listNames()
		if err != nil {
			return err
		}
		for _, name := range names {
			if _, ok := parseEntry(name); !ok {
				continue
			}
			path := filepath.Join(s.Dir, name)
			head, err := readHead(path)
			if err == nil && matches(head) {
				// Counting comes first, so that a crash cannot hide the loss.
				if err = s.incrementLossCount(cause); err == nil {
					discardedCount++
					err = os.Remove(path)
				}
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) { // A Drain may have delivered it.
				return err
			}
		}
		return nil
	})
	return discardedCount, err
}

func readHead(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, headSize))
}

// List returns the spools in the directory that holds them.
func List(parent string) (spools []Spool, err error) {
	entries, err := os.ReadDir(parent)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, e := range entries {
		if e.IsDir() {
			spools = append(spools, New(filepath.Join(parent, e.Name())))
		}
	}
	return spools, err
}
