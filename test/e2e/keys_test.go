package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/agentaudit/agentaudit/test/rig"
)

func TestVerifyFollowsARotationAndRejectsAnUnannouncedKey(t *testing.T) {
	t.Parallel()
	c := rig.NewCollector(t, "local.yaml", "processors: {hashchain: {collector: desk}}")
	none := c.Agentaudit("keys")
	require.Equal(t, 2, none.Exit)
	require.Contains(t, none.Stderr, "start the collector once")

	// run records one call, and returns the key that is in use.
	run := func(session string) string {
		c.Start()
		status, responseBody := c.Post("/v1/hooks/draft", formatDraftCall(session))
		require.Equal(t, http.StatusOK, status, responseBody)
		c.Stop()
		return c.Agentaudit("keys").Stdout
	}
	verify := func(key string) rig.Result { return c.Agentaudit("verify", "--key", rig.WriteFile(t, "keys", key)) }

	old := run("old")
	require.Regexp(t, `^desk\+[0-9a-f]{8}\+\S{44}\n$`, old)
	rotation := c.Agentaudit("keys", "rotate")
	require.Zero(t, rotation.Exit, rotation.Stderr)
	require.NotEqual(t, old, rotation.Stdout)
	require.Equal(t, rotation.Stdout, run("rotated"))
	require.Len(t, c.Records().WithEvent("collector.key_rotation"), 1)
	for _, key := range []string{old, rotation.Stdout} {
		out := verify(key)
		require.Zero(t, out.Exit, out.Stdout+out.Stderr)
		require.Contains(t, out.Stdout, "signed rotation")
	}

	require.NoError(t, os.Remove(filepath.Join(c.Home, "keys", "signing.key")))
	unannounced := run("unannounced")
	out := verify(old)
	require.Equal(t, 1, out.Exit)
	require.Contains(t, out.Stdout, strings.TrimSpace(unannounced)+", which is neither trusted nor reached")
}

func TestRootKeyFindsDigestsOfADerivedKey(t *testing.T) {
	t.Parallel()
	investigator := rig.NewCollector(t)
	asPowerShellSavesIt, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(requireExitStatus(t, investigator, 0, "digest-key", "root"))
	require.NoError(t, err)
	root := rig.WriteFile(t, "root.key", asPowerShellSavesIt)
	require.Contains(t, requireExitStatus(t, investigator, 2, "digest-key", "derive", root, "Desk 7"), "not a collector's name")
	key := rig.WriteFile(t, "desk-7.key", requireExitStatus(t, investigator, 0, "digest-key", "derive", root, "desk-7"))

	c := rig.StartCollector(t, "local.yaml", "processors: {hashchain: {collector: desk-7}, redact: {digest_key: '"+key+"'}}")
	c.Post("/v1/hooks/draft", `{"event": "agent.before_tool_use", "what": {"tool_name": "close_ticket", "tool_input": {"id": "T-1042"}}}`)
	c.Stop()
	require.Contains(t, requireExitStatus(t, investigator, 0, "log", "--store", c.Store(), "--value", "T-1042", "--digest-key", root), "close_ticket")
}
