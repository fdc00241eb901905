package hostevent

import (
	"regexp"
	"strconv"
	"strings"
)

// A ProcLink is a symbolic link in /proc, whose target depends on a process's current state.
type ProcLink struct {
	// PID is 0 for the process that used the link.
	PID int64
	// Kind is fd, cwd, root, exe or map_files. Descriptor is set for fd.
	Kind       string
	Descriptor int64
	// Rest is the path after the link, without a leading slash.
	Rest string
}

var (
	procLinkPattern = regexp.MustCompile(`(?s)^/(?:proc/(?:self|thread-self|(\d+))(?:/task/\d+)?/(fd/\d+|cwd|root|exe|map_files/[^/]+)|dev/(fd/\d+|stdin|stdout|stderr))(?:$|/(.*))`)
	standardStreams = map[string]string{"stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"}
)

// ParseProcLink parses the /proc link, or its alias in /dev, at the start of a clean absolute path. ok is
// false if there is none.
func ParseProcLink(path string) (link ProcLink, ok bool) {
	if !strings.HasPrefix(path, "/proc/") && !strings.HasPrefix(path, "/dev/") {
		return link, false
	}
	m := procLinkPattern.FindStringSubmatch(path)
	if m == nil {
		return link, false
	}
	name := m[2] + m[3]
	if descriptor, ok := standardStreams[name]; ok {
		name = descriptor
	}
	kind, number, _ := strings.Cut(name, "/")
	link = ProcLink{Kind: kind, Rest: m[4]}
	// A missing number parses as 0, and an overflow as MaxInt64, which matches no pid or descriptor.
	link.PID, _ = strconv.ParseInt(m[1], 10, 64)
	link.Descriptor, _ = strconv.ParseInt(number, 10, 64)
	return link, true
}
