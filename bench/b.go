package main

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/agentaudit/agentaudit/test/rig"
)

// B is one group's run. It is a rig.T.
type B struct {
	scale    float64
	rounds   int
	only     *regexp.Regexp
	cleanups []func()
	failed   atomic.Bool
}

func (b *B) run(f func(*B)) (ok bool) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f(b)
	}()
	<-done
	for _, cleanup := range slices.Backward(b.cleanups) {
		cleanup()
	}
	return !b.failed.Load()
}

// Helper implements rig.T.
func (*B) Helper() {}

// Cleanup implements rig.T.
func (b *B) Cleanup(f func()) { b.cleanups = append(b.cleanups, f) }

// Fatalf ends the calling goroutine, and fails the group.
func (b *B) Fatalf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "FAILED: "+format+"\n", args...)
	b.failed.Store(true)
	runtime.Goexit()
}

func (b *B) check(err error) {
	if err != nil {
		b.Fatalf("%v", err)
	}
}

// scaleSize scales a workload by the -scale flag.
func (b *B) scaleSize(n int) int { return max(1, int(float64(n)*b.scale)) }

// report prints a measurement.
func (*B) report(label string, value float64, unit string) {
	fmt.Printf("%-62s %10s %s\n", label, formatNumber(value), unit)
}

// compare prints our value, a baseline's from the same run, and their ratio.
func (*B) compare(label string, ours float64, unit, baseline string, reference float64) {
	fmt.Printf("%-62s %10s %-10s %6.2f × %s (%s)\n", label, formatNumber(ours), unit, ours/reference, baseline, formatNumber(reference))
}

// A baseline is an alternative that compareAlternating measures.
type baseline struct {
	name    string
	measure func() float64
}

// compareAlternating alternates our runs with the baselines', since the machine's speed drifts, and
// compares the medians.
func (b *B) compareAlternating(label, unit string, ours func() float64, baselines ...baseline) {
	if !b.only.MatchString(label) {
		return
	}
	var own []float64
	reference := make([][]float64, len(baselines))
	for range b.rounds {
		own = append(own, ours())
		for i, r := range baselines {
			reference[i] = append(reference[i], r.measure())
		}
	}
	for i, r := range baselines {
		b.compare(label, median(own), unit, r.name, median(reference[i]))
		label = ""
	}
}

func formatNumber(f float64) string {
	if f >= 100 {
		return strconv.FormatFloat(f, 'f', 0, 64)
	}
	return strconv.FormatFloat(f, 'f', 2, 64)
}

// measureSeconds returns how many seconds f takes.
func measureSeconds(f func()) float64 {
	start := time.Now()
	f()
	return time.Since(start).Seconds()
}

func median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }

func (b *B) readMemoryMB(pid int, line string) float64 { return rig.ReadMemoryMB(b, pid, line) }
