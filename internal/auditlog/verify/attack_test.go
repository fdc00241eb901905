package verify_test

import (
	"bytes"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/downtime"
	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment/segmenttest"
	"github.com/agentaudit/agentaudit/internal/auditlog/signing"
	"github.com/agentaudit/agentaudit/internal/auditlog/verify"
	"github.com/agentaudit/agentaudit/internal/cli/verifyreport"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// The attacks that need a bucket's versions or its clock are in test/real/storage.

func TestChangingAnyByteFails(t *testing.T) {
	s := newFixture(t)
	// With a single segment in the store, only the segment's own checks can detect a change.
	s.dir = t.TempDir()
	key := s.seal(addToolCalls(segmenttest.Open(s.chains[0].Signer, testTime, ""), "only"))
	object := s.readObject(key)
	isDetected := func(changed []byte) bool {
		s.writeObject(key, changed)
		report := s.verify(verify.Options{})
		return !report.OK && report.Records == 0 && report.Findings[0].Where == key
	}
	for i := range object {
		changed := slices.Clone(object)
		changed[i] ^= 1 << (i % 8)
		require.True(t, isDetected(changed), "byte %d of %d", i, len(object))
	}
	for _, changed := range [][]byte{nil, object[1:], object[:len(object)-1], slices.Concat(object, []byte{0}), slices.Concat(object, object)} {
		require.True(t, isDetected(changed), "%d bytes for %d", len(changed), len(object))
	}
	require.False(t, isDetected(object))
}

func TestTamperingReportsSegmentAndSeq(t *testing.T) {
	tamperRecords := func(seq int64, change func(l [][]byte) [][]byte) func(*fixture) {
		return func(s *fixture) {
			s.editSegment(s.getKey(1, 4), change)
			assert.EqualValues(s, 30, s.requireFindings(verify.Options{}, formatFinding(verify.Altered, s.getKey(1, 4), seq)).Records)
		}
	}
	runCases(t, map[string]func(*fixture){
		"a record edited": tamperRecords(5, func(l [][]byte) [][]byte {
			return [][]byte{l[0], bytes.Replace(l[1], []byte("two-1"), []byte("two-9"), 1), l[2]}
		}),
		"a record removed":      tamperRecords(5, func(l [][]byte) [][]byte { return [][]byte{l[0], l[2]} }),
		"the last one removed":  tamperRecords(6, func(l [][]byte) [][]byte { return l[:2] }),
		"two records reordered": tamperRecords(4, func(l [][]byte) [][]byte { return [][]byte{l[1], l[0], l[2]} }),
		"a segment removed": func(s *fixture) {
			s.removeObjects(s.getKey(2, 4))
			s.requireFindings(verify.Options{}, formatFinding(verify.Missing, s.chains[2].ID, 4))
		},
		"two segments swapped": func(s *fixture) {
			a, b := s.readObject(s.getKey(2, 4)), s.readObject(s.getKey(2, 7))
			s.writeObject(s.getKey(2, 4), b)
			s.writeObject(s.getKey(2, 7), a)
			s.requireFindings(verify.Options{}, formatFinding(verify.Altered, s.getKey(2, 4), 4), formatFinding(verify.Altered, s.getKey(2, 7), 7))
		},
		"a segment of another chain substituted": func(s *fixture) {
			s.writeObject(s.getKey(1, 4), s.readObject(s.getKey(0, 4)))
			s.requireFindings(verify.Options{}, formatFinding(verify.Altered, s.getKey(1, 4), 4))
		},
		"a file added that other tools would read": func(s *fixture) {
			s.writeObject(s.chains[1].ID.String()+"/extra.jsonl.zst", s.readObject(s.getKey(1, 4)))
			s.writeObject("README.txt", nil)
			report := s.requireFindings(verify.Options{}, formatFinding(verify.Stray, s.chains[1].ID.String()+"/extra.jsonl.zst", noSeq))
			assert.Equal(s, []string{formatFinding(verify.Stray, "README.txt", noSeq)}, formatFindings(report.Notes))
		},
	})
}

func TestRewrittenChainFails(t *testing.T) {
	runCases(t, map[string]func(*fixture){
		"without the key": func(s *fixture) {
			// The forger redoes every hash and the header, and claims the collector's key.
			forged, trustedKey := cloneChain(&s.snapshots[2]), s.chains[2].Signer.Public().String()
			forged.Signer = segmenttest.New("desk", testTime).Signer
			key, object := addStop(addToolCalls(forged, "forged")).Seal()
			s.writeObject(key, bytes.Replace(object, []byte(forged.Signer.Public().String()), []byte(trustedKey), 1))
			assert.Contains(s, verifyreport.FormatStore(s.requireFindings(verify.Options{}, formatFinding(verify.Altered, key, 7))), "signature")
		},
		"with the key, against the successor's reference": func(s *fixture) {
			s.seal(addStop(addToolCalls(&s.snapshots[1], "forged")))
			s.requireFindings(verify.Options{}, formatFinding(verify.Rewritten, s.chains[1].ID, noSeq))
		},
		"with the key, against a cached checkpoint, repeatedly": func(s *fixture) {
			s.requirePass(verify.Options{})
			s.seal(addStop(addToolCalls(&s.snapshots[2], "forged")))
			s.requireFindings(verify.Options{}, formatFinding(verify.Rewritten, s.chains[2].ID, noSeq))
			s.requireFindings(verify.Options{}, formatFinding(verify.Rewritten, s.chains[2].ID, noSeq))
		},
		"with the key, with different segment boundaries": func(s *fixture) {
			s.requirePass(verify.Options{})
			s.seal(addStop(addToolCalls(addToolCalls(&s.snapshots[2], "forged"), "more")))
			s.requireFindings(verify.Options{}, formatFinding(verify.Rewritten, s.chains[2].ID, noSeq))
		},
		"with the key, against the next segment": func(s *fixture) {
			c := s.chains[2].Next(testTime.Add(3 * day))
			s.seal(c)
			s.seal(addToolCalls(cloneChain(c), "forged"))
			addToolCalls(c, "original").Seal()
			s.requireFindings(verify.Options{}, formatFinding(verify.Rewritten, s.seal(addToolCalls(c, "next")), 4))
		},
	})
}

func TestKeyTrust(t *testing.T) {
	forgeChain := func(s *fixture, collector string) string {
		c := segmenttest.New(collector, testTime.Add(5*day))
		first := s.seal(addToolCalls(c, "forged"))
		s.seal(addToolCalls(c, "forged"))
		return first
	}
	rotate := func(s *fixture) *segmenttest.Chain {
		old := s.chains[2].Next(testTime.Add(3 * day))
		next := old.Rotate(old.Now.Add(time.Second))
		s.seal(old)
		s.seal(addToolCalls(next, "new"))
		return next
	}
	runCases(t, map[string]func(*fixture){
		"against the given keys": func(s *fixture) {
			report := s.requireFindings(verify.Options{}, formatFinding(verify.Untrusted, forgeChain(s, "desk"), 0), formatFinding(verify.Untrusted, forgeChain(s, "other"), 0))
			assert.Contains(s, verifyreport.FormatStore(report), "add it to "+s.keyFile)
		},
		"against the keys cached on first use": func(s *fixture) {
			s.keyFile = ""
			assert.Equal(s, reader.FirstUse, s.requirePass(verify.Options{}).Keys[0].Basis)
			assert.Equal(s, reader.Cached, s.requirePass(verify.Options{}).Keys[0].Basis)
			s.requireFindings(verify.Options{}, formatFinding(verify.Untrusted, forgeChain(s, "desk"), 0), formatFinding(verify.Untrusted, forgeChain(s, "other"), 0))
		},
		"on first use, beside an older key": func(s *fixture) {
			s.keyFile = ""
			s.requireFindings(verify.Options{}, formatFinding(verify.Untrusted, forgeChain(s, "desk"), 0))
		},
		"a signed rotation is followed from either key": func(s *fixture) {
			next := rotate(s)
			for range 2 {
				report := s.requirePass(verify.Options{})
				assert.ElementsMatch(s, []reader.TrustBasis{reader.Explicit, reader.Rotated}, []reader.TrustBasis{report.Keys[0].Basis, report.Keys[1].Basis})
				s.writeTrustedKeys(next.Signer.Public())
			}
		},
		"a retired key": func(s *fixture) {
			rotate(s)
			key := s.seal(segmenttest.Open(s.chains[0].Signer, testTime.Add(5*day), ""))
			assert.Contains(s, verifyreport.FormatStore(s.requireFindings(verify.Options{}, formatFinding(verify.Untrusted, key, 0))), "retired")
		},
		"a retired key under an old chain's name": func(s *fixture) {
			rotate(s)
			attacker := segmenttest.Open(s.chains[0].Signer, testTime.Add(-day), "")
			attacker.Now = testTime.Add(5 * day)
			s.requireFindings(verify.Options{}, formatFinding(verify.Untrusted, s.seal(addToolCalls(attacker, "forged")), 0))
		},
		"two successors of one key": func(s *fixture) {
			rotate(s)
			stolen, err := s.chains[0].Signer.Rotate(testTime.Add(5 * day))
			require.NoError(s, err)
			s.seal(segmenttest.Open(stolen, testTime.Add(5*day), ""))
			report := s.verify(verify.Options{})
			assert.Equal(s, 2, report.Failures)
			assert.Contains(s, verifyreport.FormatStore(report), "stolen or cloned")
		},
		"a trusted collector with no records is noted": func(s *fixture) {
			missingRanges, err := signing.Generate("laptop")
			require.NoError(s, err)
			s.writeTrustedKeys(s.chains[0].Signer.Public(), missingRanges.Public())
			assert.Equal(s, []string{formatFinding(verify.Unseen, "laptop", noSeq)}, formatFindings(s.requirePass(verify.Options{}).Notes))
		},
	})
}

func TestTruncationAndRollbackFail(t *testing.T) {
	runCases(t, map[string]func(*fixture){
		"an end that the successor references": func(s *fixture) {
			s.removeObjects(s.getKey(1, 7))
			s.requireFindings(verify.Options{}, formatFinding(verify.Missing, s.chains[1].ID, 7))
		},
		"a chain that the successor references": func(s *fixture) {
			s.removeObjects(s.chains[1].ID.String())
			s.requireFindings(verify.Options{}, formatFinding(verify.Missing, s.chains[1].ID, 0))
		},
		"the newest end, which only a checkpoint can show": func(s *fixture) {
			s.removeObjects(s.getKey(2, 7))
			assert.Contains(s, verifyreport.FormatStore(s.requirePass(verify.Options{})), "cannot tell if the newest records were removed")
			s.requireFindings(verify.Options{Checkpoints: []string{s.chains[2].Checkpoint()}}, formatFinding(verify.Missing, s.chains[2].ID, 7))
		},
		"a rollback since the last run, repeatedly": func(s *fixture) {
			s.requirePass(verify.Options{})
			s.removeObjects(s.getKey(1, 7), s.chains[2].ID.String())
			for range 2 {
				s.requireFindings(verify.Options{}, formatFinding(verify.Missing, s.chains[1].ID, 7), formatFinding(verify.Missing, s.chains[2].ID, 0))
			}
		},
		"the entire store": func(s *fixture) {
			s.requirePass(verify.Options{})
			s.removeObjects("")
			s.requireFindings(verify.Options{}, formatFinding(verify.Missing, s.chains[0].ID, 0), formatFinding(verify.Missing, s.chains[1].ID, 0), formatFinding(verify.Missing, s.chains[2].ID, 0))
		},
		"after an accepted finding": func(s *fixture) {
			s.writeObject(s.getKey(1, 4), []byte("damaged"))
			o := verify.Options{Accept: []string{s.requireFindings(verify.Options{}, formatFinding(verify.Altered, s.getKey(1, 4), 4)).Findings[0].ID}}
			o.Accept = append(o.Accept, s.requireFindings(o, formatFinding(verify.Missing, s.chains[1].ID, 4)).Findings[0].ID)
			assert.Contains(s, verifyreport.FormatStore(s.requirePass(o)), "apart from 2 accepted findings")
			s.removeObjects(s.getKey(1, 7))
			s.requireFindings(o, formatFinding(verify.Missing, s.chains[1].ID, 4))
		},
	})
}

func TestClonedOrRestoredStateFails(t *testing.T) {
	runCases(t, map[string]func(*fixture){
		"two chains reference one predecessor": func(s *fixture) {
			clone := s.chains[1].Next(testTime.Add(3 * day))
			s.seal(clone)
			s.requireFindings(verify.Options{}, formatFinding(verify.Cloned, clone.ID, noSeq))
		},
		"a chain continues from the middle of another": func(s *fixture) {
			restored := s.snapshots[2].Next(testTime.Add(3 * day))
			s.seal(restored)
			s.requireFindings(verify.Options{}, formatFinding(verify.Cloned, restored.ID, noSeq))
		},
		"a leftover segment conflicts with a stored one": func(s *fixture) {
			_, object := addToolCalls(&s.snapshots[1], "leftover").Seal()
			conflictKey := segment.Name{ID: s.chains[1].ID, First: 7}.ConflictName(object).String()
			s.writeObject(conflictKey, object)
			s.requireFindings(verify.Options{}, formatFinding(verify.Cloned, conflictKey, 7))
		},
		"a lost journal is only noted": func(s *fixture) {
			fresh := segmenttest.Open(s.chains[0].Signer, testTime.Add(3*day), "")
			s.seal(fresh)
			assert.Equal(s, []string{formatFinding(verify.Unlinked, fresh.ID, noSeq)}, formatFindings(s.requirePass(verify.Options{}).Notes))
		},
	})
}

func TestBackdatingIsReported(t *testing.T) {
	s := newFixture(t)
	received := testTime.Add(5*day + 4*time.Second)
	require.NoError(t, os.Chtimes(s.getPath(s.getKey(0, 4)), received, received))
	assert.Equal(t, verify.Delay{(5 * day).Seconds(), s.getKey(0, 4)}, s.requirePass(verify.Options{}).Delay)
	s.requireFindings(verify.Options{MaxDelay: time.Hour}, formatFinding(verify.Late, s.getKey(0, 4), noSeq))
}

func TestDowntimeCauses(t *testing.T) {
	s := newFixture(t)
	c := s.chains[2].Next(testTime.Add(3 * day))
	addHeartbeat := func(after time.Duration, claims chain.LifecycleClaims) {
		c.Now = c.Now.Add(after)
		c.AddLifecycle(schema.Heartbeat, claims)
	}
	addHeartbeat(time.Hour, chain.LifecycleClaims{})
	addHeartbeat(3*time.Hour, chain.LifecycleClaims{Slept: (150 * time.Minute).Seconds()})
	addHeartbeat(2*time.Hour, chain.LifecycleClaims{ClockStep: (2 * time.Hour).Seconds()})
	addHeartbeat(4*time.Hour, chain.LifecycleClaims{})
	s.seal(c)
	s.seal(c.Next(c.Now.Add(time.Minute)))

	report := s.requirePass(verify.Options{})
	var causeDescriptions []downtime.Cause
	for _, period := range report.Downtime {
		causeDescriptions = append(causeDescriptions, period.Cause)
	}
	assert.Equal(t, []downtime.Cause{
		downtime.Stopped, downtime.Stopped, downtime.Stopped, downtime.Slept, downtime.ClockStep, downtime.Unexplained, downtime.Crashed, downtime.Unexplained,
	}, causeDescriptions)
	assert.Contains(t, verifyreport.FormatStore(report), "desk for 3h0m0s from 2026-03-05T10:00:00Z: its machine was asleep")
	assert.Contains(t, verifyreport.FormatStore(report), "desk since 2026-03-05T19:01:00Z: its heartbeats did not come")
}
