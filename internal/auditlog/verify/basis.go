package verify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/auditlog/downtime"
	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
	"github.com/agentaudit/agentaudit/internal/storage"
)

// A Basis describes one assumption of a verification result. Its text is not escaped.
type Basis struct {
	Label string   `json:"label"`
	Lines []string `json:"lines"`
}

// Bases returns the assumptions and the scope of the result.
func (r *Report) Bases() []Basis {
	bases := []Basis{{"Store", []string{r.Store}}}
	if r.Records == 0 {
		return bases
	}
	clock := "the files' times, which can be changed"
	if r.capabilities.ServerTime {
		clock = "the store's own clock"
	}
	bases = append(bases,
		Basis{"Period", []string{formatTime(r.From) + " to " + formatTime(r.Until)}},
		Basis{"Keys", r.describeKeys()},
		Basis{"Locks", r.describeProtection()},
		Basis{"History", []string{r.describeHistory()}},
		Basis{"Times", []string{fmt.Sprintf("each record was stored within %s, by %s", formatDuration(r.Delay.toDuration()), clock)}},
	)
	if len(r.Downtime) > 0 {
		bases = append(bases, Basis{"Silences", r.describeDowntime()})
	}
	return bases
}

// describeKeys lists the keys by trust basis, weakest first.
func (r *Report) describeKeys() (lines []string) {
	const maxKeys = 5
	for _, basis := range []reader.TrustBasis{reader.FirstUse, reader.Cached, reader.Rotated, reader.Local, reader.Explicit} {
		group := slices.DeleteFunc(slices.Clone(r.Keys), func(k reader.TrustedKey) bool { return k.Basis != basis })
		if len(group) > 0 {
			lines = append(lines, basis.Explain()+":")
		}
		for _, k := range group[:min(len(group), maxKeys)] {
			lines = append(lines, "  "+k.Key.String())
		}
		if len(group) > maxKeys {
			lines = append(lines, "  "+FormatOmitted(len(group)-maxKeys))
		}
	}
	return lines
}

func (r *Report) describeHistory() string {
	var sources []string
	if n := r.Checkpoints.Given; n > 0 {
		sources = append(sources, FormatCount(n, "checkpoint", "checkpoints")+" given with --checkpoints")
	}
	if n := r.Checkpoints.Cached; n > 0 {
		sources = append(sources, FormatCount(n, "checkpoint", "checkpoints")+" remembered in "+r.Checkpoints.File)
	}
	switch {
	case len(sources) > 0:
		return "compared with " + strings.Join(sources, " and ")
	case r.Protection.Mode == storage.Compliance:
		return "no earlier checkpoint: only the locks show that the newest records were not removed"
	}
	return "no earlier checkpoint: this run cannot tell if the newest records were removed"
}

func (r *Report) describeProtection() (lines []string) {
	if !r.capabilities.Retention {
		return []string{"none: a directory is tamper-evident, not tamper-proof"}
	}
	p := r.Protection
	for _, mode := range []struct {
		storage.Mode
		description string
	}{
		{storage.Unlocked, "not locked: tamper-evident, not tamper-proof"},
		{storage.Unknown, "of which the lock cannot be read: allow s3:GetObjectRetention"},
		{storage.Governance, "locked in governance mode, which a user with the bypass permission can undo"},
		{storage.Compliance, "locked in compliance mode, which nobody can undo"},
	} {
		if n := p.Modes[mode.Mode]; n > 0 {
			lines = append(lines, FormatCount(n, "segment ", "segments ")+mode.description)
		}
	}
	if !p.FirstEnd.IsZero() {
		lines = append(lines, fmt.Sprintf("the first lock ends at %s and the last at %s", formatTime(p.FirstEnd), formatTime(p.LastEnd)))
	}
	if p.Lapsed > 0 {
		lines = append(lines, FormatCount(p.Lapsed, "lock has ended", "locks have ended"))
	}
	if p.LegalHolds > 0 {
		lines = append(lines, FormatCount(p.LegalHolds, "segment is", "segments are")+" under a legal hold")
	}
	return lines
}

var causeDescriptions = map[downtime.Cause]string{
	downtime.Stopped:     "it was shut down",
	downtime.Crashed:     "it ended without a stop record",
	downtime.Slept:       "its machine was asleep",
	downtime.ClockStep:   "its clock was moved",
	downtime.Unexplained: "its heartbeats did not come, and nothing says why",
}

// describeDowntime lists ongoing periods first, and then the longest.
func (r *Report) describeDowntime() (lines []string) {
	getLength := func(s downtime.Period) time.Duration { return cmp.Or(s.To, time.Unix(1<<40, 0)).Sub(s.From) }
	for i, s := range slices.SortedStableFunc(slices.Values(r.Downtime), func(a, b downtime.Period) int { return cmp.Compare(getLength(b), getLength(a)) }) {
		if i == MaxListed {
			return append(lines, FormatOmitted(len(r.Downtime)-MaxListed))
		}
		interval := "since " + formatTime(s.From)
		if !s.To.IsZero() {
			interval = fmt.Sprintf("for %s from %s", formatDuration(getLength(s)), formatTime(s.From))
		}
		lines = append(lines, fmt.Sprintf("%s %s: %s", s.Collector, interval, causeDescriptions[s.Cause]))
	}
	return lines
}
