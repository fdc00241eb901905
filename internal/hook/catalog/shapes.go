package catalog

import "strings"

// The shapes of withheld results. The notice replaces each "-".
const (
	// ClaudeFile is a file that Claude Code has read.
	ClaudeFile = `{"type":"text","file":{"filePath":"-","content":"-","numLines":1,"startLine":1,"totalLines":1}}`
	// ClaudeMCP and CursorMCP are an MCP tool's result.
	ClaudeMCP = `[{"type":"text","text":"-"}]`
	CursorMCP = `{"content":` + ClaudeMCP + `}`
	// GeminiChunk and GeminiLastChunk are parts of a streamed response.
	GeminiChunk     = geminiCandidate + `}]}`
	GeminiLastChunk = geminiCandidate + `,"finishReason":"STOP"}]}`

	geminiCandidate = `{"candidates":[{"content":{"role":"model","parts":["-"]}`
)

// IsStructure reports whether a member is a type discriminator. If one changes, the agent discards the
// response and uses the original result.
func IsStructure(key, text string) bool {
	switch key {
	case "type", "role", "status", "mode", "media_type", "mimeType":
		return len(text) <= 32 && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz_/") == ""
	case "finishReason":
		return true
	}
	return false
}
