package timeline

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/analysis/query/querytest"
)

func TestBuildEmitsEachStepOnceAtBufferLimit(t *testing.T) {
	const calls, files = 30, 12
	s := querytest.New(t, t.TempDir())
	c := s.NewChain("a", time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC))
	add := func(event string, call int, what string) {
		c.Now = c.Now.Add(time.Second)
		c.AddJSON(fmt.Sprintf(`{"event": %q, "id": "%d", "where": {"session_id": "s"}, "what": {%s},
			"attributes": {"gen_ai.tool.call.id": "%d", "gen_ai.tool.name": "close"}}`, event, c.State.Size, what, call))
	}
	for call := range calls {
		add("agent.before_tool_use", call, "")
		add("gateway.before_request_forwarding", call, "")
		for isFileEvent := range files {
			add("host.before_file_modification", call, fmt.Sprintf(`"file_path": "/%d"`, isFileEvent))
		}
		add("agent.after_tool_use", call, "")
	}
	s.Seal(c)
	rd := query.NewReader(s.Open())
	session, _, err := FindSession(t.Context(), rd, "s", "")
	require.NoError(t, err)

	for _, limit := range []int{1, 5, 40, 100, maxSteps} {
		rootCount, seen := 0, map[uint64]bool{}
		var count func(*Step)
		count = func(step *Step) {
			require.False(t, seen[step.Seq], "step emitted twice")
			seen[step.Seq] = true
			for _, child := range step.Steps {
				count(child)
			}
		}
		b := &builder{session: session, limit: limit}
		b.yield = func(step *Step) error {
			require.LessOrEqual(t, b.bufferedCount, limit+1)
			rootCount++
			count(step)
			return nil
		}
		_, err := b.build(t.Context(), rd)
		require.NoError(t, err)
		require.Len(t, seen, calls*(files+2), "limit %d", limit)
		if limit >= 100 {
			require.Equal(t, calls, rootCount)
		}
	}
}
