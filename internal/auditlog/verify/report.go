package verify

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/downtime"
	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
	"github.com/agentaudit/agentaudit/internal/storage"
)

// maxFindings bounds each of a report's lists of findings. The rest are counted.
const maxFindings = 1000

// A Report is the result of a store check.
type Report struct {
	OK    bool   `json:"ok"`
	Store string `json:"store"`
	// Records and Segments count the verified data, whose times range from From to Until.
	Records  int64     `json:"records"`
	Segments int64     `json:"segments"`
	From     time.Time `json:"from,omitzero"`
	Until    time.Time `json:"until,omitzero"`

	// Failures counts the findings that fail the check, listed or not.
	Failures int       `json:"failures"`
	Findings []Finding `json:"findings"`
	// Accepted counts the findings that Options.Accept turned into notes.
	Accepted int `json:"accepted"`
	// Notes are informational findings, including accepted ones.
	Notes    []Finding         `json:"notes"`
	Downtime []downtime.Period `json:"silences"`

	Keys        []reader.TrustedKey `json:"keys"`
	KeyFile     string              `json:"key_file"`
	Protection  Protection          `json:"protection"`
	Checkpoints Checkpoints         `json:"checkpoints"`
	Delay       Delay               `json:"delay"`
	Chains      []Chain             `json:"chains"`

	capabilities storage.Capabilities
}

// A Kind is a kind of finding.
type Kind string

// The kinds. The last five are always notes.
const (
	Altered     Kind = "altered"
	Untrusted   Kind = "untrusted"
	Missing     Kind = "missing"
	Rewritten   Kind = "rewritten"
	Cloned      Kind = "cloned"
	Hidden      Kind = "hidden"
	Shadowed    Kind = "shadowed"
	Stray       Kind = "stray"
	Late        Kind = "late"
	Unsupported Kind = "unsupported"

	Expired   Kind = "expired"
	Unlinked  Kind = "unlinked"
	Unseen    Kind = "unseen"
	Early     Kind = "early"
	NotCached Kind = "unremembered"
)

// A Finding is a problem with a segment or a chain.
type Finding struct {
	// ID is a hash of Kind, Where and Detail. Users pass it to --accept, so the text of Detail, including
	// the errors that it quotes, must not change between releases.
	ID   string `json:"id"`
	Kind Kind   `json:"kind"`
	// Where is an object's key, or COLLECTOR/CHAIN.
	Where string `json:"where"`
	// Seq is the first record concerned, where that is known.
	Seq      *int64 `json:"seq,omitempty"`
	Detail   string `json:"detail"`
	Accepted bool   `json:"accepted,omitzero"`
}

func newFinding(kind Kind, where, format string, args ...any) Finding {
	f := Finding{Kind: kind, Where: where, Detail: fmt.Sprintf(format, args...)}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %q %q", f.Kind, f.Where, f.Detail))
	f.ID = fmt.Sprintf("%x", sum[:10])
	return f
}

func (f Finding) withSeq(seq int64) Finding {
	f.Seq = &seq
	return f
}

// Protection summarizes the locks on the verified segments.
type Protection struct {
	// Mode is the weakest among them, and Modes counts each.
	Mode  storage.Mode           `json:"mode"`
	Modes map[storage.Mode]int64 `json:"modes"`
	// FirstEnd and LastEnd are when the first and the last lock end.
	FirstEnd time.Time `json:"first_end,omitzero"`
	LastEnd  time.Time `json:"last_end,omitzero"`
	// Lapsed counts the expired locks, and LegalHolds the segments under one.
	Lapsed     int64 `json:"lapsed"`
	LegalHolds int64 `json:"legal_holds"`
}

func (p *Protection) add(lock storage.Lock, now time.Time) {
	if len(p.Modes) == 0 || lock.Mode.IsWeakerThan(p.Mode) {
		p.Mode = lock.Mode
	}
	p.Modes[lock.Mode]++
	if lock.LegalHold {
		p.LegalHolds++
	}
	if lock.Until.IsZero() {
		return
	}
	if p.FirstEnd.IsZero() || lock.Until.Before(p.FirstEnd) {
		p.FirstEnd = lock.Until
	}
	if lock.Until.After(p.LastEnd) {
		p.LastEnd = lock.Until
	}
	if lock.Until.Before(now) {
		p.Lapsed++
	}
}

// Checkpoints counts the earlier checkpoints that the store was compared with.
type Checkpoints struct {
	Given  int `json:"given"`
	Cached int `json:"remembered"`
	// File is the path of the checkpoint cache.
	File string `json:"file"`
}

// Delay is the longest time from a record's when until the store received it.
type Delay struct {
	Seconds float64 `json:"seconds"`
	Segment string  `json:"segment,omitzero"`
}

func (d Delay) toDuration() time.Duration { return time.Duration(d.Seconds * float64(time.Second)) }

// A Chain summarizes the verified records of one chain.
type Chain struct {
	chain.ID
	Records int64     `json:"records"`
	From    time.Time `json:"from"`
	Until   time.Time `json:"until"`
	// Checkpoint is the last checkpoint, as a signed note.
	Checkpoint string `json:"checkpoint"`
}

// addFailure adds f and reports whether it fails the check, which it does unless it is accepted.
func (v *verifier) addFailure(f Finding) bool {
	if f.Accepted = slices.Contains(v.options.Accept, f.ID); f.Accepted {
		v.report.Accepted++
		v.addNote(f)
		return false
	}
	if v.report.Failures++; len(v.report.Findings) < maxFindings {
		v.report.Findings = append(v.report.Findings, f)
	}
	return true
}

func (v *verifier) addNote(f Finding) {
	if len(v.report.Notes) < maxFindings {
		v.report.Notes = append(v.report.Notes, f)
	}
}
