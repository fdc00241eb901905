// Package eslogger reads the JSON of macOS's eslogger.
package eslogger

import (
	"errors"
	"strconv"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/framing"
	"github.com/agentaudit/agentaudit/internal/format/framing/container"
	"github.com/agentaudit/agentaudit/internal/format/host/hostevent"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// Format is the "eslogger" format.
var Format = format.Format{Name: "eslogger", Kind: schema.Host, SupportedEvents: hostevent.Events(), Frame: container.Frame(framing.SplitJSON), Map: mapEvent}

var sequenceTracker = hostevent.SequenceTracker{Cause: "sequence_gap"}

// The bits of an open's fflag, which are not those of open(2).
const readFlag, writeFlag = 1, 2

func mapEvent(in *format.Input, out *format.Output) error {
	o := hostevent.Observation{Time: out.ReadTime("time", in.Body.Get("time")), Process: readProcess(in.Body.Get("process"))}
	var e jsonvalue.Value
	for o.Native, e = range in.Body.Get("event").Members() {
		break
	}
	if o.Native == "" {
		return errors.New(`not an eslogger event, which has an object "event"`)
	}
	o.Outcome = readOutcome(in.Body.Get("action", "result", "result"), e)
	if !recordProcess(&o, e, out) && !recordFile(&o, e, out) {
		o.AddOther(out)
	}
	if number, ok := in.Body.Get("global_seq_num").Int(); ok && number >= 0 {
		sequenceTracker.Check(in.State, &o, number, out)
	}
	return nil
}

// readOutcome converts the authorization result of the Endpoint Security clients to an Outcome.
func readOutcome(authResult, e jsonvalue.Value) hostevent.Outcome {
	requested := hostevent.ReadInt(e.Get("fflag")) & (readFlag | writeFlag)
	granted, hasFlags := authResult.Get("flags").Int()
	switch {
	case hostevent.ReadInt(authResult.Get("auth")) != 0, hasFlags && granted&requested != requested:
		return hostevent.Blocked
	case authResult.IsSet():
		return hostevent.Success
	}
	return ""
}

func readProcess(p jsonvalue.Value) hostevent.Process {
	token := p.Get("audit_token")
	return hostevent.Process{
		PID: hostevent.ReadInt(token.Get("pid")), Key: formatProcessKey(token), UID: hostevent.ReadUint(token.Get("ruid")),
		ParentPID: hostevent.ReadInt(p.Get("ppid")), ParentKey: formatProcessKey(p.Get("parent_audit_token")),
		Executable: p.Get("executable", "path").Str(),
	}
}

func formatProcessKey(token jsonvalue.Value) string {
	pid, ok := token.Get("pid").Int()
	version, hasVersion := token.Get("pidversion").Int()
	if !ok || !hasVersion {
		return ""
	}
	return strconv.FormatInt(pid, 10) + ":" + strconv.FormatInt(version, 10)
}

func readPath(file jsonvalue.Value) hostevent.Path {
	name := file.Get("path").Str()
	return hostevent.Path{Name: name, Unresolved: name == "" || file.Get("path_truncated").Bool()}
}

func readDestination(e jsonvalue.Value) hostevent.Path {
	d := e.Get("destination")
	if existing := d.Get("existing_file"); existing.IsSet() {
		return readPath(existing)
	}
	dir, name := readPath(d.Get("new_path", "dir")), d.Get("new_path", "filename").Str()
	if dir.Unresolved || name == "" {
		return hostevent.Path{Name: name, Unresolved: true}
	}
	return hostevent.ResolvePath(dir.Name, name)
}

func recordProcess(o *hostevent.Observation, e jsonvalue.Value, out *format.Output) bool {
	switch o.Native {
	case "fork":
		parent := o.Process
		o.Process = readProcess(e.Get("child"))
		o.Process.ParentPID, o.Process.ParentKey = parent.PID, parent.Key
		o.AddProcessCreation(out)
	case "exec":
		if target := readProcess(e.Get("target")); o.Outcome != hostevent.Blocked && target.PID != 0 {
			if target.PID == o.Process.PID {
				target.PreviousKey = o.Process.Key
			}
			o.Process = target
		}
		o.Process.Cwd = e.Get("cwd", "path").Str()
		var c hostevent.Command
		for arg := range e.Get("args").Items() {
			c.Args = append(c.Args, arg.Str())
		}
		o.AddExecution(out, readPath(e.Get("target", "executable")), c)
	case "exit":
		o.Outcome = ""
		status := hostevent.ReadUint(e.Get("stat"))
		code, signal := hostevent.ParseWaitStatus(status.N)
		code.Known = code.Known && status.Known
		o.AddExit(out, code, getSignalName(signal))
	case "get_task", "get_task_read", "trace", "signal", "remote_thread_create":
		r := o.AddProcessAccess(out, o.Native, hostevent.ReadInt(e.Get("target", "audit_token", "pid")))
		r.AttributeMap().SetStr(hostevent.Signal, getSignalName(hostevent.ReadUint(e.Get("sig")).N))
	case "mprotect":
		o.AddProtectionChange(out, hostevent.ReadUint(e.Get("address")), hostevent.ReadUint(e.Get("size")), hostevent.ReadUint(e.Get("protection")))
	case "uipc_connect":
		o.AddNetworkOperation(out, "connect", hostevent.Socket{Remote: hostevent.Endpoint{Unix: readPath(e.Get("file"))}})
	default:
		return false
	}
	return true
}

func recordFile(o *hostevent.Observation, e jsonvalue.Value, out *format.Output) bool {
	var noDestination hostevent.Path
	switch o.Native {
	case "open":
		flags := hostevent.ReadInt(e.Get("fflag"))
		o.AddFileOpen(out, readPath(e.Get("file")), flags&readFlag != 0, flags&writeFlag != 0)
	case hostevent.Write, hostevent.Unlink, hostevent.Truncate:
		o.AddFileModification(out, o.Native, readPath(e.Get("target")), noDestination)
	case hostevent.Create:
		o.AddFileModification(out, o.Native, readDestination(e), noDestination)
	case hostevent.Rename:
		o.AddFileModification(out, o.Native, readPath(e.Get("source")), readDestination(e))
	case "close":
		operation := "close"
		if e.Get("modified").Bool() {
			operation = hostevent.Write
		}
		o.AddFileCompletion(out, operation, readPath(e.Get("target")), noDestination)
	default:
		return false
	}
	return true
}

// darwinSignals lists the signals whose numbers differ from Linux's.
var darwinSignals = map[uint64]string{
	7: "SIGEMT", 10: "SIGBUS", 12: "SIGSYS", 16: "SIGURG", 17: "SIGSTOP", 18: "SIGTSTP", 19: "SIGCONT",
	20: "SIGCHLD", 23: "SIGIO", 29: "SIGINFO", 30: "SIGUSR1", 31: "SIGUSR2",
}

func getSignalName(n uint64) string {
	if name, ok := darwinSignals[n]; ok {
		return name
	}
	return hostevent.LinuxSignalName(n)
}
