package journal

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/agentaudit/agentaudit/internal/platform/atomicfile"
)

// A disk is the journal's directory. Tests use an implementation that injects faults and loses
// unsynced data.
type disk interface {
	// Open opens a file for reading and writing, creating it if necessary.
	Open(name string) (file, error)
	ReadFile(name string) ([]byte, error)
	// List returns each file's size.
	List() (map[string]int64, error)
	Rename(from, to string) error
	Remove(name string) error
	// Sync makes the directory entries durable.
	Sync() error
}

type file interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	// Sync makes the contents and the size durable.
	Sync() error
}

// tempFileName is the name of a file while it is being written.
const tempFileName = "draft"

// writeAtomically creates or replaces a file atomically and durably.
func writeAtomically(d disk, name string, data []byte) error {
	f, err := d.Open(tempFileName)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(data, 0)
	if err = errors.Join(err, f.Truncate(int64(len(data))), f.Sync(), f.Close()); err == nil {
		err = d.Rename(tempFileName, name)
	}
	if err != nil {
		_ = d.Remove(tempFileName) // A remaining file only wastes space.
		return err
	}
	return d.Sync()
}

type osDisk string

func (d osDisk) path(name string) string { return filepath.Join(string(d), name) }

func (d osDisk) Open(name string) (file, error) {
	f, err := os.OpenFile(d.path(name), os.O_RDWR|os.O_CREATE, 0o600)
	return osFile{f}, err
}

func (d osDisk) ReadFile(name string) ([]byte, error) { return os.ReadFile(d.path(name)) }
func (d osDisk) Rename(from, to string) error         { return os.Rename(d.path(from), d.path(to)) }
func (d osDisk) Remove(name string) error             { return os.Remove(d.path(name)) }
func (d osDisk) Sync() error                          { return atomicfile.SyncDir(string(d)) }

func (d osDisk) List() (map[string]int64, error) {
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return nil, err
	}
	sizes := make(map[string]int64, len(entries))
	for _, newEntries := range entries {
		info, err := newEntries.Info()
		if err != nil {
			return nil, err
		}
		sizes[newEntries.Name()] = info.Size()
	}
	return sizes, nil
}

type osFile struct{ *os.File }
