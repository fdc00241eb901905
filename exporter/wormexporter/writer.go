package wormexporter

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.uber.org/zap"

	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
	"github.com/agentaudit/agentaudit/internal/collector/clientauth"
	"github.com/agentaudit/agentaudit/internal/collector/coordinator"
	"github.com/agentaudit/agentaudit/internal/platform/statedir"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/storage"
	"github.com/agentaudit/agentaudit/internal/storage/backend"
)

// probeTimeout is how long a start or a reload waits to learn whether a bucket has Object Lock.
const probeTimeout = 2 * time.Second

type writer struct {
	config *Config
	logger *zap.Logger
	store  storage.Store
	trust  *reader.Reader // nil without trusted keys
}

func (w *writer) start(ctx context.Context, host component.Host) error {
	shared, err := coordinator.Get(host)
	if err != nil {
		return err
	}
	shared.AfterStart(func() error { return w.probeStore(ctx) })
	return w.openStore(ctx)
}

// Preflight lets a reload reject the configuration before it stops the running one.
func (c *Config) Preflight(ctx context.Context) error {
	w := &writer{config: c, logger: zap.NewNop()}
	if err := w.openStore(ctx); err != nil {
		return err
	}
	return w.probeStore(ctx)
}

// openStore does not contact a bucket.
func (w *writer) openStore(ctx context.Context) error {
	location, err := statedir.ResolvePath(w.config.Store, statedir.Store)
	if err != nil {
		return err
	}
	retention, err := w.config.ResolveRetention()
	if err != nil {
		return err
	}
	if w.store, err = backend.OpenWriter(ctx, location, retention); err != nil {
		return err
	}
	if w.config.TrustedKeys != "" {
		w.trust, err = reader.New(ctx, w.store, w.config.TrustedKeys)
	}
	return err
}

// probeStore fails only for a bucket that is known to lack Object Lock.
func (w *writer) probeStore(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	// The store checks again before its first write.
	if err := w.store.Prepare(ctx); errors.Is(err, storage.ErrNotLocking) {
		return err
	} else if err != nil {
		w.logger.Warn("The store cannot be written to yet. Segments wait with their sender.", zap.Error(err))
	}
	return nil
}

// consume checks the entire batch first, because writes are irreversible.
func (w *writer) consume(ctx context.Context, logs plog.Logs) error {
	var names []segment.Name
	var objects [][]byte
	for r := range record.All(logs) {
		if r.EventName() != segment.EventName || r.Body().Type() != pcommon.ValueTypeBytes {
			return consumererror.NewPermanent(errors.New("worm stores only sealed segments: end the pipeline's processors with hashchain"))
		}
		object := r.Body().Bytes().AsRaw()
		h, err := segment.Parse(object)
		if err != nil {
			return consumererror.NewPermanent(fmt.Errorf("segment rejected: %w", err))
		}
		// These errors are retryable: a configuration change resolves them.
		if err = w.checkSender(ctx, h.Collector); err == nil && w.trust != nil {
			err = w.trust.CheckKey(ctx, h, object)
		}
		if err != nil {
			return fmt.Errorf("segment rejected: %w", err)
		}
		names, objects = append(names, h.Name()), append(objects, object)
	}
	for i, name := range names {
		if err := w.write(ctx, name, objects[i]); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) write(ctx context.Context, name segment.Name, object []byte) error {
	err := w.store.Create(ctx, name.String(), object)
	if !errors.Is(err, storage.ErrConflict) {
		return err
	}
	// The records were acknowledged, so the segment must be stored, and must not block later ones.
	conflictName := name.ConflictName(object)
	if err := w.store.Create(ctx, conflictName.String(), object); err != nil {
		return err
	}
	w.logger.Error("The store already has a different segment under this key, so the collector's state was cloned or restored, or the store was tampered with. Both are kept: run `agentaudit verify`.",
		zap.Stringer("segment", name), zap.Stringer("kept_as", conflictName))
	return nil
}

// checkSender restricts an authenticated sender to its own chains.
func (w *writer) checkSender(ctx context.Context, collector string) error {
	name := clientauth.SenderName(ctx, clientauth.GRPCConnection(ctx), "")
	switch {
	case name == "" && len(w.config.Senders) > 0:
		return errors.New("senders is set, but this sender has no name: it needs a token with a subject, or a client certificate over gRPC")
	case name == "" || name == collector:
		return nil
	}
	for _, sender := range w.config.Senders {
		for _, pattern := range sender.Collectors {
			if match, _ := path.Match(pattern, collector); match && sender.Name == name {
				return nil
			}
		}
	}
	return fmt.Errorf("sender %q may not write the chains of collector %s: give both one name, or list it under the worm exporter's senders", name, collector)
}
