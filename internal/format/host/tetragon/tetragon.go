// Package tetragon reads Tetragon's JSON export.
package tetragon

import (
	"encoding/base64"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/framing"
	"github.com/agentaudit/agentaudit/internal/format/framing/container"
	"github.com/agentaudit/agentaudit/internal/format/host/hostevent"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// Format is the "tetragon" format.
var Format = format.Format{Name: "tetragon", Kind: schema.Host, SupportedEvents: hostevent.Events(), Frame: container.Frame(framing.SplitJSON), Map: mapEvent}

func mapEvent(in *format.Input, out *format.Output) error {
	kind, e := findPayload(in.Body)
	if kind == "" {
		return errors.New(`not a Tetragon event, which has a member such as "process_exec"`)
	}
	o := hostevent.Observation{
		Time: out.ReadTime("time", in.Body.Get("time")), Host: in.Body.Get("node_name").Str(),
		Native: kind, Rule: e.Get("policy_name").Str(), Process: readProcess(e),
	}
	switch kind {
	case "process_exec":
		recordExecution(&o, e.Get("process"), out)
	case "process_exit":
		// The JSON omits a status of 0.
		code, signal := hostevent.NewOptionalUint(hostevent.ReadUint(e.Get("status")).N), e.Get("signal").Str()
		if signal != "" {
			code = hostevent.OptionalUint{}
		}
		o.AddExit(out, code, signal)
	case "process_kprobe", "process_lsm":
		recordHook(&o, e, out)
	case "rate_limit_info":
		o.AddGap(out, "rate_limit", hostevent.ReadInt(e.Get("number_of_dropped_process_events")))
	case "process_throttle":
		if e.Get("type").Str() == "THROTTLE_START" {
			o.AddGap(out, "throttled", 0)
		} else {
			o.AddOther(out)
		}
	default:
		o.AddOther(out)
	}
	return nil
}

func findPayload(envelope jsonvalue.Value) (kind string, e jsonvalue.Value) {
	for name, member := range envelope.Members() {
		known := strings.HasPrefix(name, "process_") || name == "rate_limit_info"
		if member.IsObject() && (known || envelope.Get("node_name").IsSet() && name != "node_labels" && name != "aggregation_info") {
			return name, member
		}
	}
	return "", jsonvalue.Value{}
}

func readProcess(e jsonvalue.Value) hostevent.Process {
	subject, parent := e.Get("process"), e.Get("parent")
	p := hostevent.Process{
		PID: hostevent.ReadInt(subject.Get("pid")), Key: subject.Get("exec_id").Str(),
		ParentPID: hostevent.ReadInt(parent.Get("pid")), ParentKey: subject.Get("parent_exec_id").Or(parent.Get("exec_id")).Str(),
		Executable: subject.Get("binary").Str(), Cwd: subject.Get("cwd").Str(), UID: hostevent.ReadUint(subject.Get("uid")),
		User: subject.Get("user", "name").Str(), Container: subject.Get("docker").Str(),
	}
	if _, id, ok := strings.Cut(subject.Get("pod", "container", "id").Str(), "://"); ok {
		p.Container = id
	}
	if p.ParentPID == 0 {
		p.ParentPID = parseExecIDPID(p.ParentKey)
	}
	if p.ParentPID == p.PID {
		// After an exec with no fork, the "parent" is the process's own previous image.
		p.PreviousKey, p.ParentKey = p.ParentKey, parent.Get("parent_exec_id").Str()
		if p.ParentPID = parseExecIDPID(p.ParentKey); p.ParentPID == p.PID {
			p.ParentPID, p.ParentKey = 0, ""
		}
	}
	return p
}

// parseExecIDPID returns the pid in execID, which is NODE:TIME:PID in base64, or 0 if execID is invalid.
func parseExecIDPID(execID string) int64 {
	text, err := base64.StdEncoding.DecodeString(execID)
	if err != nil {
		return 0
	}
	pid, _ := strconv.ParseInt(string(text[strings.LastIndexByte(string(text), ':')+1:]), 10, 32)
	return pid
}

func recordExecution(o *hostevent.Observation, subject jsonvalue.Value, out *format.Output) {
	flags := strings.Fields(subject.Get("flags").Str())
	o.Outcome = hostevent.Success
	// procFS marks a process that was already running when Tetragon started.
	isPreexisting := slices.Contains(flags, "procFS")
	if isPreexisting || o.Time.IsZero() {
		o.Time = out.ReadTime("start_time", subject.Get("start_time"))
	}
	if !isPreexisting && slices.Contains(flags, "clone") {
		o.AddProcessCreation(out)
	}
	program := hostevent.ResolvePath("", o.Process.Executable)
	program.Unresolved = program.Unresolved || slices.Contains(flags, "truncFilename") || slices.Contains(flags, "errorFilename")
	o.AddExecution(out, program, hostevent.Command{
		Line:      strings.TrimSuffix(o.Process.Executable+" "+subject.Get("arguments").Str(), " "),
		Truncated: slices.Contains(flags, "truncArgs") || slices.Contains(flags, "errorArgs"),
	})
}
