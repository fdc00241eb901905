package auditd_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/format/formattest"
	"github.com/agentaudit/agentaudit/internal/format/host/auditd"
	"github.com/agentaudit/agentaudit/internal/format/host/hostevent"
	"github.com/agentaudit/agentaudit/internal/format/host/hosttest"
	"github.com/agentaudit/agentaudit/internal/record"
)

// readSample returns the log that auditd 3.0.9 wrote while a program performed the actions in actions.txt.
func readSample(t testing.TB) string { return hosttest.Read(t, "testdata/auditd.log") }

// formatModification returns the two record summaries of a successful file modification.
func formatModification(pid int, operation string) string {
	return fmt.Sprintf("%d before_file_modification %s\n%[1]d after_file_operation %[2]s\n", pid, operation)
}

func formatFileWrite(name string) string {
	return formatModification(103, "write "+name) + formatModification(103, "write "+name+" (inferred)")
}

func formatExecution(pid int, program, args string, status int) string {
	return fmt.Sprintf("%d process_creation 103\n%[1]d before_program_execution %s %s\n%[1]d process_exit %[4]d\n", pid, program, args, status)
}

func formatNetworkOperations(operations ...string) (lines string) {
	for _, operation := range operations {
		lines += "103 before_network_operation " + operation + "\n"
	}
	return lines
}

// buildExpectedRecords returns the record summaries for each line of actions.txt. ~ is the program's working
// directory.
func buildExpectedRecords() map[string]string {
	longArgument, manyArguments := make([]byte, 20000), make([]string, 700)
	for i := range longArgument {
		if longArgument[i] = 'a' + byte(i%26); i%11 == 10 {
			longArgument[i] = ' '
		}
	}
	for i := range manyArguments {
		manyArguments[i] = fmt.Sprintf(`"f%04d.go"`, i+1)
	}
	return map[string]string{
		"create+write 7 oddly named files in cwd": formatFileWrite("~/notes.txt") + formatFileWrite("~/my report.txt") + formatFileWrite("~/résumé-日本語.md") +
			formatFileWrite(`~/quo"te.txt`) + formatFileWrite("~/line\nbreak") + formatFileWrite("~/bad-%FF%FE.bin (escaped)") + formatFileWrite("~/CAFE"),
		"open+read my report.txt":                  "103 before_file_access open ~/my report.txt\n103 before_file_access read ~/my report.txt (inferred)\n",
		"open /etc/restricted.conf errno=13":       "103 before_file_access open /etc/restricted.conf EACCES\n",
		"open missing errno=2":                     "103 before_file_access open ~/missing.txt ENOENT\n",
		"openat dirfd create sub dir/inner.txt":    "103 before_file_access open ~/sub dir\n" + formatModification(103, "write ~/sub dir/inner.txt"),
		"openat2 notes.txt flags=2":                "103 before_file_access open ~/notes.txt\n" + formatModification(103, "write ~/notes.txt"),
		"open via symlink to notes.txt":            "103 before_file_access open ~/link\n",
		"rename my report.txt -> final report.txt": formatModification(103, "rename ~/my report.txt ~/final report.txt"),
		"rename over existing CAFE -> notes.txt":   formatModification(103, "rename ~/CAFE ~/notes.txt"),
		"renameat2 dirfd -> moved.txt":             formatModification(103, "rename ~/sub dir/inner.txt ~/moved.txt"),
		"rename absent -> other errno=2":           "103 before_file_modification rename ENOENT (unresolved)\n",
		"unlink résumé-日本語.md":                     formatModification(103, "unlink ~/résumé-日本語.md"),
		"create then unlinkat dirfd t.tmp":         formatModification(103, "write ~/sub dir/t.tmp") + formatModification(103, "unlink ~/sub dir/t.tmp"),
		"truncate notes.txt":                       formatModification(103, "truncate ~/notes.txt"),
		"unlink /etc/restricted.conf errno=13":     "103 before_file_modification unlink /etc/restricted.conf EACCES\n",
		"bind+connect+accept 127.0.0.1:8443":       formatNetworkOperations("127.0.0.1:8443 bind", "127.0.0.1:8443 connect", "127.0.0.1:48148 accept"),
		"nonblocking connect errno=115":            formatNetworkOperations("127.0.0.1:8443 connect in_progress"),
		"bind+connect [::1]:9090":                  formatNetworkOperations("[::1]:9090 bind", "[::1]:9090 connect"),
		"bind+sendto udp port 5353":                formatNetworkOperations("127.0.0.1:5353 bind", "127.0.0.1:5353 sendto"),
		"bind+connect unix path, then abstract":    formatNetworkOperations("/tmp/tool.sock bind", "/tmp/tool.sock connect", "@agentbus bind", "@agentbus connect"),
		"mprotect 0x7f8c027e0000 8192 5":           fmt.Sprintf("103 before_memory_protection_change %d 8192 5\n", 0x7f8c027e0000),
		"fork, ptrace, process_vm_readv, SIGKILL child=104": "104 process_creation 103\n103 before_process_access 104 ptrace\n" +
			"103 before_process_access 104 process_vm_readv\n103 before_process_access 104 ptrace\n103 before_process_access 104 kill SIGKILL\n",
		"one thread (not a process) creates a file": "103 other clone3\n" + formatFileWrite("~/from-thread.txt"),
		"clone3 child=106 exit 7":                   "103 other clone3\n106 process_creation 103\n106 process_exit 7\n",
		// The parent's vfork returns, and is logged, after the child's exec.
		"vfork child=107 exec /usr/bin/true":             "107 before_program_execution /usr/bin/true [\"true\"]\n107 process_creation 103\n107 process_exit 0\n",
		"fork child=108 exec /usr/bin/true status=0":     formatExecution(108, "/usr/bin/true", `["/usr/bin/true", "two words", "", "naïve", "ABCD"]`, 0),
		"fork child=109 exec /usr/bin/true status=0":     formatExecution(109, "/usr/bin/true", `["/usr/bin/true", "`+string(longArgument)+`", "after"]`, 0),
		"fork child=110 exec /usr/bin/true status=0":     formatExecution(110, "/usr/bin/true", `["/usr/bin/true", `+strings.Join(manyArguments, ", ")+`]`, 0),
		"fork child=111 exec /usr/bin/nosuch status=127": formatExecution(111, "/usr/bin/nosuch", "ENOENT", 127),
		"fork child=112 exec /opt/build.sh status=0": `112 process_creation 103
112 before_program_execution /opt/build.sh ["/usr/bin/dash", "/opt/build.sh", "x"]
112 before_file_access open /opt/build.sh
` + formatModification(112, "write ~/out.log") + "113 process_creation 112\n114 process_creation 112\n" + formatModification(114, "write ~/copy.log") +
			`113 before_program_execution /usr/bin/cat ["/usr/bin/cat", "out.log"]
114 before_program_execution /usr/bin/cat ["/usr/bin/cat"]
113 before_file_access open ~/out.log
113 process_exit 0
114 process_exit 0
115 process_creation 112
115 before_program_execution /usr/bin/mv ["/usr/bin/mv", "copy.log", "done.log"]
` + formatModification(115, "rename ~/copy.log ~/done.log") + `115 process_exit 0
116 process_creation 112
116 before_program_execution /usr/bin/rm ["/usr/bin/rm", "out.log"]
` + formatModification(116, "unlink ~/out.log") + "116 process_exit 0\n112 process_exit 0\n",
	}
}

