// Package posix implements storage.Store on a directory of a local or network file system.
package posix

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agentaudit/agentaudit/internal/platform/atomicfile"
	"github.com/agentaudit/agentaudit/internal/storage"
)

// maxDepth terminates a walk through a symbolic link cycle.
const maxDepth = 16

// A store keeps each object in a read-only file. The file's owner can still delete or replace it.
type store struct {
	root        string
	cleanupOnce sync.Once
}

// Capabilities are those of every directory: it has none.
var Capabilities storage.Capabilities

// Open returns the store in the directory location, which need not exist yet.
func Open(location string) (storage.Store, error) {
	root, err := filepath.Abs(location)
	if err != nil {
		return nil, fmt.Errorf("store %s: %w", location, err)
	}
	return &store{root: root}, nil
}

func (s *store) Capabilities() storage.Capabilities { return Capabilities }

func (s *store) String() string { return s.root }

func (s *store) resolvePath(key string) string { return filepath.Join(s.root, filepath.FromSlash(key)) }

func (s *store) Prepare(context.Context) error {
	// The parent may be the state directory, which must have mode 0700.
	if err := atomicfile.MkdirAll(filepath.Dir(s.root)); err != nil {
		return err
	}
	return os.MkdirAll(s.root, 0o750)
}

func (s *store) Create(ctx context.Context, key string, data []byte) error {
	if err := storage.CheckKey(key); err != nil {
		return err
	}
	if err := s.create(ctx, key, data); err != nil {
		return fmt.Errorf("store %s in %s: %w", key, s, err)
	}
	return nil
}

func (s *store) create(ctx context.Context, key string, data []byte) error {
	s.cleanupOnce.Do(s.removeStaleTempFiles)
	if err := errors.Join(s.Prepare(ctx), os.MkdirAll(filepath.Dir(s.resolvePath(key)), 0o750)); err != nil {
		return err
	}
	tempPath, err := atomicfile.WriteTemp(s.root, data, 0o440)
	if err != nil {
		return err
	}
	defer os.Remove(tempPath)
	// Unlike a rename, a link never replaces a file.
	if err = os.Link(tempPath, s.resolvePath(key)); errors.Is(err, fs.ErrExist) {
		var stored []byte
		if stored, err = s.Read(ctx, storage.Object{Key: key}, int64(len(data))+1); err == nil && !bytes.Equal(stored, data) {
			return storage.ErrConflict
		}
	}
	if err != nil {
		return err
	}
	if runtime.GOOS == "windows" {
		// Removing the temporary file clears the read-only flag that both names share.
		return errors.Join(os.Remove(tempPath), os.Chmod(s.resolvePath(key), 0o440))
	}
	return s.syncDirectories(key)
}

// syncDirectories syncs every directory on the path to key, including existing ones: the writer that
// created them may have crashed before it synced them.
func (s *store) syncDirectories(key string) error {
	for directory := path.Dir(key); ; directory = path.Dir(directory) {
		if err := atomicfile.SyncDir(s.resolvePath(directory)); err != nil {
			return err
		}
		if directory == "." {
			break
		}
	}
	// If the parent is unreadable, this process did not create the root in it.
	if err := atomicfile.SyncDir(filepath.Dir(s.root)); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

// removeStaleTempFiles deletes the temporary files of crashed writers: those older than an hour.
func (s *store) removeStaleTempFiles() {
	tempNames, _ := fs.Glob(os.DirFS(s.root), atomicfile.TempPattern)
	for _, name := range tempNames {
		if info, err := os.Stat(s.resolvePath(name)); err == nil && time.Since(info.ModTime()) > time.Hour {
			_ = os.Remove(s.resolvePath(name))
		}
	}
}

// missingRootError is the fs.ErrNotExist of a store's root directory.
type missingRootError string

func (e missingRootError) Unwrap() error { return fs.ErrNotExist }
func (e missingRootError) Error() string {
	return "there is no store at " + string(e) + ": start the collector, or name a store with --store"
}

// listEntries returns a directory's entries in key order, with "/" appended to subdirectories.
func (s *store) listEntries(prefix string) ([]string, error) {
	entries, err := os.ReadDir(s.resolvePath(prefix))
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && prefix != "":
		return nil, nil
	case missing:
		return nil, missingRootError(s.root)
	case err != nil:
		return nil, fmt.Errorf("list store: %w", err)
	}
	names := make([]string, 0, len(entries))
	for _, entry := range entries {
		name, kind := entry.Name(), entry.Type()
		if kind&fs.ModeSymlink != 0 {
			if target, err := os.Stat(s.resolvePath(prefix + name)); err == nil {
				kind = target.Mode()
			}
		}
		switch {
		case name[0] == '.' || name == "lost+found":
		case kind.IsDir():
			names = append(names, name+"/")
		case kind.IsRegular():
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, nil
}

func (s *store) ListDirectories(_ context.Context, directory string) ([]string, error) {
	names, err := s.listEntries(storage.FormatPrefix(directory))
	var directories []string
	for _, name := range names {
		if name, ok := strings.CutSuffix(name, "/"); ok {
			directories = append(directories, name)
		}
	}
	slices.Sort(directories)
	return directories, err
}

func (s *store) List(ctx context.Context, directory, after string) iter.Seq2[storage.Object, error] {
	return func(yield func(storage.Object, error) bool) {
		if _, err := s.walk(ctx, storage.FormatPrefix(directory), after, yield); err != nil {
			yield(storage.Object{}, err)
		}
	}
}

func (s *store) walk(ctx context.Context, prefix, after string, yield func(storage.Object, error) bool) (more bool, err error) {
	if strings.Count(prefix, "/") > maxDepth {
		return false, fmt.Errorf("list store: %s is more than %d directories deep", s.resolvePath(prefix), maxDepth)
	}
	names, err := s.listEntries(prefix)
	if err != nil {
		return false, err
	}
	for _, name := range names {
		key := prefix + name
		switch isDirectory := strings.HasSuffix(key, "/"); {
		case ctx.Err() != nil:
			return false, ctx.Err()
		case isDirectory && (key > after || strings.HasPrefix(after, key)):
			if more, err := s.walk(ctx, key, after, yield); !more {
				return false, err
			}
		case !isDirectory && key > after:
			info, err := os.Stat(s.resolvePath(key))
			if err != nil {
				return false, fmt.Errorf("list store: %w", err)
			}
			if !yield(storage.Object{Key: key, Size: info.Size(), Stored: info.ModTime().UTC()}, nil) {
				return false, nil
			}
		}
	}
	return true, nil
}

func (s *store) Read(_ context.Context, o storage.Object, limit int64) ([]byte, error) {
	f, err := os.Open(s.resolvePath(o.Key))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	data := make([]byte, min(limit, info.Size()))
	if _, err := io.ReadFull(f, data); err != nil {
		return nil, fmt.Errorf("read %s: %w", f.Name(), err)
	}
	return data, nil
}

func (s *store) ReadWithLock(ctx context.Context, o storage.Object, limit int64) ([]byte, storage.Lock, error) {
	data, err := s.Read(ctx, o, limit)
	return data, storage.Lock{Mode: storage.Unlocked}, err
}

func (s *store) GetLock(context.Context, storage.Object) (storage.Lock, error) {
	return storage.Lock{Mode: storage.Unlocked}, nil
}
