// Package journal is a collector's outbox. It links records, syncs them to disk,
// seals them into segments and stores those in order.
//
// Records are committed to a batch, which is in one of two slot files that are
// used alternately. A finished batch is sealed into N.sealed, which frees its slot.
// Once all its segments are stored, that file is renamed to "last", from which the
// next start reads its predecessor. A watermark outside the journal's directory shows
// whether any of these files lost records.
package journal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"go.uber.org/zap"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/signing"
	"github.com/agentaudit/agentaudit/internal/platform/atomicfile"
)

// Errors for commits that are rejected without an I/O error.
var (
	ErrFull   = errors.New("the journal is full")
	ErrClosed = errors.New("the collector is shutting down")
)

// busyCloseTimeout is how long Close continues storing after it has rejected a commit.
// That sender is blocked until the next start, and a hook's timeout is 5 seconds.
const busyCloseTimeout = time.Second

// Options configure a journal.
type Options struct {
	// Dir holds the journal, and Keys the signing key.
	Dir, Keys string
	// Collector is the name to sign as. Empty means that of the key.
	Collector string
	// MaxSize is the backlog, in bytes, at which records are rejected.
	MaxSize int64
	// A batch is sealed once it has BatchSize bytes or is SealAfter old.
	BatchSize int64
	SealAfter time.Duration
	// ConfigDigest and Settings go into start records.
	ConfigDigest string
	Settings     map[string]map[string][]string
	// Store returns nil once a segment is durable. It may receive one twice, and
	// must return when its context is done.
	Store func(ctx context.Context, segment []byte) error
	// EncodeLifecycle encodes the records that the journal writes itself, such as start and stop.
	EncodeLifecycle func(event, host string, claims chain.LifecycleClaims) (chain.Entry, error)
	Log             *zap.SugaredLogger
}

// A Journal is safe for concurrent use.
type Journal struct {
	Options
	disk  disk
	clock func() clockSample
	host  string
	lock  *flock.Flock

	// commitMu is held for each commit. It guards writer, and is taken before mu.
	commitMu sync.Mutex
	writer

	mu      sync.Mutex
	changed sync.Cond
	// pendingGroup collects the callers that will share the next commit.
	pendingGroup *commitGroup
	// A slot is free, then active, then unsealed.
	free, unsealed []*slot
	// sealedFiles holds the sealed files that are not yet stored, in order.
	sealedFiles []sealedFile
	// backlog counts the bytes not yet stored.
	backlog int64
	// activeSince and sendingSince are when those batches began, or zero.
	activeSince, storingSince time.Time
	// sealErr and storeErr are the results of the latest attempts.
	sealErr, storeErr error
	// rejected counts the rejections that no gap record reports yet.
	rejected rejections
	// committed has the Last and Length of the latest commit. watermarkFile may be nil.
	committed       watermark
	watermarkFile   file
	watermarkBuffer [watermarkSize]byte

	// scheduleHalt limits Close's wait for the store, once a sender is waiting too.
	scheduleHalt func()

	// closing interrupts retry delays, and ctx stops the loops.
	closing     chan struct{}
	closingOnce sync.Once
	ctx         context.Context
	cancel      context.CancelFunc
	loops       sync.WaitGroup
}

// A commitGroup is the entries that one sync makes durable.
type commitGroup struct {
	entries [][]chain.Entry
	done    chan struct{}
	err     error
}

// Open locks the journal in o.Dir, recovers its contents, and opens a new chain.
func Open(o Options) (*Journal, error) {
	if err := atomicfile.MkdirAll(o.Dir); err != nil {
		return nil, fmt.Errorf("cannot create the journal directory: %w", err)
	}
	lock := flock.New(filepath.Join(o.Dir, "lock"))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("cannot lock the journal: %w", err)
	case !locked:
		return nil, fmt.Errorf("another collector is using the journal in %s: stop it, or give this one its own AGENTAUDIT_HOME", o.Dir)
	}
	j, err := open(o, osDisk(o.Dir), osDisk(o.Keys), readClock)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	j.lock = lock
	return j, nil
}

func open(o Options, d, keysDisk disk, clock func() clockSample) (j *Journal, err error) {
	// Unsealed batches alone must not fill a small journal.
	o.BatchSize = min(o.BatchSize, o.MaxSize/4)
	j = &Journal{Options: o, disk: d, clock: clock, closing: make(chan struct{})}
	j.changed.L = &j.mu
	j.host, _ = os.Hostname() // The host name is optional.
	j.cause, j.lastLifecycleAt = chain.CauseStartup, clock()
	if j.signer, err = signing.Open(o.Keys, o.Collector); err != nil {
		return nil, err
	}
	if err := j.recover(keysDisk); err != nil {
		j.closeFiles()
		return nil, fmt.Errorf("cannot recover the journal in %s: %w", o.Dir, err)
	}
	j.ctx, j.cancel = context.WithCancel(context.Background())
	j.scheduleHalt = sync.OnceFunc(func() { time.AfterFunc(busyCloseTimeout, j.halt) })
	j.loops.Go(j.sealLoop)
	j.loops.Go(j.storeLoop)
	// On a full disk this fails, but storing the sealed files may free space.
	j.runMaintenance()
	j.loops.Go(j.maintenanceLoop)
	return j, nil
}