var (
	translationsPattern = regexp.MustCompile("\x1d.*")
	lineStartPattern    = regexp.MustCompile(`(?m)^type=`)
	eventIDPattern      = regexp.MustCompile(`msg=audit\([^)]*\)`)
	proctitlePattern    = regexp.MustCompile(`(?m)^type=PROCTITLE (msg=audit\([^)]*\):).*$`)
	// loaderPattern matches the startup activity of the dynamic loader and the thread library.
	loaderPattern = regexp.MustCompile(`open (/lib/|/etc/ld.so.cache|/proc/filesystems)|protection_change \d+ \d+ [13]$`)
)

// groupLinesByEvent groups log's lines by event, in the order of each event's first line.
func groupLinesByEvent(log string) (events [][]string) {
	indexByID := map[string]int{}
	for line := range strings.Lines(log) {
		id := eventIDPattern.FindString(line)
		if _, ok := indexByID[id]; !ok {
			indexByID[id], events = len(events), append(events, nil)
		}
		events[indexByID[id]] = append(events[indexByID[id]], line)
	}
	return events
}

// interleaveEvents reorders log's lines round-robin, in groups of eight events.
func interleaveEvents(log string) string {
	var b strings.Builder
	for group := range slices.Chunk(groupLinesByEvent(log), 8) {
		for i := range 16 {
			for _, lines := range group {
				if i < len(lines) {
					b.WriteString(lines[i])
				}
			}
		}
	}
	return b.String()
}

