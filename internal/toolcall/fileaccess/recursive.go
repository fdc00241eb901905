package fileaccess

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

func (s *interpreter) runSearch(name string, args []string) {
	files := getOperands(removeOptions(args, "-e", "--regexp", "-A", "-B", "-C", "-m", "-g", "--glob", "-t", "--type",
		"--include", "--exclude", "--exclude-dir"))
	if name != "diff" && len(files) > 0 && !hasOption(args, "ef", "--regexp") {
		files = files[1:]
	}
	if strings.HasSuffix(name, "grep") && !hasOption(args, "rR", "--recursive") {
		s.addPaths(Read, scopePath, files...)
		return
	}
	if len(files) == 0 {
		files = []string{"."}
	}
	s.addPaths(Read, scopeShallow, files...)
}

func (s *interpreter) runCopy(name string, args []string) {
	var target string
	if name != "rsync" {
		target, args = cutOption(args, "-t", "--target-directory")
	}
	from := getOperands(removeOptions(args, "--exclude", "--include"))
	if target == "" && len(from) > 1 {
		target, from = from[len(from)-1], from[:len(from)-1]
	}
	mode, r := Read, scopeRecursive
	switch {
	case name == "mv" || name == "ln" || hasOption(args, "", "--remove-source-files"):
		// A link allows any access to its target.
		mode = Read | Write
	case !hasOption(args, "rRa", "--recursive") && !hasOption(args, "", "--archive"):
		r = scopePath
	}
	s.addPaths(mode, r, from...)
	s.addPaths(Write, scopePath, target)
	for _, source := range from {
		if !s.consumeBudget(len(target)) {
			return
		}
		base := path.Base(source)
		switch copiesContents := base == "." || base == "*" || name == "rsync" && strings.HasSuffix(source, "/"); {
		case !copiesContents && !strings.HasPrefix(base, "*"):
			s.addPaths(Write, r, cmp.Or(target, ".")+"/"+base)
		case !copiesContents && strings.HasPrefix(path.Base(resolvePath(s.dir, target)), "."):
			s.addPaths(Write, r, target+"/"+base)
		case hasOption(args, "", "--delete") || strings.HasPrefix(path.Base(resolvePath(s.dir, target)), "."):
			// Files with unknown names rarely overwrite protected files, except in a settings directory.
			s.addPaths(Write, scopeShallow, target)
		}
	}
}

func (s *interpreter) runArchive(name string, args []string) {
	dir, args := cutOption(removeOptions(args, "--exclude"), "-C", "--directory")
	if name == "unzip" {
		dir, args = cutOption(args, "-d", "-d")
	}
	dir = resolvePath(s.dir, cmp.Or(dir, "."))
	if name == "unzip" || len(args) > 0 && (args[0] == "--extract" || !strings.HasPrefix(args[0], "--") && strings.Contains(args[0], "x")) {
		s.addPaths(Write, scopePath, dir)
		return
	}
	s.addPathsIn(dir, Read, scopeRecursive, getOperands(args)...)
}

// runFind represents find's results as ROOT/**/NAME.
func (s *interpreter) runFind(args []string) {
	end := slices.IndexFunc(args, func(arg string) bool { return len(arg) > 2 && arg[0] == '-' || arg == "(" || arg == "!" })
	if end < 0 {
		end = len(args)
	}
	roots := getOperands(args[:end])
	if len(roots) == 0 {
		roots = []string{"."}
	}
	name, _ := cutOption(args, "-name", "-iname")
	var found []string
	for _, root := range roots {
		if !s.consumeBudget(len(name)) {
			return
		}
		found = append(found, root+"/**/"+cmp.Or(name, "*"))
	}
	if slices.Contains(args, "-delete") {
		s.addPaths(Write, scopePath, found...)
	}
	if index := slices.IndexFunc(args, func(arg string) bool { return arg == "-exec" || arg == "-execdir" }); index >= 0 && index+1 < len(args) {
		command := slices.DeleteFunc(slices.Clone(args[index+1:]), func(arg string) bool { return arg == "{}" || arg == ";" || arg == "+" })
		if len(command) > 0 && getProgramName(command[0]) != "find" {
			s.run(append(command, found...), nil)
		}
	}
	s.pipeOutput = found
}

// runGit adds the operands as reads, or as writes for subcommands that modify the working tree.
func (s *interpreter) runGit(args []string) {
	dir, args := cutOption(args, "-C", "-C")
	_, args = cutOption(args, "-c", "-c")
	_, args = cutOption(args, "-m", "--message")
	words := getOperands(args)
	if len(words) == 0 {
		return
	}
	mode, r := Read, scopePath
	switch words[0] {
	case "checkout", "restore", "rm", "mv", "clean", "clone", "init":
		if !slices.Contains(args, "--cached") && !slices.Contains(args, "--staged") {
			mode, r = Write, scopeShallow
		}
	}
	s.addPathsIn(resolvePath(s.dir, cmp.Or(dir, ".")), mode, r, words[1:]...)
}
