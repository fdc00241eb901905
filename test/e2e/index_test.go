package e2e

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/analysis/query/querytest"
	"github.com/agentaudit/agentaudit/test/rig"
)

func TestForgedHeaderCacheDoesNotAffectOtherUsersOrStrictChecks(t *testing.T) {
	suspect := rig.NewCollector(t)
	require.NoError(t, os.MkdirAll(suspect.Home, 0o700))
	s := querytest.New(t, suspect.Home)
	c := s.NewChain("desk", listingStart)
	for i := range 40 {
		c.Now = c.Now.Add(time.Second)
		c.AddJSON(fmt.Sprintf(`{"event": "agent.session_start", "source": "codex", "where": {"session_id": "session-%02d"}, "who": {"mode": "impersonation"}}`, i))
		s.Seal(c)
	}
	// The collector's account has AGENTAUDIT_HOME for its own state directory.
	account := t.TempDir()
	require.NoError(t, os.Symlink(suspect.Home, filepath.Join(account, "agentaudit")))
	investigator := *suspect
	suspect.Env = append(suspect.Env[:len(suspect.Env):len(suspect.Env)], "XDG_STATE_HOME="+account)
	require.Contains(t, requireExitStatus(t, suspect, 0, "log", "--session", "session-20"), "session_start")

	files, err := filepath.Glob(filepath.Join(suspect.Home, "index", "*", "*"))
	require.NoError(t, err)
	require.Len(t, files, 1)
	index, err := os.ReadFile(files[0])
	require.NoError(t, err)
	index = bytes.ReplaceAll(index, []byte("session-20"), []byte("session-99"))
	for rest := index; len(rest) > 0; {
		end := 8 + binary.BigEndian.Uint32(rest)
		binary.BigEndian.PutUint32(rest[4:], crc32.ChecksumIEEE(rest[8:end]))
		rest = rest[end:]
	}
	require.NoError(t, os.WriteFile(files[0], index, 0o600))

	require.Empty(t, suspect.Agentaudit("log", "--session", "session-20").Stdout, "the forgery must work where it is read")
	require.Contains(t, requireExitStatus(t, suspect, 1, "coverage", "--strict", "--session", "session-20"), "named no actor (1)")
	require.Contains(t, requireExitStatus(t, &investigator, 0, "log", "--session", "session-20"), "session_start")
}
