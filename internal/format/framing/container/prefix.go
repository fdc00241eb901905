package container

import (
	"regexp"
)

// These match how an input of any line format starts, and so where a prefix ends.
const (
	textStart   = stamp + `(?:\t|#011)|(?:node=\S+ )?type=\S+ msg=audit\(|<Event[ >]`
	recordStart = `\{"|` + textStart
)

var (
	// syslogHeaders capture the host name.
	syslogHeaders = []*regexp.Regexp{
		// RFC 3164, and the files of rsyslog and journalctl.
		regexp.MustCompile(`^(?:<\d{1,3}>)?(?:[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d(?:\.\d+)?|` + stamp + `) (?:([\w.:-]*\w) )?[\w./@-]+(?:\[\d+\])?: `),
		// RFC 5424.
		regexp.MustCompile(`^<\d{1,3}>1 \S+ (\S+) \S+ \S+ \S+ (?:-|(?:\[(?:[^\]\\]|\\.)*\])+) \x{feff}?`),
	}
	// containerName is the prefix of "kubectl logs --prefix" or "docker compose logs".
	containerName = regexp.MustCompile(`^(?:\[pod/[\w.-]+/[\w.-]+\]|\w[\w.-]* +\|) `)
	// podName is stern's [NAMESPACE] POD [CONTAINER]. Only an input after it tells it from prose.
	podName = regexp.MustCompile(`^((?:[a-z\d][a-z\d.-]* ){1,3})(?:` + stamp + ` )?(?:` + recordStart + `|\[\d{4}-\d\d-\d\d )`)
	// journalMarker is a line that journalctl adds.
	journalMarker = regexp.MustCompile(`^-- (?:Logs begin|Journal begins|Boot|Reboot|No entries)\b.*--\r?\n?$`)
)

// cutPrefix removes the syslog header or the container's name before a line.
// host is the syslog header's, or nil.
func cutPrefix(line []byte) (text, host []byte) {
	head := line[:min(len(line), headSize)]
	for _, header := range syslogHeaders {
		if m := header.FindSubmatch(head); m != nil {
			if name := string(m[1]); name != "-" && name != "localhost" {
				host = m[1]
			}
			return line[len(m[0]):], host
		}
	}
	if m := containerName.Find(head); m != nil {
		return line[len(m):], nil
	}
	if m := podName.FindSubmatch(head); m != nil {
		return line[len(m[1]):], nil
	}
	if journalMarker.Match(head) {
		return nil, nil
	}
	return line, nil
}
