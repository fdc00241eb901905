package verify_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment/segmenttest"
	"github.com/agentaudit/agentaudit/internal/auditlog/signing"
	"github.com/agentaudit/agentaudit/internal/auditlog/verify"
	"github.com/agentaudit/agentaudit/internal/cli/verifyreport"
	"github.com/agentaudit/agentaudit/internal/platform/statedir"
	"github.com/agentaudit/agentaudit/internal/schema"
	"github.com/agentaudit/agentaudit/internal/storage"
	"github.com/agentaudit/agentaudit/internal/storage/posix"
)

const day = 24 * time.Hour

var testTime = time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)

// A fixture is a directory store with one collector's three chains, a day apart. Each
// has three segments, which start at seq 0, 4 and 7, and ends with seq 10.
type fixture struct {
	*testing.T
	dir, keyFile string
	chains       []*segmenttest.Chain
	// snapshots holds a snapshot of each chain as it was before its last segment.
	snapshots []segmenttest.Chain
	// wrap, if set, wraps the store that the verifier reads.
	wrap func(storage.Store) storage.Store
}

func newFixture(t *testing.T) *fixture {
	t.Setenv(statedir.EnvVar, t.TempDir())
	s := &fixture{T: t, dir: t.TempDir()}
	c := segmenttest.New("desk", testTime)
	s.writeTrustedKeys(c.Signer.Public())
	for i := range 3 {
		if i > 0 {
			c = c.Next(testTime.Add(time.Duration(i) * day))
		}
		s.seal(addToolCalls(c, "one"))
		s.seal(addToolCalls(c, "two"))
		s.snapshots = append(s.snapshots, *cloneChain(c))
		s.seal(addStop(addToolCalls(c, "three")))
		s.chains = append(s.chains, c)
	}
	return s
}

func addToolCalls(c *segmenttest.Chain, tool string) *segmenttest.Chain {
	for i := range 3 {
		c.Now = c.Now.Add(time.Second)
		c.AddJSON(fmt.Sprintf(`{"event": "agent.before_tool_use", "source": "draft", "what": {"tool_name": "%s-%d"}, "where": {"session_id": "s1"}}`, tool, i))
	}
	return c
}

func addStop(c *segmenttest.Chain) *segmenttest.Chain {
	c.AddLifecycle(schema.Stop, chain.LifecycleClaims{Cause: chain.CauseShutdown})
	return c
}

func cloneChain(c *segmenttest.Chain) *segmenttest.Chain {
	clone := *c
	clone.State, clone.Sealed, clone.Lines = c.State.Clone(), c.Sealed.Clone(), slices.Clone(c.Lines)
	return &clone
}

func (s *fixture) writeTrustedKeys(trusted ...signing.PublicKey) {
	var text string
	for _, key := range trusted {
		text += key.String() + "\n"
	}
	s.keyFile = filepath.Join(s.TempDir(), "trusted.keys")
	require.NoError(s, os.WriteFile(s.keyFile, []byte(text), 0o600))
}

func (s *fixture) getKey(chainIndex int, first int64) string {
	return segment.Name{ID: s.chains[chainIndex].ID, First: first}.String()
}

func (s *fixture) getPath(key string) string { return filepath.Join(s.dir, key) }

func (s *fixture) readObject(key string) []byte {
	object, err := os.ReadFile(s.getPath(key))
	require.NoError(s, err)
	return object
}

func (s *fixture) writeObject(key string, object []byte) {
	require.NoError(s, os.MkdirAll(filepath.Dir(s.getPath(key)), 0o700))
	require.NoError(s, os.WriteFile(s.getPath(key), object, 0o600))
}

func (s *fixture) removeObjects(keys ...string) {
	for _, key := range keys {
		require.NoError(s, os.RemoveAll(s.getPath(key)))
	}
}

// seal stores a chain's new records, at the time of the last.
func (s *fixture) seal(c *segmenttest.Chain) string {
	key, object := c.Seal()
	s.writeObject(key, object)
	require.NoError(s, os.Chtimes(s.getPath(key), c.Now, c.Now))
	return key
}

// editSegment changes a segment's lines and compresses them again under the old header.
func (s *fixture) editSegment(key string, change func(lines [][]byte) [][]byte) {
	object := s.readObject(key)
	h, text, err := segment.Open(object, nil)
	require.NoError(s, err)
	text = bytes.Join(change(slices.Collect(bytes.Lines(text))), nil)
	s.writeObject(key, zstd.EncodeTo(object[:h.Length], text))
}

func (s *fixture) tryVerify(o verify.Options) (*verify.Report, error) {
	st, err := posix.Open(s.dir)
	require.NoError(s, err)
	if s.wrap != nil {
		st = s.wrap(st)
	}
	r, err := reader.New(s.Context(), st, s.keyFile)
	if err != nil {
		return nil, err
	}
	if o.Now.IsZero() {
		o.Now = testTime.Add(10 * day)
	}
	return verify.CheckStore(s.Context(), r, o)
}

func (s *fixture) verify(o verify.Options) *verify.Report {
	report, err := s.tryVerify(o)
	require.NoError(s, err)
	return report
}

func (s *fixture) requirePass(o verify.Options) *verify.Report {
	s.Helper()
	report := s.verify(o)
	require.True(s, report.OK, verifyreport.FormatStore(report))
	return report
}

// requireFindings requires exactly the findings that are given, as formatted by formatFinding.
func (s *fixture) requireFindings(o verify.Options, expected ...string) *verify.Report {
	s.Helper()
	report := s.verify(o)
	require.False(s, report.OK, verifyreport.FormatStore(report))
	require.ElementsMatch(s, expected, formatFindings(report.Findings), verifyreport.FormatStore(report))
	return report
}

// noSeq is for a finding that has no seq.
const noSeq = -1

func formatFinding(kind verify.Kind, where any, seq int64) string {
	return fmt.Sprintf("%s %s %d", kind, where, seq)
}

func formatFindings(findings []verify.Finding) (list []string) {
	for _, f := range findings {
		seq := int64(noSeq)
		if f.Seq != nil {
			seq = *f.Seq
		}
		list = append(list, formatFinding(f.Kind, f.Where, seq))
	}
	return list
}

func runCases(t *testing.T, tests map[string]func(*fixture)) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) { test(newFixture(t)) })
	}
}
