package install

import (
	"cmp"
	"context"
	"fmt"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/agentaudit/agentaudit/internal/platform/statedir"
)

// A Service is the user's own collector, kept running by systemd or launchd.
type Service struct {
	// File is the unit file or plist. Log tells the user where its output is.
	File, Log string

	render func(command []string, home string) string
	// Errors of the reset commands are ignored.
	reset, start, stop [][]string
}

// UserService returns the service for an operating system, or nil if it has none.
func UserService(goos string) (*Service, error) {
	user, err := os.UserHomeDir()
	switch goos {
	case "linux":
		const unit = "agentaudit.service"
		systemctl := func(args ...string) []string { return append([]string{"systemctl", "--user"}, args...) }
		return &Service{
			File:   filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(user, ".config")), "systemd", "user", unit),
			Log:    "journalctl --user -u " + unit,
			render: renderSystemdUnit,
			start:  [][]string{systemctl("daemon-reload"), systemctl("enable", unit), systemctl("restart", unit)},
			stop:   [][]string{systemctl("disable", "--now", unit)},
		}, err
	case "darwin":
		file, domain := filepath.Join(user, "Library", "LaunchAgents", "agentaudit.plist"), "gui/"+strconv.Itoa(os.Getuid())
		bootout := [][]string{{"launchctl", "bootout", domain + "/agentaudit"}}
		return &Service{
			File: file, Log: "collector.log in AGENTAUDIT_HOME", render: renderLaunchdPlist,
			reset: bootout, start: [][]string{{"launchctl", "bootstrap", domain, file}}, stop: bootout,
		}, err
	}
	return nil, nil
}

func renderSystemdUnit(command []string, home string) string {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%", "\n", `\n`, "\r", `\r`).Replace
	words := make([]string, len(command))
	for i, word := range command {
		words[i] = `"` + quote(word) + `"`
	}
	// The colon turns off the expansion of variables.
	return `# Written by agentaudit install. Put changes in a drop-in: systemctl --user edit agentaudit
[Unit]
Description=agentaudit collector
StartLimitIntervalSec=0

[Service]
ExecStart=:` + strings.Join(words, " ") + `
ExecReload=:` + words[0] + " validate " + strings.Join(words[1:], " ") + `
ExecReload=/bin/sh -c 'kill -HUP $MAINPID'
Environment="AGENTAUDIT_HOME=` + quote(home) + `"
Restart=always
RestartSec=2
UMask=0077

[Install]
WantedBy=default.target
`
}

func renderLaunchdPlist(command []string, home string) string {
	text := func(s string) string { return "<string>" + html.EscapeString(s) + "</string>" }
	var words string
	for _, word := range command {
		words += "\n    " + text(word)
	}
	return `<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key><string>agentaudit</string>
  <key>ProgramArguments</key>
  <array>` + words + `
  </array>
  <key>EnvironmentVariables</key>
  <dict><key>AGENTAUDIT_HOME</key>` + text(home) + `</dict>
  <key>StandardErrorPath</key>` + text(filepath.Join(home, "collector.log")) + `
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><true/>
  <key>ProcessType</key><string>Interactive</string>
</dict>
</plist>
`
}

// PlanConfig plans the collector's configuration in the state directory, unless the user has one.
func PlanConfig(dir, defaultConfig string) (file string, plan Plan, err error) {
	file = filepath.Join(dir, statedir.Config)
	err = plan.addEdit(file, false, func(text string) (string, error) { return cmp.Or(text, defaultConfig), nil })
	return file, plan, err
}

// PlanInstall plans the service's file.
func (s *Service) PlanInstall(collector, config, home string) (plan Plan, err error) {
	err = plan.addEdit(s.File, false, func(string) (string, error) { return s.render([]string{collector, "--config", config}, home), nil })
	return plan, err
}

// PlanRemoval plans the removal of the service's file. The state directory is kept.
func (s *Service) PlanRemoval() (plan Plan, err error) {
	err = plan.addEdit(s.File, false, func(string) (string, error) { return "", nil })
	return plan, err
}

// Start starts the service, now and at each login.
func (s *Service) Start(ctx context.Context) error {
	_ = runCommands(ctx, s.reset)
	return runCommands(ctx, s.start)
}

// Stop undoes Start.
func (s *Service) Stop(ctx context.Context) error { return runCommands(ctx, s.stop) }

func runCommands(ctx context.Context, commands [][]string) error {
	for _, command := range commands {
		if out, err := exec.CommandContext(ctx, command[0], command[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %s", strings.Join(command, " "), cmp.Or(strings.TrimSpace(string(out)), err.Error()))
		}
	}
	return nil
}
