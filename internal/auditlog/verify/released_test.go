package verify_test

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/auditlog/verify"
	"github.com/agentaudit/agentaudit/internal/platform/statedir"
)

// Users save finding ids for --accept. The expected ids are the output of release 0.1.0.
func TestFindingIDsMatchRelease(t *testing.T) {
	const testdata = "../../../testdata/v1/"
	const key = "desk-7/20270104T112252.166Z-2a2ad23010b7f561/00000000000000000000.jsonl.zst"
	for expectedID, tamper := range map[string]func(s *fixture, object []byte){
		"ecc6aac1d8e529555ea1": func(s *fixture, object []byte) { s.writeObject(key, slices.Replace(object, 40, 41, 'X')) },
		"49a8a15d7dcf5538b77d": func(s *fixture, object []byte) { s.writeObject(key, object[:len(object)-9]) },
		"7efafc409bc4d36a77dc": func(s *fixture, _ []byte) { s.removeObjects(key) },
		"2fa285b6c67609f34848": func(s *fixture, _ []byte) { s.writeObject("x.zst", nil) },
	} {
		t.Setenv(statedir.EnvVar, t.TempDir())
		s := &fixture{T: t, dir: t.TempDir(), keyFile: testdata + "trusted.keys"}
		require.NoError(t, os.CopyFS(s.dir, os.DirFS(testdata+"store")))
		tamper(s, s.readObject(key))
		findings := s.verify(verify.Options{}).Findings
		require.Len(t, findings, 1)
		require.Equal(t, expectedID, findings[0].ID, findings[0].Detail)
	}
}
