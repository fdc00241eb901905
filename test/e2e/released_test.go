package e2e

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

func TestAStoreOfFormatVersion1StillVerifiesAndReads(t *testing.T) {
	t.Parallel()
	// A checkout loses the files' times, which say when the store received them.
	store := filepath.Join(rig.TempDir(t), "store")
	require.NoError(t, os.CopyFS(store, os.DirFS(rig.Root("testdata", "v1", "store"))))
	stored := rig.ReadStore(t, store)
	written, err := time.Parse(time.RFC3339, stored[len(stored)-1].Get("when").Str())
	require.NoError(t, err)
	segments, err := filepath.Glob(filepath.Join(store, "*", "*", "*"))
	require.NoError(t, err)
	for _, path := range segments {
		require.NoError(t, os.Chtimes(path, written, written))
	}

	auditor := rig.NewCollector(t)
	run := func(args ...string) string {
		out := auditor.Agentaudit(append(args, "--key", rig.Root("testdata", "v1", "trusted.keys"))...)
		require.Zero(t, out.Exit, out.Stdout+out.Stderr)
		return out.Stdout
	}
	require.Contains(t, run("verify", "--store", store), "29 records are intact")
	require.Contains(t, run("verify", rig.Root("testdata", "v1", "session.proof")), "60f7")

	read := rig.ParseRecords(t, run("log", "--store", store, "--json"))
	require.ElementsMatch(t, stored.Texts(), read.Texts())
	for _, event := range []string{"agent.", "gateway.", "host.", "auth.", "collector.key_rotation"} {
		require.NotEmpty(t, read.WithEvent(event), event)
	}
	denied := rig.ParseRecords(t, run("log", "--store", store, "--json", "--session", "60f7", "--decision", "deny"))
	require.Equal(t, []string{"agent.before_tool_use", "agent.before_command_execution"}, denied.Texts("event"))
}
