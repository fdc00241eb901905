package hostevent

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/format"
)

const (
	// A missing number is reported as lost once both the timeout and the event count are exceeded.
	reorderTimeout      = 2 * time.Second
	reorderWindowEvents = 16
	// maxMissingRanges limits both the pending ranges and the cached reported gaps.
	maxMissingRanges = 64
	// maxHosts limits the hosts that are tracked per stream.
	maxHosts = 1024
)

// A SequenceTracker detects lost events from a source's per-host sequence numbers.
type SequenceTracker struct {
	// Cause is the cause in gap records.
	Cause string
	// Unordered is true if numbers can arrive out of order. Such numbers have 32 bits and wrap around.
	Unordered bool
}

// A missingRange is a range of sequence numbers that have not been received.
type missingRange struct {
	first, count int64
	// detectedAt and detectedAtEvent are the sequence's latestTime and eventCount at detection.
	detectedAt      time.Time
	detectedAtEvent int64
}

// A reportedGap is cached so that an event produces the same gaps when its commit is retried.
type reportedGap struct {
	missingRange
	number int64
	time   time.Time
}

type sequenceState struct {
	// highest keeps increasing when the source's number wraps around.
	highest, eventCount int64
	latestTime          time.Time
	restarted           bool
	missing             []missingRange
	reportedGaps        []reportedGap
}

type hostSequences struct{ hosts map[string]*sequenceState }

func (sequences *hostSequences) getOrCreate(host string) *sequenceState {
	s := sequences.hosts[host]
	if s == nil {
		if sequences.hosts == nil || len(sequences.hosts) >= maxHosts {
			sequences.hosts = map[string]*sequenceState{}
		}
		s = new(sequenceState)
		sequences.hosts[strings.Clone(host)] = s
	}
	return s
}

// Restart records that the source on host restarted, and may therefore reset its sequence.
func (t SequenceTracker) Restart(stream *format.State, host string) {
	sequences, unlock := format.LockState[hostSequences](stream, t.Cause)
	defer unlock()
	sequences.getOrCreate(host).restarted = true
}

// Check processes an event's sequence number, and adds a gap to out for each range now known to be lost.
func (t SequenceTracker) Check(stream *format.State, o *Observation, number int64, out *format.Output) {
	sequences, unlock := format.LockState[hostSequences](stream, t.Cause)
	defer unlock()
	s := sequences.getOrCreate(o.Host)
	for _, r := range s.reportedGaps {
		if r.number == number && r.time.Equal(o.Time) {
			t.addGap(o, r.missingRange, out)
		}
	}
	lost := s.observeNumber(number, o.Time, t.Unordered)
	for len(s.missing) > 0 && (!t.Unordered || len(s.missing) > maxMissingRanges || s.isExpired(s.missing[0])) {
		lost, s.missing = append(lost, s.missing[0]), s.missing[1:]
	}
	for _, gap := range lost {
		t.addGap(o, gap, out)
		s.reportedGaps = append(s.reportedGaps[max(0, len(s.reportedGaps)-maxMissingRanges):], reportedGap{gap, number, o.Time})
	}
}

// Finish adds a gap to out for each range that is still pending.
func (t SequenceTracker) Finish(stream *format.State, out *format.Output) {
	sequences, unlock := format.LockState[hostSequences](stream, t.Cause)
	defer unlock()
	var hosts []string
	for host := range sequences.hosts {
		hosts = append(hosts, host)
	}
	slices.Sort(hosts)
	for _, host := range hosts {
		s := sequences.hosts[host]
		for _, gap := range s.missing {
			t.addGap(&Observation{Host: host, Time: gap.detectedAt}, gap, out)
			// The ID depends only on the file's content, so a second import is deduplicated.
			out.ID = fmt.Sprintf("end-%d-%d", s.latestTime.UnixMilli(), s.highest)
		}
		s.missing = nil
	}
}

func (t SequenceTracker) addGap(o *Observation, gap missingRange, out *format.Output) {
	first, last := gap.first, gap.first+gap.count-1
	if t.Unordered {
		first, last = int64(uint32(first)), int64(uint32(last))
	}
	o.AddGap(out, t.Cause, gap.count).What().PutStr("detail", fmt.Sprintf("numbers %d to %d", first, last))
}

func (s *sequenceState) isExpired(gap missingRange) bool {
	return s.eventCount-gap.detectedAtEvent >= reorderWindowEvents && s.latestTime.Sub(gap.detectedAt) >= reorderTimeout
}

// observeNumber updates the state with number. If the sequence was reset, it returns the pending ranges.
func (s *sequenceState) observeNumber(number int64, at time.Time, wraps bool) (unresolved []missingRange) {
	delta := number - s.highest
	if wraps {
		delta = int64(int32(delta))
		// A decrease from a high number is a reset, unless number is just past the wraparound.
		if decreased := number < int64(uint32(s.highest)); decreased && delta > 1<<20 {
			delta = number - int64(uint32(s.highest))
		}
	}
	isNewer := at.Sub(s.latestTime) > reorderTimeout
	if s.eventCount++; at.After(s.latestTime) {
		s.latestTime = at
	}
	switch {
	case s.eventCount == 1:
		s.highest = number
	case delta > 0:
		if delta > 1 {
			s.missing = append(s.missing, missingRange{s.highest + 1, delta - 1, s.latestTime, s.eventCount})
		}
		s.highest += delta
	case s.removeMissing(s.highest + delta):
	case isNewer || s.restarted:
		// A resent event is no newer than earlier events, so this event starts a new sequence.
		unresolved, s.missing, s.highest, s.latestTime = s.missing, nil, number, at
	}
	s.restarted = false
	return unresolved
}

// removeMissing removes number from its missing range, and reports whether a range contained it.
func (s *sequenceState) removeMissing(number int64) bool {
	i := slices.IndexFunc(s.missing, func(gap missingRange) bool { return number >= gap.first && number-gap.first < gap.count })
	if i < 0 {
		return false
	}
	below, above := s.missing[i], s.missing[i]
	below.count = number - below.first
	above.first, above.count = number+1, above.count-below.count-1
	remaining := slices.DeleteFunc([]missingRange{below, above}, func(gap missingRange) bool { return gap.count == 0 })
	s.missing = slices.Replace(s.missing, i, i+1, remaining...)
	return true
}
