package condition_test

import (
	"context"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/agentaudit/agentaudit/internal/pipeline/condition"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
)

func TestAPatternMatchesWhatItsRegexpDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	joinRandom := func(pieces ...string) (text string) {
		for range random.IntN(7) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	matched := 0
	for range 10_000 {
		p, err := condition.CompilePattern(joinRandom("k", "s", "S", "ks", "i", "é", "\ufffd", "(?i)", "(?-i)", "|", "(k|sS)", "(é|)", "(ks)", "[sS]", "*", "+", "?", "{0,2}", "{2}", `\b`, "^", "."))
		for i := 0; err == nil && i < 20; i++ {
			text := joinRandom("k", "K", "\u212a", "s", "S", "ſ", "İ", "ı", "i", "é", "É", "\xff", " ")
			if got := p.MatchString(text); got != p.Regexp.MatchString(text) {
				t.Fatalf("%q on %q: %v", p, text, got)
			} else if got {
				matched++
			}
		}
	}
	require.Greater(t, matched, 10_000)
}

func TestIsMatch(t *testing.T) {
	r := record.Add(plog.NewLogRecordSlice(), schema.BeforeCommandExecution)
	r.What().PutStr("command", "git push")
	s := condition.NewSubject(r)
	defer s.Close()
	for text, want := range map[string]bool{
		`IsMatch(log.body["command"], "\\bpush$")`: true, `IsMatch(body["command"], "pull")`: false, `IsMatch(body["cwd"], "")`: false,
		`IsMatch("a git push", body["command"])`: true, `IsMatch(body, "command.:.git")`: true,
	} {
		c, err := condition.Parse(text)
		require.NoError(t, err)
		matches, err := c.Evaluate(context.Background(), s)
		require.NoError(t, err)
		require.Equal(t, want, matches, text)
	}
	_, err := condition.Parse(`IsMatch(log.body["command"], "(")`)
	require.ErrorContains(t, err, "missing closing )")
}
