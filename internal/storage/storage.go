// Package storage defines a store of immutable, opaque objects. The backends are in the subpackages
// posix and s3, and storagetest checks them against the contract of Store.
package storage

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"
)

// A Store is safe for concurrent use, also by several processes. Keys are relative paths separated by
// "/".
type Store interface {
	// Prepare initializes the store for writing; Create calls it too. It returns ErrNotLocking for a
	// bucket without Object Lock.
	Prepare(ctx context.Context) error

	// Create returns nil only when data is complete, durable and locked under key, whether this call or an
	// earlier one stored it. It returns ErrConflict if key has different content, even under a delete
	// marker, and never replaces it. After any other error the object may or may not be stored: retry with
	// the same data. Readers never see a partial object.
	Create(ctx context.Context, key string, data []byte) error

	// List yields, in key order, the objects below directory whose keys are greater than after. Either may
	// be "". It includes every object whose Create returned before the call, even under a delete marker.
	// An incomplete listing ends with an error.
	List(ctx context.Context, directory, after string) iter.Seq2[Object, error]

	// ListDirectories returns the sorted names of the immediate subdirectories of directory.
	ListDirectories(ctx context.Context, directory string) ([]string, error)

	// Read returns the first limit bytes of exactly the version that was
	// listed, or all of it if it is shorter.
	Read(ctx context.Context, o Object, limit int64) ([]byte, error)

	// GetLock returns the lock on the listed version.
	GetLock(ctx context.Context, o Object) (Lock, error)

	// ReadWithLock combines Read and GetLock in one request. limit must be positive.
	ReadWithLock(ctx context.Context, o Object, limit int64) ([]byte, Lock, error)

	// Capabilities reports what the backend guarantees. It performs no I/O.
	Capabilities() Capabilities

	// String returns the location, in the form that backend.Open accepts.
	String() string
}

// Capabilities are the guarantees that differ between backends.
type Capabilities struct {
	// Retention means that objects can be locked against deletion.
	Retention bool
	// Versions means that an overwritten or deleted key keeps its original version.
	Versions bool
	// ServerTime means that a server sets Object.Stored, and the writer cannot change it.
	ServerTime bool
}

var (
	// ErrConflict means that a key already holds different bytes.
	ErrConflict = errors.New("the key already holds different bytes")
	// ErrNotLocking means that a bucket cannot lock what is written to it.
	ErrNotLocking = errors.New("the bucket does not have Object Lock")
)

// An Object is the original version of a key: the first that was written.
type Object struct {
	Key     string
	Version string // "" in a directory
	Size    int64
	// Stored is when the store received the object. Without Capabilities.ServerTime it is the file's
	// modification time, which its owner can change.
	Stored time.Time

	// HasDeleteMarker means that the key's latest version is a delete marker.
	HasDeleteMarker bool
	// Newer lists the later versions of the key, newest first.
	Newer []Object
}

// A Mode determines who can delete an object before its lock expires.
type Mode string

// The modes, weakest first.
const (
	// Unlocked objects can be removed by anyone who may write to the store.
	Unlocked Mode = "none"
	// Unknown means that the reader lacks permission to read the lock.
	Unknown Mode = "unknown"
	// Governance locks can be removed by a user with the bypass permission.
	Governance Mode = "governance"
	// Compliance locks cannot be removed by any user.
	Compliance Mode = "compliance"
)

// IsWeakerThan reports whether m protects less than other.
func (m Mode) IsWeakerThan(other Mode) bool {
	rank := map[Mode]int{Unknown: 1, Governance: 2, Compliance: 3}
	return rank[m] < rank[other]
}

// A Lock is the protection that an object has.
type Lock struct {
	Mode      Mode
	Until     time.Time
	LegalHold bool
}

// Retention is the protection that a writer gives to each object in a bucket.
type Retention struct {
	Mode      Mode
	Period    Period
	LegalHold bool
}

// IsURL reports whether location is a URL instead of a file path.
func IsURL(location string) bool { return strings.Contains(location, "://") }

// CheckKey rejects keys that could escape the store's root or that List would skip.
func CheckKey(key string) error {
	for part := range strings.SplitSeq(key, "/") {
		if part == "" || part[0] == '.' || strings.ContainsAny(part, "\\\x00") {
			return fmt.Errorf("%q is not a valid key", key)
		}
	}
	return nil
}

// FormatPrefix returns the common prefix of the keys below directory.
func FormatPrefix(directory string) string {
	if directory = strings.Trim(directory, "/"); directory == "" {
		return ""
	}
	return directory + "/"
}
