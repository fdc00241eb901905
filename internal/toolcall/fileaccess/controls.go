package fileaccess

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// collectorCommandLine is the collector's command line as pkill and pgrep match it.
const collectorCommandLine = "/bin/otelcol-agentaudit --config agentaudit/config.yaml"

func controlsAudit(name string, args []string) bool {
	hasAnyArg := func(words ...string) bool {
		return slices.ContainsFunc(args, func(arg string) bool { return slices.Contains(words, arg) })
	}
	switch name {
	case "agentaudit":
		if root, _ := cutOption(args, "--root", "--root"); path.IsAbs(root) && path.Clean(root) != "/" && hasAnyArg("--managed") {
			return false
		}
		return hasAnyArg("install", "uninstall", "rotate", "derive") && !hasAnyArg("--dry-run", "--help", "-h", "help", "log", "show")
	case "kill", "pkill", "killall":
		return !hasAnyArg("-0") && slices.ContainsFunc(args, matchesAuditProcess)
	case "apt", "apt-get", "dpkg", "dnf", "yum":
		return hasAnyArg("agentaudit") && hasAnyArg("remove", "purge", "autoremove", "erase", "-r", "-P", "--remove", "--purge")
	}
	mentionsAgentaudit := slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, "agentaudit") })
	return mentionsAgentaudit && hasAnyArg("stop", "kill", "disable", "mask", "edit", "unload", "bootout", "remove")
}

// matchesAuditProcess reports whether pattern matches the collector or the hook program, as opposed to a
// process whose command line only contains a directory named agentaudit.
func matchesAuditProcess(pattern string) bool {
	const maxPatternBytes = 256
	if strings.Contains(pattern, "otelcol-agentau") || strings.Contains(pattern, "agentaudit-hook") {
		return true
	}
	if len(pattern) > maxPatternBytes || !strings.Contains(pattern, "agentau") && !strings.Contains(pattern, "otelcol") {
		return false
	}
	matches, _ := regexp.MatchString(pattern, collectorCommandLine) // A malformed pattern kills nothing.
	return matches
}
