package hosteventreceiver

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.uber.org/zap"

	"github.com/agentaudit/agentaudit/internal/collector/coordinator"
	"github.com/agentaudit/agentaudit/internal/collector/filetail"
	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/platform/procinfo"
	"github.com/agentaudit/agentaudit/internal/sensor"
)

type hostReceiver struct {
	*Config
	log  *zap.Logger
	feed *filetail.Feed
	// undo is run at shutdown, last first.
	undo []func()
}

func (h *hostReceiver) Start(ctx context.Context, host component.Host) error {
	shared, err := coordinator.Get(host)
	if err != nil {
		return err
	}
	follow := func(procinfo.Info) {}
	if h.Sensor.HasValue() {
		s, err := sensor.Open(*h.Sensor.Get(), listOwnPrograms())
		if err != nil {
			return err
		}
		if h.Sensor.Get().FromHooks {
			follow = s.Follow
		}
		retryContext, cancelRetries := context.WithCancel(context.WithoutCancel(ctx))
		done := make(chan struct{})
		go func() {
			defer close(done)
			if err := h.commitEvents(retryContext, s); err != nil {
				componentstatus.ReportStatus(host, componentstatus.NewFatalErrorEvent(err))
			}
		}()
		h.undo = append(h.undo, func() {
			s.Stop()
			cancelRetries()
			<-done
			_ = s.Close() // Nothing depends on it any more.
		})
	}
	h.undo = append(h.undo, shared.AgentEvents.Subscribe(follow))
	return h.feed.Start(ctx, host)
}

// commitEvents commits the sensor's events until it is stopped and empty. Once retryContext is done, each batch
// gets one attempt.
func (h *hostReceiver) commitEvents(retryContext context.Context, s *sensor.Sensor) error {
	lostCount := 0
	for {
		events, err := s.Read()
		if errors.Is(err, io.EOF) {
			if lostCount > 0 {
				h.log.Error("The sensor's last events could not be recorded", zap.Int("events", lostCount))
			}
			return nil
		} else if err != nil {
			return err
		}
		batch := format.Batch{Format: events.Format(), Inputs: make([]format.RawInput, events.Len())}
		if h.feed.CommitWithRetry(retryContext, pipeline.Origin{Transport: "kernel"}, batch) != nil {
			lostCount += events.Len()
		}
	}
}

// listOwnPrograms returns the paths of the three programs, which are installed in one directory.
func listOwnPrograms() []string {
	self, err := os.Executable()
	if err != nil {
		return nil
	}
	dir := filepath.Dir(self)
	return []string{self, filepath.Join(dir, "agentaudit-hook"), filepath.Join(dir, "agentaudit")}
}

func (h *hostReceiver) Shutdown(ctx context.Context) error {
	err := h.feed.Shutdown(ctx)
	for _, undo := range slices.Backward(h.undo) {
		undo()
	}
	h.undo = nil
	return err
}
