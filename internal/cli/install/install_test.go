//go:build unix

package install

import (
	"encoding/xml"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/hook/client"
)

const (
	program           = "/opt/bin/agentaudit-hook"
	specialCharacters = `a b'c"d$HOME%h\é&<`
)

// newTestSetup creates a temporary home directory in which the agent's settings file contains text.
func newTestSetup(t *testing.T, name, text string) (s *Setup, file string) {
	t.Setenv("HOME", t.TempDir())
	setups, err := LookupSetups([]string{name})
	require.NoError(t, err)
	s = setups[0]
	for variable := range catalog.ListProtectedPaths().Variables {
		t.Setenv(variable, "")
	}
	file, err = s.SettingsFile(Scope{})
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
	if text != "" {
		require.NoError(t, os.WriteFile(file, []byte(text), 0o640))
	}
	return s, file
}

func planHooks(t *testing.T, s *Setup, scope Scope, program string, o client.Options) (Plan, error) {
	hooks, err := s.BuildHooks(program, o)
	require.NoError(t, err)
	return s.Register(scope, hooks)
}

func registerHooks(t *testing.T, s *Setup, scope Scope, program string, o client.Options) (changed bool) {
	p, err := planHooks(t, s, scope, program, o)
	require.NoError(t, err)
	require.NoError(t, p.Apply())
	return len(p) > 0
}

func unregisterHooks(t *testing.T, s *Setup, scope Scope) {
	p, err := s.Register(scope, nil)
	require.NoError(t, err)
	require.NoError(t, p.Apply())
}

func readFile(t *testing.T, file string) string {
	text, err := ReadSettings(file)
	require.NoError(t, err)
	return text
}

func isSubsequence(short, long string) bool {
	for i := 0; i < len(long) && short != ""; i++ {
		if long[i] == short[0] {
			short = short[1:]
		}
	}
	return short == ""
}

func TestUninstallRestoresSettingsExactly(t *testing.T) {
	const (
		ownHooks = "{\n    \"model\": \"é\\u00e9\",\n    \"hooks\": {\n        \"SessionStart\": [\n" +
			"            {\"matcher\": \"x\", \"hooks\": [{\"command\": \"echo agentaudit-hook\"}]}\n        ]\n    },\n    \"n\": 1.50\n}\n"
		comments = "// Mine.\n{\n\t\"theme\": \"dark\" /* why */ // not light\n}"
		yaml     = "# Mine.\nmodel:   x\n\nhooks:\n  pre_tool_call:\n    - command: mine # why\n\n# Next.\nlist:\n- 1\n"
	)
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	for name, texts := range map[string][]string{
		"claude-code": {ownHooks, windows(ownHooks), `{"a":1}`},
		"codex":       {ownHooks},
		"copilot":     nil,
		"cursor":      {`{"version": 1, "hooks": {"stop": [{"command": "mine"}]}}`},
		"gemini-cli":  {ownHooks, comments, windows(comments)[3:]},
		"hermes":      {yaml, windows(yaml), "model: x\n"},
		"openclaw":    {comments, windows(comments), "{\n  plugins: {\n    allow: ['other',],\n  },\n}\n"},
		"qwen-code":   {ownHooks, comments},
	} {
		for _, before := range append(texts, "") {
			t.Run(name, func(t *testing.T) {
				s, file := newTestSetup(t, name, before)
				require.True(t, registerHooks(t, s, Scope{}, program, client.Options{}))
				after := readFile(t, file)
				require.True(t, isSubsequence(before, after), after)
				require.True(t, !strings.Contains(before, "\r") || strings.Count(after, "\n") == strings.Count(after, "\r\n"), after)
				require.False(t, registerHooks(t, s, Scope{}, program, client.Options{}), "it is idempotent")

				require.True(t, registerHooks(t, s, Scope{}, "/moved/agentaudit-hook", client.Options{FailOpen: true}))
				require.NotRegexp(t, `/opt/bin|onFailure|failClosed|fail_closed|refusal`, readFile(t, file))
				hooks, err := s.ListInstalledHooks(Scope{})
				require.NoError(t, err)
				require.Len(t, hooks, len(s.RegisteredEvents()))

				unregisterHooks(t, s, Scope{})
				require.Equal(t, before, readFile(t, file))
				remaining, _ := filepath.Glob(filepath.Join(filepath.Dir(file), "*"))
				require.Len(t, remaining, min(len(before), 1))
			})
		}
	}
}

