package reader

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
	"github.com/agentaudit/agentaudit/internal/auditlog/signing"
)

// A TrustBasis is the reason why a key is trusted.
type TrustBasis string

// The bases.
const (
	Explicit TrustBasis = "given"
	Local    TrustBasis = "own"
	Cached   TrustBasis = "remembered"
	FirstUse TrustBasis = "first_use"
	Rotated  TrustBasis = "rotation"
)

// Explain returns the basis as a phrase.
func (b TrustBasis) Explain() string {
	return map[TrustBasis]string{
		Explicit: "given with --key",
		Local:    "this machine's own key",
		Cached:   "remembered from an earlier run, which shows only that it has not changed",
		FirstUse: "taken from the store unchecked; compare it with `agentaudit keys` on the collector",
		Rotated:  "tied to a trusted key by a signed rotation",
	}[b]
}

// UntrustedKeyError is the cause of an InvalidSegmentError for a validly signed segment with an
// untrusted key.
type UntrustedKeyError struct {
	Key    signing.PublicKey
	Reason string
}

func (u *UntrustedKeyError) Error() string { return fmt.Sprintf("signed by %s, %s", u.Key, u.Reason) }

// rotationGracePeriod is how long a key may sign after its rotation was requested, if the activation
// time of its successor is unknown.
const rotationGracePeriod = 24 * time.Hour

// A Keyring derives the trusted keys from trust anchors and signed rotations. It is not safe for
// concurrent use.
type Keyring struct {
	anchors map[signing.PublicKey]TrustBasis
	// successors maps a key to its successors and their rotation times; predecessors is the inverse. An
	// uncompromised key has at most one of each.
	successors   map[signing.PublicKey]map[signing.PublicKey]time.Time
	predecessors map[signing.PublicKey][]signing.PublicKey
	// notes holds the signed rotations.
	notes []string
	// since holds when each key's first chain started.
	since map[signing.PublicKey]time.Time
	// trustCache caches the result of resolveTrusted.
	trustCache map[signing.PublicKey]TrustBasis
}

// NewKeyring returns a keyring that trusts the given keys.
func NewKeyring(explicit []signing.PublicKey) *Keyring {
	k := &Keyring{
		anchors:      map[signing.PublicKey]TrustBasis{},
		successors:   map[signing.PublicKey]map[signing.PublicKey]time.Time{},
		predecessors: map[signing.PublicKey][]signing.PublicKey{},
		since:        map[signing.PublicKey]time.Time{},
	}
	for _, key := range explicit {
		k.addAnchor(key, Explicit)
	}
	return k
}

func (k *Keyring) addAnchor(key signing.PublicKey, basis TrustBasis) {
	k.anchors[key], k.trustCache = basis, nil
}

// AddRotations adds signed rotations, which are self-authenticating. It skips invalid ones and returns
// the error of the first.
func (k *Keyring) AddRotations(rotations []string) (skipped error) {
	for _, signed := range rotations {
		r, err := signing.OpenRotation(signed)
		if _, known := k.successors[r.Old][r.New]; known || err != nil {
			skipped = cmp.Or(skipped, err)
			continue
		}
		if k.successors[r.Old] == nil {
			k.successors[r.Old] = map[signing.PublicKey]time.Time{}
		}
		k.successors[r.Old][r.New], k.predecessors[r.New] = r.Time, append(k.predecessors[r.New], r.Old)
		k.notes, k.trustCache = append(k.notes, signed), nil
	}
	return skipped
}

// addKeyUse records that key signed a segment of chain id.
func (k *Keyring) addKeyUse(key signing.PublicKey, id chain.ID) {
	if since, ok := k.since[key]; !ok || id.StartTime().Before(since) {
		k.since[key] = id.StartTime()
	}
}

// resolveTrusted follows rotations in both directions, because both keys sign each one. It does not
// follow a key with two successors, which must be compromised.
func (k *Keyring) resolveTrusted() map[signing.PublicKey]TrustBasis {
	if k.trustCache != nil {
		return k.trustCache
	}
	k.trustCache = maps.Clone(k.anchors)
	for queue := slices.Collect(maps.Keys(k.anchors)); len(queue) > 0; queue = queue[1:] {
		linked := slices.Clone(k.predecessors[queue[0]])
		if len(k.successors[queue[0]]) == 1 {
			linked = slices.AppendSeq(linked, maps.Keys(k.successors[queue[0]]))
		}
		for _, key := range linked {
			if k.trustCache[key] == "" {
				k.trustCache[key], queue = Rotated, append(queue, key)
			}
		}
	}
	return k.trustCache
}

// findRetirementTime returns when a trusted key was replaced, or the zero time. It considers every
// later key, because an attacker with an old key can forge a predecessor for it.
func (k *Keyring) findRetirementTime(key signing.PublicKey) (retiredAt time.Time) {
	trusted, seen := k.resolveTrusted(), map[signing.PublicKey]bool{key: true}
	for queue := []signing.PublicKey{key}; len(queue) > 0; queue = queue[1:] {
		for successor, requestedAt := range k.successors[queue[0]] {
			if trusted[successor] == "" {
				continue
			}
			since, known := k.since[successor]
			if !known && trusted[key] == Rotated {
				since, known = requestedAt.Add(rotationGracePeriod), true
			}
			if known && (retiredAt.IsZero() || since.Before(retiredAt)) {
				retiredAt = since
			}
			if !seen[successor] {
				seen[successor], queue = true, append(queue, successor)
			}
		}
	}
	return retiredAt
}

// Check returns the basis on which key may sign records up to latest, or an *UntrustedKeyError.
func (k *Keyring) Check(key signing.PublicKey, latest time.Time) (TrustBasis, error) {
	trusted := k.resolveTrusted()
	if trusted[key] == "" {
		for _, old := range k.predecessors[key] {
			if trusted[old] != "" {
				return "", &UntrustedKeyError{key, fmt.Sprintf("one of %d keys that claim to succeed %s, which was stolen or cloned", len(k.successors[old]), old)}
			}
		}
		return "", &UntrustedKeyError{key, "which is neither trusted nor reached by a signed rotation"}
	}
	if retiredAt := k.findRetirementTime(key); !retiredAt.IsZero() && latest.After(retiredAt) {
		return "", &UntrustedKeyError{key, "which was retired by " + retiredAt.UTC().Format(time.RFC3339) + ", before these records' time"}
	}
	return trusted[key], nil
}

// estimateSigningTime returns a segment's time for Check. The signer chooses the chain's name, so
// record times count too, minus a tolerance for clock steps.
func estimateSigningTime(h *segment.Header) time.Time {
	if last := h.Index.When.Max.Add(-15 * time.Minute); last.After(h.StartTime()) {
		return last
	}
	return h.StartTime()
}
