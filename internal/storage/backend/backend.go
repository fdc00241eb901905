// Package backend selects the storage backend for a location. It links every backend, so only
// programs and components import it.
package backend

import (
	"context"
	"fmt"
	"strings"

	"github.com/agentaudit/agentaudit/internal/storage"
	"github.com/agentaudit/agentaudit/internal/storage/posix"
	"github.com/agentaudit/agentaudit/internal/storage/s3"
)

// GetCapabilities validates location and returns the capabilities of its backend, without I/O.
func GetCapabilities(location string) (storage.Capabilities, error) {
	if strings.HasPrefix(location, s3.Scheme) {
		_, _, err := s3.ParseLocation(location)
		return s3.Capabilities, err
	}
	if location == "" || storage.IsURL(location) || strings.HasPrefix(strings.ToLower(location), "s3:") {
		return storage.Capabilities{}, fmt.Errorf("invalid store %q: expected a directory or s3://BUCKET/PREFIX", location)
	}
	return posix.Capabilities, nil
}

// CheckLocation validates location without I/O.
func CheckLocation(location string) error {
	_, err := GetCapabilities(location)
	return err
}

// Open opens PATH or s3://BUCKET/PREFIX for reading. It sends no request.
func Open(ctx context.Context, location string) (storage.Store, error) {
	return OpenWriter(ctx, location, storage.Retention{})
}

// OpenWriter is like Open, and sets the retention of new objects if the backend supports it.
func OpenWriter(ctx context.Context, location string, retention storage.Retention) (storage.Store, error) {
	if err := CheckLocation(location); err != nil {
		return nil, err
	}
	if strings.HasPrefix(location, s3.Scheme) {
		return s3.Open(ctx, location, retention)
	}
	return posix.Open(location)
}
