package exchange

import (
	"io"
	"iter"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/agentaudit/agentaudit/internal/format/framing"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

// loggedKey carries an OTLP log record's time in the entry that Frame makes of it.
const loggedKey = "agentaudit.logged"

// openers are the keys that a message of several entries starts with.
var openers = []string{"resourceLogs", "identifier", "httpLogs", "tcpLogs"}

// SplitFrames is frame.JSON for files that may also hold OTLP/JSON exports or the
// messages of Envoy's access log service. Each entry in those is an input, so
// that it has an id of its own and a bad one costs no other.
func SplitFrames(r io.Reader) iter.Seq2[framing.Frame, error] {
	return func(yield func(framing.Frame, error) bool) {
		for piece, err := range framing.SplitJSON(r) {
			entries := unpack(piece.Text)
			if entries == nil && !yield(piece, err) {
				return
			}
			for _, entry := range entries {
				if !yield(framing.Frame{Text: entry.Text(), Line: piece.Line}, nil) {
					return
				}
			}
		}
	}
}

func unpack(text string) (entries []jsonvalue.Value) {
	before, rest, _ := strings.Cut(text[:min(len(text), 64)], `"`)
	if key, _, _ := strings.Cut(rest, `"`); !slices.Contains(openers, key) || strings.TrimSpace(before) != "{" {
		return nil
	}
	// What cannot be parsed stays whole, and is recorded as unreadable.
	message, _ := jsonvalue.Parse(text)
	for entry := range message.First("httpLogs", "tcpLogs").Get("logEntry").Items() {
		entries = append(entries, entry)
	}
	for resource := range message.Get("resourceLogs").Items() {
		for scope := range resource.Get("scopeLogs").Items() {
			for log := range scope.Get("logRecords").Items() {
				entries = append(entries, fromOTLP(log))
			}
		}
	}
	return entries
}

// fromOTLP chooses between body and attributes as Read does.
func fromOTLP(log jsonvalue.Value) jsonvalue.Value {
	entry := pcommon.NewValueEmpty()
	setAny(entry, log.Get("body"))
	if entry.Type() != pcommon.ValueTypeMap && !strings.HasPrefix(entry.Str(), "{") && log.Get("attributes").Len() > 0 {
		setMembers(entry, log.Get("attributes"))
	}
	if entry.Type() == pcommon.ValueTypeMap {
		for _, key := range []string{"observedTimeUnixNano", "timeUnixNano"} {
			if nanos, _ := log.Get(key).Int(); nanos > 0 {
				entry.Map().PutInt(loggedKey, nanos)
			}
		}
	}
	return jsonvalue.Of(entry)
}

// setAny reads an AnyValue. Unlike pdata's decoder it passes over a malformed one.
func setAny(dst pcommon.Value, v jsonvalue.Value) {
	for kind, inner := range v.Members() {
		switch kind {
		case "kvlistValue":
			setMembers(dst, inner.Get("values"))
		case "arrayValue":
			list := dst.SetEmptySlice()
			for item := range inner.Get("values").Items() {
				setAny(list.AppendEmpty(), item)
			}
		default:
			inner.Raw().MoveTo(dst)
		}
	}
}

func setMembers(dst pcommon.Value, pairs jsonvalue.Value) {
	members := jsonvalue.Builder{Map: dst.SetEmptyMap()}
	for pair := range pairs.Items() {
		setAny(members.Put(pair.Get("key").Str()), pair.Get("value"))
	}
	members.Finish()
}
