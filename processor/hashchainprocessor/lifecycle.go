package hashchainprocessor

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.uber.org/zap"

	"github.com/agentaudit/agentaudit/internal/auditlog/journal"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
	"github.com/agentaudit/agentaudit/internal/collector/coordinator"
	"github.com/agentaudit/agentaudit/internal/platform/statedir"
	"github.com/agentaudit/agentaudit/internal/record"
)

type hashchain struct {
	*Config
	id component.ID
	// MaxRecordBytes is the largest record that the exporters can send, or 0 for no limit.
	MaxRecordBytes int
	logger         *zap.Logger
	next           consumer.Logs
	journal        *journal.Journal
	metrics        metrics
	// started is closed once the whole configuration has started.
	started chan struct{}
	// drainDeadline is zero, and shutdown does not wait for the store, unless flush succeeded.
	drainDeadline time.Time
	isShutDown    bool
}

func (p *hashchain) start(shared *coordinator.Coordinator) error {
	p.MaxRecordBytes = int(shared.Config.GetRecordLimit(p.id.String()))
	shared.AfterStart(func() error { close(p.started); return nil })
	shared.BeforeShutdown(p.flush)
	dir, err := statedir.ResolvePath(p.Directory, statedir.Journal)
	if err != nil {
		return err
	}
	keys, err := statedir.ResolvePath(p.Keys, statedir.Keys)
	if err != nil {
		return err
	}
	p.journal, err = journal.Open(journal.Options{
		Dir: dir, Keys: keys, Collector: p.Collector,
		MaxSize: p.MaxSizeMiB << 20, BatchSize: p.SegmentSizeKiB << 10, SealAfter: p.SealAfter,
		ConfigDigest: shared.Config.ComputeDigest(), Settings: shared.StartSettings, EncodeLifecycle: record.EncodeLifecycle, Store: p.send, Log: p.logger.Sugar(),
	})
	if err != nil {
		return err
	}
	p.logger.Info("Opened the journal", zap.String("directory", dir), zap.Stringer("key", p.journal.Key()))
	return p.metrics.observeJournal(p.journal)
}

// flush stores the backlog while all receivers still run.
func (p *hashchain) flush() {
	deadline := time.Now().Add(p.DrainTimeout)
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	if p.journal.Flush(ctx) {
		p.drainDeadline = deadline
	}
}

func (p *hashchain) shutdown(ctx context.Context) error {
	if p.journal == nil || p.isShutDown {
		return nil
	}
	p.isShutDown = true
	ctx, cancel := context.WithDeadline(ctx, p.drainDeadline)
	defer cancel()
	p.metrics.Shutdown()
	return p.journal.Close(ctx)
}

func (p *hashchain) send(ctx context.Context, object []byte) error {
	// A configuration that is rolled back must leave no part of a chain in its store.
	select {
	case <-p.started:
	case <-ctx.Done():
		return ctx.Err()
	}
	logs, list := record.NewBatch()
	r := list.AppendEmpty()
	r.SetEventName(segment.EventName)
	r.Body().SetEmptyBytes().FromRaw(object)
	// The Kafka exporter ignores ctx while a request is in flight. Its own shutdown ends the call.
	result := make(chan error, 1)
	go func() { result <- p.next.ConsumeLogs(ctx, logs) }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
