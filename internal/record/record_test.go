package record

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// storeRecord returns r as the first line of a chain, without the line break.
func storeRecord(t *testing.T, r Record) string {
	t.Helper()
	entry, _ := Encode(nil, r)
	require.NoError(t, entry.Validate())
	var state chain.State
	line := state.Link(nil, entry, chain.AppendTime(nil, time.Unix(1_800_000_000, 0)))
	return string(line[:len(line)-1])
}

func TestEncodeSortsMembersAndOmitsTransientOnes(t *testing.T) {
	_, list := NewBatch()
	r := Add(list, schema.SessionStart)
	r.Attributes().PutStr(Token, "transient")
	r.Object(Hint).PutStr(HintUser, "transient")
	r.Attributes().PutStr(Source, "codex")
	r.SetSession("s1")
	r.What().PutStr("source", "startup")
	r.SetOccurred(time.Unix(1_700_000_000, 5))
	entry, _ := Encode(nil, r)
	require.Equal(t, `{"attributes": {"gen_ai.conversation.id": "s1"}, "event": "agent.session_start", `+
		`"occurred": "2023-11-14T22:13:20.000000005Z", "source": "codex", "what": {"source": "startup"}, `+
		`"where": {"session_id": "s1"}, "who": {}}`, string(entry.Text))
}

func TestDecodeReversesEncode(t *testing.T) {
	_, list := NewBatch()
	r := Add(list, schema.BeforeToolUse)
	r.SetSession("s1")
	r.SetOccurred(time.Unix(1_700_000_000, 5))
	r.Object(Decision).PutStr("action", "deny")
	r.What().Object("tool_input").PutDouble("price", 19.9)
	line := storeRecord(t, r)

	decoded, err := Decode(list, line)
	require.NoError(t, err)
	require.Equal(t, "deny", decoded.Get(Decision, "action").Str())
	require.Equal(t, "0", decoded.Get(Seq).Text())
	require.EqualValues(t, 1_800_000_000, decoded.ObservedTimestamp().AsTime().Unix())
	require.Equal(t, line, storeRecord(t, decoded))
}

func TestDecodeRejectsNonObjects(t *testing.T) {
	_, list := NewBatch()
	for line, expected := range map[string]string{"[]": "not a JSON object", `{"a": x}`: "invalid JSON at byte 6"} {
		_, err := Decode(list, line)
		require.ErrorContains(t, err, expected)
	}
	require.Zero(t, list.Len())
}

func TestSetOccurredIgnoresUnrepresentableTimes(t *testing.T) {
	_, list := NewBatch()
	for _, year := range []int{1, 1969, 2300} {
		r := Add(list, schema.SessionStart)
		r.SetOccurred(time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC))
		require.Zero(t, r.Occurred(), year)
	}
}
