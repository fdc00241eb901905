//go:build real

package storage

import (
	"encoding/json/v2"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/auditlog/segment/segmenttest"
	"github.com/agentaudit/agentaudit/internal/auditlog/verify"
	"github.com/agentaudit/agentaudit/internal/storage"
	"github.com/agentaudit/agentaudit/test/rig"
)

// An auditor runs the built program on a site.
type auditor struct {
	fixture
	machine *rig.Collector
	chain   *segmenttest.Chain
	keyFile string
}

func (s fixture) auditor(start time.Time) *auditor {
	a := &auditor{fixture: s, machine: rig.NewCollector(s), chain: segmenttest.New("desk", start)}
	a.machine.Env = append(a.machine.Env, s.server.Env()...)
	a.keyFile = rig.WriteFile(s, "trusted.keys", a.chain.Signer.Public().String())
	return a
}

// seal stores a segment that ends with a record of session s1.
func (a *auditor) seal(st storage.Store) (key string, object []byte) {
	a.chain.AddJSON(`{"event": "agent.before_tool_use", "source": "draft", "what": {"tool_name": "close_ticket"}, "where": {"session_id": "s1"}}`)
	key, object = a.chain.Seal()
	require.NoError(a, st.Create(a.Context(), key, object))
	return key, object
}

func (a *auditor) run(exit int, args ...string) string {
	a.Helper()
	out := a.machine.Agentaudit(append(args, "--store", a.location(), "--key", a.keyFile)...)
	require.Equal(a, exit, out.Exit, out.Stdout+out.Stderr)
	return out.Stdout + out.Stderr
}

func (a *auditor) report() (report verify.Report) {
	out := a.machine.Agentaudit("verify", "--json", "--store", a.location(), "--key", a.keyFile)
	require.NoError(a, json.Unmarshal([]byte(out.Stdout), &report), out.Stderr)
	return report
}

// requireFindingAndAllRecords requires one finding on key, with every record still there to be read.
func (a *auditor) requireFindingAndAllRecords(kind verify.Kind, key string) {
	assert.Contains(a, a.run(1, "verify"), "the evidence survived")
	report := a.report()
	require.Len(a, report.Findings, 1)
	assert.Equal(a, kind, report.Findings[0].Kind)
	assert.Equal(a, key, report.Findings[0].Where)
	assert.Equal(a, a.chain.State.Size, report.Records)
	assert.Contains(a, a.run(0, "prove", "--session", "s1", "-o", rig.WriteFile(a, "proof", "")), "records: 2")
}

var verifyTests = map[string]func(fixture){
	"the report names the locks": func(s fixture) {
		a := s.auditor(time.Now())
		a.seal(s.open())
		text := a.run(0, "verify")
		s.Log("\n" + text)
		assert.Contains(s, text, "1 segment locked in compliance mode")
		assert.Contains(s, text, "by the store's own clock")
		assert.WithinDuration(s, time.Now().Add(24*time.Hour), a.report().Protection.FirstEnd, 10*time.Minute)

		held := s.retention(storage.Governance, "2d")
		held.LegalHold = true
		a.seal(s.openWith(held))
		assert.Contains(s, a.run(0, "verify"), "1 segment is under a legal hold")
		assert.Equal(s, storage.Governance, a.report().Protection.Mode)

		a.chain.AddJSON(`{"event": "agent.other", "source": "draft", "what": {}}`)
		key, object := a.chain.Seal()
		s.put(key, string(object))
		assert.Contains(s, a.run(0, "verify"), "1 segment not locked")
		assert.Equal(s, storage.Unlocked, a.report().Protection.Mode)
	},
	"a delete marker on the newest segment": func(s fixture) {
		a := s.auditor(time.Now())
		a.seal(s.open())
		key, _ := a.seal(s.open())
		require.NoError(s, s.remove(key, nil))
		a.requireFindingAndAllRecords(verify.Hidden, key)
	},
	"a newer version with other bytes": func(s fixture) {
		a := s.auditor(time.Now())
		key, object := a.seal(s.open())
		a.seal(s.open())
		s.put(key, string(object))
		a.run(0, "verify")
		assert.NotContains(s, a.run(0, "log"), "someone tried")
		object[len(object)-9] ^= 1
		s.put(key, string(object))
		a.requireFindingAndAllRecords(verify.Shadowed, key)
		assert.Contains(s, a.run(1, "log"), "someone tried to hide or replace it")
	},
	"a governance lock bypassed to truncate the chain": func(s fixture) {
		a, st := s.auditor(time.Now()), s.openWith(s.retention(storage.Governance, "1d"))
		a.seal(st)
		key, _ := a.seal(st)
		a.run(0, "verify")
		require.NoError(s, s.remove(key, aws.String(s.list("", "")[1].Version)))
		assert.Contains(s, a.run(1, "verify"), "its end is cut off")
	},
	"backdating": func(s fixture) {
		a := s.auditor(time.Now().Add(-48 * time.Hour))
		key, _ := a.seal(s.open())
		report := a.report()
		assert.InDelta(s, (48 * time.Hour).Seconds(), report.Delay.Seconds, 600)
		require.Len(s, report.Notes, 1)
		assert.Equal(s, verify.Late, report.Notes[0].Kind)
		assert.Contains(s, a.run(1, "verify", "--max-delay", "1h"), key)
	},
	"a segment deleted after its lock ended has expired": func(s fixture) {
		a, st := s.auditor(time.Now()), s.openWith(s.retention(storage.Compliance, "2s"))
		key, _ := a.seal(st)
		a.seal(st)
		version := s.list("", "")[0].Version
		rig.WaitUntil(s, "the lock to end", func() bool { return s.remove(key, &version) == nil })
		rig.WaitUntil(s, "the segment to be due", func() bool { return a.report().OK })
		assert.Contains(s, a.run(0, "verify"), "due to expire")
		assert.Contains(s, a.run(1, "verify", "--retention", "1d"), "not in the store")
	},
	"readers do not report expired segments": func(s fixture) {
		a, st := s.auditor(time.Now()), s.openWith(s.retention(storage.Compliance, "2s"))
		deletedKey, _ := a.seal(st)
		hiddenKey, _ := a.seal(st)
		a.seal(st)
		version := s.list("", "")[0].Version
		rig.WaitUntil(s, "the lock to end", func() bool { return s.remove(deletedKey, &version) == nil })
		// A lifecycle rule first puts a delete marker on an object.
		require.NoError(s, s.remove(hiddenKey, nil))
		rig.WaitUntil(s, "the segments to expire", func() bool { return a.report().OK })
		assert.Contains(s, a.run(0, "show", "s1"), "2 calls")
		assert.Contains(s, a.run(1, "log", "--retention", "1d"), "seq 0 to 1 are not in the store")
	},
	"a store that cannot be read gets no verdict": func(s fixture) {
		a := s.auditor(time.Now())
		a.seal(s.open())
		url := s.proxy(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if r.Method == http.MethodGet && r.URL.Query().Has("versionId") {
				panic(http.ErrAbortHandler)
			}
			server.ServeHTTP(w, r)
		})
		a.machine.Env = append(append(a.machine.Env, rig.S3Env(url, rig.S3Admin)...), "AWS_MAX_ATTEMPTS=1")
		assert.NotContains(s, a.run(2, "verify"), "FAILED")
	},
}
