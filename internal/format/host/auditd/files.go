package auditd

import (
	"slices"
	"strings"

	"github.com/agentaudit/agentaudit/internal/format/host/hostevent"
)

// atCwd is AT_FDCWD, the directory argument that means the working directory.
const atCwd = -100

// A fileChange describes a system call that modifies one file.
type fileChange struct {
	operation string
	// at is true if the first argument is the directory descriptor for a relative name.
	at bool
}

var fileChanges = map[string]fileChange{
	"truncate": {hostevent.Truncate, false}, "unlink": {hostevent.Unlink, false}, "unlinkat": {hostevent.Unlink, true},
	"mkdir": {"mkdir", false}, "mkdirat": {"mkdir", true}, "rmdir": {"rmdir", false},
	"chmod": {"chmod", false}, "fchmodat": {"chmod", true}, "fchmodat2": {"chmod", true},
	"chown": {"chown", false}, "lchown": {"chown", false}, "fchownat": {"chown", true},
}

func (m *mapper) recordFile() bool {
	const creatFlags = 0o1101
	var noDestination hostevent.Path
	switch m.Native {
	case "open":
		m.recordOpen(atCwd, m.getArg(1).N)
	case "creat":
		m.recordOpen(atCwd, creatFlags)
	case "openat":
		m.recordOpen(m.getIntArg(0), m.getArg(2).N)
	case "openat2":
		m.recordOpen(m.getIntArg(0), hostevent.ParseUint(m.openHow.get(" oflag="), 8).N)
	case "read", "pread64", "readv", "preadv", "preadv2":
		m.AddFileAccess(m.out, hostevent.Read, m.resolveDescriptorPath())
	case "write", "pwrite64", "writev", "pwritev", "pwritev2":
		// Writing /proc/self/loginuid is logged with no rule, as a LOGIN.
		if m.message.kind == "LOGIN" {
			return false
		}
		m.AddFileModification(m.out, hostevent.Write, m.resolveDescriptorPath(), noDestination)
	case "ftruncate", "fchmod", "fchown":
		m.AddFileModification(m.out, m.Native[1:], m.resolveDescriptorPath(), noDestination)
	case "rename":
		m.recordRename(atCwd, atCwd)
	case "renameat", "renameat2":
		m.recordRename(m.getIntArg(0), m.getIntArg(2))
	case "link":
		m.AddFileModification(m.out, "link", m.resolvePath(atCwd, m.findPath("NORMAL")), m.resolvePath(atCwd, m.findPath("CREATE")))
	case "linkat":
		m.AddFileModification(m.out, "link", m.resolvePath(m.getIntArg(0), m.findPath("NORMAL")), m.resolvePath(m.getIntArg(2), m.findPath("CREATE")))
	case "symlink":
		m.AddFileModification(m.out, "symlink", m.resolvePath(atCwd, m.findPath("CREATE")), noDestination)
	case "symlinkat":
		m.AddFileModification(m.out, "symlink", m.resolvePath(m.getIntArg(1), m.findPath("CREATE")), noDestination)
	default:
		m.trackDescriptors()
		return m.recordChange()
	}
	return true
}

func (m *mapper) recordChange() bool {
	const atRemoveDir = 0x200
	c, ok := fileChanges[m.Native]
	if !ok {
		return false
	}
	dirfd, item := int64(atCwd), m.findTargetPath()
	if c.at {
		dirfd = m.getIntArg(0)
	}
	if m.Native == "unlinkat" && m.getArg(2).N&atRemoveDir != 0 {
		c.operation = "rmdir"
	}
	m.AddFileModification(m.out, c.operation, m.resolvePath(dirfd, item), hostevent.Path{})
	if item.role == "CREATE" || item.role == "DELETE" {
		// The inode number may be reused for another directory.
		m.state.directories.Remove(directoryKey{m.node, item.inode})
	}
	return true
}

func (m *mapper) recordOpen(dirfd int64, flags uint64) {
	const resolveInRoot = 0x10
	item := m.findTargetPath()
	if hostevent.ParseUint(m.openHow.get(" resolve=0x"), 16).N&resolveInRoot != 0 && strings.HasPrefix(item.name, "/") {
		item.name = "." + item.name
	}
	path := m.resolvePath(dirfd, item)
	reads, writes := hostevent.ParseLinuxOpenFlags(flags)
	m.AddFileOpen(m.out, path, reads, writes)
	if !m.isSuccessful() {
		return
	}
	fd, dir := descriptorKey{m.getCurrentProcess().tableID, m.getResult()}, directoryKey{m.node, item.inode}
	if path.Unresolved || len(path.Name) > maxPathBytes {
		m.state.descriptors.Remove(fd)
		m.state.directories.Remove(dir)
		return
	}
	f := cachedFile{strings.Clone(path.Name), inode{cloneName(item.inode.device), cloneName(item.inode.number)}, path.Inferred, m.state.generation}
	m.state.descriptors.Add(fd, f)
	if item.directory {
		m.state.directories.Add(directoryKey{cloneName(m.node), f.inode}, f)
	}
}

