package agent

import (
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

func decodeVSCode(d *decoder) {
	decodeClaude(d)
	// VS Code runs the original input if a masked one fails the tool's schema. Only the
	// tools in the descriptor are known to accept any text.
	if _, known := d.sender.LookupTool(d.toolName); !known {
		d.out.Call.Subject = jsonvalue.Value{}
	}
}
