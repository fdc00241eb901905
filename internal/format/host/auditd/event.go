package auditd

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/format/host/hostevent"
)

// An event holds the parsed lines that share one eventKey, grouped by record type.
type event struct {
	eventKey
	time   time.Time
	serial int64
	// message is the first line that is not part of a system call record, or else the event's first line.
	message line
	ended   bool

	call, translated fields
	cwd, address     string
	openHow          fields
	paths            []pathItem
	arguments        []fields
	targets          []int64
}

// A pathItem is a parsed PATH line.
type pathItem struct {
	name string
	// role is NORMAL, PARENT, CREATE, DELETE or UNKNOWN.
	role      string
	inode     inode
	directory bool
}

// An inode identifies a file on a host. The zero value is unknown.
type inode struct{ device, number string }

func parseEvent(text string) (*event, error) {
	// Splitting at CR would let a user-space message inject lines that look like the kernel's.
	if strings.Contains(text, "\rtype=") || strings.Contains(text, "\rnode=") {
		return nil, errors.New("audit lines that end in CR alone: save the file with LF or CRLF")
	}
	e := new(event)
	var first line
	for text := range strings.SplitSeq(text, "\n") {
		l, ok := parseLine(text)
		if !ok {
			return nil, errors.New("not an audit line, which starts with type=TYPE msg=audit(TIME:SERIAL)")
		}
		if first.id == "" {
			first = l
		} else if l.eventKey != first.eventKey {
			return nil, errors.New("lines of several audit events in one input")
		}
		e.ended = e.ended || l.isLastLine()
		e.addLine(l)
	}
	if e.message.kind == "" && e.call == "" {
		e.message = first
	}
	var ok bool
	e.eventKey = first.eventKey
	if e.time, e.serial, ok = e.parseID(); !ok {
		return nil, errors.New("the audit stamp is not SECONDS.MILLIS:SERIAL: export with ausearch --raw, not -i")
	}
	return e, nil
}

func (e *event) addLine(l line) {
	f, translated := l.splitFields()
	switch l.kind {
	case "SYSCALL":
		e.call, e.translated = f, translated
	case "CWD":
		e.cwd = f.getText(" cwd=")
	case "PATH":
		role := f.get(" nametype=")
		if role == "" {
			role = f.get(" objtype=")
		}
		e.paths = append(e.paths, pathItem{
			name: f.getText(" name="), role: role, inode: inode{f.get(" dev="), f.get(" inode=")},
			directory: hostevent.ParseUint(f.get(" mode="), 8).N&0o170000 == 0o040000,
		})
	case "EXECVE":
		e.arguments = append(e.arguments, f)
	case "SOCKADDR":
		e.address = f.getText(" saddr=")
	case "OPENAT2":
		e.openHow = f
	case "OBJ_PID":
		e.targets = append(e.targets, f.getDecimal(" opid="))
	case "PROCTITLE", "EOE":
	default:
		if e.message.kind == "" {
			e.message = l
		}
	}
}

// getArg returns the system call's argument at index i, from 0 to 3.
func (e *event) getArg(i int) hostevent.OptionalUint {
	return hostevent.ParseUint(e.call.get([...]string{" a0=", " a1=", " a2=", " a3="}[i]), 16)
}

// getIntArg returns argument i as a C int, ignoring the register's high 32 bits.
func (e *event) getIntArg(i int) int64 { return int64(int32(e.getArg(i).N)) }

func (e *event) getResult() int64 { return e.call.getDecimal(" exit=") }

func (e *event) isSuccessful() bool { return e.call.get(" success=") == "yes" }

// findPath returns the first PATH item that has a name and one of roles, or the zero value.
func (e *event) findPath(roles ...string) pathItem {
	for _, item := range e.paths {
		for _, role := range roles {
			if item.role == role && item.name != "" {
				return item
			}
		}
	}
	return pathItem{}
}

// findTargetPath returns the PATH item that a single-file system call operated on.
func (e *event) findTargetPath() pathItem {
	return e.findPath("NORMAL", "CREATE", "DELETE", "UNKNOWN", "")
}

// maxOmittedArguments limits the memory that a large argument index can allocate.
const maxOmittedArguments = 1024

// parseCommand joins the EXECVE lines: aN=VALUE, or aN_len= followed by aN[0]=, aN[1]=...
func (e *event) parseCommand() (c hostevent.Command) {
	var (
		count          int64
		chunks         strings.Builder
		remainingBytes int64
		omitted        int
	)
	for _, f := range e.arguments {
		// contiguous is set after a field of this line, where no line can have been lost.
		contiguous := false
		for pair := range strings.FieldsSeq(string(f)) {
			key, v, _ := strings.Cut(pair, "=")
			digits := strings.TrimPrefix(key, "a")
			suffix := strings.TrimLeft(digits, "0123456789")
			index, err := strconv.Atoi(digits[:len(digits)-len(suffix)])
			// Old kernels omit an empty argument.
			if skipped := index - len(c.Args); contiguous && remainingBytes <= 0 && skipped > 0 && int64(index) < count && omitted+skipped <= maxOmittedArguments {
				c.Args, omitted = append(c.Args, make([]string, skipped)...), omitted+skipped
			}
			isNext := err == nil && index == len(c.Args)
			contiguous = isNext || key == "argc"
			switch {
			case key == "argc":
				count, _ = strconv.ParseInt(v, 10, 32)
			case !isNext:
				// A line is missing, so later arguments would get the wrong index.
			case suffix == "":
				c.Args = append(c.Args, decodeString(v))
			case suffix == "_len":
				remainingBytes, _ = strconv.ParseInt(v, 10, 32)
			case suffix[0] == '[':
				chunks.WriteString(decodeString(v))
				if remainingBytes -= int64(len(strings.Trim(v, `"`))); remainingBytes <= 0 {
					c.Args = append(c.Args, chunks.String())
					chunks.Reset()
				}
			}
		}
	}
	c.Truncated = int64(len(c.Args)) < count || count == 0 && e.isSuccessful()
	return c
}
