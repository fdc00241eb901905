//go:build linux && (amd64 || arm64)

package sensor

import (
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/cilium/ebpf/ringbuf"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/host/hostevent"
	"github.com/agentaudit/agentaudit/internal/platform/procinfo"
)

const (
	// maxBatch bounds the time for which a hook can wait behind a batch.
	maxBatch = 256
	// gather lets events pile up, so that many share one wake-up and one sync.
	gather = 200 * time.Millisecond
)

type reader struct {
	*decoder
	run   string
	count uint64
	raw   ringbuf.Record
	// unfollowed counts the processes that Follow had no room for.
	unfollowed atomic.Uint64
	// reported are the losses that have had their gap.
	reportedEvents, reportedProcesses uint64
}

// Read waits for the next events. While the caller is busy they wait in the
// kernel, and those that do not fit there are counted in a gap.
func (s *Sensor) Read() (Events, error) {
	var list []func(*format.Output)
	for len(list) == 0 {
		var err error
		if list, err = s.drain(); err != nil {
			return Events{}, fmt.Errorf("read the sensor's ring buffer: %w", err)
		}
		if list = append(list, s.gaps()...); len(list) == 0 && s.isStopped() && s.ring.AvailableBytes() == 0 {
			return Events{}, io.EOF
		}
	}
	events := Events{s.run, s.count, list}
	s.count += uint64(len(list))
	return events, nil
}

func (s *Sensor) isStopped() bool {
	select {
	case <-s.stopped:
		return true
	default:
		return false
	}
}

func (s *Sensor) drain() (list []func(*format.Output), err error) {
	waiting := s.ring.AvailableBytes() == 0
	if waiting && s.isStopped() {
		return nil, nil
	}
	s.boot = procinfo.BootTime()
	for {
		if err := s.ring.ReadInto(&s.raw); errors.Is(err, ringbuf.ErrFlushed) {
			return list, nil
		} else if err != nil {
			return nil, err
		}
		if waiting {
			waiting, s.boot = false, procinfo.BootTime() // The machine may have slept.
			s.pause()
		}
		if add := s.decode(s.raw.RawSample); add != nil {
			list = append(list, add)
		}
		if len(list) == maxBatch || s.ring.AvailableBytes() == 0 {
			return list, nil
		}
	}
}

// pause waits for more events, but not once the buffer begins to fill.
func (s *Sensor) pause() {
	const looks = 4
	for i := 0; i < looks && s.ring.AvailableBytes() < s.ring.BufferSize()/16; i++ {
		select {
		case <-s.stopped:
		case <-time.After(gather / looks):
		}
	}
}

func (s *Sensor) gaps() (list []func(*format.Output)) {
	var events, processes uint64
	// Both are plain reads of shared memory, of the right size.
	_ = s.probes.LostEvents.Get(&events)
	_ = s.probes.LostProcesses.Get(&processes)
	for _, program := range s.programs() {
		// The kernel skips a probe that has been preempted on the same processor.
		if stats, err := program.Stats(); err == nil {
			events += stats.RecursionMisses
		}
	}
	gap := func(cause string, reported *uint64, total uint64, counted bool) {
		if total <= *reported {
			return
		}
		o, lost := hostevent.Observation{Time: time.Now()}, int64(0)
		if counted {
			lost = int64(total - *reported)
		}
		*reported = total
		list = append(list, func(out *format.Output) { o.AddGap(out, cause, lost) })
	}
	gap("sensor_overflow", &s.reportedEvents, events, true)
	gap("sensor_process_limit", &s.reportedProcesses, processes+s.unfollowed.Load(), false)
	return list
}
