package redact

import (
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

// maxArgumentPrefix is how much of each argument can show that a secret follows.
const maxArgumentPrefix = 128

// operatorMasker hides the bytes that end a value or a command in a line, but not in an argument.
var operatorMasker = strings.NewReplacer(";", "*", "|", "*", "&", "*", "\n", "*", `"`, "*", "'", "*")

// keepList is keep for a list, which may be the arguments of program or of its own
// first item. It finds the secrets that Scrub finds in the same command as one line.
func (rd *Redactor) keepList(list pcommon.Slice, program string, budget *int) (digested bool) {
	var line strings.Builder
	line.WriteString(program[max(0, len(program)-maxArgumentPrefix):])
	previous, previousStart := "", 0
	for _, item := range list.All() {
		var text string
		if v := jsonvalue.Of(item); !v.IsObject() && !v.IsArray() {
			text = v.Text()
		}
		line.WriteByte(' ')
		start := line.Len()
		line.WriteString(operatorMasker.Replace(text[:min(len(text), maxArgumentPrefix)]))

		switch offset := rd.findSecretOffset(line.String(), previousStart, start); {
		// The pair is a header or a variable.
		case IsSecretName(previous) && !strings.ContainsAny(previous, "= ") && (previous[0] == '-' || list.Len() == 2), offset == 0:
			digested = rd.replaceWithDigest(item) || digested
		// The secret is the rest of the argument, spaces included, unless that is a script.
		case offset > 0 && !strings.Contains(text[:offset], " ") && !strings.Contains(text, "://") && !isScriptFlag(previous):
			item.SetStr(text[:offset] + rd.key.Sum(text[offset:]))
			*budget -= len(item.Str())
			digested = true
		default:
			digested = rd.keepContent(item, budget) || digested
		}
		previous, previousStart = text, start
	}
	return digested
}

// findSecretOffset returns the offset in line[start:] of the first secret that is
// marked by a name or flag at previousStart or later, or -1.
func (rd *Redactor) findSecretOffset(line string, previousStart, start int) int {
	previousStart = max(0, previousStart-1)
	for i := candidate(line, previousStart); i < len(line); i = candidate(line, i+1) {
		if classes[line[i]]&alnum != 0 {
			continue
		}
		if secretStart, secretEnd := rd.prose.afterTrigger(line, i); secretEnd > secretStart && secretStart >= start {
			return secretStart - start
		}
	}
	return -1
}

// isScriptFlag matches the -c and -lc of a shell, and PowerShell's -Command.
func isScriptFlag(arg string) bool {
	return strings.HasPrefix(arg, "-") && len(arg) <= len("-ilc") && strings.HasSuffix(arg, "c") || strings.EqualFold(arg, "-command")
}

// keepObject is keep for an object.
func (rd *Redactor) keepObject(v pcommon.Value, budget *int) (digested bool) {
	object := jsonvalue.Of(v)
	program := object.First("command", "cmd", "program", "executable").Str()
	// Headers and variables also come as {"name": ..., "value": ...}.
	hasSecretValue := IsSecretName(object.First("name", "key").Str())
	for key, member := range v.Map().All() {
		*budget -= min(len(key), maxItems)
		if IsSecretName(key) || hasSecretValue && key == "value" {
			digested = rd.replaceWithDigest(member) || digested
		} else {
			digested = rd.keepMember(member, program, budget) || digested
		}
	}
	return rd.renameKeys(v, func(key string) string {
		if len(key) > maxItems {
			return rd.key.Sum(key)
		}
		return rd.prose.Scrub(key)
	}) || digested
}
