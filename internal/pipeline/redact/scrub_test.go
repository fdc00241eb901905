package redact

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var stars = Scrubber{Replace: func(string) string { return "***" }, Prose: true}

func TestSecretsAreScrubbed(t *testing.T) {
	// The tokens are put together here so that no scanner takes them for real ones.
	random := strings.Repeat("aB3", 12)
	for in, want := range map[string]string{
		"key AKIA" + "ABCDEFGHIJKLMNOP.":                                           "key ***",
		"/tmp/ghp_" + random + "/x":                                                "/tmp/***/x",
		`line\nsk-ant-` + random:                                                   `line\n***`,
		"a%20eyJ" + random + ".e30.sig b":                                          "a%20*** b",
		"postgres://app:p@ss@db:5432/x":                                            "postgres://***@db:5432/x",
		"DB_PASSWORD=hunter2 make":                                                 "DB_PASSWORD=*** make",
		`export API_KEY="two words" && x`:                                          `export API_KEY="***" && x`,
		`{"clientSecret": "a\"b", "n": 1}`:                                         `{"clientSecret": "***", "n": 1}`,
		`"{\"password\":\"abc\"}"`:                                                 `"{\"password\":\"***\"}"`,
		"password: hunter2\nuser: x":                                               "password: ***\nuser: x",
		`curl -H "Authorization: Basic dXNlcg==" x`:                                `curl -H "Authorization: ***" x`,
		"Cookie: a=1; b=2\nHost: x":                                                "Cookie: ***\nHost: x",
		"send Bearer abc123 now":                                                   "send Bearer *** now",
		"login --password hunter2 -u bob:pw":                                       "login --password *** -u bob:***",
		"https://h/p?key=abc&q=1&X-Amz-Signature=ff":                               "https://h/p?key=***&q=1&X-Amz-Signature=***",
		"a -----BEGIN RSA PRIVATE KEY-----\nMII\n-----END RSA PRIVATE KEY-----\nb": "a ***\nb",
		"PRIVATE+KEY+name+1234+" + random:                                          "PRIVATE+KEY+***",
	} {
		require.Equal(t, want, stars.Scrub(in))
	}
}

func TestSecretsInEverydayCommandsAreScrubbed(t *testing.T) {
	for _, want := range []string{
		"mysql -uroot -p*** db", "sshpass -p *** ssh h", "docker login -u a -p ***", "redis-cli -a *** ping", "curl -uuser:*** x",
		"export OPENAI_KEY=*** SECRET_KEY_BASE=*** GH_PAT=*** DB_PWD=***", "aws configure set aws_secret_access_key ***",
		"vault login --token  ***", "machine h login u password ***", "curl https://hooks.slack.com/services/*** x", "curl -u 'a b:***' x",
		`KEY="***" ./call.sh && SSHPASS=*** sshpass -e ssh h`, "AUTH=*** PASS=*** PW=*** TOKEN_PROD=*** API_KEY_2=*** db_pass=*** x",
		`curl -H "X-Auth-Key: ***" -H 'ocp-apim-subscription-key: ***' -H "X-Key: ***" -H "X-Auth: ***"`, `$env:KEY = "***"`,
		"keytool -storepass *** --pass ***", `mysql -e "use a; select 1" -p***`, "mysql \\\n -p***", "sqlcmd -P ***", "ldapsearch -w ***",
	} {
		require.Equal(t, want, stars.Scrub(strings.ReplaceAll(want, "***", "hunter2")))
	}
}

func TestNonSecretsAreNotScrubbed(t *testing.T) {
	for _, text := range []string{
		"/home/dev/sk-learn-notes-and-more/task-1234567890123.md", "max_tokens=100", "the bearer of news", "PWD=/srv OLDPWD=/",
		"mcp__vault__get_secret", "https://example.com/a@b", "toolu_4cd5835f9c0d41819e0d7982", "sort --key 2",
		"mysql -p db", "mysql db; mkdir -pv x", "ssh -p 22 h", "the password is wrong", "sort -un x", "primary_key=id",
		"--- PASS: TestX", "tests pass 100 times", "BYPASS=1 PATH=/bin KEYBOARD=us", "author: someone", `{"key": "T-1"}`,
	} {
		require.Equal(t, text, stars.Scrub(text))
	}
	metadata := Scrubber{Replace: stars.Replace}
	require.Equal(t, "token:read", metadata.Scrub("token:read"))
}

func FuzzScrub(f *testing.F) {
	f.Add(`a://b:c@d token="x\" -u a:b Bearer 1 -----BEGIN PRIVATE KEY $(x) <<E`)
	f.Fuzz(func(t *testing.T, text string) {
		same := Scrubber{Replace: func(secret string) string { return secret }, Prose: true}
		require.Equal(t, text, same.Scrub(text), "only secrets may change")
	})
}
