package tetragon_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/format/formattest"
	"github.com/agentaudit/agentaudit/internal/format/host/hosttest"
	"github.com/agentaudit/agentaudit/internal/format/host/tetragon"
)

// The sample follows the vendor's documentation. It was not captured.
const samplePath = "testdata/tetragon.written.jsonl"

func TestSampleMatchesGolden(t *testing.T) {
	formattest.CheckGolden(t, &tetragon.Format, samplePath, "testdata/tetragon.golden")
}

func formatKprobe(function, rest string) string {
	return `{"process_kprobe":{"process":{"pid":7},"function_name":"` + function + `",` + rest + `}}`
}

func TestEvents(t *testing.T) {
	for line, expected := range map[string]string{
		formatKprobe("__arm64_sys_mprotect", `"args":[{"size_arg":"18446744073699065857"},{"size_arg":"9007199254740993"},{"int_arg":4}]`): "7 before_memory_protection_change 18446744073699065857 9007199254740993 4",
		formatKprobe("security_file_open", `"args":[{"file_arg":{"path":"/a/b","flags":"unresolvedPathComponents"}}]`):                     "7 before_file_access open /a/b (unresolved)",
		formatKprobe("security_file_open", `"args":[{"file_arg":{"path":"/a"}}],"return":{"int_arg":-13}`):                                 "7 before_file_access open /a EACCES",
		formatKprobe("security_path_unlink", `"args":[{"path_arg":{"path":"/mnt/d"}},{"path_arg":{"path":"/d/x"}}]`):                       "7 before_file_modification unlink /mnt/d/x",
		formatKprobe("security_path_unlink", `"args":[{"path_arg":{"path":"/mnt/d"}}]`):                                                    "7 before_file_modification unlink (unresolved)",
		formatKprobe("vfs_write", `"args":[{"file_arg":{"path":"/a"}}],"return":{"int_arg":6}`):                                            "7 after_file_operation write /a",
		formatKprobe("security_ptrace_access_check", `"args":[{"uint_arg":18}]`):                                                           "7 before_process_access ptrace",
		formatKprobe("__x64_sys_kill", `"args":[{"int_arg":8},{"int_arg":9}]`):                                                             "7 before_process_access 8 kill SIGKILL",
		formatKprobe("commit_creds", `"args":[]`):                                                                                          "7 other commit_creds",
		`{"process_exec":{"process":{"pid":7,"binary":"/x","flags":"procFS clone"}}}`:                                                      "7 before_program_execution /x",
		`{"process_throttle":{"type":"THROTTLE_START"}}`:                                                                                   "collector.gap throttled",
		`{"rate_limit_info":{"number_of_dropped_process_events":"9007199254740993"}}`:                                                      "collector.gap rate_limit 9007199254740993",
		`{"rule":"x"}`: `unreadable 12 not a Tetragon event, which has a member such as "process_exec"`,
	} {
		require.Equal(t, []string{expected}, hosttest.SummarizeLines(t, &tetragon.Format, line), line)
	}
}

func TestExecKeepsStartTimeAndOmitsEnvironment(t *testing.T) {
	encoded := hosttest.EncodeLines(t, &tetragon.Format, `{"process_exec":{"process":{"pid":7,"binary":"/x","start_time":"2027-01-02T03:04:05Z",`+
		`"environment_variables":[{"Key":"TOKEN","Value":"PLANTED"}]}}}`)
	require.Contains(t, encoded, `"occurred": "2027-01-02T03:04:05.000000000Z"`)
	require.NotContains(t, encoded, "PLANTED")
}

func FuzzTetragon(f *testing.F) {
	hosttest.Fuzz(f, &tetragon.Format, strings.Lines(hosttest.Read(f, samplePath)))
}

func TestCRILogProducesSameRecords(t *testing.T) {
	text, wrapped := hosttest.Read(t, samplePath), ""
	for line := range strings.Lines(text) {
		wrapped += "2026-09-21T14:13:20.123456789Z stdout F " + line
	}
	require.Equal(t, hosttest.SummarizeLines(t, &tetragon.Format, text), hosttest.SummarizeLines(t, &tetragon.Format, wrapped))
}
