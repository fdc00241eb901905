// Package querytest writes stores of real segments for the readers' tests and benchmarks.
package querytest

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment/segmenttest"
	"github.com/agentaudit/agentaudit/internal/storage/posix"
)

// T is the part of testing.TB that is needed here.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// A Store is a directory store and its trusted-keys file.
type Store struct {
	Dir, KeyFile string

	t    T
	keys []byte
}

// New returns an empty store inside dir.
func New(t T, dir string) *Store {
	return &Store{Dir: filepath.Join(dir, "store"), KeyFile: filepath.Join(dir, "trusted.keys"), t: t}
}

func (s *Store) requireNoError(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("%v", err)
	}
}

// NewChain opens the first chain of a trusted collector.
func (s *Store) NewChain(collector string, now time.Time) *segmenttest.Chain {
	s.t.Helper()
	c := segmenttest.New(collector, now)
	key, err := c.Signer.Public().MarshalText()
	s.requireNoError(err)
	s.keys = append(append(s.keys, key...), '\n')
	s.requireNoError(os.WriteFile(s.KeyFile, s.keys, 0o600))
	return c
}

// Seal stores the chain's new records as a segment, and returns its path.
func (s *Store) Seal(c *segmenttest.Chain) string {
	s.t.Helper()
	key, object := c.Seal()
	path := filepath.Join(s.Dir, filepath.FromSlash(key))
	s.requireNoError(os.MkdirAll(filepath.Dir(path), 0o750))
	s.requireNoError(os.WriteFile(path, object, 0o600))
	return path
}

// Corrupt changes a byte near the end of a segment.
func (s *Store) Corrupt(path string) {
	s.t.Helper()
	object, err := os.ReadFile(path)
	s.requireNoError(err)
	object[len(object)-9] ^= 1
	s.requireNoError(os.WriteFile(path, object, 0o600))
}

// Open opens the store for reading.
func (s *Store) Open() *reader.Reader {
	s.t.Helper()
	store, err := posix.Open(s.Dir)
	s.requireNoError(err)
	ev, err := reader.New(context.Background(), store, s.KeyFile)
	s.requireNoError(err)
	return ev
}
