package agent_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/format/agent"
	"github.com/agentaudit/agentaudit/internal/format/formattest"
	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/pipeline/policy"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// columns has the agents whose programs were run first.
var columns = []*catalog.Agent{
	&catalog.ClaudeCode, &catalog.Codex, &catalog.Copilot, &catalog.GeminiCLI, &catalog.OpenClaw, &catalog.QwenCode,
	&catalog.CopilotVSCode, &catalog.Cursor, &catalog.Hermes,
}

func TestDocumentationTablesAreCurrent(t *testing.T) {
	const path = "../../../docs/agents.md"
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	for name, table := range map[string]string{"events": buildEventTable(t), "actions": buildActionTable(t)} {
		section := regexp.MustCompile(`(?s)(<!-- ` + name + `: .*?-->\n).*?(<!-- end -->)`)
		require.Regexp(t, section, string(page))
		page = section.ReplaceAll(page, []byte("${1}"+table+"${2}"))
	}
	formattest.CompareGolden(t, path, page)
}

func formatRow(label string, cell func(*catalog.Agent) string) string {
	for _, a := range columns {
		label += " | " + cell(a)
	}
	return "| " + label + " |\n"
}

func formatHeader(label string) string {
	return formatRow(label, func(a *catalog.Agent) string { return strings.TrimSpace(a.Title + " " + a.TestedVersion) }) +
		"|" + strings.Repeat("---|", len(columns)+1) + "\n"
}

func listAgentEvents() []schema.Event {
	return slices.DeleteFunc(slices.Clone(schema.Events()), func(e schema.Event) bool { return e.Kind() != schema.Agent || e.Number == 0 })
}

func supportsEvent(a *catalog.Agent, event string) bool {
	return slices.Contains(agent.DerivedEvents(a), event) || slices.ContainsFunc(a.Events, func(e catalog.Event) bool { return e.Draft == event })
}

func buildEventTable(t *testing.T) string {
	captured := map[string]bool{}
	for name, f := range samples {
		logs, _ := formattest.Map(t, f, readSample(t, name))
		for r := range record.All(logs) {
			if !strings.HasSuffix(name, ".written") {
				captured[f.Name+r.EventName()] = true
			}
		}
	}
	table := formatHeader("Event")
	for _, e := range listAgentEvents() {
		table += formatRow("`"+strings.TrimPrefix(e.Name, "agent.")+"`", func(a *catalog.Agent) string {
			switch {
			case !supportsEvent(a, e.Name):
				return "–"
			case a.TestedVersion != "" && captured[a.Name+e.Name]:
				return "**tried**"
			}
			return "docs"
		})
	}
	return table
}

// respondingEvents maps an event without its own hook to the event whose hook responds for it.
var respondingEvents = map[string]string{
	schema.BeforeCommandExecution: schema.BeforeToolUse, schema.BeforeFileAccess: schema.BeforeToolUse, schema.BeforeMCPExecution: schema.BeforeToolUse,
	schema.SubagentStart: schema.BeforeToolUse, schema.AfterMCPExecution: schema.AfterToolUse,
}

// findRespondingEvent returns the event whose hook performs the action, or "".
func findRespondingEvent(a *catalog.Agent, event string, action schema.Action) string {
	for _, responding := range []string{event, respondingEvents[event]} {
		if slices.ContainsFunc(a.Events, func(e catalog.Event) bool { return e.Draft == responding && e.Responses.TemplateFor(action) != "" }) {
			return responding
		}
	}
	return ""
}

func buildActionTable(t *testing.T) string {
	tried, err := os.ReadFile("../../../test/real/agents/testdata/tried.txt")
	require.NoError(t, err)
	table := formatHeader("Event and action")
	for _, e := range listAgentEvents() {
		for _, action := range policy.Actions {
			if e.AllowedActions&action == 0 {
				continue
			}
			name := policy.ActionNames[action]
			table += formatRow(fmt.Sprintf("`%s` %s", strings.TrimPrefix(e.Name, "agent."), name), func(a *catalog.Agent) string {
				responding, denied := findRespondingEvent(a, e.Name, action), findRespondingEvent(a, e.Name, schema.Deny)
				switch {
				case !supportsEvent(a, e.Name):
				case responding != "" && responding != e.Name:
					return "as tool"
				case responding != "" && a.TestedVersion != "" && strings.Contains(string(tried), a.Name+" "+strings.TrimPrefix(responding, "agent.")+" "+name+"\n"):
					return "**tried**"
				case responding != "":
					return "docs"
				// Context waits for the agent's own event, where it has one.
				case e.Critical && denied != "" && (action != schema.AddContext || denied == e.Name || slices.Contains(agent.DerivedEvents(a), e.Name)):
					return "*denies*"
				case action == schema.Mask && findRespondingEvent(a, e.Name, schema.Withhold) != "":
					return "*withholds*"
				}
				return "–"
			})
		}
	}
	return table
}
