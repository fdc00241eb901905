package agentauditextension

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// memoryLimit keeps a collector whose request pools are full under 512 MB.
	memoryLimit = 340 << 20
	// gcHeadroom is the garbage that a busy collector allocates between collections, up to three times its live heap.
	gcHeadroom = 47 << 20
)

// tuneHeap sets the garbage collector's parameters, except those that GOMEMLIMIT and GOGC set.
func tuneHeap() (restore func(context.Context) error) {
	previousLimit := debug.SetMemoryLimit(-1)
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memoryLimit)
	}
	pacer := &gcPacer{isActive: os.Getenv("GOGC") == ""}
	pacer.updatePercent(time.Time{})
	return func(context.Context) error {
		debug.SetMemoryLimit(previousLimit)
		pacer.stop()
		return nil
	}
}

// A gcPacer schedules collections by the scannable heap, which determines their cost.
// GOGC scales with the live heap, so it collects a small heap too often and one with large strings too rarely.
type gcPacer struct {
	mu       sync.Mutex
	isActive bool
}

// updatePercent runs after each collection. previous is the time of the one before.
func (p *gcPacer) updatePercent(previous time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.isActive {
		return
	}
	now, percent := time.Now(), uint64(100)
	if now.Sub(previous) < time.Second {
		heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
		metrics.Read(heap)
		// The percentage also applies to the next live heap, which may be much larger.
		percent = min(300, 100*max(gcHeadroom, heap[1].Value.Uint64())/max(heap[0].Value.Uint64(), 1))
	}
	debug.SetGCPercent(int(percent))
	runtime.AddCleanup(new([64]byte), p.updatePercent, now)
}

func (p *gcPacer) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isActive {
		debug.SetGCPercent(100)
	}
	p.isActive = false
}
