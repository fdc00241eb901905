// Package spool is a bounded queue in a private directory, which many short-lived
// processes fill and one at a time drains. Dropped entries are counted, by cause.
//
// An entry is a file named NANOSECONDS.RANDOM.OWNER.SIZE, so that one listing gives
// the order, the total, and who may deliver it.
package spool

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/hook/protocol"
)

// The limits of a spool.
const (
	MaxBytes   = 256 << 20
	MaxEntries = 10_000
	// OwnerTimeout is how long an entry waits for its owner once others can deliver.
	OwnerTimeout = 24 * time.Hour
)

const partialName = "partial"

// A Spool is one queue. Its directory is created on the first Put.
type Spool struct {
	Dir string
	// Owner is the fingerprint of the identity under which entries are put and delivered. It
	// holds only letters and digits, and may be empty.
	Owner string

	maxBytes   int64
	maxEntries int
}

// New returns the spool in dir. Its parent must hold nothing but spools.
func New(dir string) Spool { return Spool{Dir: dir, maxBytes: MaxBytes, maxEntries: MaxEntries} }

// Put adds one entry, made of parts. If it fails, the entry is counted as lost.
func (s Spool) Put(parts ...[]byte) error {
	return s.withWriteLock(func() error {
		err := s.writeEntry(parts)
		if err == nil {
			return nil
		}
		cause, known := errors.AsType[LossCause](err)
		if !known {
			cause = protocol.LostUnwritable
		}
		return errors.Join(err, s.incrementLossCount(cause))
	})
}

func (s Spool) withWriteLock(change func() error) error {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	if err := checkPrivate(s.Dir); err != nil {
		return err
	}
	unlock, err := lockDirectory(filepath.Dir(s.Dir), true)
	if err != nil {
		return err
	}
	defer unlock()
	// Under this lock, a partial entry is that of a killed process.
	if os.Remove(filepath.Join(s.Dir, partialName)) == nil {
		if err := s.incrementLossCount(protocol.LostDamaged); err != nil {
			return err
		}
	}
	return change()
}

func (s Spool) writeEntry(parts [][]byte) error {
	var size int64
	for _, part := range parts {
		size += int64(len(part))
	}
	entries, bytes, err := s.Size()
	if err != nil {
		return err
	}
	if entries >= s.maxEntries || bytes+size > s.maxBytes {
		return LossCause(protocol.LostFull)
	}
	partial := filepath.Join(s.Dir, partialName)
	f, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	for _, part := range parts {
		if err == nil {
			_, err = f.Write(part)
		}
	}
	// The sync prevents an empty file after a power failure.
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = os.Rename(partial, filepath.Join(s.Dir, entry{time.Now(), s.Owner, size}.formatName()))
	}
	if err != nil {
		return errors.Join(err, os.Remove(partial))
	}
	return nil
}

// An entry holds the fields of an entry's file name.
type entry struct {
	created time.Time
	owner   string
	size    int64
}

func (e entry) formatName() string {
	return strconv.FormatInt(e.created.UnixNano(), 10) + "." + NewID() + "." + e.owner + "." + strconv.FormatInt(e.size, 10)
}

func parseEntry(name string) (e entry, ok bool) {
	parts := strings.Split(name, ".")
	if len(parts) != 4 {
		return e, false
	}
	created, putErr := strconv.ParseInt(parts[0], 10, 64)
	size, sizeErr := strconv.ParseInt(parts[3], 10, 64)
	return entry{time.Unix(0, created), parts[2], size}, putErr == nil && sizeErr == nil
}

func (s Spool) listNames() ([]string, error) {
	dir, err := os.Open(s.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Readdirnames(-1)
}

// Size counts the waiting entries of all owners, and their bytes.
func (s Spool) Size() (entries int, bytes int64, err error) {
	names, err := s.listNames()
	for _, name := range names {
		if e, ok := parseEntry(name); ok {
			entries++
			bytes += e.size
		}
	}
	return entries, bytes, err
}

// NewID returns 24 random letters and digits. They are unique, and not secret.
func NewID() string {
	const alphabet = "0123456789abcdefghijklmnopqrstuv"
	var id [24]byte
	for i := range id {
		id[i] = alphabet[rand.IntN(len(alphabet))]
	}
	return string(id[:])
}