func TestSampleRecordsMatchActions(t *testing.T) {
	var expected strings.Builder
	records := buildExpectedRecords()
	for action := range strings.Lines(hosttest.Read(t, "testdata/actions.txt")) {
		action = strings.TrimSpace(strings.TrimPrefix(action, "pid=103"))
		require.Contains(t, slices.Collect(maps.Keys(records)), action)
		expected.WriteString(strings.ReplaceAll(records[action], "~", "/home/agent/project"))
	}
	expected.WriteString("103 process_exit 0")

	enriched := readSample(t)
	raw := translationsPattern.ReplaceAllString(enriched, "")
	var ausearchOutput strings.Builder
	for _, lines := range groupLinesByEvent(enriched) {
		ausearchOutput.WriteString("----\ntime->Sat Jan  2 17:30:38 2027\n" + strings.Join(lines, ""))
	}
	for name, log := range map[string]string{
		"ENRICHED":          enriched,
		"RAW":               raw,
		"node and ENRICHED": lineStartPattern.ReplaceAllString(enriched, "node=desk-7 type="),
		"node and RAW":      lineStartPattern.ReplaceAllString(raw, "node=desk-7 type="),
		"interleaved":       interleaveEvents(enriched),
		"from a plugin":     proctitlePattern.ReplaceAllString(enriched, "$0\ntype=EOE $1 "),
		"from ausearch":     ausearchOutput.String(),
		"saved on Windows":  "\ufeff" + strings.ReplaceAll(enriched, "\n", " \r\n"),
	} {
		t.Run(name, func(t *testing.T) {
			summaries := slices.DeleteFunc(hosttest.SummarizeLines(t, &auditd.Format, log), loaderPattern.MatchString)
			require.NotRegexp(t, "collector.gap|unreadable", strings.Join(summaries, "\n"))
			first := slices.Index(summaries, `103 before_program_execution /usr/bin/agent-sim ["/usr/bin/agent-sim"]`)
			last := slices.Index(summaries, "103 process_exit 0")
			require.Positive(t, first)
			require.Equal(t, expected.String(), strings.Join(summaries[first+1:last+1], "\n"))
		})
	}
}

func TestStateIsIsolatedByHost(t *testing.T) {
	var log strings.Builder
	for line := range strings.Lines(readSample(t)) {
		log.WriteString("node=a " + line + "node=b " + line)
	}
	logs, _ := formattest.Map(t, &auditd.Format, log.String())
	byHost := map[string][]record.Record{}
	for r := range record.All(logs) {
		host := r.Get(record.Where, "host").Str()
		byHost[host] = append(byHost[host], r)
	}
	require.Len(t, byHost, 2)
	expected := hosttest.SummarizeLines(t, &auditd.Format, readSample(t))
	for _, records := range byHost {
		require.Equal(t, expected, hosttest.Summarize(slices.Values(records)))
	}
}

func TestSplitPreservesEventBoundaries(t *testing.T) {
	log := []byte(interleaveEvents(readSample(t)))
	tokenNumberByID := map[string]int{}
	for tokenNumber := 1; len(log) > 0; tokenNumber++ {
		n, token, err := auditd.Format.Split(log, false)
		require.NoError(t, err)
		require.Positive(t, n)
		for _, id := range eventIDPattern.FindAllString(string(token), -1) {
			require.Contains(t, []int{0, tokenNumber}, tokenNumberByID[id], "%s is in two tokens", id)
			tokenNumberByID[id] = tokenNumber
		}
		log = log[n:]
	}
	require.Len(t, tokenNumberByID, 246)
}

func TestRecordsHavePhaseTimeAndEndpoint(t *testing.T) {
	logs, _ := formattest.Map(t, &auditd.Format, readSample(t))
	events := map[string]bool{}
	for r := range record.All(logs) {
		events[r.EventName()] = true
		require.Equal(t, "after", r.Get(hostevent.SeenAt).Str())
		require.False(t, r.Occurred().IsZero())
		if operation := r.Get(hostevent.Operation).Str(); strings.Contains(r.EventName(), "network") {
			require.Equal(t, operation == "bind", r.Claim("local_endpoint").IsSet())
			require.Equal(t, operation != "bind", r.Claim("remote_endpoint").IsSet())
		}
	}
	require.Subset(t, slices.Collect(maps.Keys(events)), hostevent.Events())
}

func FuzzAuditd(f *testing.F) {
	hosttest.Fuzz(f, &auditd.Format, func(yield func(string) bool) {
		for group := range slices.Chunk(groupLinesByEvent(readSample(f)), 4) {
			if text := strings.Join(slices.Concat(group...), ""); len(text) < 8<<10 && !yield(text) {
				return
			}
		}
	})
}
