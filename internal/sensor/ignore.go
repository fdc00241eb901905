//go:build linux && (amd64 || arm64)

package sensor

import (
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/agentaudit/agentaudit/internal/format/host/hostevent"
)

// worth says which of an open's two sides are recorded.
func (d *decoder) worth(e *event, file hostevent.Path, reads, writes bool) (bool, bool) {
	noise := d.isMissing(e) || d.ignore.Directories && e.Flags&probesFlagFLAG_DIRECTORY != 0
	refused := e.Result == -int64(unix.EACCES) || e.Result == -int64(unix.EPERM)
	read := reads && !noise && !e.process.own && (refused || !e.under(d.ignore.Reads, file) && !d.rereadsCache(e, file))
	written := writes && !noise && !e.under(d.ignore.Writes, file)
	if read == reads && written == writes || d.isExcepted(file) {
		return reads, writes
	}
	return read, written
}

func (d *decoder) isMissing(e *event) bool {
	return d.ignore.MissingFiles && (e.Result == -int64(unix.ENOENT) || e.Result == -int64(unix.ENOTDIR))
}

func (d *decoder) isExcepted(p hostevent.Path) bool {
	name := "/" + p.Name + "/"
	return slices.ContainsFunc(d.ignore.Except, func(part string) bool { return strings.Contains(name, part) })
}

// rereadsCache reports whether the process has read from this build cache already.
// Its entries are named by digests, so a second says no more than the first.
func (d *decoder) rereadsCache(e *event, file hostevent.Path) bool {
	cache := buildCacheOf(file.Name)
	if !d.ignore.BuildCache || cache == "" || e.Result < 0 {
		return false
	}
	again := cache == e.process.cache
	e.process.cache = cache
	return again
}

// buildCacheOf gives CACHE for CACHE/1f/1f...-a or -d, with 64 hex digits, and otherwise "".
func buildCacheOf(name string) string {
	at := len(name) - len("/1f/") - 64 - len("-a")
	if at <= 0 {
		return ""
	}
	folder, digest, kind := name[at:at+4], name[at+4:at+68], name[at+68:]
	if kind != "-a" && kind != "-d" || folder != "/"+digest[:2]+"/" || strings.Trim(digest, "0123456789abcdef") != "" {
		return ""
	}
	return name[:at]
}

// under reports whether a path is one of the list's, or in one of its folders.
func (e *event) under(list []string, p hostevent.Path) bool {
	name := p.Name
	if p.Unresolved || strings.Contains(name, "/..") {
		return false
	}
	if strings.HasPrefix(name, "/proc/") {
		if rest, ok := strings.CutPrefix(name, "/proc/"+strconv.Itoa(int(e.Pid))+"/"); ok {
			name = "/proc/self/" + rest
		}
		// A name that failed is as the program gave it, and these links lead anywhere.
		if strings.Contains(name, "/root/") || strings.Contains(name, "/cwd/") || strings.Contains(name, "/fd/") {
			return false
		}
	}
	return slices.ContainsFunc(list, func(dir string) bool {
		return strings.HasPrefix(name, dir) && (len(name) == len(dir) || name[len(dir)] == '/')
	})
}
