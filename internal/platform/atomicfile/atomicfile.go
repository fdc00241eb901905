// Package atomicfile writes files atomically and durably.
package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// Create atomically writes a new file with mode 0600, creating its directory if necessary. If path
// exists, it is unchanged and the error is fs.ErrExist.
func Create(path string, data []byte) error {
	dir := filepath.Dir(path)
	tempPath, err := writePrivateTemp(dir, data)
	if err != nil {
		return err
	}
	// Unlike a rename, a link does not replace.
	return errors.Join(os.Link(tempPath, path), os.Remove(tempPath), SyncDir(dir))
}

// Replace is like Create, but atomically replaces an existing file.
func Replace(path string, data []byte) error {
	dir := filepath.Dir(path)
	tempPath, err := writePrivateTemp(dir, data)
	if err != nil {
		return err
	}
	if err := os.Rename(tempPath, path); err != nil {
		return errors.Join(err, os.Remove(tempPath))
	}
	return SyncDir(dir)
}

func writePrivateTemp(dir string, data []byte) (string, error) {
	if err := MkdirAll(dir); err != nil {
		return "", err
	}
	return WriteTemp(dir, data, 0o600)
}

// TempPattern matches the names of the files that WriteTemp creates.
const TempPattern = ".new-*"

// WriteTemp writes and syncs a temporary file in dir and returns its path. The caller links or renames
// it, so a crash cannot leave partial data under the final name.
func WriteTemp(dir string, data []byte, perm fs.FileMode) (string, error) {
	f, err := os.CreateTemp(dir, TempPattern)
	if err != nil {
		return "", err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Chmod(perm), f.Sync(), f.Close()); err != nil {
		return "", errors.Join(err, os.Remove(f.Name()))
	}
	return f.Name(), nil
}

// MkdirAll durably creates dir and its parents with mode 0700.
func MkdirAll(dir string) error {
	dir = filepath.Clean(dir)
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := MkdirAll(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return SyncDir(parent)
}

// SyncDir makes the entries of dir durable.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // Windows cannot sync a directory; NTFS journals its entries.
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
