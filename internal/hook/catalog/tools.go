package catalog

import "github.com/agentaudit/agentaudit/internal/schema"

// A Tool is one of an agent's built-in tools.
type Tool struct {
	Name string
	Kind ToolKind
	// Argument is the input member that holds the command, path or subagent type.
	Argument string
}

// A ToolKind selects the event that is derived from a tool call.
type ToolKind uint8

// The tool kinds.
const (
	RunCommand ToolKind = iota + 1
	// RunTask runs a VS Code task.
	RunTask
	// SendInput writes to the standard input of a running shell.
	SendInput
	ReadFile
	WriteFile
	DeleteFile
	SpawnSubagent
)

// LookupTool returns the named built-in tool.
func (a *Agent) LookupTool(name string) (tool Tool, found bool) {
	for i := range a.Tools {
		if a.Tools[i].Name == name {
			return a.Tools[i], true
		}
	}
	return Tool{}, false
}

// An MCPNaming is how an agent names an MCP server's tool: Prefix, server, Separator, tool.
type MCPNaming struct {
	Prefix, Separator string
	// Encoding applies to the server name. Only its character replacement applies to the tool name.
	Encoding schema.NameEncoding
	// TruncatedLength, if set, is the length at which the whole name is truncated.
	TruncatedLength int
}
