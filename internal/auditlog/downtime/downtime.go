// Package downtime finds the periods in which a collector recorded nothing.
package downtime

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// A Cause is the reason for a downtime period.
type Cause string

// The causes.
const (
	Stopped     Cause = "stopped"     // it was shut down
	Crashed     Cause = "crashed"     // its chain ends without a stop record
	Slept       Cause = "slept"       // its machine was suspended
	ClockStep   Cause = "clock_step"  // no time passed: its clock was moved
	Unexplained Cause = "unexplained" // heartbeats were due, but are missing
)

// A Period is an interval in which a collector wrote no records.
type Period struct {
	Collector string    `json:"collector"`
	From      time.Time `json:"from"`
	// To is zero if the period has not ended.
	To    time.Time `json:"to,omitzero"`
	Cause Cause     `json:"cause"`
}

// An Activity is a record that shows that a collector was running.
type Activity struct {
	When  time.Time
	Event string
	// Lifecycle holds the claims, if this is a start, stop or heartbeat record.
	Lifecycle chain.LifecycleClaims
}

// heartbeatTolerance is the maximum delay of a heartbeat.
const heartbeatTolerance = 5 * time.Minute

// A Detector finds downtime periods. Call Observe with each collector's activities in order. The zero
// value is ready to use.
type Detector struct {
	periods    []Period
	collectors map[string]*collector
}

type collector struct {
	chain    chain.ID
	last     Activity
	interval time.Duration
}

// Observe adds the next activity of chain id.
func (d *Detector) Observe(id chain.ID, activity Activity) {
	if d.collectors == nil {
		d.collectors = map[string]*collector{}
	}
	c := d.collectors[id.Collector]
	if c == nil {
		c = &collector{interval: time.Hour}
		d.collectors[id.Collector] = c
	} else if id.Chain < c.chain.Chain {
		return // A late segment of an earlier chain.
	} else if cause := c.findCause(id, activity); cause != "" && activity.When.After(c.last.When) {
		d.periods = append(d.periods, Period{id.Collector, c.last.When, activity.When, cause})
	} else if n := len(d.periods); n > 0 {
		// After a resume, an agent's record can precede the heartbeat that reports the suspension.
		p := &d.periods[n-1]
		if p.Collector == id.Collector && p.Cause == Unexplained && activity.When.Sub(p.To) < heartbeatTolerance {
			p.Cause = c.classifyGap(p.To.Sub(p.From), activity)
		}
	}
	if activity.Lifecycle.HeartbeatInterval > 0 {
		c.interval = secondsToDuration(activity.Lifecycle.HeartbeatInterval)
	}
	c.chain, c.last = id, activity
}

// Reset discards a collector's state after missing records, which are not downtime.
func (d *Detector) Reset(collector string) { delete(d.collectors, collector) }

func secondsToDuration(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

func (c *collector) isShutDown() bool {
	return c.last.Event == schema.Stop && c.last.Lifecycle.Cause == chain.CauseShutdown
}

// findCause returns the cause of the downtime before activity, or "" if there was none.
func (c *collector) findCause(id chain.ID, activity Activity) Cause {
	gap := activity.When.Sub(c.last.When)
	switch {
	case id != c.chain && c.isShutDown():
		return Stopped
	case id != c.chain && (c.last.Event != schema.Stop || activity.Lifecycle.Cause == chain.CauseStartup && gap > heartbeatTolerance):
		return Crashed
	case gap > c.interval+heartbeatTolerance:
		return c.classifyGap(gap, activity)
	}
	return ""
}

func (c *collector) classifyGap(gap time.Duration, activity Activity) Cause {
	switch slept, step := secondsToDuration(activity.Lifecycle.Slept), secondsToDuration(activity.Lifecycle.ClockStep); {
	case gap-slept-step > c.interval+heartbeatTolerance:
		return Unexplained
	case step > slept:
		return ClockStep
	}
	return Slept
}

// Periods returns the downtime periods by collector and time, including those ongoing at now.
func (d *Detector) Periods(now time.Time) []Period {
	periods := slices.Clone(d.periods)
	for name, c := range d.collectors {
		if c.isShutDown() {
			periods = append(periods, Period{Collector: name, From: c.last.When, Cause: Stopped})
		} else if now.Sub(c.last.When) > c.interval+heartbeatTolerance {
			periods = append(periods, Period{Collector: name, From: c.last.When, Cause: Unexplained})
		}
	}
	slices.SortFunc(periods, func(a, b Period) int {
		return cmp.Or(cmp.Compare(a.Collector, b.Collector), a.From.Compare(b.From))
	})
	return periods
}

// A Sampler selects the activities that a Detector needs: lifecycle records, and the first and last
// record of each minute.
type Sampler struct {
	samples []Activity
	last    []byte // the previous line's time, unless it was sampled
	minute  []byte // the current minute
}

// Add adds the next line, which must not be modified until Samples is called.
func (s *Sampler) Add(text []byte, l chain.Line) {
	minute := l.When[:len("2006-01-02T15:04")]
	isLifecycle := string(l.Event) == schema.Start || string(l.Event) == schema.Stop || string(l.Event) == schema.Heartbeat
	if !isLifecycle && bytes.Equal(minute, s.minute) {
		s.last = l.When
		return
	}
	s.flush()
	activity := Activity{When: parseTime(l.When), Event: string(l.Event)}
	if isLifecycle {
		activity.Lifecycle, _ = chain.ParseLifecycleClaims(text) // Malformed claims count as absent.
	}
	s.samples, s.minute = append(s.samples, activity), minute
}

func (s *Sampler) flush() {
	if s.last != nil {
		s.samples, s.last = append(s.samples, Activity{When: parseTime(s.last)}), nil
	}
}

// Samples returns the activities sampled so far.
func (s *Sampler) Samples() []Activity {
	s.flush()
	return s.samples
}

func parseTime(when []byte) time.Time {
	t, _ := time.Parse(time.RFC3339Nano, string(when)) // Segment verification validates the times.
	return t
}
