package redact

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
)

func requirePrograms(t *testing.T, d dialect, cases map[string]string) {
	t.Helper()
	rd := New(key, 1, nil, []string{"DeployCtl"})
	for command, expected := range cases {
		require.Equal(t, expandDigests(expected), strings.Join(rd.listPrograms(command, d), " "), command)
	}
}

func TestBashPrograms(t *testing.T) {
	requirePrograms(t, bash, map[string]string{
		"ls -1 && git status | /usr/bin/wc":      "ls git wc",
		`A=1 sudo env B=2 "make" deploy $(date)`: "sudo env make date",
		"sudo -p secret rm x; $CMD arg":          "sudo",
		"cat <<E\nsecret words\nE":               "cat",
		"echo ok\nif (":                          "echo",
		"make deploy | 'odd name'":               "make <odd name>",
		"mysql -pab&hunter2":                     "mysql <hunter2>",
		"PGPASSWORD= Hunter2 psql":               "<hunter2>",
		"git commit -m \"use `hunter2`\"":        "git <hunter2>",
		"deployctl up; ./scripts/deploy.sh":      "deployctl deploy.sh",
		"wJalr/K7MDENG/bpx; ./hunter2; pw.sh":    "<bpx> <hunter2> <pw.sh>",
		"https://example.com/token.sh":           "<token.sh>",
	})
}

func TestPowerShellPrograms(t *testing.T) {
	requirePrograms(t, powerShell, map[string]string{
		`"pw" | docker login --password-stdin`:                   "docker",
		`'./pw.sh' | Set-Content x; “pw” | clip.exe`:             "Set-Content <clip>",
		"git commit -m \"a `\"; pw\" 2>&1 | Out-Null":            "git Out-Null",
		`& "C:\Program Files\Git\GIT.EXE" log; . .\env.ps1`:      "GIT.EXE env.ps1",
		`$x = npm.cmd test; $y="pw"; $env:A = 5`:                 "npm.cmd",
		`if (Test-Path a) { rm a } else { "$(whoami) (pw)" }`:    "Test-Path rm whoami",
		"irm -Headers @{ pw = 'a'; pw2 = (date)\n pw3 = 1 }":     "irm date",
		"@'\npw\n'@ | cat # pw\n<# pw\npw #> ls":                 "cat ls",
		"git log `\n pw && icacls --% a;pw\n[Foo]::Bar('pw', 1)": "git icacls",
		"MyTool.exe a&pw": "<mytool> <pw>",
	})
}

func TestProgramsInAnUnknownDialect(t *testing.T) {
	requirePrograms(t, unknownDialect, map[string]string{
		`"pw" | docker login`:              "docker",
		`cd /d C:\src & dir`:               "cd dir",
		"A=1 sudo make; cat <<E\nls pw\nE": "sudo make cat",
		"./deploy.sh":                      "<deploy.sh>",
	})
}

func TestDetectDialect(t *testing.T) {
	for _, c := range []struct {
		source, tool, cwd string
		expected          dialect
	}{
		{"claude-code", "PowerShell", "/home/dev", powerShell},
		{"claude-code", "Bash", `C:\src`, bash},
		{"codex", "Bash", `C:\src`, unknownDialect},
		{"codex", "Bash", "/home/dev", bash},
		{"gemini-cli", "run_shell_command", `\\server\src`, unknownDialect},
		{"cursor", "", "/c:/src", unknownDialect},
		{"cursor", "", "/Users/dev", bash},
		{"draft", "", "", unknownDialect},
	} {
		_, list := record.NewBatch()
		r := record.Add(list, schema.BeforeCommandExecution)
		r.AttributeMap().SetStr(record.Source, c.source)
		r.AttributeMap().SetStr("gen_ai.tool.name", c.tool)
		r.Object(record.Where).SetStr("cwd", c.cwd)
		require.Equal(t, c.expected, detectDialect(r), "%+v", c)
	}
}

func FuzzListPrograms(f *testing.F) {
	f.Add("$a = @{ b = \"$(c `\" 'd')\" }; & 'e' <# f #> @'\ng\n'@ | ./h.sh 2>&1 <<E")
	rd := New(key, 1, nil, nil)
	f.Fuzz(func(t *testing.T, command string) {
		require.LessOrEqual(t, len(rd.listPrograms(command, bash)), maxPrograms)
		require.LessOrEqual(t, len(rd.listPrograms(command, powerShell)), maxPrograms)
		for _, name := range rd.listPrograms(command, unknownDialect) {
			require.True(t, rd.isKnownProgram(name) || strings.HasPrefix(name, "hmac:"), name)
		}
	})
}
