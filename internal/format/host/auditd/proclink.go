package auditd

import "github.com/agentaudit/agentaudit/internal/format/host/hostevent"

// noDescriptor matches no descriptor, so that a directory is found by its inode alone.
const noDescriptor = -1

// resolveProcLink replaces a /proc link at the start of path, which is item's name, with the link's target. It
// returns path unchanged if the log does not identify the target.
func (m *mapper) resolveProcLink(path hostevent.Path, item pathItem) hostevent.Path {
	link, ok := hostevent.ParseProcLink(path.Name)
	if !ok {
		return path
	}
	var target cachedFile
	item.name = link.Rest
	switch isOwn := link.PID == 0 || link.PID == m.Process.PID; {
	case link.Rest == "":
		// The item has the target's inode only if the call followed the link.
		if f, ok := m.lookupDescriptor(link.Descriptor); ok && isOwn && link.Kind == "fd" && f.inode == item.inode {
			target = f
		}
	case isOwn && link.Kind == "fd":
		target = m.resolveDirectory(link.Descriptor, item)
	case isOwn && link.Kind == "cwd":
		target.path = m.cwd
	case isOwn && link.Kind == "root":
		target.path = "/"
	default:
		target = m.resolveDirectory(noDescriptor, item)
	}
	if target.path == "" {
		return path
	}
	path = hostevent.ResolvePath("", target.path+"/"+link.Rest)
	path.Inferred = target.inferred
	return path
}
