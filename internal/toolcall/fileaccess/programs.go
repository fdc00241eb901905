package fileaccess

import (
	"path"
	"slices"
	"strings"

	"github.com/agentaudit/agentaudit/internal/toolcall/patch"
)

// A programKind classifies how a program uses its arguments. An unlisted program is assumed to read and write
// every file argument.
type programKind uint8

const (
	kindUnlisted programKind = iota
	kindPrint
	kindMetadata
	kindRead
	kindSearch
	kindEdit
	kindWrite
	kindRemove
	kindCopy
	kindArchive
	kindWrapper
	kindInterpreter
	kindShell
	kindControl
	kindWindows
	kindSpecialCase
)

var programKinds = func() map[string]programKind {
	kinds := map[string]programKind{}
	for kind, names := range map[programKind]string{
		kindPrint:       "echo printf ls realpath readlink pgrep pidof",
		kindMetadata:    "[ test true false : stat du df tree file which type dirname basename sleep export unset set read wc man gh journalctl fd",
		kindRead:        "cat tac head tail less more bat nl cut tr uniq column jq cmp strings xxd od hexdump base64 md5sum sha1sum sha256sum shasum zcat zstdcat source . duckdb yamllint jsonlint shellcheck ldd nm readelf objdump",
		kindSearch:      "grep egrep fgrep rg ag ack diff",
		kindEdit:        "sed gsed awk gawk yq sort zstd gzip",
		kindWrite:       "tee touch mkdir truncate",
		kindRemove:      "rm rmdir unlink shred trash chmod chown chgrp chattr setfacl",
		kindCopy:        "cp mv ln install rsync scp",
		kindArchive:     "tar zip unzip 7z",
		kindWrapper:     "sudo doas env command builtin exec nohup nice ionice time timeout stdbuf setsid xargs watch busybox uv npx",
		kindInterpreter: "python python3 node deno bun ruby perl php osascript pwsh powershell cmd",
		kindShell:       "sh bash zsh dash ksh fish su eval",
		kindControl:     "agentaudit systemctl launchctl service kill pkill killall apt apt-get dpkg dnf yum",
		kindWindows:     "del erase rd copy move xcopy",
		kindSpecialCase: "cd pushd popd find git go dd apply_patch",
	} {
		for name := range strings.FieldsSeq(names) {
			kinds[name] = kind
		}
	}
	return kinds
}()

func getProgramName(word string) string { return strings.TrimSuffix(path.Base(word), ".exe") }

// run analyzes one simple command. input is its standard input, if known.
func (s *interpreter) run(words, input []string) {
	work := (len(words) + len(input)) * stepCost
	for _, text := range input {
		work += len(text)
	}
	if len(words) == 0 || !s.consumeBudget(work) {
		return
	}
	name, args := getProgramName(words[0]), words[1:]
	switch programKinds[name] {
	case kindPrint:
		s.pipeOutput = getOperands(args)
	case kindMetadata:
	case kindRead:
		s.addPaths(Read, scopePath, getOperands(args)...)
		s.pipeOutput = input
	case kindSearch:
		s.runSearch(name, args)
		s.pipeOutput = input
	case kindEdit:
		s.addPaths(getEditMode(name, args), scopePath, getEditedFiles(name, args)...)
		s.pipeOutput = input
	case kindWrite:
		s.addPaths(Write, scopePath, getOperands(args)...)
	case kindRemove:
		r := scopePath
		if hasOption(args, "rR", "--recursive") || name == "trash" {
			r = scopeRecursive
		}
		s.addPaths(Write, r, getOperands(args)...)
	case kindCopy:
		s.runCopy(name, args)
	case kindArchive:
		s.runArchive(name, args)
	case kindWrapper:
		s.runWrapper(name, args, input)
	case kindInterpreter:
		for _, text := range slices.Concat(args, input) {
			s.list.scanPaths(s.dir, text)
		}
		if name == "perl" && hasOption(args, "i", "-i") {
			s.addPaths(Write, scopePath, getOperands(args)...)
		}
	case kindShell:
		s.runShell(name, args, input)
	case kindControl:
		s.list.ControlsAudit = s.list.ControlsAudit || controlsAudit(name, args)
	case kindSpecialCase:
		s.runSpecialCase(name, args, input)
	case kindWindows:
		s.incomplete = true
	case kindUnlisted:
		// A PowerShell Verb-Noun command: POSIX parsing would remove the backslashes from its paths.
		if verb, _, ok := strings.Cut(name, "-"); ok && verb != strings.ToLower(verb) {
			s.incomplete = true
		} else {
			s.addUnknownProgramArgs(args)
		}
	}
}

