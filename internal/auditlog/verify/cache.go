package verify

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
	"github.com/agentaudit/agentaudit/internal/storage"
)

// cacheFileName is the file of the last run's checkpoints, in reader.TrustDir.
const cacheFileName = "checkpoints"

// ReadRememberedCheckpoints returns the signed checkpoints that this user's last
// verification of s saved. A user without a home directory has none.
func ReadRememberedCheckpoints(s storage.Store) ([]string, error) {
	directory, err := reader.TrustDir(s)
	if err != nil {
		return nil, nil //nolint:nilerr // A reader with --store and --key needs no home directory.
	}
	notes, err := ReadCheckpoints(filepath.Join(directory, cacheFileName))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil, nil
	}
	return notes, err
}
