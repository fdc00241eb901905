package client

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/hook/spool"
	"github.com/agentaudit/agentaudit/internal/schema"
)

const withheldNotice = "Result withheld: agentaudit could not check it. The user can run `agentaudit doctor` in a terminal to see why."

// getGuardedPath returns the file that caches the collector's last protocol.HeaderGuarded.
func getGuardedPath(s spool.Spool) string {
	return filepath.Join(s.Dir, "..", "..", "guarded."+filepath.Base(s.Dir))
}

// readGuarded runs at every call, and os.Open would first set up the runtime's poller.
func readGuarded(file string) string {
	fd, err := syscall.Open(file, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return "" // A missing file means no guarded events.
	}
	defer syscall.Close(fd)
	var events [1024]byte // More than the names of all events.
	n, _ := syscall.Read(fd, events[:])
	return string(events[:max(n, 0)])
}

func saveGuarded(s spool.Spool, events string) error {
	file := getGuardedPath(s)
	if readGuarded(file) == events {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	// Hooks run concurrently, so the file is replaced atomically.
	partial := file + "." + strconv.Itoa(os.Getpid())
	if err := os.WriteFile(partial, []byte(events), 0o600); err != nil {
		_ = os.Remove(partial) // It may not exist.
		return err
	}
	return os.Rename(partial, file)
}

// isGuarded reports whether a rule must see the results of a draft event.
func (c *Client) isGuarded(event string) bool {
	s, err := c.Spool()
	if err != nil {
		return false
	}
	return slices.Contains(strings.Fields(readGuarded(getGuardedPath(s))), event)
}

// renderWithheldResult returns the response that replaces a result, or nil if there is none.
// stopsTurnOnly reports that it ends the turn, and may leave the result in the conversation.
// payload and members are as for chooseFallback.
func renderWithheldResult(sender *catalog.Agent, event *catalog.Event, payload, members []byte) (response []byte, stopsTurnOnly bool) {
	notice := catalog.QuoteJSON(withheldNotice)
	if !strings.Contains(event.Responses.Withhold, catalog.Value) {
		return event.RenderResponse(schema.Withhold, notice), false
	}
	var shape string
	switch tool, _ := readMember(members, "tool_name"); {
	case sender == &catalog.GeminiCLI && bytes.Contains(members, []byte(`"finishReason"`)):
		shape = catalog.GeminiLastChunk
	case sender == &catalog.GeminiCLI:
		shape = catalog.GeminiChunk
	case sender == &catalog.Cursor && strings.HasPrefix(tool, "MCP:"):
		shape = catalog.CursorMCP
	case sender == &catalog.Cursor:
		return nil, false
	case tool == "Read":
		shape = catalog.ClaudeFile
	case strings.HasPrefix(tool, "mcp__"):
		shape = catalog.ClaudeMCP
	default:
		// Claude Code ignores a result that lacks the tool's own shape.
		if shape = blankMember(payload, "tool_response"); shape == "" && tool == "Bash" {
			shape = `{"stdout":"-","stderr":"","interrupted":false}`
		} else if shape == "" {
			return catalog.RenderStop(withheldNotice), true
		}
		shape = strings.Replace(shape, `"-"`, notice, 1)
		return event.RenderResponse(schema.Withhold, shape), false
	}
	return event.RenderResponse(schema.Withhold, strings.ReplaceAll(shape, `"-"`, notice)), false
}
