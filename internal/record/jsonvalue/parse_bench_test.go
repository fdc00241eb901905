package jsonvalue

import (
	"encoding/json/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
)

// BenchmarkParse compares the hand-written parser with the standard library's, each
// from JSON text to the Collector's values.
func BenchmarkParse(b *testing.B) {
	for name, content := range map[string]string{"small": "git status", "large": strings.Repeat("\tlog(\"line\")\n", 50_000)} {
		text := `{"session_id": "s1", "cwd": "/home/dev", "tool_name": "Write", "tool_input": {"content": ` + strconv.Quote(content) + `, "mode": 420}}`
		b.Run(name+"/Parse", func(b *testing.B) {
			var err error
			for b.Loop() {
				_, err = Parse(text)
			}
			require.NoError(b, err)
		})
		b.Run(name+"/standard", func(b *testing.B) {
			var err error
			for b.Loop() {
				var v any
				if err = json.Unmarshal(Bytes(text), &v); err == nil {
					err = pcommon.NewValueEmpty().FromRaw(v)
				}
			}
			require.NoError(b, err)
		})
	}
}
