package reader

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
	"github.com/agentaudit/agentaudit/internal/auditlog/signing"
	"github.com/agentaudit/agentaudit/internal/platform/atomicfile"
	"github.com/agentaudit/agentaudit/internal/platform/statedir"
	"github.com/agentaudit/agentaudit/internal/storage"
)

// trustStore holds a keyring for each collector, loaded lazily from the store.
type trustStore struct {
	reader *Reader

	mu            sync.Mutex
	histories     map[string]*keyHistory
	file          string // lists the trust anchors
	explicit      bool   // file is the user's key file, not the cache
	loadedModTime time.Time
	saved         map[signing.PublicKey]bool
	cacheErr      error
}

// TrustDir returns the directory in which readers cache the keys and checkpoints of s.
func TrustDir(s storage.Store) (string, error) {
	dir, err := statedir.Dir()
	sum := sha256.Sum256([]byte(s.String()))
	return filepath.Join(dir, "trust", fmt.Sprintf("%x", sum[:8])), err
}

func (t *trustStore) getHistory(collector string) *keyHistory {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.histories[collector] == nil {
		t.histories[collector] = newKeyHistory(collector)
	}
	return t.histories[collector]
}

func (t *trustStore) addAnchor(key signing.PublicKey, basis TrustBasis, rotations []string) {
	l := t.getHistory(key.Collector())
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.keyring.anchors[key] == "" || basis == Local {
		l.keyring.addAnchor(key, basis)
	}
	_ = l.keyring.AddRotations(rotations) // Invalid rotations are skipped.
}

