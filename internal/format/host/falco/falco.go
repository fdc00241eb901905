// Package falco reads Falco's JSON alerts. It reads only an allowlist of output fields: the "output" text,
// like any other field, can contain environment variables.
package falco

import (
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

// Format is the "falco" format.
var Format = format.Format{Name: "falco", Kind: schema.Host, SupportedEvents: hostevent.Events(), Frame: container.Frame(framing.SplitJSON), Map: mapAlert}

type alert struct {
	hostevent.Observation
	fields jsonvalue.Value
	out    *format.Output
}

func mapAlert(in *format.Input, out *format.Output) error {
	a := alert{fields: in.Body.Get("output_fields"), out: out}
	if a.Rule = in.Body.Get("rule").Str(); a.Rule == "" {
		return errors.New(`not a Falco alert, which has a "rule"`)
	}
	a.Time, a.Host = out.ReadTime("time", in.Body.Get("time")), in.Body.Get("hostname").Str()
	if a.Rule == "Falco internal: syscall event drop" {
		a.AddGap(out, "source_dropped", a.getInt("n_drops"))
		return nil
	}
	a.Process = hostevent.Process{
		PID: a.getInt("proc.pid"), Key: a.formatProcessKey("proc.pid"), ParentPID: a.getInt("proc.ppid"), ParentKey: a.formatProcessKey("proc.ppid"),
		Executable: a.getText("proc.exepath"), Cwd: hostevent.ResolvePath("", a.getText("proc.cwd")).Name,
		UID: hostevent.ReadUint(a.fields.Get("user.uid")), User: a.getText("user.name"),
	}
	if id := a.getText("container.id"); id != "host" {
		a.Process.Container = id
	}
	if a.Native = a.getText("evt.type", "syscall.type"); a.Native == "" {
		a.Native = "alert"
	}
	a.readOutcome()
	if !a.recordProcess() && !a.recordFile() && !a.recordNetwork() {
		a.AddOther(out)
	}
	return nil
}

// getText returns the value of the first non-empty field in names.
func (a *alert) getText(names ...string) string {
	for _, name := range names {
		if v := a.fields.Get(name); !v.IsObject() && !v.IsArray() {
			if s := v.Text(); s != "" && s != "<NA>" {
				return s
			}
		}
	}
	return ""
}

func (a *alert) getInt(names ...string) int64 { return hostevent.ReadInt(a.fields.First(names...)) }

// formatProcessKey joins the value of the field pid and that process's start time.
func (a *alert) formatProcessKey(pid string) string {
	id, start := a.getInt(pid), a.getInt(pid+".ts")
	if id == 0 || start == 0 {
		return ""
	}
	return strconv.FormatInt(id, 10) + ":" + strconv.FormatInt(start, 10)
}

func (a *alert) readOutcome() {
	if a.getText("evt.dir") == ">" {
		a.Phase = hostevent.Before
	}
	if result, ok := a.fields.Get("evt.rawres").Int(); ok {
		a.SetLinuxResult(result)
		return
	}
	switch name := a.getText("evt.res"); name {
	case "":
	case "SUCCESS":
		a.Outcome = hostevent.Success
	case "EINPROGRESS":
		a.Outcome = hostevent.InProgress
	default:
		a.Outcome, a.Error = hostevent.Failure, name
	}
}

func (a *alert) hasFlag(field string, flags ...string) bool {
	return slices.ContainsFunc(strings.Split(a.getText(field), "|"), func(flag string) bool { return slices.Contains(flags, flag) })
}

func (a *alert) recordProcess() bool {
	tid := a.getInt("thread.tid")
	isThread := tid != 0 && tid != a.Process.PID
	switch a.Native {
	case "clone", "clone3", "fork", "vfork":
		// Parent and child both report the call. The child's event has the result 0 and the child's start time.
		if hostevent.ReadUint(a.fields.Get("evt.rawres")) != hostevent.NewOptionalUint(0) || isThread || a.hasFlag("evt.arg.flags", "CLONE_THREAD") {
			return false
		}
		a.AddProcessCreation(a.out)
	case "execve", "execveat":
		if a.Outcome == hostevent.Failure || a.Phase == hostevent.Before {
			// The proc fields still describe the old image.
			a.AddExecution(a.out, a.readPath("evt.arg.filename", "evt.arg.pathname"), hostevent.Command{})
		} else {
			line := a.getText("proc.exeline", "proc.cmdline")
			a.AddExecution(a.out, a.readPath("proc.exepath"), hostevent.Command{Line: line, Truncated: len(line) >= 4095})
		}
	case "procexit":
		if isThread {
			return false
		}
		a.recordExit()
	case "ptrace", "process_vm_readv", "process_vm_writev", "kill", "tgkill":
		r := a.AddProcessAccess(a.out, a.Native, a.getInt("evt.rawarg.pid", "evt.arg.pid"))
		r.AttributeMap().SetStr(hostevent.Signal, a.getSignalName())
	case "mprotect":
		a.AddProtectionChange(a.out, hostevent.ParseUint(a.getText("evt.rawarg.addr", "evt.arg.addr"), 16),
			hostevent.ReadUint(a.fields.First("evt.rawarg.length", "evt.arg.length")), a.readProtection())
	default:
		return false
	}
	return true
}

func (a *alert) getSignalName() string {
	name := a.getText("evt.arg.sig")
	if n := hostevent.ParseUint(name, 10); n.Known {
		return hostevent.LinuxSignalName(n.N)
	}
	return name
}

func (a *alert) recordExit() {
	a.Outcome, a.Error = "", ""
	if signal := a.getSignalName(); signal != "" {
		a.AddExit(a.out, hostevent.OptionalUint{}, signal)
	} else {
		a.AddExit(a.out, hostevent.ReadUint(a.fields.Get("evt.arg.ret")), "")
	}
}

func (a *alert) readProtection() hostevent.OptionalUint {
	n := hostevent.OptionalUint{Known: a.getText("evt.arg.prot") != ""}
	for bit, name := range []string{"PROT_READ", "PROT_WRITE", "PROT_EXEC"} {
		if a.hasFlag("evt.arg.prot", name) {
			n.N |= 1 << bit
		}
	}
	return n
}

// readPath returns the path in the first non-empty field in names. A relative path is resolved against the
// working directory only if the system call takes no directory descriptor.
func (a *alert) readPath(names ...string) hostevent.Path {
	var dir string
	switch a.Native {
	case "open", "creat", "unlink", "rename", "mkdir", "rmdir", "execve":
		dir = a.Process.Cwd
	}
	p := hostevent.ResolvePath(dir, a.getText(names...))
	p.Unresolved = p.Unresolved || p.Name == "" || strings.Contains(p.Name, "<UNKNOWN>")
	return p
}

func (a *alert) recordFile() bool {
	var noDestination hostevent.Path
	switch a.Native {
	case "open", "openat", "openat2", "creat":
		writes := a.Native == "creat" || a.fields.Get("evt.is_open_write").Bool() ||
			a.hasFlag("evt.arg.flags", "O_WRONLY", "O_RDWR", "O_CREAT", "O_TRUNC")
		reads := a.fields.Get("evt.is_open_read").Bool() || a.hasFlag("evt.arg.flags", "O_RDONLY", "O_RDWR")
		a.AddFileOpen(a.out, a.readPath("fd.name", "fs.path.name", "evt.arg.name"), reads, writes)
	case "read", "pread", "readv", "preadv":
		a.AddFileAccess(a.out, hostevent.Read, a.readPath("fd.name"))
	case "write", "pwrite", "writev", "pwritev":
		a.AddFileModification(a.out, hostevent.Write, a.readPath("fd.name"), noDestination)
	case "unlink", "unlinkat", "mkdir", "mkdirat", "rmdir":
		operation := strings.TrimSuffix(a.Native, "at")
		if a.hasFlag("evt.arg.flags", "AT_REMOVEDIR") {
			operation = "rmdir"
		}
		a.AddFileModification(a.out, operation, a.readPath("fs.path.name", "evt.arg.path", "evt.arg.name"), noDestination)
	case "rename", "renameat", "renameat2":
		a.AddFileModification(a.out, hostevent.Rename, a.readPath("fs.path.source", "evt.arg.oldpath"), a.readPath("fs.path.target", "evt.arg.newpath"))
	default:
		return false
	}
	return true
}
