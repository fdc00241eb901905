package redact

import (
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// A model can put any text where a path or a name belongs. These limits separate the two.
const (
	maxLabelWords     = 4
	maxSegmentLength  = 255
	maxDirectoryWords = 6
	maxFileNameWords  = 12
	minBase64Bytes    = 128
)

// hasShape reports whether text is spelled like a value of its class.
func (rd *Redactor) hasShape(text string, class schema.Class) bool {
	switch class {
	case schema.Enum:
		return rd.isPlain(text, wordBytes)
	case schema.ID:
		return !strings.ContainsAny(text, " \t\r\"'`(){}<>")
	case schema.Name:
		return schema.IsName(text)
	case schema.Label:
		return isLabel(text)
	case schema.Path:
		return rd.pathsExist || isPath(text, rd.cwd)
	}
	return true
}

func isLabel(text string) bool {
	return strings.Count(text, " ") < maxLabelWords && schema.IsName(strings.ReplaceAll(text, " ", "_"))
}

// isPath reports whether text is a file path rather than text, encoded data or a URL.
// The prefix cwd is not checked, because the agent supplies it and not the model.
func isPath(text, cwd string) bool {
	text = strings.TrimPrefix(strings.TrimPrefix(text, "file://"), cwd)
	if strings.ContainsFunc(text, unicode.IsControl) || strings.ContainsAny(text, "\"`<>|。") || isBase64(text) {
		return false
	}
	namesFile := hasExtension(text)
	for segment := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '/' || r == '\\' }) {
		// The scheme may be in any segment, since a relative path is joined to the working directory.
		scheme, rest, hasColon := strings.Cut(segment, ":")
		isURL := hasColon && (strings.EqualFold(scheme, "data") || rest == "" && len(scheme) > 1)
		isQuery := strings.Contains(segment, "?") && strings.Contains(segment, "=")
		if isURL || isQuery || utf8.RuneCountInString(segment) > maxSegmentLength || isProse(segment, namesFile) {
			return false
		}
	}
	return true
}

// isBase64 tells encoded data from a deep path by case: about 40% of base64 is upper-case.
func isBase64(text string) bool {
	if len(text) < minBase64Bytes {
		return false
	}
	upperCaseCount, segmentLength, longestSegment := 0, 0, 0
	for _, r := range text {
		if r >= utf8.RuneSelf || classes[r]&alnum == 0 && r != '+' && r != '/' && r != '=' {
			return false
		}
		if unicode.IsUpper(r) {
			upperCaseCount++
		}
		if segmentLength++; r == '/' {
			segmentLength = 0
		}
		longestSegment = max(longestSegment, segmentLength)
	}
	return 5*upperCaseCount >= len(text) || longestSegment >= minBase64Bytes
}

func hasExtension(name string) bool {
	extension := path.Ext(name)
	return len(extension) > 1 && len(extension) <= len(".ipynb") && span(extension[1:], alnum) == len(extension)-1
}

// isProse tells a sentence or a line of code from a name such as "Program Files (x86)".
// namesFile says that the path ends in a file extension, which text rarely does.
func isProse(segment string, namesFile bool) bool {
	if !strings.Contains(segment, " ") {
		return false
	}
	wordCount, lowerCaseCount := 0, 0
	for word := range strings.FieldsSeq(segment) {
		wordCount++
		if first, _ := utf8.DecodeRuneInString(word); unicode.IsLower(first) {
			lowerCaseCount++
		}
	}
	if strings.ContainsAny(segment, "=;:{") {
		return true
	}
	if namesFile || hasExtension(segment) {
		return wordCount > maxFileNameWords
	}
	return wordCount > maxDirectoryWords || lowerCaseCount > 2
}

// isIdentifier reports whether an object's key is spelled like a parameter's name.
// Keys can be data, and generated secrets have digits in several places.
func isIdentifier(key string) bool {
	const digits = "0123456789"
	first := strings.IndexAny(key, digits)
	return key != "" && first != 0 && (first < 0 || !strings.ContainsAny(strings.TrimLeft(key[first:], digits), digits))
}

// isMissingFile reports whether a host's operation failed on a path that names no
// file, so that the path is only a program's argument.
func isMissingFile(r record.Record) bool {
	return slices.Contains([]string{"ENOENT", "ENOTDIR", "ENAMETOOLONG"}, r.Get("error.type").Str())
}

// digestCopies digests the values that are built from a malformed path or name. They
// can have a valid shape of their own, as a path does after ".." is resolved.
func (rd *Redactor) digestCopies(r record.Record) {
	// Cursor reports the directory that the model chose for a command as its own.
	if r.Get(record.Source).Str() == "cursor" && (r.Claim("command").IsSet() || r.Claim("tool_name").Str() == "Shell") && !isPath(rd.cwd, "") {
		rd.replaceWithDigest(r.Get(record.Where, "cwd").Raw())
		rd.cwd = ""
	}
	if name := r.Claim("file_path").Str(); name != "" && !rd.hasShape(name, schema.Path) {
		rd.digestAttribute(r, "file.path")
	}
	if r.EventName() == schema.BeforeRequestForwarding {
		if !schema.IsName(r.Get("gen_ai.tool.name").Str()) || !isLabel(r.Get("gen_ai.prompt.name").Str()) || !isLabel(r.Get("agentaudit.mcp.server").Str()) {
			rd.digestClaim(r, "destination")
		}
		if !isLabel(r.Claim("operation").Str()) && !schema.IsName(r.Get("mcp.method.name").Str()) {
			rd.digestClaim(r, "operation")
		}
	}
	who := r.Get(record.Who)
	for actor := range who.Get("actor_chain").Items() {
		if name, ok := strings.CutPrefix(actor.Str(), schema.SubagentPrefix); ok && !isLabel(name) {
			digested := schema.SubagentPrefix + rd.key.Sum(name)
			if current := who.Get("actor"); current.Str() == actor.Str() {
				current.Raw().SetStr(digested)
			}
			actor.Raw().SetStr(digested)
		}
	}
}

// digestClaim replaces a plaintext claim before the claims are redacted by class.
func (rd *Redactor) digestClaim(r record.Record, name string) {
	if v := r.Claim(name); v.IsString() {
		rd.replaceWithDigest(v.Raw())
		rd.digestedClaims = append(rd.digestedClaims, name)
	}
}

func (rd *Redactor) digestAttribute(r record.Record, name string) {
	if v := r.Get(name); v.IsString() {
		rd.replaceWithDigest(v.Raw())
	}
}