func (m *mapper) recordRename(fromDir, toDir int64) {
	from, to := m.findPath("DELETE"), m.findPath("CREATE")
	if i := slices.Index(m.paths, from); to.name == "" && i >= 0 {
		// A failed rename has no CREATE item. Its second DELETE item is the destination.
		rest := event{paths: m.paths[i+1:]}
		to = rest.findPath("DELETE")
	}
	m.AddFileModification(m.out, hostevent.Rename, m.resolvePath(fromDir, from), m.resolvePath(toDir, to))
	if from.directory && m.isSuccessful() {
		m.state.invalidateFiles()
	}
}

// trackDescriptors updates the descriptor cache for system calls that close or reassign a descriptor.
func (m *mapper) trackDescriptors() {
	const dupFD, dupFDCloseOnExec = 0, 1030
	tableID := m.getCurrentProcess().tableID
	switch name := m.Native; {
	case !m.isSuccessful():
	case name == "close", name == "connect", name == "bind":
		m.state.descriptors.Remove(descriptorKey{tableID, m.getIntArg(0)})
	case name == "socket", name == "accept", name == "accept4":
		m.state.descriptors.Remove(descriptorKey{tableID, m.getResult()})
	case name == "dup", name == "dup2", name == "dup3",
		name == "fcntl" && (m.getIntArg(1) == dupFD || m.getIntArg(1) == dupFDCloseOnExec):
		if f, ok := m.lookupDescriptor(m.getIntArg(0)); ok {
			m.state.descriptors.Add(descriptorKey{tableID, m.getResult()}, f)
		} else {
			m.state.descriptors.Remove(descriptorKey{tableID, m.getResult()})
		}
	}
}

func (m *mapper) lookupDescriptor(fd int64) (cachedFile, bool) {
	q := descriptorLookupKey{processKey{cloneName(m.node), m.Process.PID}, m.serial, m.time.UnixMilli(), fd}
	f, isCached := m.state.descriptorLookups.Get(q)
	if !isCached {
		if f, _ = m.state.descriptors.Get(descriptorKey{m.getCurrentProcess().tableID, fd}); f.generation != m.state.generation {
			f = cachedFile{}
		}
		m.state.descriptorLookups.Add(q, f)
	}
	return f, f.path != ""
}

// resolveDescriptorPath returns the file path for a system call whose first argument is a descriptor.
func (m *mapper) resolveDescriptorPath() hostevent.Path {
	f, ok := m.lookupDescriptor(m.getIntArg(0))
	if len(m.paths) > 0 {
		ok = ok && m.paths[0].inode == f.inode
	}
	if !ok {
		return hostevent.Path{Unresolved: true}
	}
	return hostevent.Path{Name: f.path, Inferred: f.inferred || len(m.paths) == 0}
}

// resolvePath returns item's absolute path. With a directory descriptor, the PARENT line has the correct inode
// but an incorrect name, that of the working directory.
func (m *mapper) resolvePath(dirfd int64, item pathItem) hostevent.Path {
	switch {
	case item.name == "":
		return hostevent.Path{Unresolved: true}
	case dirfd == atCwd || item.name[0] == '/':
		return m.resolveProcLink(hostevent.ResolvePath(m.cwd, item.name), item)
	}
	dir := m.resolveDirectory(dirfd, item)
	path := hostevent.ResolvePath(dir.path, item.name)
	path.Inferred = dir.inferred
	return m.resolveProcLink(path, item)
}

// resolveDirectory returns the directory that dirfd refers to, or the zero value.
func (m *mapper) resolveDirectory(dirfd int64, item pathItem) cachedFile {
	// PARENT inodes identify dirfd's directory only when a single-component name is created or deleted.
	var parents []inode
	if (item.role == "CREATE" || item.role == "DELETE") && !strings.Contains(item.name, "/") {
		for _, p := range m.paths {
			if p.role == "PARENT" && len(parents) < 2 && !slices.Contains(parents, p.inode) {
				parents = append(parents, p.inode)
			}
		}
	}
	f, ok := m.lookupDescriptor(dirfd)
	switch {
	case ok && len(parents) == 0:
		f.inferred = true
		return f
	case ok && slices.Contains(parents, f.inode):
		return f
	case len(parents) == 1:
		if f, ok := m.state.directories.Get(directoryKey{m.node, parents[0]}); ok && f.generation == m.state.generation {
			f.inferred = true
			return f
		}
	}
	return cachedFile{}
}
