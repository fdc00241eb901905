package eslogger_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/format/formattest"
	"github.com/agentaudit/agentaudit/internal/format/host/eslogger"
	"github.com/agentaudit/agentaudit/internal/format/host/hosttest"
)

// The sample follows the vendor's documentation. It was not captured.
const samplePath = "testdata/eslogger.written.jsonl"

func TestSampleMatchesGolden(t *testing.T) {
	formattest.CheckGolden(t, &eslogger.Format, samplePath, "testdata/eslogger.golden")
}

func formatEvent(number int, body string) string {
	return fmt.Sprintf(`{"global_seq_num":%d,"time":"2027-01-02T03:04:05Z","process":{"audit_token":{"pid":7}},"event":{%s}}`, number, body)
}

func TestEvents(t *testing.T) {
	for body, expected := range map[string]string{
		`"mprotect":{"address":18446744073699065857,"size":9007199254740993,"protection":5}`: "7 before_memory_protection_change 18446744073699065857 9007199254740993 5",
		`"open":{"fflag":1,"file":{"path":"\/a","path_truncated":true}}`:                     "7 before_file_access open /a (unresolved)",
		`"open":{"fflag":2,"file":{"path":"\/a"}}`:                                           "7 before_file_modification write /a",
		`"exit":{"stat":10}`: "7 process_exit SIGBUS",
		`"kextload":{}`:      "7 other kextload",
		`"open":{"fflag":1,"file":{"path":"/a"}}},"action":{"result":{"result":{"flags":0}}`: "7 before_file_access open /a blocked",
	} {
		require.Equal(t, []string{expected}, hosttest.SummarizeLines(t, &eslogger.Format, formatEvent(1, body)), body)
	}
}

func TestOnlySkippedSequenceNumbersProduceGap(t *testing.T) {
	const body, line = `"exit":{"stat":0}`, "7 process_exit 0"
	require.Equal(t, []string{line, line, "collector.gap sequence_gap 3", line, line},
		hosttest.SummarizeLines(t, &eslogger.Format, formatEvent(1, body), formatEvent(5, body), formatEvent(1, body), formatEvent(6, body)))
}

func TestEnvironmentIsOmitted(t *testing.T) {
	text := hosttest.Read(t, samplePath)
	require.Contains(t, text, "EXAMPLE_API_TOKEN")
	require.NotContains(t, hosttest.EncodeLines(t, &eslogger.Format, text), "EXAMPLE_API_TOKEN")
}

func FuzzEslogger(f *testing.F) {
	hosttest.Fuzz(f, &eslogger.Format, strings.Lines(hosttest.Read(f, samplePath)))
}
