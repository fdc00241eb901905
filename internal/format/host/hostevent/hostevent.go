// Package hostevent converts host events to records for every host source. A source
// populates an Observation and calls the Add method for the event type.
//
// No function accepts an environment or a native payload, so none can be stored.
package hostevent

import (
	"net/netip"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// Phase indicates whether the source observed an operation before or after it executed.
type Phase string

// The phases. The zero value is treated as After.
const (
	Before Phase = "before"
	After  Phase = "after"
)

// An Outcome is the result of an operation. The zero value is unknown.
type Outcome string

// The outcomes.
const (
	Success Outcome = "success"
	Failure Outcome = schema.OutcomeFailure
	// InProgress is a non-blocking connect whose completion was not observed.
	InProgress Outcome = "in_progress"
	// Blocked is an operation that the source itself denied.
	Blocked Outcome = schema.OutcomeBlocked
)

// A Process is the process that performed an operation. Zero values are unknown and are omitted.
type Process struct {
	PID, ParentPID int64
	// Key identifies the process uniquely on its host, even if its pid is reused.
	Key, ParentKey string
	// PreviousKey is its Key before this execution, where a source changes it.
	PreviousKey string
	// Executable and Cwd may hold any bytes.
	Executable, Cwd string
	// UID and User are the real user's.
	UID             OptionalUint
	User, Container string
}

// An Observation holds the fields common to all records of one native event.
type Observation struct {
	Time    time.Time
	Host    string
	Phase   Phase
	Outcome Outcome
	// Error is the error code of a failure, such as EACCES.
	Error   string
	Process Process
	// Native is the source's name for the event, and Rule is the source's rule that matched it.
	Native, Rule string
}

// A Path is a file path, which may contain any bytes.
type Path struct {
	Name string
	// Unresolved is true if Name is not a complete absolute path.
	Unresolved bool
	// Inferred is true if Name was derived from the last known target of a file descriptor.
	Inferred bool
}

// A Command is a program's arguments: Args, or Line if the source does not delimit them.
type Command struct {
	Args      []string
	Line      string
	Truncated bool
}

// An Endpoint is one end of a socket: an address and port, or a Unix socket's
// path, or "@" and its abstract name.
type Endpoint struct {
	Addr netip.AddrPort
	Unix Path
}

// A Socket is the socket of a network operation.
type Socket struct {
	// Transport is tcp or udp, if known.
	Transport     string
	Local, Remote Endpoint
}

// File operations. Sources may name others, such as mkdir.
const (
	Open     = "open"
	Read     = "read"
	Write    = "write"
	Create   = "create"
	Truncate = "truncate"
	Unlink   = "unlink"
	Rename   = "rename"
)

// AddProcessCreation records that the observation's process was created by its parent.
func (o *Observation) AddProcessCreation(out *format.Output) record.Record {
	r := o.addRecord(out, schema.HostProcessCreation)
	putID(r.What(), "parent_process_id", o.Process.ParentPID)
	return r
}

// AddExecution records that the process runs a program.
func (o *Observation) AddExecution(out *format.Output, program Path, c Command) record.Record {
	r := o.addRecord(out, schema.HostBeforeProgramExecution)
	putPath(r, r.What(), "executable_path", o.omitOverlongPath(program))
	putArgs(r, c.Args)
	putText(r, r.AttributeMap(), "process.command_line", c.Line)
	if c.Truncated {
		r.AttributeMap().PutBool("agentaudit.command.truncated", true)
	} else if len(c.Args) > 0 {
		r.AttributeMap().PutInt("process.args_count", int64(len(c.Args)))
	}
	return r
}

// AddFileAccess records an open or a read.
func (o *Observation) AddFileAccess(out *format.Output, operation string, file Path) record.Record {
	return o.addFileRecord(out, schema.HostBeforeFileAccess, operation, file, Path{})
}

// AddFileOpen records an open: as an access if the file can then be read, and as a
// modification if it can be changed. Opening for both gives both.
func (o *Observation) AddFileOpen(out *format.Output, file Path, reads, writes bool) {
	if reads || !writes {
		o.AddFileAccess(out, Open, file)
	}
	if writes {
		o.AddFileModification(out, Write, file, Path{})
	}
}

// AddFileModification records an attempt to change a file and, if it is known to
// have succeeded, the completed operation too. It returns the first record.
func (o *Observation) AddFileModification(out *format.Output, operation string, file, destination Path) record.Record {
	r := o.addFileRecord(out, schema.HostBeforeFileModification, operation, file, destination)
	if o.Phase != Before && o.Outcome == Success {
		o.AddFileCompletion(out, operation, file, destination)
	}
	return r
}

// AddFileCompletion records only the completion of a file operation.
func (o *Observation) AddFileCompletion(out *format.Output, operation string, file, destination Path) record.Record {
	return o.addFileRecord(out, schema.HostAfterFileOperation, operation, file, destination)
}

func (o *Observation) addFileRecord(out *format.Output, event, operation string, file, destination Path) record.Record {
	r := o.addRecord(out, event)
	r.What().SetStr("operation", operation)
	putPath(r, r.What(), "file_path", o.omitOverlongPath(file))
	putPath(r, r.What(), "destination_path", o.omitOverlongPath(destination))
	return r
}

// omitOverlongPath drops p after ENAMETOOLONG: such a path is content passed by mistake, as in cat "$TEXT".
func (o *Observation) omitOverlongPath(p Path) Path {
	if o.Error == "ENAMETOOLONG" && p.Name != "" {
		return Path{Unresolved: true}
	}
	return p
}

// AddNetworkOperation records a connect, bind, listen, accept or send.
func (o *Observation) AddNetworkOperation(out *format.Output, operation string, s Socket) record.Record {
	r := o.addRecord(out, schema.HostBeforeNetworkOperation)
	r.AttributeMap().SetStr(Operation, operation)
	r.AttributeMap().SetStr("network.transport", s.Transport)
	putEndpoint(r, "local_endpoint", "network.local.address", "network.local.port", s.Local)
	putEndpoint(r, "remote_endpoint", "network.peer.address", "network.peer.port", s.Remote)
	return r
}

func putEndpoint(r record.Record, claim, address, port string, e Endpoint) {
	attrs := r.AttributeMap()
	if e.Unix.Name != "" {
		putPath(r, r.What(), claim, e.Unix)
		attrs.Set(address, r.Claim(claim))
		attrs.PutStr("network.transport", "unix")
		return
	}
	if !e.Addr.IsValid() {
		return
	}
	// Normalize the address, so that IPv4 and IPv6 sockets report a peer identically.
	ip := e.Addr.Addr().Unmap().WithZone("")
	r.What().PutStr(claim, netip.AddrPortFrom(ip, e.Addr.Port()).String())
	attrs.PutStr(address, ip.String())
	attrs.PutInt(port, int64(e.Addr.Port()))
	if ip.Is4() {
		attrs.PutStr("network.type", "ipv4")
	} else {
		attrs.PutStr("network.type", "ipv6")
	}
}

// AddProcessAccess records that the process accesses the process target, for example with ptrace.
func (o *Observation) AddProcessAccess(out *format.Output, operation string, target int64) record.Record {
	r := o.addRecord(out, schema.HostBeforeProcessAccess)
	r.AttributeMap().SetStr(Operation, operation)
	putID(r.What(), "target_process_id", target)
	return r
}

// AddProtectionChange records a change of memory protection: 1 read, 2 write, 4 execute.
func (o *Observation) AddProtectionChange(out *format.Output, address, size, protection OptionalUint) record.Record {
	r := o.addRecord(out, schema.HostBeforeMemoryProtectionChange)
	address.put(r.What(), "address")
	size.put(r.What(), "size")
	protection.put(r.What(), "protection")
	return r
}

// AddExit records the process's termination, with an exit code or a signal name.
func (o *Observation) AddExit(out *format.Output, code OptionalUint, signal string) record.Record {
	r := o.addRecord(out, schema.HostProcessExit)
	code.put(r.AttributeMap(), "process.exit.code")
	r.AttributeMap().SetStr(Signal, signal)
	return r
}

// AddOther records a native event that maps to none of the nine host events.
func (o *Observation) AddOther(out *format.Output) record.Record {
	r := o.addRecord(out, schema.Host.Other())
	r.What().SetStr("native_event", o.Native)
	r.Attributes().Remove(native)
	return r
}

// AddGap records that the source lost events. If lost is 0, the count is unknown.
func (o *Observation) AddGap(out *format.Output, cause string, lost int64) record.Record {
	r := out.AddGap(cause, lost)
	o.setTimeAndHost(r)
	return r
}

func (o *Observation) setTimeAndHost(r record.Record) {
	r.SetOccurred(o.Time)
	if o.Host != "" {
		putText(r, r.Object(record.Where), "host", o.Host)
	}
}

func (o *Observation) addRecord(out *format.Output, event string) record.Record {
	// out.Add preallocates too few attributes for a correlated record.
	r := record.Record{LogRecord: out.List.AppendEmpty()}
	r.SetEventName(event)
	r.What().EnsureCapacity(4)
	r.Attributes().EnsureCapacity(24)
	o.setTimeAndHost(r)
	p, attrs := &o.Process, r.AttributeMap()
	putID(r.What(), "process_id", p.PID)
	putID(attrs, ParentPID, p.ParentPID)
	attrs.SetStr(Key, p.Key)
	attrs.SetStr(ParentKey, p.ParentKey)
	if event == schema.HostBeforeProgramExecution && p.PreviousKey != p.Key {
		attrs.SetStr(PreviousKey, p.PreviousKey)
	}
	putText(r, attrs, Executable, p.Executable)
	p.UID.put(attrs, "process.real_user.id")
	putText(r, attrs, "process.real_user.name", p.User)
	attrs.SetStr("container.id", p.Container)
	if p.Cwd != "" {
		putText(r, r.Object(record.Where), "cwd", p.Cwd)
	}
	if o.Phase == Before {
		attrs.PutStr(SeenAt, string(Before))
	} else {
		attrs.PutStr(SeenAt, string(After))
	}
	attrs.SetStr(Result, string(o.Outcome))
	attrs.SetStr("error.type", o.Error)
	attrs.SetStr(native, o.Native)
	putText(r, attrs, "agentaudit.host.rule", o.Rule)
	return r
}

func putID(m jsonvalue.Map, key string, pid int64) {
	if pid > 0 {
		m.PutInt(key, pid)
	}
}

// appendMarker appends name, a claim or attribute key, to the list attribute list.
func appendMarker(r record.Record, list, name string) {
	v, ok := r.Attributes().Get(list)
	if !ok || v.Type() != pcommon.ValueTypeSlice {
		r.AttributeMap().SetStrings(list, []string{name})
		return
	}
	v.Slice().AppendEmpty().SetStr(name)
}
