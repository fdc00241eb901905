package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/agentaudit/agentaudit/demo/tickets"
	"github.com/agentaudit/agentaudit/internal/analysis/query/querytest"
	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment/segmenttest"
	"github.com/agentaudit/agentaudit/test/rig"
)

// TestReaders runs the scripts in testdata/readers. Beyond testscript's own commands:
//
//	tickets         plays the 40 tickets into a real collector, and reads its store from then on
//	store FILE...   does the same for a new store of the records that the files list
//	append FILE     adds records to that store
//	alter N         changes a bit in its Nth segment
//	remove N...     deletes its Nth segments, and dates the others a minute back
//	status N ARG... runs agentaudit, which must exit with N
//	await FILE TEXT waits for a file to hold a text
func TestReaders(t *testing.T) {
	program := rig.Program(t, "agentaudit")
	testscript.Run(t, testscript.Params{
		Dir: "testdata/readers",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", filepath.Dir(program)+":/usr/bin:/bin")
			env.Setenv("TZ", "UTC")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"tickets": func(ts *testscript.TestScript, _ bool, _ []string) {
				c := rig.NewCollector(scriptT{ts})
				tickets.Play(scriptT{ts}, c)
				ts.Setenv("AGENTAUDIT_HOME", c.Home)
			},
			"store": func(ts *testscript.TestScript, _ bool, files []string) {
				home := rig.TempDir(scriptT{ts})
				ts.Setenv("AGENTAUDIT_HOME", home)
				l := &listing{TestScript: ts, store: querytest.New(scriptT{ts}, home)}
				l.chain = l.store.NewChain("desk", listingStart)
				l.write(files)
				ts.Setenv("STORE", l.store.Dir)
				listings.Store(ts, l)
			},
			"append": func(ts *testscript.TestScript, _ bool, files []string) { getListing(ts).write(files) },
			"alter": func(ts *testscript.TestScript, _ bool, args []string) {
				n, err := strconv.Atoi(args[0])
				ts.Check(err)
				getListing(ts).store.Corrupt(getListing(ts).segments[n-1])
			},
			"remove": func(ts *testscript.TestScript, _ bool, args []string) {
				// A reader waits for an upload in flight only beside a segment that was just stored.
				stored := time.Now().Add(-time.Minute)
				for i, path := range getListing(ts).segments {
					if slices.Contains(args, strconv.Itoa(i+1)) {
						ts.Check(os.Remove(path))
						_ = os.Remove(filepath.Dir(path)) // It fails unless the chain is now empty.
					} else {
						ts.Check(os.Chtimes(path, stored, stored))
					}
				}
			},
			"status": func(ts *testscript.TestScript, _ bool, args []string) {
				status, exit := 0, new(exec.ExitError)
				if err := ts.Exec(program, args[1:]...); errors.As(err, &exit) {
					status = exit.ExitCode()
				} else {
					ts.Check(err)
				}
				if strconv.Itoa(status) != args[0] {
					ts.Fatalf("it exited with %d", status)
				}
			},
			"await": func(ts *testscript.TestScript, _ bool, args []string) {
				rig.WaitUntil(scriptT{ts}, args[1], func() bool {
					text, _ := os.ReadFile(ts.MkAbs(args[0]))
					return strings.Contains(string(text), args[1])
				})
			},
		},
	})
}

type scriptT struct{ *testscript.TestScript }

func (scriptT) Helper()            {}
func (t scriptT) Cleanup(f func()) { t.Defer(f) }

var listings sync.Map

func getListing(ts *testscript.TestScript) *listing {
	l, _ := listings.Load(ts)
	return l.(*listing)
}

var listingStart = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

// A listing turns lines such as these into signed segments:
//
//	1.5s agent.before_tool_use call=c1 tool=Bash what.tool_input={"command":"x"}
//	seal
//
// The time is since listingStart, or "now". Fields have their stored paths or the
// short names below. A record is of session s1 unless it says session=-.
type listing struct {
	*testscript.TestScript
	store    *querytest.Store
	chain    *segmenttest.Chain
	segments []string
	inputs   int
}

var shortFields = map[string]string{
	"session": "where.session_id", "call": "attributes.gen_ai.tool.call.id", "tool": "attributes.gen_ai.tool.name",
	"subagent": "attributes.gen_ai.agent.id", "programs": "attributes.agentaudit.command.programs",
	"role": "attributes.agentaudit.process.role", "parent": "attributes.process.parent_pid",
	"args": "attributes.process.command_args", "status": "attributes.http.response.status_code",
	"pid": "what.process_id", "run": "what.executable_path", "user": "who.on_behalf_of", "mode": "who.mode",
	"assurance": "who.assurance", "issuer": "who.issuer", "sender": "via.sender",
}

var defaultFields = map[string]string{
	"agent":   "source=claude-code session=s1 where.cwd=/srv where.host=desk user=lead",
	"auth":    "source=claude-code session=s1",
	"gateway": "source=agentgateway session=s1 what.action=allow",
	"host":    "source=sensor session=s1 where.host=desk role=helper parent=100 attributes.agentaudit.agent.pid=100",
}

func (l *listing) write(files []string) {
	for _, file := range files {
		for line := range strings.Lines(l.ReadFile(file)) {
			switch words := strings.Fields(line); {
			case len(words) == 0 || words[0] == "#":
			case words[0] == "seal":
				l.seal()
			default:
				l.add(words[0], words[1], words[2:])
			}
		}
	}
	l.seal()
}

func (l *listing) seal() {
	if len(l.chain.Lines) > 0 {
		l.segments = append(l.segments, l.store.Seal(l.chain))
	}
}

func (l *listing) add(at, event string, fields []string) {
	if l.chain.Now = time.Now(); at != "now" {
		since, err := time.ParseDuration(at)
		l.Check(err)
		l.chain.Now = listingStart.Add(since)
	}
	if event == "collector.start" {
		l.seal()
		l.chain = l.chain.Next(l.chain.Now)
		return
	}
	// A record marked + is derived from the one before.
	event, derived := strings.CutPrefix(event, "+")
	r := map[string]any{"event": event, "what": map[string]any{}}
	if derived {
		r["derived"] = true
	} else {
		l.inputs++
	}
	r["id"] = fmt.Sprint("r", l.inputs)
	kind, _, _ := strings.Cut(event, ".")
	for _, field := range append(strings.Fields(defaultFields[kind]), fields...) {
		path, text, _ := strings.Cut(field, "=")
		var v any
		if since, err := time.ParseDuration(text); err == nil && path == "occurred" {
			v = listingStart.Add(since).Format(chain.TimeLayout)
		} else if json.Unmarshal([]byte(text), &v) != nil {
			v = text
		}
		into := r
		if object, member, nested := strings.Cut(cmp.Or(shortFields[path], path), "."); nested {
			if r[object] == nil {
				r[object] = map[string]any{}
			}
			into, path = r[object].(map[string]any), member
		}
		if into[path] = v; text == "-" {
			delete(into, path)
		}
	}
	text, err := json.Marshal(r)
	l.Check(err)
	l.chain.AddJSON(string(text))
}