// Key returns the public key of the current chain.
func (j *Journal) Key() signing.PublicKey {
	j.commitMu.Lock()
	defer j.commitMu.Unlock()
	return j.signer.Public()
}

// Commit links entries that have passed Validate, and returns nil once they are durable. It rejects
// them unless reservedBytes of MaxSize are free. After an error, either all or none of them may still
// be stored.
func (j *Journal) Commit(entries []chain.Entry, reservedBytes int64) error {
	err := j.joinCommitGroup(entries, reservedBytes)
	if errors.Is(err, ErrClosed) {
		j.scheduleHalt()
	}
	if err != nil {
		now := j.clock().wall
		j.mu.Lock()
		defer j.mu.Unlock()
		j.rejected.add(len(entries), now)
	}
	return err
}

// joinCommitGroup adds entries to the next commit, and waits for it.
func (j *Journal) joinCommitGroup(entries []chain.Entry, reservedBytes int64) error {
	j.mu.Lock()
	if j.backlog+reservedBytes >= j.MaxSize {
		defer j.mu.Unlock()
		return fmt.Errorf("%w: %d KiB wait for the store; see the collector's log for why, or raise max_size_mib", ErrFull, j.backlog>>10)
	}
	g, isLeader := j.pendingGroup, j.pendingGroup == nil
	if isLeader {
		g = &commitGroup{done: make(chan struct{})}
		j.pendingGroup = g
	}
	g.entries = append(g.entries, entries)
	j.mu.Unlock()
	if !isLeader {
		<-g.done
		return g.err
	}

	// Other callers join the group while the previous commit holds commitMu.
	j.commitMu.Lock()
	j.mu.Lock()
	j.pendingGroup = nil
	j.mu.Unlock()
	g.err = j.commit(g.entries...)
	j.commitMu.Unlock()
	close(g.done)
	return g.err
}

// Backlog returns the size of what is not yet stored, and when its oldest record
// was committed. That is the zero time if there is none.
func (j *Journal) Backlog() (bytes int64, oldest time.Time) {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case !j.storingSince.IsZero():
		return j.backlog, j.storingSince
	case len(j.unsealed) > 0:
		return j.backlog, j.unsealed[0].Opened
	}
	return j.backlog, j.activeSince
}

// Flush prepares for Close, and reports whether every earlier commit is stored. It returns when ctx is
// done or an attempt fails. It does not block commits.
func (j *Journal) Flush(ctx context.Context) (stored bool) {
	j.commitMu.Lock()
	j.finishBatch()
	target := j.number
	j.commitMu.Unlock()

	j.retryNow()
	defer context.AfterFunc(ctx, func() { j.update(func() {}) })()
	j.waitUntil(func() bool {
		sealed := len(j.unsealed) == 0 || j.unsealed[0].number > target
		sent := len(j.sealedFiles) == 0 || j.sealedFiles[0].number > target
		stored = sealed && sent
		return ctx.Err() != nil || (sealed || j.sealErr != nil) && (sent || j.storeErr != nil)
	})
	return stored
}

// retryNow clears the last errors and makes each loop retry immediately, once.
func (j *Journal) retryNow() {
	j.closingOnce.Do(func() {
		j.update(func() { j.sealErr, j.storeErr = nil, nil })
		close(j.closing)
	})
}

// Close ends the chain and stores the backlog, until ctx is done, an attempt fails or busyCloseTimeout
// expires. The remainder is stored after the next start.
func (j *Journal) Close(ctx context.Context) error {
	j.commitMu.Lock()
	if err := errors.Join(j.writeRejectionGap(), j.stopChain(chain.CauseShutdown)); err != nil {
		j.Log.Errorw("cannot record the shutdown", "error", err)
	}
	j.finishBatch()
	j.closed = true
	j.commitMu.Unlock()

	j.retryNow()
	defer context.AfterFunc(ctx, j.halt)()
	j.waitUntil(func() bool {
		return (len(j.unsealed) == 0 || j.sealErr != nil) && (len(j.sealedFiles) == 0 || j.storeErr != nil)
	})
	j.halt()
	j.loops.Wait()
	if backlog, _ := j.Backlog(); backlog > 0 {
		j.Log.Warnw("records stay in the journal until the next start", "bytes", backlog, "directory", j.Dir)
	}
	j.closeFiles()
	if j.lock == nil {
		return nil
	}
	return j.lock.Close()
}

func (j *Journal) halt() { j.update(j.cancel) }

// update runs change under mu, and wakes the callers of waitUntil.
func (j *Journal) update(change func()) {
	j.mu.Lock()
	change()
	j.mu.Unlock()
	j.changed.Broadcast()
}

// waitUntil blocks until ready, which runs under mu, returns true. It returns false if the journal is
// halted.
func (j *Journal) waitUntil(ready func() bool) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	for j.ctx.Err() == nil && !ready() {
		j.changed.Wait()
	}
	return j.ctx.Err() == nil
}

func (j *Journal) closeFiles() {
	if f := j.watermarkFile; f != nil {
		_ = errors.Join(f.Sync(), f.Close()) // A stale watermark is safe.
	}
	for _, s := range j.slots {
		s.file.Close() // Committed data is already synced.
	}
}
