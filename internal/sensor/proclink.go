//go:build linux && (amd64 || arm64)

package sensor

import (
	"strings"

	"golang.org/x/sys/unix"

	"github.com/agentaudit/agentaudit/internal/format/host/hostevent"
)

// resolveLink replaces the link of /proc at the start of name with the target that the
// kernel reported for it. index is 0 for a call's first name, and 1 for its second.
func (e *event) resolveLink(index int, name string) hostevent.Path {
	target, rest := e.walked(2*index+1), name[min(int(e.LinkLength[index]), len(name)):]
	switch {
	case target.Name == "", strings.Trim(rest, "/") == "" && !e.followsLastLink(index):
		// A pipe or a socket has no path, and unlink("/dev/fd/3") does not touch the target.
		return hostevent.Path{Name: name, Unresolved: true}
	case target.Unresolved:
		return hostevent.Path{Name: target.Name + rest, Unresolved: true}
	}
	path := hostevent.ResolvePath("", target.Name+"/"+rest)
	path.Inferred = e.Flags&probesFlagFLAG_INFERRED_LINK != 0
	return path
}

// followsLastLink reports whether the call acts on the target of a name that is a link, not on the link.
func (e *event) followsLastLink(index int) bool {
	switch e.Native {
	case "unlink", "unlinkat", "rmdir", "mkdir", "mkdirat", "mknod", "mknodat", "rename", "renameat", "renameat2",
		"link", "symlink", "symlinkat", "lchown", "bind":
		return false
	case "linkat":
		return index == 0 && e.Args[4]&unix.AT_SYMLINK_FOLLOW != 0
	case "fchownat":
		return e.Args[4]&unix.AT_SYMLINK_NOFOLLOW == 0
	case "fchmodat2":
		return e.Args[3]&unix.AT_SYMLINK_NOFOLLOW == 0
	}
	return true
}
