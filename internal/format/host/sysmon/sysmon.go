// Package sysmon reads the events of Sysmon for Windows and for Linux: as XML, or as
// the JSON of the Collector's windowseventlog receiver, Winlogbeat or NXLog.
package sysmon

import (
	"errors"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/host/hostevent"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// Format is the "sysmon" format.
var Format = format.Format{
	Name: "sysmon", Kind: schema.Host,
	SupportedEvents: []string{
		schema.HostProcessCreation, schema.HostBeforeProgramExecution, schema.HostAfterFileOperation,
		schema.HostBeforeNetworkOperation, schema.HostBeforeProcessAccess, schema.HostProcessExit,
	},
	Frame: decodeAndFrame, Split: splitEvents, Text: true, Detect: detectSysmon, Map: mapEvent,
}

func isSysmon(provider string) bool {
	return provider == "Microsoft-Windows-Sysmon" || provider == "Linux-Sysmon"
}

var sequenceTracker = hostevent.SequenceTracker{Cause: "record_id_gap"}

func detectSysmon(in *format.Input) bool {
	if in.Body.IsObject() {
		return isSysmon(in.Body.Get("provider", "name").Str())
	}
	if !strings.Contains(in.Text, "-Sysmon") {
		return false
	}
	e, err := parseEvent(in)
	return err == nil && isSysmon(e.provider)
}

func mapEvent(in *format.Input, out *format.Output) error {
	e, err := parseEvent(in)
	if err != nil {
		return err
	}
	if _, err := strconv.ParseUint(e.id, 10, 16); err != nil {
		return errors.New("not a Windows event, which has an EventID, an event_id.id or a winlog.event_id")
	}
	o := hostevent.Observation{Time: e.readTime(out), Host: e.computer, Native: "event_" + e.id}
	if !isSysmon(e.provider) {
		// Event ids and fields are specific to the provider.
		o.AddOther(out)
		return nil
	}
	o.Rule = e.getField("RuleName")
	o.Process = hostevent.Process{
		PID: e.getInt("ProcessId", "SourceProcessId"), Key: normalizeGUID(e.getField("ProcessGuid", "SourceProcessGuid", "SourceProcessGUID")),
		ParentPID: e.getInt("ParentProcessId"), ParentKey: normalizeGUID(e.getField("ParentProcessGuid")),
		Executable: e.getField("Image", "SourceImage"), Cwd: e.getField("CurrentDirectory"), User: e.getField("User", "SourceUser"),
	}
	e.addRecords(&o, out)
	if number, err := strconv.ParseInt(e.recordID, 10, 63); err == nil && number > 0 {
		// Record ids are ordered by logging time, which can be much later than the event time.
		o.Time, _ = format.ParseZonedTime(e.systemTime)
		sequenceTracker.Check(in.State, &o, number, out)
	}
	return nil
}

func (e *event) addRecords(o *hostevent.Observation, out *format.Output) {
	var noDestination hostevent.Path
	switch e.id {
	case "1":
		o.Outcome = hostevent.Success
		o.AddProcessCreation(out)
		o.AddExecution(out, e.readPath("Image"), hostevent.Command{Line: e.getField("CommandLine")})
	case "3":
		s := hostevent.Socket{Transport: strings.ToLower(e.getField("Protocol")), Local: e.readEndpoint("Source"), Remote: e.readEndpoint("Destination")}
		operation := "connect"
		switch {
		case !strings.EqualFold(e.getField("Initiated"), "false"):
		case s.Transport == "udp":
			// For a received datagram, unlike an accepted connection, Source is this machine.
			operation = "recvfrom"
		default:
			operation, s.Local, s.Remote = "accept", s.Remote, s.Local
		}
		o.AddNetworkOperation(out, operation, s)
	case "5":
		o.AddExit(out, hostevent.OptionalUint{}, "")
	case "8":
		o.Outcome = hostevent.Success
		o.AddProcessAccess(out, "create_remote_thread", e.getInt("TargetProcessId"))
	case "10":
		o.Outcome = hostevent.Success
		o.AddProcessAccess(out, "open_process", e.getInt("TargetProcessId"))
	case "11":
		o.Outcome = hostevent.Success
		o.AddFileCompletion(out, hostevent.Create, e.readPath("TargetFilename"), noDestination)
	case "23", "26":
		o.Outcome = hostevent.Success
		o.AddFileCompletion(out, hostevent.Unlink, e.readPath("TargetFilename"), noDestination)
	case "255":
		if e.getField("ID") == "QUEUE" {
			o.AddGap(out, "source_dropped", sumDroppedEvents(e.getField("Description")))
		} else {
			o.AddGap(out, "source_failed", 0)
		}
	default:
		o.AddOther(out)
	}
}

// sumDroppedEvents sums the counts in a description such as "Events dropped from driver queue: ImageLoad:3
// ProcessAccess:40. DriverQueueSize: 50000".
func sumDroppedEvents(description string) (sum int64) {
	counts, _, _ := strings.Cut(description, "DriverQueueSize")
	for word := range strings.FieldsSeq(counts) {
		_, count, _ := strings.Cut(word, ":")
		if n, err := strconv.ParseUint(strings.TrimRight(count, ".,;"), 10, 32); err == nil {
			sum += int64(n)
		}
	}
	return sum
}

// readTime returns UtcTime, which is UTC but has no zone suffix, or else SystemTime.
func (e *event) readTime(out *format.Output) time.Time {
	text := e.getField("UtcTime")
	if _, ok := format.ParseZonedTime(text + "Z"); ok {
		text += "Z"
	}
	if t := out.ReadTime("UtcTime", jsonvalue.Of(pcommon.NewValueStr(text))); !t.IsZero() {
		return t
	}
	return out.ReadTime("SystemTime", jsonvalue.Of(pcommon.NewValueStr(e.systemTime)))
}

func (e *event) getInt(names ...string) int64 {
	return int64(hostevent.ParseUint(e.getField(names...), 10).N)
}

func (e *event) readPath(name string) hostevent.Path {
	p := e.getField(name)
	return hostevent.Path{Name: p, Unresolved: p == "" || p == "<unknown process>"}
}

func (e *event) readEndpoint(end string) hostevent.Endpoint {
	ip, err := netip.ParseAddr(e.getField(end + "Ip"))
	port, portErr := strconv.ParseUint(e.getField(end+"Port"), 10, 16)
	if err != nil || portErr != nil {
		return hostevent.Endpoint{}
	}
	return hostevent.Endpoint{Addr: netip.AddrPortFrom(ip, uint16(port))}
}

// normalizeGUID returns a ProcessGuid in lower case without braces, or "" for the all-zero GUID of a process
// unknown to Sysmon.
func normalizeGUID(text string) string {
	if strings.Trim(text, "{}0-") == "" {
		return ""
	}
	return strings.ToLower(strings.Trim(text, "{}"))
}
