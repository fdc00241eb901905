package agent

import (
	"cmp"
	"path"
	"strings"

	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
	"github.com/agentaudit/agentaudit/internal/toolcall/patch"
)

// Limits on the recorded files per call, and hunks per file.
const (
	maxFiles = 1000
	maxHunks = 200
)

const changeAttribute = "agentaudit.file.change"

// addFileEvent starts a record about a file. The claim keeps name unresolved.
func (d *decoder) addFileEvent(event, name string) record.Record {
	r := d.addDerivedRecord(event)
	r.What().SetStr("file_path", name)
	r.AttributeMap().SetStr("file.path", d.resolvePath(name))
	return r
}

// resolvePath resolves a relative path against the agent's working directory, for any operating system.
func (d *decoder) resolvePath(name string) string {
	if name == "" || d.cwd == "" || strings.ContainsRune(`/\~`, rune(name[0])) || strings.Contains(name[:min(len(name), 2)], ":") {
		return name
	}
	return path.Join(d.cwd, name)
}

// addFileChanges lists the files that a tool will change, or records those that it changed.
func (d *decoder) addFileChanges(u *toolCall, t catalog.Tool) {
	if u.event == schema.PostToolUseFailure || u.event == schema.AfterToolUse && u.skipDerived && t.Kind != catalog.DeleteFile {
		return
	}
	var count int64
	// addModification returns the file's record, if it is to have one.
	addModification := func(name, change string) (r record.Record, ok bool) {
		if u.event == schema.BeforeToolUse {
			d.out.Call.Writes = append(d.out.Call.Writes, name)
		} else if count++; count <= maxFiles {
			r, ok = d.addFileEvent(schema.AfterFileModification, name), true
			r.AttributeMap().PutStr(changeAttribute, change)
		}
		return r, ok
	}
	name := u.input.Get(t.Argument).Text()
	text := u.input.First("command", "input", "patch").Or(u.input).Str()
	if u.input.Get("mode").Str() == "replace" && u.event != schema.BeforeToolUse {
		text = ""
	}
	patched := false
	for f := range patch.ParseFiles(text) {
		patched = true
		if r, ok := addModification(f.Path, f.Operation); ok {
			for _, hunk := range f.Hunks(maxHunks) {
				edit := addEdit(r)
				edit.SetStr("old_string", hunk.Old)
				edit.PutStr("new_string", hunk.New)
			}
		}
	}
	switch list := u.input.Get("replacements"); {
	case list.IsArray():
		records := map[string]record.Record{}
		for item := range list.Items() {
			name := item.Get(t.Argument).Text()
			r, seen := records[name]
			if !seen {
				r, _ = addModification(name, patch.Edit)
				records[name] = r
			}
			if r != (record.Record{}) {
				setEdit(r, item)
			}
		}
	case patched && (name == "" || u.event != schema.BeforeToolUse):
	case t.Kind == catalog.DeleteFile:
		addModification(cmp.Or(name, u.input.Get("path").Text()), patch.Delete)
	default:
		change := patch.Edit
		if u.input.Get("content").Or(u.input.Get("file_text")).IsSet() {
			change = "write"
		}
		// Agents accept several aliases of the argument.
		if r, ok := addModification(cmp.Or(name, u.input.First("file_path", "path", "filePath").Text()), change); ok {
			setEdit(r, u.input)
			for item := range u.input.Get("edits").Unwrap().Items() {
				setEdit(r, item)
			}
		}
	}
	if count > maxFiles {
		d.out.AddGap("too_many_files", count-maxFiles).SetSession(cmp.Or(d.link.root, d.session))
	}
}

func addEdit(r record.Record) jsonvalue.Map {
	edits := r.Claim("edits")
	if !edits.IsArray() {
		return jsonvalue.Map{Map: r.What().PutEmptySlice("edits").AppendEmpty().SetEmptyMap()}
	}
	return jsonvalue.Map{Map: edits.Raw().Slice().AppendEmpty().SetEmptyMap()}
}

// setEdit adds the replacement that an object describes under any agent's member names.
func setEdit(r record.Record, from jsonvalue.Value) {
	var before, after jsonvalue.Value
	for key, v := range from.Members() {
		switch key {
		case "old_string", "old_str", "oldString", "oldText":
			before = v
		case "new_string", "new_str", "newString", "newText", "content", "file_text", "new_source", "code":
			after = v
		}
	}
	if before.IsSet() || after.IsSet() {
		edit := addEdit(r)
		edit.Set("old_string", before)
		edit.Set("new_string", after)
	}
}
