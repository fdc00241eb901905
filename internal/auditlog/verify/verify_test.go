package verify_test

import (
	"context"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/agentaudit/agentaudit/internal/auditlog/verify"
	"github.com/agentaudit/agentaudit/internal/cli/verifyreport"
	"github.com/agentaudit/agentaudit/internal/storage"
)

func TestIntactStoreReport(t *testing.T) {
	s := newFixture(t)
	var checked int
	report := s.requirePass(verify.Options{Progress: func(int64) { checked++ }})
	assert.Equal(t, 9, checked)
	assert.Equal(t, `OK             33 records are intact (9 segments, 3 chains, 1 collector)

The verdict rests on
  Store        `+s.dir+`
  Period       2026-03-02T09:00:00Z to 2026-03-04T09:00:09Z
  Keys         given with --key:
                 `+s.chains[0].Signer.Public().String()+`
  Locks        none: a directory is tamper-evident, not tamper-proof
  History      no earlier checkpoint: this run cannot tell if the newest records were removed
  Times        each record was stored within 3s, by the files' times, which can be changed
  Silences     desk since 2026-03-04T09:00:09Z: it was shut down
               desk for 23h59m51s from 2026-03-02T09:00:09Z: it was shut down
               desk for 23h59m51s from 2026-03-03T09:00:09Z: it was shut down
`, verifyreport.FormatStore(report))
	assert.Contains(t, verifyreport.FormatStore(s.requirePass(verify.Options{})), "compared with 3 checkpoints remembered in ")
}

// lockedStore adds simulated locks to a directory store.
type lockedStore struct {
	storage.Store
	mode   storage.Mode
	period time.Duration
}

func (l lockedStore) ReadWithLock(ctx context.Context, o storage.Object, limit int64) ([]byte, storage.Lock, error) {
	data, err := l.Read(ctx, o, limit)
	return data, storage.Lock{Mode: l.mode, Until: o.Stored.Add(l.period)}, err
}

func TestExpiredAndMissingRanges(t *testing.T) {
	parseRetention := func(s *fixture, text string) verify.Options {
		period, err := storage.ParsePeriod(text)
		require.NoError(s, err)
		return verify.Options{Retention: period}
	}
	setLock := func(s *fixture, mode storage.Mode, period time.Duration) {
		s.wrap = func(st storage.Store) storage.Store { return lockedStore{st, mode, period} }
	}
	expectExpired := func(s *fixture, o verify.Options) {
		assert.Equal(s, []string{formatFinding(verify.Expired, s.chains[0].ID, 0)}, formatFindings(s.requirePass(o).Notes))
	}
	expectMissing := func(s *fixture, o verify.Options) {
		s.requireFindings(o, formatFinding(verify.Missing, s.chains[0].ID, 0))
	}
	runCases(t, map[string]func(*fixture){
		"by retention option": func(s *fixture) {
			s.removeObjects(s.chains[0].ID.String())
			expectMissing(s, verify.Options{})
			expectMissing(s, parseRetention(s, "10d"))
			expectExpired(s, parseRetention(s, "9d"))
		},
		"by date option": func(s *fixture) {
			s.removeObjects(s.getKey(0, 0))
			expectMissing(s, verify.Options{ExpiredBefore: testTime})
			expectExpired(s, verify.Options{ExpiredBefore: testTime.Add(time.Minute)})
		},
		"by the compliance lock of the remaining segments": func(s *fixture) {
			s.removeObjects(s.chains[0].ID.String())
			setLock(s, storage.Compliance, 30*day)
			expectMissing(s, verify.Options{})
			setLock(s, storage.Governance, 7*day)
			expectMissing(s, verify.Options{})
			setLock(s, storage.Compliance, 7*day)
			expectExpired(s, verify.Options{})
			expectMissing(s, parseRetention(s, "30d"))
		},
		"not by the lock of copies uploaded later": func(s *fixture) {
			s.removeObjects(s.chains[0].ID.String())
			for _, key := range []string{s.getKey(1, 0), s.getKey(1, 4), s.getKey(1, 7), s.getKey(2, 0), s.getKey(2, 4), s.getKey(2, 7)} {
				require.NoError(s, os.Chtimes(s.getPath(key), testTime, testTime.Add(9*day)))
			}
			setLock(s, storage.Compliance, time.Second)
			expectMissing(s, verify.Options{})
		},
		"an expired chain is removed from the cache": func(s *fixture) {
			s.requirePass(verify.Options{})
			s.removeObjects(s.chains[0].ID.String())
			expectExpired(s, parseRetention(s, "9d"))
			assert.Equal(s, 2, s.requirePass(parseRetention(s, "9d")).Checkpoints.Cached)
		},
		"a newer chain is still reported as missing": func(s *fixture) {
			s.removeObjects(s.chains[0].ID.String(), s.chains[1].ID.String())
			s.requireFindings(parseRetention(s, "9d"), formatFinding(verify.Missing, s.chains[1].ID, 0))
		},
	})
}

