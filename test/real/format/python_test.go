//go:build real

// Package format checks the stored format against docs/verify.py, which follows
// docs/format.md in another language. It needs python3 and zstd.
package format

import (
	"fmt"
	"math"
	"math/big"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"pgregory.net/rapid"

	"github.com/agentaudit/agentaudit/internal/analysis/query/querytest"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment/segmenttest"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/test/rig"
)

var noon = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

func runPython(t *testing.T, keyFile, store string) rig.Result {
	t.Helper()
	return rig.Run(t, exec.Command("python3", rig.Root("docs", "verify.py"), keyFile, store), "")
}

var edgeCaseStrings = rapid.Custom(func(t *rapid.T) string {
	return strings.Join(rapid.SliceOfN(rapid.OneOf(
		rapid.String(),
		rapid.Map(rapid.SliceOfN(rapid.Byte(), 1, 4), func(b []byte) string { return string(b) }),
		rapid.SampledFrom([]string{
			"\x00", "\b\f\n\r\t", "\x1b", "\x7f", "\u0085", "\u2028", "\ufeff", "\ufffd", "\uffff", "😀", "\xed\xa0\x80", `\`, `"`, "</>&",
			"seq", "prev", "when", "hash", "event", "occurred", "session_id", `, "seq": 7, "when": "`, `, "who": {`,
		}),
	), 0, 3).Draw(t, "parts"), "")
})

// edgeCaseNumbers are in notations that senders use.
var edgeCaseNumbers = rapid.OneOf(
	rapid.SampledFrom([]string{
		"-0", "-0.0", "1.0", "1E2", "0.0001", "0.00001", "9999999999999998.0", "1e16", "1e22", "1e23", "5e-324", "1e999", "1e-999",
		"1.7976931348623157e308", "9007199254740993", "9223372036854775807", "9223372036854775808", "-9223372036854775808",
	}),
	rapid.Custom(func(t *rapid.T) string {
		n := big.NewInt(rapid.Int64().Draw(t, "n"))
		return n.Lsh(n, rapid.UintRange(0, 80).Draw(t, "shift")).String()
	}),
	rapid.Map(rapid.Float64(), func(f float64) string { return strconv.FormatFloat(f, 'e', 20, 64) }),
)

func fillValue(t *rapid.T, v pcommon.Value, depth int) {
	switch kind := rapid.IntRange(0, 5+2*min(depth, 1)).Draw(t, "kind"); kind {
	case 0:
		v.SetStr(edgeCaseStrings.Draw(t, "string"))
	case 1, 2:
		number, err := jsonvalue.Parse(edgeCaseNumbers.Draw(t, "number"))
		require.NoError(t, err)
		number.Raw().CopyTo(v)
	case 3:
		v.SetDouble(math.Float64frombits(rapid.Uint64().Draw(t, "bits")))
	case 4:
		require.NoError(t, v.FromRaw(rapid.SampledFrom([]any{nil, true, false, []byte{0xff}, math.NaN(), math.Inf(-1)}).Draw(t, "other")))
	case 5:
		v.SetDouble(rapid.Float64Range(-1e17, 1e17).Draw(t, "float"))
	case 6:
		for list, n := v.SetEmptySlice(), rapid.IntRange(0, 4).Draw(t, "items"); list.Len() < n; {
			fillValue(t, list.AppendEmpty(), depth-1)
		}
	case 7:
		fillObject(t, v.SetEmptyMap(), depth-1)
	}
}

func fillObject(t *rapid.T, object pcommon.Map, depth int) {
	for _, key := range rapid.SliceOfN(edgeCaseStrings, 0, 8).Draw(t, "keys") {
		fillValue(t, object.PutEmpty(key), depth)
	}
}

