//go:build linux && (amd64 || arm64)

package sensor

import (
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/host/hostevent"
	"github.com/agentaudit/agentaudit/internal/platform/procinfo"
)

// A report adds an event's records. It is nil for an event that is left out.
type report = func(*format.Output)

// An event is one entry of the ring buffer.
type event struct {
	probesHeader
	hostevent.Observation
	data    string
	process *process
}

// A process is what the sensor remembers between events.
type process struct {
	start      uint64
	key        string
	executable string
	// own is set while it runs one of agentaudit's programs.
	own bool
	// sentTo is the address of its last datagram.
	sentTo string
	// cache is the build cache that it was last seen to read.
	cache string
}

type decoder struct {
	ignore    Ignore
	own       map[probesFileId]ownProgram
	processes *simplelru.LRU[uint32, *process]
	boot      time.Time
	// found is what Follow saw of a process, which may be gone when its events are read.
	found *lru.Cache[int, foundProcess]
}

type foundProcess struct {
	procinfo.Info
	executable string
}

type ownProgram struct {
	name string
	file file
}

func newDecoder(ignore Ignore, own []string) *decoder {
	d := &decoder{own: map[probesFileId]ownProgram{}, ignore: ignore}
	for _, list := range []*[]string{&d.ignore.Reads, &d.ignore.Writes} {
		*list = slices.Clone(*list)
		for i, name := range *list {
			(*list)[i] = strings.TrimSuffix(path.Clean(name), "/")
		}
	}
	d.ignore.Except = nil
	for _, name := range ignore.Except {
		d.ignore.Except = append(d.ignore.Except, "/"+strings.Trim(name, "/")+"/")
	}
	d.processes, _ = simplelru.NewLRU[uint32, *process](32768, nil) // The sizes are valid.
	d.found, _ = lru.New[int, foundProcess](4096)
	for _, name := range own {
		if f, err := identify(name); err == nil {
			d.own[f.id] = ownProgram{name, f}
		}
	}
	return d
}

// isOwn goes by the file and not by its name, and not once the file has been changed.
func (d *decoder) isOwn(id probesFileId) bool {
	program, ok := d.own[id]
	if !ok {
		return false
	}
	now, err := os.Stat(program.name)
	return err == nil && program.file.unchanged(now)
}

func (d *decoder) decode(raw []byte) report {
	const headerSize = int(unsafe.Sizeof(probesHeader{}))
	if len(raw) < headerSize {
		return nil
	}
	e := &event{data: string(raw[headerSize:])}
	// The header is generated from the C structure, and has no pointers.
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&e.probesHeader)), headerSize), raw)
	e.process = d.processOf(e)
	e.Observation.Time = d.boot.Add(time.Duration(e.probesHeader.Time))
	e.Process = hostevent.Process{
		PID: int64(e.Pid), ParentPID: int64(e.Parent), Key: e.process.key,
		Executable: e.process.executable, UID: hostevent.NewOptionalUint(uint64(e.Uid)),
	}
	switch e.Kind {
	case probesKindKIND_FORK:
		return func(out *format.Output) { e.AddProcessCreation(out) }
	case probesKindKIND_EXEC:
		return d.executed(e)
	case probesKindKIND_EXIT:
		return d.exited(e)
	}
	if int(e.Call) >= len(calls()) || calls()[e.Call] == nil {
		return nil
	}
	c := calls()[e.Call]
	e.Native = c.name
	// These mean "interrupted, and may be restarted", and no program ever sees them.
	if e.Result <= -512 && e.Result >= -516 {
		e.Outcome = hostevent.InProgress
	} else {
		e.SetLinuxResult(e.Result)
	}
	return c.read(d, e)
}

