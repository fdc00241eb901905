package falco_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/format/formattest"
	"github.com/agentaudit/agentaudit/internal/format/host/falco"
	"github.com/agentaudit/agentaudit/internal/format/host/hosttest"
)

// The sample follows the vendor's documentation. It was not captured.
const samplePath = "testdata/falco.written.jsonl"

func TestSampleMatchesGolden(t *testing.T) {
	formattest.CheckGolden(t, &falco.Format, samplePath, "testdata/falco.golden")
}

func formatAlert(event, fields string) string {
	return `{"rule":"r","output":"PLANTED","output_fields":{"proc.pid":7,"proc.cwd":"/srv/","evt.type":"` + event + `",` + fields + `}}`
}

func TestAlerts(t *testing.T) {
	for _, c := range []struct{ line, expected string }{
		{formatAlert("mprotect", `"evt.rawarg.addr":"FFFFFFFFFF600001","evt.rawarg.length":9007199254740993,"evt.arg.prot":"PROT_NONE"`),
			"7 before_memory_protection_change 18446744073699065857 9007199254740993 0"},
		{formatAlert("unlink", `"evt.rawres":-2,"evt.arg.path":"x"`), "7 before_file_modification unlink /srv/x ENOENT"},
		{formatAlert("unlinkat", `"evt.rawres":-2,"evt.arg.name":"x"`), "7 before_file_modification unlink x ENOENT (unresolved)"},
		{formatAlert("execve", `"evt.rawres":-13,"proc.exepath":"/bin/sh","evt.arg.filename":"/x"`), "7 before_program_execution /x EACCES"},
		{formatAlert("clone", `"evt.rawres":8,"proc.ppid":1`), "7 other clone"},
		{formatAlert("clone3", `"evt.rawres":0,"thread.tid":8`), "7 other clone3"},
		{formatAlert("procexit", `"thread.tid":8`), "7 other procexit"},
		{formatAlert("procexit", `"evt.arg.ret":"0","evt.arg.sig":"SIGKILL"`), "7 process_exit SIGKILL"},
		{formatAlert("connect", `"fd.name":"ffff1->ffff2 /run/docker.sock"`), "7 before_network_operation /run/docker.sock connect"},
		{formatAlert("accept4", `"fd.cip":"::1","fd.cport":5,"fd.sip":"::1","fd.sport":80`), "7 before_network_operation [::1]:80 [::1]:5 accept"},
		{formatAlert("connect", `"fd.name":"::1:5->2001:db8::9:443"`), "7 before_network_operation [::1]:5 [2001:db8::9]:443 connect"},
		{formatAlert("accept", `"fd.name":"192.0.2.9:5->192.0.2.2:80"`), "7 before_network_operation 192.0.2.2:80 192.0.2.9:5 accept"},
		{formatAlert("listen", `"fd.name":"0.0.0.0:80"`), "7 before_network_operation 0.0.0.0:80 listen"},
		{formatAlert("sendmsg", `"fd.name":"192.0.2.9:5->192.0.2.2:53","fd.lport":53`), "7 before_network_operation 192.0.2.2:53 192.0.2.9:5 sendto"},
		{formatAlert("connect", `"fd.rip":"192.0.2.9","fd.rport":443`), "7 before_network_operation 192.0.2.9:443 connect"},
		{formatAlert("unlink", `"fs.path.name":"/proc/self/fd/16/x"`), "7 before_file_modification unlink /proc/self/fd/16/x (unresolved)"},
		{`{"event":{}}`, `unreadable 12 not a Falco alert, which has a "rule"`},
	} {
		require.Equal(t, []string{c.expected}, hosttest.SummarizeLines(t, &falco.Format, c.line), c.line)
	}
}

func TestStartTimeIsExactAndEnvironmentIsOmitted(t *testing.T) {
	encoded := hosttest.EncodeLines(t, &falco.Format, formatAlert("execve", `"proc.pid.ts":1790000000223456789,"proc.env":"A=PLANTED","evt.arg.env":"A=PLANTED"`))
	require.Contains(t, encoded, `"7:1790000000223456789"`)
	require.NotContains(t, encoded, "PLANTED")
}

func TestReencodedAlertsProduceSameRecords(t *testing.T) {
	const line = `{"rule":"r","time":"2027-01-02T03:04:05.6Z","output_fields":{"evt.type":"clone","evt.rawres":0,"proc.pid":7,"user.uid":0,"proc.ppid":1}}`
	rewritten := strings.NewReplacer("T03:04:05.6Z", " 04:04:05.6+0100", ":0,", ":0.0,", ":7,", ":7.0,").Replace(line)
	require.Equal(t, hosttest.EncodeLines(t, &falco.Format, line), hosttest.EncodeLines(t, &falco.Format, rewritten))
}

func FuzzFalco(f *testing.F) {
	hosttest.Fuzz(f, &falco.Format, strings.Lines(hosttest.Read(f, samplePath)))
}

func TestCRILogProducesSameRecords(t *testing.T) {
	text, wrapped := hosttest.Read(t, samplePath), ""
	for line := range strings.Lines(text) {
		wrapped += "2026-09-21T14:13:20.123456789Z stdout F " + line
	}
	require.Equal(t, hosttest.SummarizeLines(t, &falco.Format, text), hosttest.SummarizeLines(t, &falco.Format, wrapped))
}
