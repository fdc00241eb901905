package wormreceiver

import (
	"context"
	"net/url"
	"path/filepath"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"

	"github.com/agentaudit/agentaudit/internal/auditlog/follower"
	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
	"github.com/agentaudit/agentaudit/internal/collector/coordinator"
	"github.com/agentaudit/agentaudit/internal/platform/statedir"
	"github.com/agentaudit/agentaudit/internal/storage/backend"
)

// fullScanInterval is the number of polls between full scans.
const fullScanInterval = 60

type wormReceiver struct {
	*Config
	*sink
	id       component.ID
	follower *follower.Follower
	cancel   context.CancelFunc
	wg       sync.WaitGroup
}

func (r *wormReceiver) Start(ctx context.Context, host component.Host) error {
	if _, err := coordinator.Get(host); err != nil {
		return err
	}
	location, err := statedir.ResolvePath(r.Store, statedir.Store)
	if err != nil {
		return err
	}
	cursor, err := statedir.ResolvePath(r.Cursor, filepath.Join("cursors", url.QueryEscape(r.id.String())))
	if err != nil {
		return err
	}
	store, err := backend.Open(ctx, location)
	if err != nil {
		return err
	}
	storeReader, err := reader.New(ctx, store, r.TrustedKeys)
	if err != nil {
		return err
	}
	if r.follower, err = follower.Open(storeReader, r.sink, cursor); err != nil {
		return err
	}
	ctx, r.cancel = context.WithCancel(context.Background())
	r.wg.Go(func() { r.pollLoop(ctx) })
	return nil
}

func (r *wormReceiver) pollLoop(ctx context.Context) {
	var lastWarning time.Time
	for pollCount := 0; ; pollCount++ {
		err := r.follower.Poll(ctx, pollCount%fullScanInterval == 0)
		if r.logThrottled(ctx, &lastWarning, "Cannot follow the store; trying again", err); !r.sleep(ctx) {
			return
		}
	}
}

func (r *wormReceiver) Shutdown(context.Context) error {
	if r.cancel == nil {
		return nil
	}
	r.cancel()
	r.wg.Wait()
	r.cancel = nil
	return r.follower.Close()
}
