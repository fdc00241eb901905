package doctor

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/cli/install"
)

// A CodexHook is an entry of the response to hooks/list.
type CodexHook struct {
	Key, Command, CurrentHash, TrustStatus string
	Enabled                                bool
}

// checkCodexTrust asks Codex, because trust depends on a digest that only Codex computes.
func (d *Doctor) checkCodexTrust(ctx context.Context, s *install.Setup, registered int) error {
	directory, err := s.SettingsDir()
	if err != nil {
		return err
	}
	if config, err := install.ReadSettings(filepath.Join(directory, "config.toml")); err == nil && !strings.Contains(config, "trusted_hash") {
		return errors.New(s.NextStep)
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	hooks, err := ListCodexHooks(exec.CommandContext(ctx, "codex", "app-server"))
	if err != nil {
		d.reportf(Warn, s.Name, "cannot query Codex for the hooks' trust status (%v): see /hooks in codex", err)
		return nil
	}
	for _, h := range hooks {
		if install.ParseHookCommand(s.Agent, h.Command) != nil && h.Enabled && (h.TrustStatus == "trusted" || h.TrustStatus == "managed") {
			registered--
		}
	}
	if registered > 0 {
		return fmt.Errorf("%d of the hooks are untrusted, modified or disabled. %s", registered, s.NextStep)
	}
	return nil
}

// ListCodexHooks runs server, which is `codex app-server`, and asks it for its hooks.
func ListCodexHooks(server *exec.Cmd) (hooks []CodexHook, err error) {
	in, inErr := server.StdinPipe()
	out, outErr := server.StdoutPipe()
	if err := errors.Join(inErr, outErr, server.Start()); err != nil {
		return nil, err
	}
	// The server exits when its input is closed. Its exit status is irrelevant.
	defer func() { _, _ = in.Close(), server.Wait() }()
	if _, err := io.WriteString(in, `{"id":1,"method":"initialize","params":{"clientInfo":{"name":"agentaudit","version":"1"}}}
{"method":"initialized"}
{"id":2,"method":"hooks/list","params":{}}
`); err != nil {
		return nil, err
	}
	for decoder := jsontext.NewDecoder(out); ; {
		var message struct {
			ID     jsontext.Value
			Error  *struct{ Message string }
			Result struct{ Data []struct{ Hooks []CodexHook } }
		}
		if err := json.UnmarshalDecode(decoder, &message, json.MatchCaseInsensitiveNames(true)); err != nil {
			return nil, err
		} else if message.Error != nil {
			return nil, errors.New(message.Error.Message)
		}
		if string(message.ID) == "2" {
			for _, directory := range message.Result.Data {
				hooks = append(hooks, directory.Hooks...)
			}
			return hooks, nil
		}
	}
}
