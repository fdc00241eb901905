package redact

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

func TestPathsAreToldFromText(t *testing.T) {
	const cwd = "/home/dev/all my old projects"
	for _, name := range []string{
		"main.go", cwd + "/src/[id]/(auth)/page.tsx", `C:\Program Files (x86)\Microsoft Visual Studio 14.0\a.txt`, "file:///c:/src/a.go",
		"~/Desktop/Screenshot 2027-01-02 at 10.00.00 AM.png", "/Users/dev/OneDrive - Example Ltd/Login Data", "data/year=2027/part-0.parquet",
		"/srv/数据/报告 2027.docx", `\\?\C:\src\a.go`, "logs/2027-01-02T10:00:00.log", "what's new.md",
		"/home/a/How to set up the VPN/readme.txt", "/src/" + strings.Repeat("com/example/billing/", 8) + "Makefile",
	} {
		require.True(t, isPath(name, cwd), name)
	}
	for _, text := range []string{
		"data:image/png;base64,iVBOR", cwd + "/DATA:text/plain,pw", "https://example.com/pw", cwd + "/https:/example.com/pw", "a?sig=pw",
		"line one\nline two", "the password is pw", "use the password pw for db/prod", `{"password":"pw"}`, "export A=pw", "Password: pw",
		strings.Repeat("aB3+/QxZ", 20), strings.Repeat("0a1b", 40), "/home/a/the password is pw/now", strings.Repeat("x-", 200),
	} {
		require.False(t, isPath(text, cwd), text)
	}
}

func TestOptedInListsLoseTheirSecrets(t *testing.T) {
	for _, expected := range []string{
		`["mysql", "-e", "use a; select 1", "-p<pw one>", "shop"]`, `["/usr/bin/sshpass", "-p", "<;pw one>", "ssh", "h"]`,
		`["docker", "login", "-p", "<pw one>"]`, `["curl", "-u", "bob:<pw one>", "-H", "X-Auth-Key: <pw>"]`,
		`["env", "KEY=<pw one>", "--password=<pw&one>", "x"]`, `["aws", "configure", "set", "aws_secret_access_key", "<pw1>"]`,
		`["sh", "-c", "TOKEN=<pw> make deploy"]`, `["curl", "https://<a:pw>@example.com/x"]`, `["mkdir", "-p", "dir"]`, `["mysql", "-p", "shop"]`,
		`{"args": ["-p<pw one>"], "command": "mysql"}`, `[{"name": "X-Api-Key", "value": "<pw>"}]`, `[["Cookie", "<pw>"]]`,
		`{"AUTH": "<pw>", "KEY": "<pw>", "Secret-Key": "<pw>", "key": "T-1"}`,
	} {
		input := strings.NewReplacer("<", "", ">", "").Replace(expected)
		r := redactClaimsOf(t, "agent.before_tool_use", `{"tool_input":{"a":`+input+`}}`, AllContent)
		require.Equal(t, expandDigests(expected), jsonvalue.Of(r.Body()).Get("tool_input", "a").Text())
	}
}
