package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/test/rig"
)

func listJournalFiles(t *testing.T, c *rig.Collector, pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(c.Home, "journal", pattern))
	require.NoError(t, err)
	return paths
}

func TestJournalLossIsRecordedAndFailsVerify(t *testing.T) {
	t.Parallel()
	truncate := func(path string) error { return os.Truncate(path, 0) }
	for name, tc := range map[string]struct {
		pattern string
		damage  func(path string) error
	}{
		"all truncated":     {"*", truncate},
		"slots truncated":   {"slot-*", truncate},
		"slots zeroed":      {"slot-*", func(path string) error { return os.WriteFile(path, make([]byte, 1<<18), 0o600) }},
		"slots deleted":     {"slot-*", os.Remove},
		"directory removed": {".", os.RemoveAll},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := rig.StartCollector(t, "local.yaml", "processors: {hashchain: {seal_after: 10m}}")
			requireAccepted(t, c, "stored")
			c.Stop()
			c.Start()
			requireAccepted(t, c, "lost")
			c.Kill()
			for _, path := range listJournalFiles(t, c, tc.pattern) {
				require.NoError(t, tc.damage(path))
			}
			c.Start()
			records := c.Records()
			require.Equal(t, []string{"stored"}, records.WithEvent("agent.").Texts("where", "session_id"))
			require.Equal(t, []string{"journal_damaged"}, records.WithEvent("collector.gap").Texts("what", "cause"))

			out := c.Agentaudit("verify", "--json")
			require.Equal(t, 1, out.Exit, out.Stdout+out.Stderr)
			report, err := jsonvalue.Parse(out.Stdout)
			require.NoError(t, err)
			findings := report.Get("findings")
			require.Equal(t, 1, findings.Len(), out.Stdout)
			require.Equal(t, "lost", findings.At(0).Get("kind").Str())
			out = c.Agentaudit("verify", "--accept", findings.At(0).Get("id").Str())
			require.Zero(t, out.Exit, out.Stdout+out.Stderr)
		})
	}
}
