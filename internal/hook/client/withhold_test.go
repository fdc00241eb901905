package client

import (
	"encoding/json/jsontext"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/schema"
)

func newGuardedTransport(events string) Transport {
	return func(r *Request, _ time.Duration) (int, []byte, error) {
		r.Guarded = events
		return 200, []byte("{}"), nil
	}
}

func TestGuardedResultIsWithheldDuringOutage(t *testing.T) {
	const payload = `{"tool_name":"MCP:t","tool_response":{"stdout":"SECRET"}}`
	unavailable := newFixedTransport(503, "")
	for _, a := range catalog.All {
		for _, e := range a.RegisteredEvents() {
			if e.Responses.Withhold == "" {
				continue
			}
			home := t.TempDir()
			require.Equal(t, "{}", runHook(unavailable, home, payload, a.Name, e.Name).stdout, "no event is guarded yet")
			runHook(newGuardedTransport(e.Draft), home, "{}", a.Name, e.Name)
			require.Equal(t, "{}", runHook(unavailable, home, payload, a.Name, e.Name, "--fail-open").stdout)
			out := runHook(unavailable, home, payload, a.Name, e.Name)
			require.Zero(t, out.exit)
			require.True(t, jsontext.Value(out.stdout).IsValid(), out.stdout)
			require.Contains(t, out.stdout, withheldNotice, "%s %s", a.Name, e.Name)
			require.NotContains(t, out.stdout, "SECRET")
		}
	}
}

func TestGuardedEventsFollowLatestResponse(t *testing.T) {
	home := t.TempDir()
	for _, events := range []string{schema.AfterToolUse, "", schema.AfterModelResponse} {
		runHook(newGuardedTransport(events), home, "{}", "codex", "PreToolUse")
		require.Equal(t, events != schema.AfterToolUse, runHook(newFixedTransport(503, ""), home, "{}", "codex", "PostToolUse").stdout == "{}")
	}
}

func TestBlankMemberKeepsStructure(t *testing.T) {
	for payload, expected := range map[string]string{
		`{"r":"a"}`: `"-"`,
		`{"x":{"r":1},"y":"r","r":{"out":"a\",}","err":"","n":[1,"b",{"type":"text"}],"type":["c"]},"z":2}`: `{"out":"-","err":"","n":[1,"-",{"type":"text"}],"type":["-"]}`,
		`{"r":{"out":"cut`: "", `{"r":{"n":1`: "", `{"x":1}`: "",
	} {
		require.Equal(t, expected, blankMember([]byte(payload), "r"), payload)
	}
}