// racingStore omits a key from the root listing, as if it were written concurrently.
type racingStore struct {
	storage.Store
	omittedPrefix string
	err           error
}

func (r racingStore) List(ctx context.Context, directory, after string) iter.Seq2[storage.Object, error] {
	return func(yield func(storage.Object, error) bool) {
		for o, err := range r.Store.List(ctx, directory, after) {
			if directory == "" && strings.HasPrefix(o.Key, r.omittedPrefix) {
				if err = r.err; err == nil {
					continue
				}
			}
			if !yield(o, err) {
				return
			}
		}
	}
}

func TestConcurrentWriterPasses(t *testing.T) {
	s := newFixture(t)
	for _, omittedPrefix := range []string{s.getKey(1, 0), s.getKey(1, 4), s.getKey(1, 7), s.chains[1].ID.String()} {
		s.wrap = func(st storage.Store) storage.Store { return racingStore{Store: st, omittedPrefix: omittedPrefix} }
		assert.EqualValues(t, 33, s.requirePass(verify.Options{}).Records, omittedPrefix)
	}
}

func TestUnreadableStoreIsAnError(t *testing.T) {
	s := newFixture(t)
	errList := errors.New("listing failed")
	s.wrap = func(st storage.Store) storage.Store { return racingStore{st, s.getKey(2, 7), errList} }
	_, err := s.tryVerify(verify.Options{})
	assert.ErrorIs(t, err, errList)

	s.wrap, s.dir = nil, t.TempDir()
	_, err = s.tryVerify(verify.Options{})
	assert.ErrorContains(t, err, "holds no segments")

	s.dir = filepath.Join(s.dir, "mistyped")
	_, err = s.tryVerify(verify.Options{})
	assert.ErrorContains(t, err, "there is no store at "+s.dir)
}

func TestReportEscapesObjectKeys(t *testing.T) {
	s := newFixture(t)
	s.writeObject("\x1b[2J\nOK.zst", nil)
	text := verifyreport.FormatStore(s.verify(verify.Options{}))
	assert.NotContains(t, text, "\x1b")
	assert.NotContains(t, text, "\nOK")
}

func TestCheckpointFileEncodings(t *testing.T) {
	s := newFixture(t)
	file := filepath.Join(t.TempDir(), "checkpoints")
	require.NoError(t, s.requirePass(verify.Options{}).SaveCheckpoints(file))
	saved, err := os.ReadFile(file)
	require.NoError(t, err)
	crlf := strings.ReplaceAll(string(saved), "\n", " \r\n")
	utf16Text, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	require.NoError(t, err)
	for _, text := range []string{string(saved), "\ufeff# Kept by the auditors.\n" + crlf, utf16Text, strings.TrimSpace(string(saved))} {
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		notes, err := verify.ReadCheckpoints(file)
		require.NoError(t, err)
		assert.Equal(t, []string{s.chains[0].Checkpoint(), s.chains[1].Checkpoint(), s.chains[2].Checkpoint()}, notes)
	}
	require.NoError(t, os.WriteFile(file, saved[:strings.LastIndex(string(saved), "—")], 0o600))
	_, err = verify.ReadCheckpoints(file)
	assert.ErrorContains(t, err, "does not end with a complete")
}
