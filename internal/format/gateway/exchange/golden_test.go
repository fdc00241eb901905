package exchange_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/formattest"
	"github.com/agentaudit/agentaudit/internal/format/gateway/agentgateway"
	"github.com/agentaudit/agentaudit/internal/format/gateway/envoy"
	"github.com/agentaudit/agentaudit/internal/format/gateway/kong"
	"github.com/agentaudit/agentaudit/internal/format/gateway/litellm"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
)

var gateways = []*format.Format{&agentgateway.Format, &envoy.Format, &kong.Format, &litellm.Format}

// samples returns the paths of a format's samples. Only LiteLLM's were captured;
// the others follow their vendors' docs.
func samples(t testing.TB, f *format.Format) []string {
	paths, err := filepath.Glob(filepath.Join("..", f.Name, "testdata", "*.log"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	return paths
}

func read(t testing.TB, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func TestSamplesGiveTheGoldenRecords(t *testing.T) {
	for _, f := range gateways {
		for _, path := range samples(t, f) {
			t.Run(f.Name+"/"+filepath.Base(path), func(t *testing.T) {
				for r := range record.All(formattest.CheckGolden(t, f, path, strings.TrimSuffix(path, ".log")+".golden")) {
					require.NotEqual(t, schema.Gateway.Unreadable(), r.EventName())
				}
			})
		}
	}
}

func TestFilesAsWindowsSavesThemGiveTheSameRecords(t *testing.T) {
	for _, f := range gateways {
		for _, path := range samples(t, f) {
			text := read(t, path)
			want, _ := formattest.Map(t, f, text)
			got, _ := formattest.Map(t, f, "\ufeff"+strings.ReplaceAll(text, "\n", " \r\n")+"\r\n")
			require.Equal(t, string(formattest.FormatLines(want)), string(formattest.FormatLines(got)), path)
		}
	}
}

func TestContainersLogsGiveTheSameRecords(t *testing.T) {
	for _, f := range []*format.Format{&agentgateway.Format, &envoy.Format, &kong.Format} {
		for _, path := range samples(t, f) {
			var cri, docker, timed string
			for line := range strings.Lines(read(t, path)) {
				quoted, _ := json.Marshal(line)
				cri += "2026-09-14T09:30:06.280000123Z stdout F " + line
				docker += `{"log":` + string(quoted) + `,"stream":"stdout"}` + "\n"
				timed += "2026-09-14T11:30:06.280000123+02:00 " + line
			}
			want, _ := formattest.Map(t, f, read(t, path))
			for _, text := range []string{cri, docker, timed} {
				got, _ := formattest.Map(t, f, text)
				require.Equal(t, string(formattest.FormatLines(want)), string(formattest.FormatLines(got)), path)
			}
		}
	}
}

func TestOnlyAGatewaysOwnMessagesAreOther(t *testing.T) {
	const entry = "2026-09-14T09:30:03Z\tinfo\trequest route=r protocol=http duration=1ms"
	require.Equal(t, "gateway.unreadable", mapped(&agentgateway.Format, "2026-09-14T09:30:03Z node-7 agentgateway: "+entry, nil)[0].EventName())
	require.Equal(t, "main", mapped(&envoy.Format, "[2026-09-14 09:30:03.141][1][warning][main] caught SIGTERM", nil)[0].Claim("native_event").Str())
}

func TestAnotherGatewaysLogIsUnreadable(t *testing.T) {
	for _, f := range gateways {
		for _, other := range gateways {
			for _, path := range samples(t, other) {
				logs, arrival := formattest.Map(t, f, read(t, path))
				if f != other {
					require.Len(t, arrival.Unreadable, logs.LogRecordCount(), "%s as %s", path, f.Name)
				}
			}
		}
	}
}

func FuzzGatewayLogsGiveWellFormedPairs(f *testing.F) {
	for i, format := range gateways {
		for _, path := range samples(f, format) {
			for line := range strings.Lines(read(f, path)) {
				f.Add(uint8(i), line)
			}
		}
	}
	f.Fuzz(func(t *testing.T, i uint8, text string) {
		logs, arrival := formattest.Map(t, gateways[int(i)%len(gateways)], text)
		for _, problem := range arrival.Unreadable {
			require.NotContains(t, problem.Cause.Error(), "a bug in agentaudit")
		}
		open := map[string]int{}
		for r := range record.All(logs) {
			switch id := r.Claim("request_id").Text(); r.EventName() {
			case schema.BeforeRequestForwarding:
				open[id]++
			case schema.BeforeResponseForwarding:
				open[id]--
			}
			require.Contains(t, []string{"", "allow", "deny", "mask", "reject"}, r.Claim("action").Text())
			seconds, _ := r.Claim("duration").Float()
			require.GreaterOrEqual(t, seconds, 0.0)
		}
		for id, unanswered := range open {
			require.Zero(t, unanswered, id)
		}
		for line := range bytes.Lines(formattest.FormatLines(logs)) {
			require.True(t, json.Valid(line), "%s", line)
		}
	})
}
