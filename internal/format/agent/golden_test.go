package agent_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/formattest"
	"github.com/agentaudit/agentaudit/internal/format/registry"
	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
)

var (
	claudeCode, codex, copilot = lookupFormat("claude-code"), lookupFormat("codex"), lookupFormat("copilot")
	cursor, geminiCLI, hermes  = lookupFormat("cursor"), lookupFormat("gemini-cli"), lookupFormat("hermes")
	openClaw, qwenCode         = lookupFormat("openclaw"), lookupFormat("qwen-code")
)

func lookupFormat(name string) *format.Format {
	f, err := registry.Lookup(name)
	if err != nil {
		panic(err)
	}
	return f
}

func TestEveryAgentHasSamples(t *testing.T) {
	for _, a := range catalog.All {
		require.Contains(t, slices.Collect(maps.Values(samples)), lookupFormat(a.Name), a.Name)
	}
}

// samples names the format of each file in testdata.
var samples = map[string]*format.Format{
	"claude-code": claudeCode, "codex": codex, "copilot-cli": copilot, "copilot-cli.camel": copilot,
	"copilot-vscode.written": copilot, "cursor.written": cursor, "gemini-cli": geminiCLI,
	"hermes.written": hermes, "openclaw": openClaw, "qwen-code": qwenCode,
}

func readSample(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name+".jsonl"))
	require.NoError(t, err)
	return string(text)
}

func TestSamplesMatchGoldenFiles(t *testing.T) {
	for name, f := range samples {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join("testdata", name)
			inputs := 0
			for r := range record.All(formattest.CheckGolden(t, f, path+".jsonl", path+".golden")) {
				require.Equal(t, f.Name, r.Get(record.Source).Str())
				if r.EventName() != schema.Agent.Other() {
					require.Contains(t, f.SupportedEvents, r.EventName())
				}
				if !r.Get(record.Derived).Bool() {
					inputs++
				}
			}
			require.Equal(t, strings.Count(readSample(t, name), "\n"), inputs)
		})
	}
}

func TestSamplesCoverAllEventsAndRequiredClaims(t *testing.T) {
	complete := map[string]bool{}
	for name, f := range samples {
		logs, _ := formattest.Map(t, f, readSample(t, name))
		for r := range record.All(logs) {
			if schema.Lookup(r.EventName()).Number > 0 && !r.Get(record.Missing).IsSet() {
				complete[r.EventName()] = true
			}
		}
	}
	require.Len(t, complete, 23)
}
