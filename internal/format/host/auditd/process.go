package auditd

import (
	"time"

	"github.com/agentaudit/agentaudit/internal/format/host/hostevent"
)

// A clone is a clone3 call, whose flags are not logged. It created a process, not a thread, only if the
// returned id later appears as a pid.
type clone struct {
	parent int64
	time   time.Time
	// confirmingSerial is the serial of the event in which the id appeared as a pid, or -1.
	confirmingSerial int64
}

// trackProcess caches the calling process, and records its creation if clone3 created it.
func (m *mapper) trackProcess() {
	p := m.state.getProcess(m.node, m.Process.PID)
	if p.parent != m.Process.ParentPID {
		// The pid may have been reused: a process that is killed by a signal logs no exit.
		p.tableID = m.state.allocateTableID()
	}
	p.parent, p.lastEventTime = m.Process.ParentPID, m.time
	c := p.cloned
	if c == nil {
		return
	}
	// A child can be reparented before its first event, but a pid is not reused within 2 seconds.
	if c.confirmingSerial < 0 && (c.parent == p.parent || m.time.Sub(c.time).Abs() < 2*time.Second) {
		c.confirmingSerial = m.serial
	}
	if c.confirmingSerial == m.serial {
		o := hostevent.Observation{
			Time: c.time, Host: m.node, Native: "clone3", Rule: m.Rule, Outcome: hostevent.Success,
			Process: hostevent.Process{PID: m.Process.PID, ParentPID: c.parent},
		}
		o.AddProcessCreation(m.out)
	}
}

func (m *mapper) recordProcess() bool {
	switch m.Native {
	case "fork", "vfork", "clone", "clone3":
		return m.isSuccessful() && m.getResult() > 0 && m.recordCreation()
	case "execve":
		m.recordExecution(atCwd)
	case "execveat":
		m.recordExecution(m.getIntArg(0))
	case "exit_group":
		code := m.getArg(0)
		code.N &= 0xff
		m.AddExit(m.out, code, "")
		m.getCurrentProcess().tableID = m.state.allocateTableID()
	case "mprotect", "pkey_mprotect":
		m.AddProtectionChange(m.out, m.getArg(0), m.getArg(1), m.getArg(2))
	case "ptrace":
		// Request 0 is PTRACE_TRACEME, which has no target.
		if m.getArg(0).N == 0 {
			return false
		}
		m.recordAccess(m.getIntArg(1), 0)
	case "process_vm_readv", "process_vm_writev":
		m.recordAccess(m.getIntArg(0), 0)
	case "kill", "tkill":
		m.recordAccess(m.getIntArg(0), m.getIntArg(1))
	case "tgkill":
		m.recordAccess(m.getIntArg(0), m.getIntArg(2))
	default:
		return false
	}
	return true
}

// recordCreation handles the parent's system call, whose return value is the child's pid.
func (m *mapper) recordCreation() bool {
	const cloneThread = 0x10000
	if m.Native == "clone" && m.getArg(0).N&cloneThread != 0 {
		return false
	}
	child := m.state.getProcess(m.node, m.getResult())
	if child.cloned != nil && child.cloned.time.Equal(m.time) {
		// This is a duplicate of the call, from a retried commit.
		return false
	}
	// A parent that waits for the exec, as in posix_spawn, is logged after its child.
	childHasEvents := child.parent == m.Process.PID && !child.lastEventTime.Before(m.time)
	if !childHasEvents {
		*child = process{tableID: m.state.allocateTableID()}
	}
	if m.Native == "clone3" && !childHasEvents {
		child.cloned = &clone{parent: m.Process.PID, time: m.time, confirmingSerial: -1}
		return false
	}
	m.Process.PID, m.Process.ParentPID = m.getResult(), m.Process.PID
	m.AddProcessCreation(m.out)
	return true
}

func (m *mapper) recordExecution(dirfd int64) {
	var requested pathItem
	// The items after the first are the interpreter and the loader.
	if len(m.paths) > 0 {
		requested = m.paths[0]
	}
	program := m.resolvePath(dirfd, requested)
	if m.isSuccessful() {
		if program.Name == "" && m.Process.Executable != "" {
			program = hostevent.Path{Name: m.Process.Executable}
		}
		m.getCurrentProcess().tableID = m.state.allocateTableID()
	}
	m.AddExecution(m.out, program, m.parseCommand())
}

// recordAccess prefers the kernel's OBJ_PID lines to target, which can be a process group and is relative to
// the caller's pid namespace.
func (m *mapper) recordAccess(target, signal int64) {
	targets := m.targets
	if len(targets) == 0 {
		targets = []int64{target}
	}
	for _, pid := range targets {
		r := m.AddProcessAccess(m.out, m.Native, pid)
		r.AttributeMap().SetStr(hostevent.Signal, hostevent.LinuxSignalName(uint64(max(signal, 0))))
	}
}

func (m *mapper) getCurrentProcess() *process { return m.state.getProcess(m.node, m.Process.PID) }
