// Package filetail reads logs from HTTP pushes and from files that grow and rotate, for the gateway_log and
// host_event receivers.
package filetail

import (
	"context"
	"fmt"
	"net/url"
	"path/filepath"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/receiver"

	"github.com/agentaudit/agentaudit/internal/collector/server"
	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/platform/atomicfile"
	"github.com/agentaudit/agentaudit/internal/platform/statedir"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// A Feed is a component that serves a Config.
type Feed struct {
	cfg      *Config
	kind     schema.Kind
	set      receiver.Settings
	pipeline *server.Pipeline
	streams  server.Streams
	// commitSemaphore limits concurrent commits, so that a backlog does not starve hooks.
	commitSemaphore chan struct{}

	server *server.Server
	// isGapPending is set while a gap waits to be committed.
	isGapPending atomic.Bool

	// runContext is cancelled by Shutdown, which then waits for the workers.
	runContext context.Context
	stop       context.CancelFunc
	workers    sync.WaitGroup
}

// New returns a feed whose senders may report one kind of event.
func New(cfg *Config, kind schema.Kind, set receiver.Settings, pipeline *server.Pipeline) *Feed {
	f := &Feed{cfg: cfg, kind: kind, set: set, pipeline: pipeline, commitSemaphore: make(chan struct{}, 2)}
	f.runContext, f.stop = context.WithCancel(context.Background())
	return f
}

// Start opens the listener and tails the files.
func (f *Feed) Start(ctx context.Context, host component.Host) (err error) {
	if f.cfg.HTTP.HasValue() {
		if f.server, err = server.ListenHTTP(ctx, f.cfg.HTTP.Get(), host, f.set.TelemetrySettings, f.handlePush); err != nil {
			return err
		}
	}
	if len(f.cfg.Files) == 0 {
		return nil
	}
	dir, err := statedir.ResolvePath(f.cfg.Positions, "positions")
	if err != nil {
		return err
	}
	if err := atomicfile.MkdirAll(dir); err != nil {
		return err
	}
	seen := map[string]int{}
	for i := range f.cfg.Files {
		files := &f.cfg.Files[i]
		// Numbered by format, so that adding another format keeps these positions.
		seen[files.Format]++
		name := fmt.Sprintf("%s.%s.%d.json", url.QueryEscape(f.set.ID.String()), files.Format, seen[files.Format])
		t, err := newTail(f, files, filepath.Join(dir, name))
		if err != nil {
			return fmt.Errorf("files::%d: %w", i, err)
		}
		f.workers.Go(func() { t.run(f.runContext) })
	}
	return nil
}

// Shutdown stops the listener and the workers. Uncommitted text is read again at the next start.
func (f *Feed) Shutdown(ctx context.Context) error {
	err := f.server.Shutdown(ctx)
	f.server = nil
	f.stop()
	f.workers.Wait()
	return err
}

// NewBatch returns an empty batch with the decoder state of the named sender or file.
func (f *Feed) NewBatch(inputFormat *format.Format, transport, name string) format.Batch {
	return format.Batch{Format: inputFormat, State: f.streams.Get(inputFormat.Name + " " + transport + " " + name)}
}

// CommitWithRetry commits a batch whose sender can wait but cannot resend it, or else
// a gap for it. It fails only once ctx is done.
func (f *Feed) CommitWithRetry(ctx context.Context, origin pipeline.Origin, batch format.Batch) error {
	if len(batch.Inputs) == 0 {
		return nil
	}
	origin.Kinds = []schema.Kind{f.kind}
	commit := func(batch format.Batch) error {
		f.commitSemaphore <- struct{}{}
		defer func() { <-f.commitSemaphore }()
		_, err := f.pipeline.Commit(ctx, origin, batch, nil)
		return err
	}
	return pipeline.CommitWithRetry(ctx, f.set.Logger, batch.Format.Name,
		func() error { return commit(batch) },
		func() error {
			return commit(format.NewGapBatch(batch.Format.Name, pipeline.RejectedCause, int64(len(batch.Inputs))))
		})
}
