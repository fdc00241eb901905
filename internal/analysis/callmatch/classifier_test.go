package callmatch

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

const agentPID = 1

func formatEvent(event, what, attributes string) string {
	return fmt.Sprintf(`"event": %q, "what": {%s}, "attributes": {%s}`, event, what, attributes)
}

// formatHelperEvent returns the members of a host record of a process that no call id explains.
func formatHelperEvent(event string, pid, parentPID int, what string) string {
	return formatEvent(event, fmt.Sprintf(`"process_id": %d, %s`, pid, what),
		fmt.Sprintf(`%q: %q, %q: %d, "process.parent_pid": %d`, schema.ProcessRole, schema.RoleHelper, schema.AgentPID, agentPID, parentPID))
}

func formatExec(pid, parentPID int, path string) string {
	return formatHelperEvent(schema.HostBeforeProgramExecution, pid, parentPID, fmt.Sprintf(`"executable_path": %q`, path))
}

// classifyPrograms processes records one second apart, and returns each program's classification.
func classifyPrograms(t *testing.T, records []string) map[string]string {
	results := map[string]string{}
	tracker := &Tracker{OnEvicted: func(*Call) {}}
	classifier := NewClassifier(tracker, func(p *Program) {
		switch {
		case p.Unexplained:
			results[p.Name] = strings.TrimSpace("unexplained " + p.SideEffect)
		case p.Housekeeping:
			results[p.Name] = "housekeeping"
		default:
			results[p.Name] = "call " + p.Call.ID
		}
	}, "MY-HOOK.exe")
	tracker.OnResolved = classifier.ResolveObservation
	for i, members := range records {
		when := time.Date(2027, 1, 2, 12, 0, i, 0, time.UTC).Format(time.RFC3339)
		value, err := jsonvalue.Parse(fmt.Sprintf(`{"when": %q, "where": {"session_id": "s", "cwd": "/repo"}, %s}`, when, members))
		require.NoError(t, err)
		r := query.Parse("desk/chain", string(jsonvalue.Append(nil, value.Raw())))
		if tracker.Advance(r.Time()); r.Kind() == schema.Host {
			classifier.AddHostRecord(r)
		} else {
			call, _ := tracker.AddAgentRecord(r)
			classifier.AddAgentRecord(r, call)
		}
	}
	tracker.Finish()
	classifier.Finish()
	return results
}

func TestClassifier(t *testing.T) {
	sessionStart, prompt := formatEvent(schema.SessionStart, "", ""), formatEvent(schema.BeforePromptSubmit, "", "")
	shellCall := formatEvent(schema.BeforeCommandExecution, `"command": "make"`, `"gen_ai.tool.call.id": "c1", "agentaudit.command.programs": ["make"]`)
	shellResult := formatEvent(schema.AfterCommandExecution, `"command": "make"`, `"gen_ai.tool.call.id": "c1"`)
	git, curl := formatExec(2, agentPID, "git"), formatExec(2, agentPID, "curl")
	formatWrite := func(path string) string {
		return formatHelperEvent(schema.HostBeforeFileModification, 2, agentPID, fmt.Sprintf(`"file_path": %q`, path))
	}
	type results = map[string]string
	for name, test := range map[string]struct {
		records  []string
		expected results
	}{
		"known housekeeping program": {[]string{sessionStart, prompt, git}, results{"git": "housekeeping"}},
		"other program":              {[]string{sessionStart, prompt, curl}, results{"curl": "unexplained"}},
		"before the first prompt":    {[]string{sessionStart, curl, prompt}, results{"curl": "housekeeping"}},
		"no session start":           {[]string{curl, prompt}, results{"curl": "unexplained"}},
		"child of a startup process": {
			[]string{sessionStart, curl, prompt, formatExec(3, 2, "node")}, results{"curl": "housekeeping", "node": "housekeeping"},
		},
		"exit without a prompt": {
			[]string{sessionStart, curl, formatHelperEvent(schema.HostProcessExit, 2, agentPID, `"exit_code": 0`), formatExec(3, agentPID, "server")},
			results{"curl": "unexplained", "server": "housekeeping"},
		},
		"write in the working directory": {[]string{prompt, git, formatWrite("/repo/.env")}, results{"git": "unexplained changed /repo/.env"}},
		"write in a hidden directory":    {[]string{prompt, git, formatWrite("/repo/.git/index")}, results{"git": "housekeeping"}},
		"network connection": {
			[]string{prompt, git, formatHelperEvent(schema.HostBeforeNetworkOperation, 2, agentPID, `"remote_endpoint": "192.0.2.1:443"`)},
			results{"git": "unexplained connected to 192.0.2.1:443"},
		},
		"allowlisted program": {
			[]string{prompt, formatExec(2, agentPID, "/bin/my-hook"), formatExec(3, 2, "jq"), formatExec(4, agentPID, "curl")},
			results{"/bin/my-hook": "housekeeping", "jq": "housekeeping", "curl": "unexplained"},
		},
		"program named by a call": {
			[]string{prompt, shellCall, formatExec(2, agentPID, "make"), formatExec(3, 2, "cc"), shellResult, formatExec(4, agentPID, "curl")},
			results{"make": "call c1", "cc": "call c1", "curl": "unexplained"},
		},
		"shell profile before the first command": {[]string{prompt, shellCall, formatExec(2, agentPID, "nvm")}, results{"nvm": "housekeeping"}},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, test.expected, classifyPrograms(t, test.records)) })
	}
}
