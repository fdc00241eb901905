//go:build real && linux

package overload

import (
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/schema"
	"github.com/agentaudit/agentaudit/test/rig"
)

func TestABacklogOfLongLinesIsTailedWithin512MB(t *testing.T) {
	const files, lines = 3, 25
	dir, body := t.TempDir(), strings.Repeat("x", 10<<20)
	var expected []string
	for n := range files {
		file, err := os.Create(filepath.Join(dir, fmt.Sprint(n, ".gz")))
		require.NoError(t, err)
		w, _ := gzip.NewWriterLevel(file, gzip.BestSpeed)
		for line := range lines {
			expected = append(expected, fmt.Sprint(n, "-", line))
			fmt.Fprintf(w, `{"x-request-id":%q,"response_code":200,"request_body":"%s"}`+"\n", expected[len(expected)-1], body)
		}
		require.NoError(t, w.Close())
		require.NoError(t, file.Close())
	}
	g := rig.StartGateways(t, "processors: {hashchain: {seal_after: 100ms}}",
		fmt.Sprintf("receivers: {gateway_log: {files: [{format: envoy, include: [%q]}]}}", dir+"/*"))
	var stored []string
	rig.WaitUntil(t, "every line", func() bool {
		time.Sleep(200 * time.Millisecond)
		stored = rig.ParseRecords(t, g.Agentaudit("log", "--json").Stdout).WithEvent(schema.BeforeResponseForwarding).Texts("what", "request_id")
		return len(stored) >= len(expected)
	})
	require.ElementsMatch(t, expected, stored)
	peak := rig.ReadMemoryMB(t, g.PID(), "VmHWM")
	t.Logf("peak memory %.0f MB", peak)
	require.Less(t, peak, 512.0)
}
