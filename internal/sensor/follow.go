//go:build linux && (amd64 || arm64)

package sensor

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/cilium/ebpf"
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/agentaudit/agentaudit/internal/platform/procinfo"
)

const member = uint8(1)

// name tells the kernel the users, cgroups and executables to follow.
func (s *Sensor) name(c Config) error {
	for setting, by := range map[string]struct {
		names []string
		add   func(string) error
	}{"users": {c.Users, s.addUser}, "cgroups": {c.Cgroups, s.addCgroup}, "executables": {c.Executables, s.addProgram}} {
		for _, name := range by.names {
			if err := by.add(name); err != nil {
				return fmt.Errorf("%s: %s: %w", setting, name, err)
			}
		}
	}
	return nil
}

func (s *Sensor) addUser(name string) error {
	uid, err := strconv.ParseUint(name, 10, 32)
	if err == nil {
		return s.probes.Users.Put(uint32(uid), member)
	}
	u, err := user.Lookup(name)
	if err != nil {
		return err
	}
	return s.addUser(u.Uid)
}

func (s *Sensor) addCgroup(dir string) error {
	var fs unix.Statfs_t
	if err := unix.Statfs(dir, &fs); err != nil {
		return err
	}
	if fs.Type != unix.CGROUP2_SUPER_MAGIC {
		return errors.New("not a cgroup v2 folder such as /sys/fs/cgroup/agents.slice")
	}
	file, err := identify(dir)
	if err != nil {
		return err
	}
	return s.probes.Cgroups.Put(file.id.Inode, member)
}

func (s *Sensor) addProgram(name string) error {
	file, err := identify(name)
	if err != nil {
		return err
	}
	for _, spelling := range spellings(name) {
		var key [256]byte
		if copy(key[:], spelling) == len(key) {
			return fmt.Errorf("longer than %d bytes", len(key)-1)
		}
		if err := s.probes.ProgramNames.Put(key, member); err != nil {
			return err
		}
	}
	return s.probes.ProgramFiles.Put(file.id, member)
}

func spellings(name string) []string {
	if target, err := filepath.EvalSymlinks(name); err == nil {
		return []string{filepath.Clean(name), target}
	}
	return []string{name}
}

// A file is one that the kernel can recognise, as it was when it last changed.
type file struct {
	id      probesFileId
	changed unix.StatxTimestamp
}

func (f file) unchanged(now os.FileInfo) bool {
	stat, ok := now.Sys().(*syscall.Stat_t)
	return ok && stat.Ino == f.id.Inode && stat.Ctim.Sec == f.changed.Sec && stat.Ctim.Nsec == int64(f.changed.Nsec)
}

func identify(name string) (file, error) {
	var stat unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, name, 0, unix.STATX_INO|unix.STATX_CTIME|unix.STATX_MNT_ID, &stat); err != nil {
		return file{}, err
	}
	// The probes see the file system's device, and Btrfs tells stat another.
	major, minor := stat.Dev_major, stat.Dev_minor
	mounts, _ := procfs.GetMounts() // Without the list, stat's answer is the best there is.
	for _, m := range mounts {
		if uint64(m.MountID) == stat.Mnt_id {
			_, _ = fmt.Sscanf(m.MajorMinorVer, "%d:%d", &major, &minor)
		}
	}
	return file{probesFileId{Inode: stat.Ino, Device: uint64(major)<<20 | uint64(minor)}, stat.Ctime}, nil
}

// followRunning follows the named processes that began before the sensor did.
func (s *Sensor) followRunning(c Config) error {
	var roots []procinfo.Info
	for _, pid := range c.PIDs {
		p, err := procinfo.Lookup(pid)
		if err != nil {
			return fmt.Errorf("pids: no process %d is running: %w", pid, err)
		}
		roots = append(roots, p)
	}
	var names []string
	for _, name := range c.Executables {
		names = append(names, spellings(name)...)
	}
	if len(names) > 0 {
		for _, p := range running() {
			// A script is its interpreter's first argument.
			args, _ := procinfo.LookupArgs(p.PID)
			script := len(args) > 1 && slices.Contains(names, args[1]) && isScript(args[1])
			if script || slices.Contains(names, executable(p.PID)) {
				roots = append(roots, p)
			}
		}
	}
	for _, p := range roots {
		s.follow(p)
	}
	s.followDescendants(roots)
	return nil
}

func isScript(name string) bool {
	f, err := os.Open(name)
	if err != nil {
		return false
	}
	defer f.Close()
	var magic [2]byte
	_, _ = f.Read(magic[:]) // What cannot be read is no script.
	return string(magic[:]) == "#!"
}

func executable(pid int) string {
	name, _ := os.Readlink("/proc/" + strconv.Itoa(pid) + "/exe") // It may have ended, or be another user's.
	return name
}

// Follow adds a running process at once, and soon after the children that it already has.
func (s *Sensor) Follow(p procinfo.Info) {
	if s.follow(p) {
		s.following.Go(func() { s.followDescendants([]procinfo.Info{p}) })
	}
}

// follow reports whether the process is new to the sensor.
func (s *Sensor) follow(p procinfo.Info) bool {
	if p.PID == os.Getpid() {
		return false
	}
	if err := s.probes.Followed.Update(uint32(p.PID), member, ebpf.UpdateNoExist); err != nil {
		if !errors.Is(err, ebpf.ErrKeyExist) {
			s.unfollowed.Add(1)
		}
		return false
	}
	s.found.Add(p.PID, foundProcess{p, executable(p.PID)})
	if now, err := procinfo.Lookup(p.PID); err != nil || !now.IsSameProcess(p) {
		_ = s.probes.Followed.Delete(uint32(p.PID)) // Its exit may have done so already.
		s.found.Remove(p.PID)
		return false
	}
	return true
}

// followDescendants looks again until it finds no more, since one may fork meanwhile.
func (s *Sensor) followDescendants(roots []procinfo.Info) {
	const tries = 4
	for try, found := 0, len(roots) > 0; found && try < tries; try++ {
		found = false
		children := map[int][]procinfo.Info{}
		for _, p := range running() {
			children[p.Parent] = append(children[p.Parent], p)
		}
		for queue := slices.Clone(roots); len(queue) > 0; queue = queue[1:] {
			parent := queue[0].PID
			for _, child := range children[parent] {
				if child.PID != os.Getpid() {
					found = s.follow(child) || found
					queue = append(queue, child)
				}
			}
			delete(children, parent)
		}
	}
}

func running() (list []procinfo.Info) {
	all, _ := procfs.AllProcs() // Open has seen that /proc is there.
	for _, p := range all {
		if info, err := procinfo.Lookup(p.PID); err == nil {
			list = append(list, info)
		}
	}
	return list
}
