package query

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

// FuzzRecord checks that no input panics, and that Object agrees with encoding/json on stored JSON.
func FuzzRecord(f *testing.F) {
	for _, seed := range []string{
		`{"event": "agent.before_tool_use", "missing": ["a", "b"], "seq": 3, "what": {"tool_input": {"a\"": ["}", {"b": null}]}}}`,
		`{"where": {"cwd": "\\", "session_id": "\", \"x\": \"y"}, "who": {"actor_chain": ["a, b", "\\\"]"]}}`,
		`{"a": 1e-5, "é\n": "\u2028", "": []}`, `{"what": {"a`, `{"`, `{"a": "\`, `{"missing": [`, `[`, ``,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r := Parse("", text)
		DescribeRecord(r)
		r.Identity()
		r.containsPlaintext("a")

		v, err := jsonvalue.Parse(text)
		if err != nil || !v.IsObject() {
			return
		}
		stored := string(jsonvalue.Append(nil, v.Raw()))
		var members map[string]jsontext.Value
		require.NoError(t, json.Unmarshal([]byte(stored), &members))
		for key, member := range members {
			require.Equal(t, string(member), Object(stored).Raw(key))
			var decoded any
			if json.Unmarshal(member, &decoded) != nil {
				continue // A number is out of range.
			}
			switch decoded := decoded.(type) {
			case string:
				require.Equal(t, decoded, Object(stored).Text(key))
			case []any:
				require.Len(t, Object(stored).Texts(key), len(decoded))
			}
		}
	})
}

// BenchmarkScanMembers justifies Object's scanner, which a full scan runs on every record.
func BenchmarkScanMembers(b *testing.B) {
	digest := `"hmac:0123abcd:` + strings.Repeat("0f", 16) + `"`
	line := `{"attributes": {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.id": "toolu_01A", "gen_ai.tool.name": "Bash"}, ` +
		`"event": "agent.before_tool_use", "hash": "` + strings.Repeat("ab", 32) + `", "id": "4f1c", "seq": 1042, "source": "claude-code", ` +
		`"via": {"receiver": "agent_hook", "sender": "alice"}, "what": {"tool_input": {"command": ` + digest + `, "description": ` + digest + `}}, ` +
		`"when": "2027-01-02T12:00:00.000000Z", "where": {"cwd": "/srv/app", "host": "desk", "session_id": "60f7"}, ` +
		`"who": {"actor": "claude-code", "assurance": "os", "mode": "local", "on_behalf_of": "alice"}}`
	b.Run("Object", func(b *testing.B) {
		var size int
		for b.Loop() {
			for _, raw := range Object(line).Members {
				size += len(raw)
			}
		}
		require.Positive(b, size)
	})
	b.Run("jsontext", func(b *testing.B) {
		var decoder jsontext.Decoder
		var input strings.Reader
		for b.Loop() {
			input.Reset(line)
			decoder.Reset(&input, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
			_, err := decoder.ReadToken()
			for err == nil && decoder.PeekKind() != '}' {
				_, err = decoder.ReadValue()
			}
			if err != nil {
				b.Fatal(err)
			}
		}
	})
}