func (s *interpreter) addUnknownProgramArgs(args []string) {
	mode := Read | Write
	if slices.Contains(args, "--check") || slices.Contains(args, "--dry-run") {
		mode = Read
	}
	for _, arg := range args {
		if index := strings.LastIndexAny(arg, "=@"); index >= 0 {
			s.addPaths(mode, scopePath, s.list.expandPath(arg[index+1:]))
		} else if !strings.HasPrefix(arg, "-") {
			s.addPaths(mode, scopePath, arg)
		}
	}
}

// getEditedFiles returns the operands except the sed or awk script, which may contain any path.
func getEditedFiles(name string, args []string) []string {
	if !strings.HasSuffix(name, "sed") && !strings.HasSuffix(name, "awk") {
		return getOperands(args)
	}
	// The empty word is the backup suffix of BSD's sed -i.
	files := slices.DeleteFunc(getOperands(removeOptions(args, "-e", "--expression")), func(arg string) bool { return arg == "" })
	if len(files) > 0 && !hasOption(args, "ef", "--expression") && !hasOption(args, "", "--file") {
		return files[1:]
	}
	return files
}

func getEditMode(name string, args []string) Mode {
	switch name {
	case "zstd", "gzip":
		if hasOption(args, "ctl", "--stdout") {
			return Read
		}
	case "sort":
		if !hasOption(args, "o", "--output") {
			return Read
		}
	default:
		if !hasOption(args, "iI", "--in") {
			return Read
		}
	}
	return Read | Write
}

// runWrapper analyzes the first listed program in args, since the wrapper's option syntax is unknown.
func (s *interpreter) runWrapper(name string, args, input []string) {
	if name == "xargs" {
		args, input = slices.Concat(args, strings.Fields(strings.Join(input, " "))), nil
	}
	index := slices.IndexFunc(args, func(arg string) bool {
		return !strings.Contains(arg, "=") && programKinds[getProgramName(arg)] != kindUnlisted
	})
	if index < 0 {
		s.addUnknownProgramArgs(args)
		return
	}
	s.addUnknownProgramArgs(slices.DeleteFunc(slices.Clone(args[:index]), func(arg string) bool { return strings.Contains(arg, "=") }))
	s.run(args[index:], input)
}

func (s *interpreter) runShell(name string, args, input []string) {
	if name == "eval" {
		s.runScript(strings.Join(args, " "))
		return
	}
	dir, scripts := s.dir, getOperands(args)
	switch {
	case hasOption(args, "c", "--command"):
	case len(scripts) > 0:
		s.addUnknownProgramArgs(args)
		return
	default:
		scripts = []string{strings.Join(input, " ")}
	}
	for _, text := range scripts {
		s.runScript(text)
	}
	s.dir = dir
}

func (s *interpreter) runSpecialCase(name string, args, input []string) {
	switch name {
	case "cd", "pushd":
		to := s.list.Env.Home
		if directories := getOperands(args); len(directories) > 0 {
			to = resolvePath(s.dir, directories[0])
		} else if slices.Contains(args, "-") {
			to = s.previousDir
		}
		s.dir, s.previousDir = to[:min(len(to), maxPathBytes+1)], s.dir
	case "popd":
		s.dir = s.previousDir
	case "find":
		s.runFind(args)
	case "git":
		s.runGit(args)
	case "go":
		if len(args) > 0 && args[0] == "run" {
			s.runWrapper(name, args[1:], input)
		} else if len(args) == 0 || args[0] != "version" {
			s.addUnknownProgramArgs(args)
		}
	case "dd":
		from, _ := cutOption(args, "if", "if")
		to, _ := cutOption(args, "of", "of")
		s.addPaths(Read, scopePath, s.list.expandPath(from))
		s.addPaths(Write, scopePath, s.list.expandPath(to))
	case "apply_patch":
		for f := range patch.ParseFiles(strings.Join(slices.Concat(args, input), "\n")) {
			s.addPaths(Write, scopePath, s.list.expandPath(f.Path))
		}
	}
}
