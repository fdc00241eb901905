// Package patch parses the "*** Begin Patch" format that agents use to edit files.
package patch

import (
	"iter"
	"strings"
)

// The values of File.Operation.
const (
	Create = "create"
	Edit   = "edit"
	Delete = "delete"
)

// A File is one file that a patch changes.
type File struct {
	Operation, Path string
	body            string
}

// A Hunk is the old and new text of one changed region, including its context lines.
type Hunk struct{ Old, New string }

// ParseFiles yields the files in order. A move deletes one file and creates another.
func ParseFiles(text string) iter.Seq[File] {
	return func(yield func(File) bool) {
		var file File
		var start, offset int
		var inHunks bool
		flush := func(end int) bool {
			file.body = text[start:end]
			return file.Path == "" || yield(file)
		}
		for line := range strings.Lines(text) {
			offset += len(line)
			verb, path, ok := parseHeader(line)
			// Inside a hunk, a leading space marks a context line.
			if !ok || line[0] == ' ' && inHunks {
				continue
			}
			if verb == "Move to" {
				file.Operation = Delete
			}
			if !flush(offset - len(line)) {
				return
			}
			if from, to, moved := strings.Cut(path, " -> "); verb == "Move File" && moved {
				if !yield(File{Operation: Delete, Path: from}) {
					return
				}
				path = to
			}
			file, start = File{Operation: operations[verb], Path: path}, offset
			inHunks = verb == "Update File" || verb == "Move to"
		}
		flush(len(text))
	}
}

var operations = map[string]string{
	"Add File": Create, "Update File": Edit, "Delete File": Delete, "Move to": Create, "Move File": Create,
}

// parseHeader parses a file header. It accepts indentation, as the agents' own parsers do.
func parseHeader(line string) (verb, path string, ok bool) {
	rest, hasMarker := strings.CutPrefix(strings.TrimSpace(line), "***")
	verb, path, _ = strings.Cut(strings.TrimSpace(rest), ":")
	return verb, strings.TrimSpace(path), hasMarker && operations[verb] != ""
}

// Hunks returns the file's changes as at most limit hunks. The last one includes any excess.
func (f File) Hunks(limit int) (hunks []Hunk) {
	var before, after strings.Builder
	flush := func() {
		if before.Len()+after.Len() > 0 {
			hunks = append(hunks, Hunk{before.String(), after.String()})
		}
		before.Reset()
		after.Reset()
	}
	for line := range strings.Lines(f.body) {
		switch line[0] {
		case '@':
			if len(hunks)+1 < limit {
				flush()
			}
		case '-':
			before.WriteString(line[1:])
		case '+':
			after.WriteString(line[1:])
		case ' ', '\r', '\n':
			// Models omit the leading space of an empty context line.
			before.WriteString(strings.TrimPrefix(line, " "))
			after.WriteString(strings.TrimPrefix(line, " "))
		}
	}
	flush()
	return hunks
}
