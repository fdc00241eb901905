// Package auditd reads the Linux audit log, RAW or ENRICHED.
package auditd

import (
	"strings"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/host/hostevent"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// Format is the "auditd" format. An input is the lines of one event.
var Format = format.Format{
	Name: "auditd", Kind: schema.Host, SupportedEvents: hostevent.Events(),
	Frame: frameEvents, Split: splitEvents, Text: true, Map: mapEvent, Finish: serialTracker.Finish,
}

var serialTracker = hostevent.SequenceTracker{Cause: "serial_gap", Unordered: true}

// A mapper converts one event to records.
type mapper struct {
	*event
	hostevent.Observation
	state *decoderState
	out   *format.Output
}

func mapEvent(in *format.Input, out *format.Output) error {
	e, err := parseEvent(in.Text)
	if err != nil {
		return err
	}
	state, unlock := format.LockState[decoderState](in.State, "auditd")
	m := mapper{event: e, state: state, out: out}
	func() {
		defer unlock()
		state.initCaches()
		m.event = state.mergePartialEvent(e, in.Text)
		m.recordEvent()
	}()
	switch {
	case e.message.kind == "DAEMON_START":
		serialTracker.Restart(in.State, e.node)
	case !e.message.isFromDaemon():
		serialTracker.Check(in.State, &m.Observation, e.serial, out)
	}
	return nil
}

func (m *mapper) recordEvent() {
	m.Observation = hostevent.Observation{Time: m.time, Host: m.node}
	if m.call == "" {
		m.recordMessage()
		return
	}
	m.Native = m.getSyscallName()
	m.Rule = strings.ReplaceAll(m.call.getText(" key="), "\x01", ",")
	m.Process = hostevent.Process{
		PID: m.call.getDecimal(" pid="), ParentPID: m.call.getDecimal(" ppid="), UID: m.call.getUID(),
		Executable: m.call.getText(" exe="), Cwd: m.cwd,
	}
	if m.call.get(" success=") != "" {
		m.SetLinuxResult(m.getResult())
	}
	m.trackProcess()
	if !m.recordProcess() && !m.recordFile() && !m.recordNetwork() {
		// A message type such as CONFIG_CHANGE is more specific than the sendto that delivered it.
		if m.message.kind != "" {
			m.Native = m.message.kind
		}
		m.AddOther(m.out)
	}
}

func (m *mapper) recordMessage() {
	f, _ := m.message.splitFields()
	// The text after msg=' is controlled by the sending process.
	kernelFields, _, _ := strings.Cut(string(f), " msg='")
	m.Native = m.message.kind
	m.Process = hostevent.Process{PID: fields(kernelFields).getDecimal(" pid="), UID: fields(kernelFields).getUID()}
	m.AddOther(m.out)
	switch m.Native {
	case "DAEMON_START", "SYSTEM_BOOT":
		m.state.invalidateFiles()
	case "DAEMON_ABORT":
		m.AddGap(m.out, "source_failed", 0)
	}
}
