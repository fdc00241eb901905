// Package sensor watches agents' process trees on Linux with eBPF tracepoints.
// It only observes: each operation is seen as it returns, with its outcome.
package sensor

import (
	"errors"
	"fmt"
	"math/bits"
	"path"
	"strconv"
	"strings"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// Name is the source of the sensor's records.
const Name = schema.SensorSource

// Config says which process trees to follow, and what to leave out.
type Config struct {
	// FromHooks follows the agent behind each hook call.
	FromHooks   bool     `mapstructure:"from_hooks"`
	PIDs        []int    `mapstructure:"pids"`
	Executables []string `mapstructure:"executables"`
	// Users are names or numbers.
	Users []string `mapstructure:"users"`
	// Cgroups are folders of the cgroup v2 file system.
	Cgroups []string `mapstructure:"cgroups"`
	Ignore  Ignore   `mapstructure:"ignore"`
	// BufferKiB is the size of the kernel's ring buffer.
	BufferKiB uint32 `mapstructure:"buffer_kib"`
}

// Ignore lists the noise that is left out.
type Ignore struct {
	// Reads and Writes are files and folders. /proc/self is the process's own entry.
	Reads  []string `mapstructure:"reads"`
	Writes []string `mapstructure:"writes"`
	// MissingFiles are attempts on names that do not exist, such as a search of PATH.
	MissingFiles bool `mapstructure:"missing_files"`
	// Directories are opens of folders.
	Directories bool `mapstructure:"directories"`
	// BuildCache is a process's reads of Go's build cache, after its first.
	BuildCache bool `mapstructure:"build_cache"`
	// Except are names whose opens and connections are recorded all the same, wherever in a path they are.
	Except []string `mapstructure:"except"`
	// NonExecutableMemory are protection changes that do not make memory executable.
	NonExecutableMemory bool `mapstructure:"non_executable_memory"`
}

// DefaultConfig follows the agents that call hooks, and leaves out what loaders,
// language runtimes and compilers read of the system's libraries.
func DefaultConfig() Config {
	return Config{FromHooks: true, BufferKiB: 8192, Ignore: Ignore{
		Reads: []string{
			"/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache",
			"/usr/include", "/usr/local/include", "/usr/local/go",
			"/usr/share/locale", "/etc/locale.alias", "/usr/share/zoneinfo", "/etc/localtime",
			"/proc/self", "/proc/cpuinfo", "/proc/filesystems", "/proc/meminfo", "/proc/stat",
			"/sys/devices/system/cpu", "/sys/fs/cgroup", "/sys/kernel/mm",
			"/dev/null", "/dev/tty", "/dev/urandom",
		},
		Writes:       []string{"/dev/null", "/dev/tty"},
		MissingFiles: true, Directories: true, BuildCache: true, NonExecutableMemory: true,
		Except: []string{
			".ssh", ".gnupg", ".aws", ".azure", ".config/gcloud", ".config/gh", ".kube", ".docker", ".netrc", ".git-credentials", ".pgpass",
			"docker.sock", "environ", "mem",
		},
	}}
}

// Validate refuses a sensor that could not work as asked.
func (c *Config) Validate() error {
	if !c.FromHooks && len(c.PIDs)+len(c.Executables)+len(c.Users)+len(c.Cgroups) == 0 {
		return errors.New("the sensor would follow nothing: set from_hooks, pids, executables, users or cgroups")
	}
	if c.BufferKiB < 64 || c.BufferKiB > 1<<20 || bits.OnesCount32(c.BufferKiB) != 1 {
		return fmt.Errorf("buffer_kib is %d: use a power of two from 64 to 1048576", c.BufferKiB)
	}
	for _, pid := range c.PIDs {
		if pid <= 0 {
			return fmt.Errorf("pids: %d is not a process id", pid)
		}
	}
	for _, name := range c.Ignore.Except {
		if strings.Trim(name, "/") == "" {
			return fmt.Errorf("ignore::except: %q names nothing: use a name such as .ssh", name)
		}
	}
	for _, list := range [][]string{c.Executables, c.Cgroups, c.Ignore.Reads, c.Ignore.Writes} {
		for _, name := range list {
			if !path.IsAbs(name) {
				return fmt.Errorf("%q is not an absolute path: start it with /", name)
			}
		}
	}
	return nil
}

// Settings spells what the sensor follows and leaves out, for the start record.
func (c *Config) Settings() map[string][]string {
	flag := func(b bool) []string { return []string{strconv.FormatBool(b)} }
	var pids []string
	for _, pid := range c.PIDs {
		pids = append(pids, strconv.Itoa(pid))
	}
	return map[string][]string{
		"from_hooks": flag(c.FromHooks), "pids": pids, "executables": c.Executables, "users": c.Users, "cgroups": c.Cgroups,
		"ignore.reads": c.Ignore.Reads, "ignore.writes": c.Ignore.Writes, "ignore.missing_files": flag(c.Ignore.MissingFiles),
		"ignore.directories": flag(c.Ignore.Directories), "ignore.non_executable_memory": flag(c.Ignore.NonExecutableMemory),
		"ignore.build_cache": flag(c.Ignore.BuildCache), "ignore.except": c.Ignore.Except,
	}
}

// Events are what the sensor saw, each ready to add its records.
type Events struct {
	run   string
	first uint64
	list  []func(*format.Output)
}

// Len returns the number of events.
func (e Events) Len() int { return len(e.list) }