func (t *trustStore) load(ctx context.Context, keyFile string) error {
	t.file, t.explicit, t.saved = keyFile, keyFile != "", map[signing.PublicKey]bool{}
	if t.explicit {
		return t.reload()
	}
	dir, err := TrustDir(t.reader.Store)
	if err != nil {
		return err
	}
	t.file = filepath.Join(dir, "trusted.keys")
	// The collector's key is optional: most readers have no permission to read it.
	if keysDir, err := statedir.ResolvePath("", statedir.Keys); err == nil {
		if local, err := signing.Load(keysDir); err == nil {
			t.addAnchor(local.Public(), Local, local.Rotations)
		}
	}
	if err := t.reload(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return t.trustOnFirstUse(ctx)
}

// reload adds the keys in the file, if it has changed.
func (t *trustStore) reload() error {
	info, err := os.Stat(t.file)
	if err != nil {
		return fmt.Errorf("trusted keys: %w", err)
	}
	t.mu.Lock()
	unchanged := info.ModTime().Equal(t.loadedModTime)
	t.mu.Unlock()
	if unchanged {
		return nil
	}
	trusted, err := signing.ReadTrusted(t.file)
	if err != nil {
		return err
	}
	basis := Cached
	if t.explicit {
		basis = Explicit
	}
	for _, key := range trusted {
		t.addAnchor(key, basis, nil)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, key := range trusted {
		t.saved[key] = true
	}
	t.loadedModTime = info.ModTime()
	return nil
}

// trustOnFirstUse trusts each collector's oldest key. It runs once per store; otherwise an attacker
// could gain trust with a new collector name.
func (t *trustStore) trustOnFirstUse(ctx context.Context) error {
	collectors, err := t.reader.listCollectors(ctx)
	if err != nil {
		return err
	}
	var found []signing.PublicKey
	for _, collector := range collectors {
		l := t.getHistory(collector)
		l.mu.Lock()
		err := l.scanChains(ctx, t.reader)
		if oldest, ok := l.findOldestKey(); ok && len(l.keyring.anchors) == 0 {
			l.keyring.addAnchor(oldest, FirstUse)
		}
		for key := range l.keyring.resolveTrusted() {
			found = append(found, key)
		}
		l.mu.Unlock()
		if err != nil {
			return err
		}
	}
	t.cacheKeys(found...)
	return nil
}

// cacheKeys appends keys to the cache file. CacheError reports a failure to write it.
func (t *trustStore) cacheKeys(found ...signing.PublicKey) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.explicit {
		return
	}
	var lines string
	for _, key := range found {
		if !t.saved[key] {
			t.saved[key] = true
			lines += key.String() + "\n"
		}
	}
	if lines == "" {
		return
	}
	text, err := os.ReadFile(t.file)
	if errors.Is(err, fs.ErrNotExist) {
		text, err = fmt.Appendf(nil, "# The keys that are trusted for %q.", t.reader.Store), nil
	}
	if err == nil {
		err = atomicfile.Replace(t.file, []byte(strings.TrimRight(string(text), "\n")+"\n"+lines))
	}
	t.cacheErr = cmp.Or(t.cacheErr, err)
}

// check returns an *InvalidSegmentError for the object at key unless its signer is trusted. lines may
// be nil.
func (t *trustStore) check(ctx context.Context, key string, h *segment.Header, lines []byte) error {
	err := t.checkSigner(ctx, h, lines)
	if errors.As(err, new(*UntrustedKeyError)) {
		// The key may have been added to the file since it was loaded.
		if err := t.refresh(ctx); err != nil {
			return err
		}
		err = t.checkSigner(ctx, h, nil)
	}
	if errors.As(err, new(*UntrustedKeyError)) {
		return &InvalidSegmentError{key, fmt.Errorf("%w; the trusted keys are in %s", err, t.file)}
	}
	if err == nil {
		t.cacheKeys(h.Key)
	}
	return err
}

func (t *trustStore) refresh(ctx context.Context) error {
	err := t.reload()
	if t.explicit || !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	t.mu.Lock()
	wasEmpty := len(t.saved) == 0
	t.mu.Unlock()
	if wasEmpty {
		return t.trustOnFirstUse(ctx)
	}
	return nil
}

func (t *trustStore) checkSigner(ctx context.Context, h *segment.Header, lines []byte) error {
	l := t.getHistory(h.Collector)
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.check(ctx, t.reader, h, lines)
}

// A TrustedKey is a key that signed something that a Reader has read.
type TrustedKey struct {
	Key   signing.PublicKey `json:"key"`
	Basis TrustBasis        `json:"trusted"`
}

// Keys returns the keys that r has accepted so far, with their trust basis.
func (r *Reader) Keys() (used []TrustedKey) {
	r.trust.mu.Lock()
	defer r.trust.mu.Unlock()
	for _, l := range r.trust.histories {
		l.mu.Lock()
		for key, basis := range l.used {
			used = append(used, TrustedKey{key, basis})
		}
		l.mu.Unlock()
	}
	slices.SortFunc(used, func(a, b TrustedKey) int { return strings.Compare(a.Key.String(), b.Key.String()) })
	return used
}

// ExpectedCollectors returns the sorted names of the collectors whose keys are explicit or cached.
func (r *Reader) ExpectedCollectors() (collectors []string) {
	r.trust.mu.Lock()
	defer r.trust.mu.Unlock()
	for key := range r.trust.saved {
		collectors = append(collectors, key.Collector())
	}
	slices.Sort(collectors)
	return slices.Compact(collectors)
}

// KeyFile returns the file that lists the trust anchors.
func (r *Reader) KeyFile() string { return r.trust.file }

// TrustedKeys returns every key that is known to be trusted for a collector.
func (r *Reader) TrustedKeys(collector string) (trusted []signing.PublicKey) {
	l := r.trust.getHistory(collector)
	l.mu.Lock()
	defer l.mu.Unlock()
	for key := range l.keyring.resolveTrusted() {
		trusted = append(trusted, key)
	}
	return trusted
}

// Rotations returns the signed rotations of a collector that have been seen.
func (r *Reader) Rotations(collector string) []string {
	l := r.trust.getHistory(collector)
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.keyring.notes)
}

// CacheError returns why keys could not be saved for the next run, or nil.
func (r *Reader) CacheError() error {
	r.trust.mu.Lock()
	defer r.trust.mu.Unlock()
	return r.trust.cacheErr
}
