//go:build real && linux

package readers

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/demo/tickets"
	"github.com/agentaudit/agentaudit/test/rig"
)

func TestTicketsScenario(t *testing.T) {
	c := rig.NewCollector(t)
	tickets.Play(t, c)

	t.Run("DuckDB answers as the manual says", func(t *testing.T) {
		manual, err := os.ReadFile(rig.Root("docs", "investigate.md"))
		require.NoError(t, err)
		example := regexp.MustCompile("(?s)```sql\n(.*?)```\n+```\n(.*?)```").FindStringSubmatch(string(manual))
		require.NotNil(t, example)
		duckdb := exec.Command(rig.Tool(t, "duckdb", "duckdb"), "-markdown")
		duckdb.Dir, duckdb.Env = c.Home, c.Env
		require.Equal(t, rig.Result{Stdout: example[2]}, rig.Run(t, duckdb, example[1]))
	})

	t.Run("a bucket gives the same answers as a directory", func(t *testing.T) {
		server, bucket := rig.StartSeaweedFS(t), "evidence"
		server.Bucket(bucket)
		put := func(path string, data []byte) {
			key := "audit" + strings.TrimPrefix(path, c.Store())
			_, err := server.Client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: &bucket, Key: &key, Body: bytes.NewReader(data)})
			require.NoError(t, err)
		}
		segments, err := filepath.Glob(filepath.Join(c.Store(), "*", "*", "*.zst"))
		require.NoError(t, err)
		for _, path := range segments {
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			put(path, data)
		}
		c.Env = append(c.Env, server.Env()...)
		const store = "--store=s3://evidence/audit"
		for _, args := range [][]string{{"log", "--json"}, {"log", "--value", tickets.Ticket}, {"show"}, {"show", "60f7"}, {"coverage"}} {
			local := c.Agentaudit(args...)
			require.Contains(t, local.Stdout, tickets.User)
			require.Equal(t, local, c.Agentaudit(append(args, store)...))
		}

		put(segments[0], []byte("forged"))
		shadowed := c.Agentaudit("show", "60f7", store)
		require.Equal(t, 1, shadowed.Exit)
		require.Equal(t, c.Agentaudit("show", "60f7").Stdout, shadowed.Stdout)
		require.Contains(t, shadowed.Stderr, "the original survived")
	})
}