var edgeCaseRecords = rapid.Custom(func(t *rapid.T) record.Record {
	_, list := record.NewBatch()
	r := record.Add(list, "agent."+edgeCaseStrings.Draw(t, "event"))
	fillObject(t, r.Body().Map(), 3)
	fillObject(t, r.Attributes(), 0)
	r.SetSession(edgeCaseStrings.Draw(t, "session"))
	r.Object(record.Where).PutStr("cwd", edgeCaseStrings.Draw(t, "cwd"))
	r.SetOccurred(time.Unix(0, rapid.Int64().Draw(t, "occurred")))
	return r
})

func TestPythonEncodesEdgeCasesIdentically(t *testing.T) {
	s := querytest.New(t, t.TempDir())
	c := s.NewChain("desk", noon)
	const records = 3000
	for seed := 0; c.State.Size < records; seed++ {
		// A few have attributes that the chain rejects.
		if e, _ := record.Encode(nil, edgeCaseRecords.Example(seed)); e.Validate() == nil {
			c.Link(e)
			c.Now = c.Now.Add(time.Duration(seed) * time.Microsecond)
		}
		if seed%257 == 256 {
			s.Seal(c)
		}
	}
	s.Seal(c)
	require.Equal(t, rig.Result{Stdout: fmt.Sprintf("OK: %d records in 1 chains\n", records)}, runPython(t, s.KeyFile, s.Dir))
}

func TestPythonDetectsTampering(t *testing.T) {
	type scene struct {
		*querytest.Store
		old, rotated *segmenttest.Chain
		paths        []string
	}
	add := func(c *segmenttest.Chain) *segmenttest.Chain {
		c.AddJSON(`{"event": "agent.session_start", "what": {"session_id": "s"}}`)
		return c
	}
	for name, tc := range map[string]struct {
		tamper func(scene)
		want   string
	}{
		"nothing":         {func(scene) {}, "OK: 8 records in 2 chains"},
		"a changed body":  {func(s scene) { s.Corrupt(s.paths[1]) }, "the body was changed"},
		"a hole":          {func(s scene) { os.Remove(s.paths[1]) }, "expected the segment that starts at seq 2"},
		"a cut end":       {func(s scene) { os.Remove(s.paths[2]) }, "its predecessor is missing"},
		"a removed chain": {func(s scene) { os.RemoveAll(filepath.Dir(s.paths[0])) }, "its predecessor is missing"},
		"a clone":         {func(s scene) { s.Seal(s.old.Next(noon.Add(time.Minute))) }, "cited twice"},
		"a new key":       {func(s scene) { s.Seal(segmenttest.New("desk", noon)) }, "is not trusted"},
		"a changed header": {func(s scene) {
			data, _ := os.ReadFile(s.paths[0])
			require.NoError(t, os.WriteFile(s.paths[0], []byte(strings.Replace(string(data), "T12:", "T11:", 1)), 0o600))
		}, "bad signature"},
		"a signed edit": {func(s scene) {
			add(s.rotated)
			s.rotated.Lines = []byte(strings.Replace(string(s.rotated.Lines), `"s"`, `"t"`, 1))
			s.Seal(s.rotated)
		}, "seq 2 does not match its hash"},
	} {
		t.Run(name, func(t *testing.T) {
			s := scene{Store: querytest.New(t, t.TempDir())}
			s.old = s.NewChain("desk", noon)
			s.paths = append(s.paths, s.Seal(add(s.old)), s.Seal(add(s.old)))
			s.rotated = add(s.old).Rotate(noon.Add(time.Hour))
			s.paths = append(s.paths, s.Seal(s.old), s.Seal(add(s.rotated)))
			tc.tamper(s)
			out := runPython(t, s.KeyFile, s.Dir)
			require.Contains(t, out.Stdout, tc.want, out.Stderr)
			require.Equal(t, name == "nothing", out.Exit == 0)
		})
	}
}

func TestPythonVerifiesTheVersion1Store(t *testing.T) {
	out := runPython(t, rig.Root("testdata", "v1", "trusted.keys"), rig.Root("testdata", "v1", "store"))
	require.Equal(t, rig.Result{Stdout: "OK: 29 records in 4 chains\n"}, out)
}
