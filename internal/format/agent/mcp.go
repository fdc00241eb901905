package agent

import (
	"cmp"
	"strings"
	"unicode"

	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

type mcpName struct{ server, tool string }

func (d *decoder) addMCPEvent(u *toolCall) {
	parts := d.listMCPNames(u)
	if parts == nil {
		return
	}
	d.setNameEncodings(u)
	event := schema.AfterMCPExecution
	if u.event == schema.BeforeToolUse {
		event = schema.BeforeMCPExecution
	}
	fill := func(r record.Record, server, name string) {
		what := r.What()
		what.SetStr("mcp_server_name", server)
		what.SetStr("tool_name", name)
		setInput(what, u.input)
		setMCPResponse(r, u.response, u.event == schema.PostToolUseFailure)
	}
	// A malformed name may contain arguments, and each of its parts could be mistaken for a name.
	if len(parts) == 1 && !u.skipDerived && (u.server != "" || schema.IsName(u.name)) {
		fill(d.addRecord(event), parts[0].server, parts[0].tool)
		return
	}
	if !u.skipDerived {
		// The name is ambiguous: the record keeps it unsplit, and rules see each candidate.
		fill(d.addRecord(event), "", u.name)
	}
	for _, p := range parts {
		fill(d.addView(event), p.server, p.tool)
	}
}

func setMCPResponse(r record.Record, response jsonvalue.Value, failed bool) {
	r.What().Set("tool_response", response)
	if failed || response.Get("isError").Bool() {
		r.AttributeMap().PutStr("error.type", "tool_error")
	}
}

// setNameEncodings tells the policy how the agent has altered the names that the payload omits.
func (d *decoder) setNameEncodings(u *toolCall) {
	call, naming := &d.out.Call, &d.naming
	if u.server == "" {
		call.ServerEncoding = naming.Encoding
	}
	if u.serverTool == "" {
		// VS Code keeps dots only in a server's name.
		call.ToolEncoding = schema.NameEncoding{Replacement: naming.Encoding.Replacement, Kept: strings.ReplaceAll(naming.Encoding.Kept, ".", "")}
		if len(u.name) == naming.TruncatedLength {
			call.ToolEncoding.TruncatedLength = 1
		}
	}
}

// listMCPNames returns each way to split a tool name into server and tool.
func (d *decoder) listMCPNames(u *toolCall) (parts []mcpName) {
	const maxName = 256
	name, prefixed := strings.CutPrefix(u.name, d.naming.Prefix)
	if prefixed && len(name) <= maxName {
		parts = splitName(name, &d.naming)
	}
	if u.server == "" {
		return parts
	}
	tool := strings.TrimPrefix(name, u.server+d.naming.Separator)
	for _, part := range parts {
		if tool == name && removePunctuation(part.server) == removePunctuation(u.server) {
			tool = part.tool
		}
	}
	return []mcpName{{u.server, cmp.Or(u.serverTool, tool)}}
}

func splitName(name string, n *catalog.MCPNaming) (parts []mcpName) {
	if n.Separator == "" {
		return []mcpName{{"", name}}
	}
	for i := 1; i+len(n.Separator) < len(name); i++ {
		tool, found := strings.CutPrefix(name[i:], n.Separator)
		// Only a duplicate's number can follow a server's truncated name.
		limit := n.Encoding.TruncatedLength
		if found && (limit == 0 || len(parts) == 0 || len(strings.TrimRight(name[:i], "0123456789")) <= limit) {
			parts = append(parts, mcpName{name[:i], tool})
		}
	}
	return parts
}

// removePunctuation leaves the characters of name that no encoding replaces.
func removePunctuation(name string) string {
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return r
	}, name)
}