func TestUnloadableSettingsAreRejected(t *testing.T) {
	for _, tc := range [][3]string{
		{"claude-code", "{\n// Mine.\n}", "line 2: Claude Code does not load"},
		{"claude-code", `{"a": 1,}`, "does not load"},
		{"codex", "\ufeff{}", "byte order mark"},
		{"gemini-cli", `{"a": 1,}`, "does not load"},
		{"gemini-cli", "\xff\xfe{\x00}\x00", "UTF-16"},
		{"qwen-code", "{\n\"a\" 1}", "line 2: expected :"},
		{"cursor", `{"hooks": []}`, "hooks must be an object"},
		{"hermes", "{model: x}", "block style"},
	} {
		s, file := newTestSetup(t, tc[0], tc[1])
		_, err := planHooks(t, s, Scope{}, program, client.Options{})
		require.ErrorContains(t, err, file)
		require.ErrorContains(t, err, tc[2])
	}
}

func TestSymlinkAndModeArePreserved(t *testing.T) {
	s, file := newTestSetup(t, "claude-code", "{\"a\": 1}\n")
	target := filepath.Join(t.TempDir(), "dotfile")
	require.NoError(t, os.Rename(file, target))
	require.NoError(t, os.Chmod(target, 0o664))
	require.NoError(t, os.Symlink(target, file))
	registerHooks(t, s, Scope{}, program, client.Options{})
	require.Contains(t, readFile(t, target), program)
	unregisterHooks(t, s, Scope{})
	require.Equal(t, "{\"a\": 1}\n", readFile(t, target))
	info, err := os.Stat(target)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o664), info.Mode())
	_, err = os.Readlink(file)
	require.NoError(t, err)
}

func TestConcurrentChangeIsNotOverwritten(t *testing.T) {
	s, file := newTestSetup(t, "claude-code", "{}")
	p, err := planHooks(t, s, Scope{}, program, client.Options{})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(file, []byte(`{"a":1}`), 0o600))
	require.ErrorContains(t, p.Apply(), "another program")
	require.Equal(t, `{"a":1}`, readFile(t, file))
}

func TestManagedSettingsAreReadableByAll(t *testing.T) {
	s, userFile := newTestSetup(t, "copilot", "")
	scope := Scope{Managed: true, Root: t.TempDir()}
	defer syscall.Umask(syscall.Umask(0o077))
	registerHooks(t, s, scope, program, client.Options{})
	require.NoFileExists(t, userFile)
	for path, expected := range map[string]os.FileMode{"etc": 0o755, "etc/github-copilot/policy.d": 0o755, "etc/github-copilot/policy.d/agentaudit.json": 0o644} {
		info, err := os.Stat(filepath.Join(scope.Root, path))
		require.NoError(t, err)
		require.Equal(t, expected, info.Mode().Perm(), path)
	}
}

func TestSpecialCharactersInPathsAreQuoted(t *testing.T) {
	dir := filepath.Join(t.TempDir(), specialCharacters)
	hook := filepath.Join(dir, HookProgram)
	require.NoError(t, os.Mkdir(dir, 0o700))
	require.NoError(t, os.WriteFile(hook, []byte("#!/bin/sh\nprintf '%s\\n' \"$0\" \"$@\"\n"), 0o700))
	for _, setup := range Setups {
		s, _ := newTestSetup(t, setup.Name, "")
		o := client.Options{Home: dir}
		registerHooks(t, s, Scope{}, hook, o)
		require.False(t, registerHooks(t, s, Scope{}, hook, o), s.Name)
		hooks, err := s.BuildHooks(hook, o)
		require.NoError(t, err)
		out, err := exec.Command("sh", "-c", hooks[0].line).Output()
		require.NoError(t, err)
		require.Equal(t, strings.Join([]string{hook, s.Name, hooks[0].Event, "--home", dir, ""}, "\n"), string(out))
	}
}

func TestLaunchdPlistIsWellFormed(t *testing.T) {
	var texts []string
	for decoder := xml.NewDecoder(strings.NewReader(renderLaunchdPlist([]string{"/" + specialCharacters}, "/home/"+specialCharacters))); ; {
		token, err := decoder.Token()
		if err != nil {
			require.ErrorIs(t, err, io.EOF)
			break
		}
		if text, ok := token.(xml.CharData); ok {
			texts = append(texts, string(text))
		}
	}
	require.Subset(t, texts, []string{"/" + specialCharacters, "/home/" + specialCharacters})
}
