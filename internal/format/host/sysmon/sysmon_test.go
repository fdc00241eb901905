package sysmon_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/agentaudit/agentaudit/internal/format/formattest"
	"github.com/agentaudit/agentaudit/internal/format/host/hosttest"
	"github.com/agentaudit/agentaudit/internal/format/host/sysmon"
)

// The sample follows the vendor's documentation. It was not captured.
const samplePath = "testdata/sysmon.written.xml"

func TestSampleMatchesGolden(t *testing.T) {
	formattest.CheckGolden(t, &sysmon.Format, samplePath, "testdata/sysmon.golden")
}

func TestReceiverJSONMatchesXML(t *testing.T) {
	for _, bodies := range []string{"testdata/sysmon.written.jsonl", "testdata/sysmon-array.written.jsonl"} {
		require.Equal(t, hosttest.EncodeLines(t, &sysmon.Format, hosttest.Read(t, samplePath)), hosttest.EncodeLines(t, &sysmon.Format, hosttest.Read(t, bodies)))
	}
}

func TestWindowsExportsProduceSameRecords(t *testing.T) {
	text := hosttest.Read(t, samplePath)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
	require.NoError(t, err)
	for name, export := range map[string]string{
		"PowerShell":   utf16,
		"wevtutil":     strings.ReplaceAll(text, "\n", ""),
		"Event Viewer": `<?xml version="1.0" encoding="utf-8" standalone="yes"?>` + "\r\n<Events>" + text + "</Events>",
		"indented":     strings.NewReplacer("><", ">\r\n  <", "'", `"`).Replace(text),
	} {
		require.Equal(t, hosttest.SummarizeLines(t, &sysmon.Format, text), hosttest.SummarizeLines(t, &sysmon.Format, export), name)
	}
}

func formatEvent(record, id int, data ...string) string {
	text := fmt.Sprintf("<Event><System><Provider Name='Microsoft-Windows-Sysmon'/><EventID>%d</EventID>"+
		"<EventRecordID>%d</EventRecordID></System><EventData><Data Name='ProcessId'>7</Data>", id, record)
	for i := 0; i < len(data); i += 2 {
		text += "<Data Name='" + data[i] + "'>" + data[i+1] + "</Data>"
	}
	return text + "</EventData></Event>"
}

func TestEvents(t *testing.T) {
	for log, expected := range map[string][]string{
		formatEvent(1, 11, "TargetFilename", "C:\\a\x01&amp;lt;"): {"7 after_file_operation create C:\\a\x01&lt;"},
		formatEvent(1, 11, "TargetFilename", "-"):                 {"7 after_file_operation create (unresolved)"},
		formatEvent(1, 5) + formatEvent(4, 5):                     {"7 process_exit", "7 process_exit", "collector.gap record_id_gap 2"},
		formatEvent(1, 255, "ID", "QUEUE", "Description", "Events dropped from driver queue: ImageLoad:3 ProcessAccess:40"): {"collector.gap source_dropped 43"},
		strings.Replace(formatEvent(1, 5), "Sysmon", "Kernel-General", 1):                                                   {"other event_5"},
		"<Event><System>" + formatEvent(1, 5):                                                                               {"unreadable 15 XML that does not end in </Event>", "7 process_exit"},
	} {
		require.Equal(t, expected, hosttest.SummarizeLines(t, &sysmon.Format, log), log)
	}
}

func TestJSONIntegersAcceptZeroFraction(t *testing.T) {
	const line = `{"SourceName":"Microsoft-Windows-Sysmon","EventID":5.0,"ProcessID":4,"ProcessId":7312.0}`
	require.Equal(t, []string{"7312 process_exit"}, hosttest.SummarizeLines(t, &sysmon.Format, line))
}

func FuzzSysmon(f *testing.F) {
	hosttest.Fuzz(f, &sysmon.Format, strings.Lines(hosttest.Read(f, samplePath)+hosttest.Read(f, "testdata/sysmon-array.written.jsonl")))
}

func TestUtcTimeFormats(t *testing.T) {
	for _, text := range []string{"2026-09-21 14:13:20.123", "2026-09-21T14:13:20.123", "2026-09-21T14:13:20.123Z"} {
		require.Contains(t, hosttest.EncodeLines(t, &sysmon.Format, formatEvent(1, 5, "UtcTime", text)), "2026-09-21T14:13:20.123000000Z", text)
	}
}

func TestSplitSeparatesEventsOnOneLine(t *testing.T) {
	const event = "<Event xmlns='x'><System/></Event>"
	for text, expected := range map[string]int{
		event + event[:10]:         len(event),
		event + " " + event + "\n": len(event),
		event:                      0,
		event + "\n" + event:       len(event) + 1,
		`{"CommandLine":"</Event><Event>"}` + "\n": 34,
	} {
		advance, _, err := sysmon.Format.Split([]byte(text), false)
		require.NoError(t, err)
		require.Equal(t, expected, advance, text)
	}
}