func (d *decoder) processOf(e *event) *process {
	if p, ok := d.processes.Get(e.Pid); ok && p.start == e.Start {
		return p
	}
	p := &process{start: e.Start, key: strconv.FormatUint(uint64(e.Pid), 10) + "@" + strconv.FormatUint(e.Start, 10)}
	d.processes.Add(e.Pid, p)
	pid := e.Pid
	if e.Kind == probesKindKIND_FORK {
		if parent, ok := d.processes.Get(e.Parent); ok {
			p.executable = parent.executable
			return p
		}
		pid = e.Parent
	}
	if e.Kind != probesKindKIND_EXEC {
		p.executable = d.earlierExecutable(int(pid), d.boot.Add(time.Duration(e.Start)))
	}
	return p
}

// earlierExecutable names the program of a process that was running before it was
// followed, unless its pid has since gone to one that began after the given time.
func (d *decoder) earlierExecutable(pid int, notAfter time.Time) string {
	found, ok := d.found.Get(pid)
	if !ok {
		found.executable = executable(pid)
		found.Info, _ = procinfo.Lookup(pid) // If it has ended, it has no executable either.
	}
	if found.Start.After(notAfter.Add(procinfo.Tick)) {
		return ""
	}
	return found.executable
}

func (d *decoder) executed(e *event) report {
	program := e.walked(2)
	e.process.executable, e.process.own = program.Name, d.isOwn(e.Program)
	if e.process.own {
		return nil
	}
	e.Process.Executable, e.Outcome = program.Name, hostevent.Success
	cwd := e.walked(1)
	if !cwd.Unresolved && e.LinkLength[0] == 0 {
		e.Process.Cwd = cwd.Name
	}
	if e.LinkLength[0] != 0 {
		program = e.named(0)
	} else if e.Flags&probesFlagFLAG_SCRIPT != 0 {
		program = hostevent.ResolvePath(e.Process.Cwd, strings.TrimSuffix(e.part(0), "\x00"))
	}
	command := hostevent.Command{Args: strings.Split(strings.TrimSuffix(e.part(3), "\x00"), "\x00"), Truncated: e.cut(3)}
	return func(out *format.Output) { e.AddExecution(out, program, command) }
}

func (d *decoder) exited(e *event) report {
	d.processes.Remove(e.Pid)
	d.found.Remove(int(e.Pid))
	if e.process.own {
		return nil
	}
	code, signal := hostevent.ParseWaitStatus(uint64(e.Result))
	return func(out *format.Output) { e.AddExit(out, code, hostevent.LinuxSignalName(signal)) }
}

func (e *event) part(i int) string {
	from, to := 0, int(e.PartEnd[i])
	if i > 0 {
		from = int(e.PartEnd[i-1])
	}
	if from > to || to > len(e.data) {
		return ""
	}
	return e.data[from:to]
}

func (e *event) cut(i int) bool { return e.Flags&(probesFlagFLAG_CUT<<i) != 0 }

// walked reads a path that the kernel gave as names, last first.
func (e *event) walked(i int) hostevent.Path {
	names := strings.TrimSuffix(e.part(i), "\x00")
	var b strings.Builder
	b.Grow(len(names) + 1)
	for {
		end := strings.LastIndexByte(names, 0)
		b.WriteByte('/')
		b.WriteString(names[end+1:])
		if end < 0 {
			break
		}
		names = names[:end]
	}
	if e.cut(i) {
		return hostevent.Path{Name: strings.TrimLeft(b.String(), "/"), Unresolved: true}
	}
	return hostevent.Path{Name: b.String()}
}

// named reads a name as the program passed it, and joins it to the folder after it.
func (e *event) named(i int) hostevent.Path {
	name, dir := strings.TrimSuffix(e.part(i), "\x00"), e.walked(i+1)
	switch {
	case e.cut(i):
		return hostevent.Path{Unresolved: true}
	case name == "":
		return dir
	case e.LinkLength[i/2] != 0:
		return e.resolveLink(i/2, name)
	case dir.Unresolved:
		return hostevent.Path{Name: strings.TrimPrefix(dir.Name+"/"+name, "/"), Unresolved: true}
	}
	// An absolute name starts from the process's root, which need not be the machine's.
	return hostevent.ResolvePath("", dir.Name+"/"+name)
}
