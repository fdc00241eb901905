package coordinator

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/agentaudit/agentaudit/internal/platform/atomicfile"
	"github.com/agentaudit/agentaudit/internal/platform/statedir"
	"github.com/agentaudit/agentaudit/internal/record/digest"
)

// LoadDigestKey reads the digest key at path. If path is empty, it reads the default
// key in the state directory, and generates that key if it does not exist.
func LoadDigestKey(path string) (*digest.Key, error) {
	path, isMissing, err := resolveDigestKey(path)
	if err != nil {
		return nil, err
	}
	if isMissing {
		if err := atomicfile.Create(path, digest.Generate(false).Text()); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, fmt.Errorf("creating the digest key: %w", err)
		}
	}
	file, err := digest.Read(path)
	if err != nil {
		return nil, err
	}
	if file.Root {
		return nil, fmt.Errorf("%s is a root key, which only investigators may have: "+
			"create this collector's key with `agentaudit digest-key derive`", path)
	}
	return file.Key(""), nil
}

// CheckDigestKey returns the error that LoadDigestKey would have in reading the key. It writes nothing.
func CheckDigestKey(path string) error {
	path, isMissing, err := resolveDigestKey(path)
	if err == nil && !isMissing {
		_, err = LoadDigestKey(path)
	}
	return err
}

func resolveDigestKey(configured string) (path string, isMissingDefault bool, err error) {
	if configured != "" {
		return configured, false, nil
	}
	directory, err := statedir.ResolvePath("", statedir.Keys)
	path = filepath.Join(directory, digest.FileName)
	_, statErr := os.Stat(path)
	return path, errors.Is(statErr, fs.ErrNotExist), err
}
