package condition

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/record"
)

func FuzzSearchEqualsTheConditionOnPlaintext(f *testing.F) {
	for _, seed := range []string{
		`not (body["tool_name"] == "a or b" or false) and not IsMatch(body["tool_name"], "[(]")`,
		`(1 + 2) * 3 == 9 and (Len(log.attributes) > 1 or nil != log.body["cwd"])`,
		`((true)) and not false or attributes["team"] == "x"`,
	} {
		f.Add(seed)
	}
	_, list := record.NewBatch()
	r := record.Add(list, "agent.before_tool_use")
	r.What().PutStr("tool_name", "Read")
	f.Fuzz(func(t *testing.T, text string) {
		c, err := Parse(text)
		if err != nil || text == "" {
			return
		}
		search, err := ParseSearch(text)
		if err != nil {
			require.ErrorContains(t, err, "use one of")
			return
		}
		subject := NewSubject(r)
		defer subject.Close()
		if expected, err := c.Evaluate(t.Context(), subject); err == nil {
			verdict, err := search.Evaluate(t.Context(), r)
			require.NoError(t, err)
			require.Equal(t, Verdict{Holds: expected}, verdict)
		}
	})
}
