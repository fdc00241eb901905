package redact

import (
	"slices"
	"strings"

	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

// A Scrubber finds secrets in text that would otherwise be stored in clear. It
// makes one pass, because it sees every string of every record.
type Scrubber struct {
	// Replace gives what stands in a secret's place.
	Replace func(secret string) string
	// Prose also takes "password:x" for a secret. Metadata is full of harmless
	// look-alikes, such as the scope "token:read".
	Prose bool
}

// tokens are the issuers' prefixes, with the least number of characters that follow.
var tokens = []struct {
	prefix string
	tail   int
}{
	{"AKIA", 16}, {"ASIA", 16}, {"ABSK", 32}, {"AIza", 30}, {"ya29.", 20}, {"GOCSPX-", 20},
	{"ghp_", 20}, {"gho_", 20}, {"ghu_", 20}, {"ghs_", 20}, {"ghr_", 20}, {"github_pat_", 20}, {"glpat-", 16},
	{"sk-", 12}, {"sk_live_", 10}, {"sk_test_", 10}, {"rk_live_", 10}, {"whsec_", 20}, {"gsk_", 30}, {"xai-", 30},
	{"xoxb-", 10}, {"xoxp-", 10}, {"xoxa-", 10}, {"xoxr-", 10}, {"xoxs-", 10}, {"xapp-", 10},
	{"npm_", 30}, {"pypi-", 40}, {"hf_", 30}, {"hvs.", 20}, {"dop_v1_", 30}, {"SG.", 40}, {"shpat_", 30},
	{"eyJ", 20}, {"AGE-SECRET-KEY-", 20}, {"AGENTAUDIT-DIGEST-", 40},
}

// secretNames are the endings of names whose values are secret, without "_" and "-".
var secretNames = []string{
	"password", "passwd", "passphrase", "secret", "token", "apikey", "accesskey", "secretkey", "privatekey", "accountkey",
	"signingkey", "masterkey", "encryptionkey", "credential", "credentials", "authorization", "cookie", "signature",
	"auth", "creds", "sshpass", "storepass", "keypass", "licensekey", "subscriptionkey", "clientkey",
}

// secretWords make a variable's name secret as any of its words, in upper case.
var secretWords = []string{"AUTH", "KEY", "PASS", "PAT", "PW", "TOKEN"}

// testVerdict is a secret's name before "=", but not in "PASS: TestName".
const testVerdict = "PASS"

// Classes of byte.
const (
	alnum = 1 << iota
	tokenByte
	nameByte
)

var classes = func() (table [256]uint8) {
	mark := func(bytes string, class uint8) {
		for _, b := range []byte(bytes) {
			table[b] |= class
		}
	}
	mark("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz", alnum|tokenByte|nameByte)
	mark("_-", tokenByte|nameByte)
	mark(".", tokenByte)
	return table
}()

// A search is worth starting at two bytes that share a bit in firsts and seconds.
var firsts, seconds = func() (firsts, seconds [256]uint64) {
	next := uint64(1)
	mark := func(first, second byte) {
		if firsts[first] == 0 {
			firsts[first], next = next, next<<1
		}
		seconds[second] |= firsts[first]
	}
	for _, t := range tokens {
		mark(t.prefix[0], t.prefix[1])
	}
	for second := range 256 {
		for _, first := range []byte("=: +") {
			mark(first, byte(second))
		}
	}
	// Ids are full of dashes, but only these start a private key or a flag of note.
	mark('-', '-')
	mark('-', 'u')
	for _, f := range shortFlags {
		mark('-', f.flag[1])
	}
	return firsts, seconds
}()

// candidate returns the first such place from i on, or the length of s.
func candidate(s string, i int) int {
	var first uint64
	for at, b := range jsonvalue.Bytes(s[i:]) {
		if first&seconds[b] != 0 {
			return i + at - 1
		}
		first = firsts[b]
	}
	return len(s)
}

// Scrub returns s with each secret replaced. Without one it is s itself.
func (sc Scrubber) Scrub(s string) string {
	var out strings.Builder
	kept := 0
	for i := candidate(s, 0); i < len(s); i = candidate(s, i+1) {
		var start, end int
		if classes[s[i]]&alnum == 0 {
			start, end = sc.afterTrigger(s, i)
		} else if startsWord(s, i) {
			start, end = i, i+tokenLength(s[i:])
		}
		if end > start && start >= kept {
			out.WriteString(s[kept:start])
			out.WriteString(sc.Replace(s[start:end]))
			kept, i = end, end-1
		}
	}
	if kept == 0 {
		return s
	}
	return out.String() + s[kept:]
}

// startsWord also holds after an escape such as \n or %20.
func startsWord(s string, i int) bool {
	return i == 0 || classes[s[i-1]]&alnum == 0 || i > 1 && s[i-2] == '\\' || i > 2 && s[i-3] == '%'
}

func tokenLength(s string) int {
	if len(s) < 15 {
		return 0
	}
	for i := range tokens {
		t := &tokens[i]
		if s[0] != t.prefix[0] || !strings.HasPrefix(s, t.prefix) {
			continue
		}
		rest := s[len(t.prefix):]
		head := rest[:span(rest[:min(len(rest), 48)], tokenByte)]
		// "sk-learn-notes" is words. Chance gives digits or capitals, or few breaks.
		wordy := strings.Trim(head, "abcdefghijklmnopqrstuvwxyz-_.") == "" && strings.ContainsAny(head[:min(len(head), 12)], "-_.")
		if len(head) >= t.tail && !wordy {
			return len(t.prefix) + span(rest, tokenByte)
		}
	}
	return 0
}

// afterTrigger finds a secret that is known by what stands before it.
func (sc Scrubber) afterTrigger(s string, i int) (start, end int) {
	rest := s[i:]
	switch s[i] {
	case '-':
		if sc.Prose && i > 0 && s[i-1] == ' ' && len(rest) > 2 && rest[1] != '-' {
			return afterShortFlag(s, i)
		}
		return i, i + privateKeyLength(rest)
	case '+':
		if strings.HasPrefix(rest, "+KEY+") && strings.HasSuffix(s[:i], "PRIVATE") {
			return valueAt(s, i+len("+KEY+"))
		}
		return 0, 0
	case ' ':
		return sc.afterWord(s, i)
	}
	if webhook := "://hooks.slack.com/services/"; strings.HasPrefix(rest, webhook) {
		return valueAt(s, i+len(webhook))
	}
	if strings.HasPrefix(rest, "://") {
		authority := rest[3:]
		authority = authority[:until(authority, "/?# \t\r\n\"")]
		return i + 3, i + 3 + strings.LastIndexByte(authority, '@')
	}
	if s[i] == ':' && !sc.Prose && (len(rest) == 1 || strings.IndexByte(` ="`, rest[1]) < 0) {
		return 0, 0
	}
	name := nameBefore(s, i)
	inQuery := s[i] == '=' && (name == "key" || name == "sig") && i > 3 && (s[i-4] == '?' || s[i-4] == '&')
	if !inQuery && (!IsSecretName(name) || s[i] == ':' && name == testVerdict) {
		return 0, 0
	}
	start = i + 1
	for start < len(s) && (s[start] == ' ' || s[start] == '=') {
		start++
	}
	start, end = valueAt(s, start)
	// These headers' values have several words.
	if s[i] == ':' && (hasEnding(name, "authorization") || hasEnding(name, "cookie")) {
		end += until(s[end:], "\"'\r\n")
	}
	return start, end
}

// afterWord finds the value in "Bearer X", "--password X" and "-u user:X".
func (sc Scrubber) afterWord(s string, i int) (start, end int) {
	if i == 0 || classes[s[i-1]]&alnum == 0 {
		return 0, 0
	}
	next := len(s) - len(strings.TrimLeft(s[i:], " "))
	if next == len(s) {
		return 0, 0
	}
	switch word := nameBefore(s, i); {
	case word == "-u" || word == "--user":
		return passwordAt(s, next)
	case word[0] == '-':
		if IsSecretName(word) && s[next] != '-' {
			return valueAt(s, next)
		}
	case strings.EqualFold(word, "bearer") || sc.Prose && IsSecretName(word) && !strings.EqualFold(word, testVerdict):
		// An English word after it is prose.
		if n := span(s[next:], tokenByte); n >= 16 || strings.ContainsAny(s[next:next+n], "0123456789") {
			return valueAt(s, next)
		}
	}
	return 0, 0
}

// passwordAt returns the second half of the "user:password" at i.
func passwordAt(s string, i int) (start, end int) {
	start, end = valueAt(s, i)
	if colon := strings.IndexByte(s[start:end], ':'); colon >= 0 {
		return start + colon + 1, end
	}
	return 0, 0
}

// shortFlags take a password only after these words. Some must touch their value.
var shortFlags = []struct {
	command, flag string
	joined        bool
}{
	{"mysql", "-p", true}, {"mariadb", "-p", true}, {"sshpass", "-p", false}, {" login ", "-p", false}, {"redis-cli", "-a", false},
	{"mongo", "-p", false}, {"twine", "-p", false}, {"7z", "-p", true}, {"zip", "-P", false}, {"sqlcmd", "-P", false},
	{"ldap", "-w", false},
}

// afterShortFlag finds the value in "mysql -pX", "docker login -p X" and "-uuser:X".
func afterShortFlag(s string, i int) (start, end int) {
	flag, joined := s[i:i+2], s[i+2] != ' '
	if flag == "-u" && joined {
		return passwordAt(s, i+2)
	}
	for _, f := range shortFlags {
		if f.flag == flag && (joined || !f.joined) && strings.Contains(commandBefore(s, i), f.command) {
			return valueAt(s, len(s)-len(strings.TrimLeft(s[i+2:], " ")))
		}
	}
	return 0, 0
}

// commandBefore returns the part of the simple command that precedes index i.
func commandBefore(s string, i int) string {
	const maxCommandBytes = 1024
	text := s[max(0, i-maxCommandBytes):i]
	var quote byte
	for start := len(text) - 1; start >= 0; start-- {
		switch c := text[start]; {
		case c == quote:
			quote = 0
		case quote != 0:
		case c == '"' || c == '\'':
			quote = c
		case c == ';' || c == '|' || c == '&' || c == '\n' && !strings.HasSuffix(text[:start], `\`):
			return text[start+1:]
		}
	}
	return text
}

func privateKeyLength(s string) int {
	const begin, label = "-----BEGIN ", "PRIVATE KEY"
	if !strings.HasPrefix(s, begin) || !strings.Contains(s[:min(len(s), 48)], label) {
		return 0
	}
	end := strings.Index(s, "-----END ")
	if end < 0 {
		return len(s)
	}
	return len(s) - len(strings.TrimLeft(s[end:], "-ABCDEFGHIJKLMNOPQRSTUVWXYZ "))
}

// nameBefore returns the end of the name that an "=" or ":" at i gives a value to.
func nameBefore(s string, i int) string {
	name := s[max(0, i-64):i]
	for name != "" && strings.IndexByte(`"'\ `, name[len(name)-1]) >= 0 {
		name = name[:len(name)-1]
	}
	start := len(name)
	for start > 0 && classes[name[start-1]]&nameByte != 0 {
		start--
	}
	return name[start:]
}

// valueAt returns the quoted string or the word that starts at i.
func valueAt(s string, i int) (start, end int) {
	rest := s[i:]
	for _, quote := range []string{`"`, `'`, `\"`} {
		if inner, ok := strings.CutPrefix(rest, quote); ok {
			start = i + len(quote)
			for end = start; end < len(s) && s[end] != '\n' && !strings.HasPrefix(s[end:], quote); end++ {
				if s[end] == '\\' && end+1 < start+len(inner) {
					end++
				}
			}
			return start, end
		}
	}
	return i, i + until(rest, " \t\r\n\"'&;")
}

// IsSecretName reports whether a key, variable or flag of this name holds a secret.
func IsSecretName(name string) bool {
	for _, ending := range secretNames {
		if hasEnding(name, ending) {
			return true
		}
	}
	// In capitals it is an environment variable, where these are seldom anything else.
	for word := range strings.SplitSeq(name, "_") {
		if slices.Contains(secretWords, word) {
			return true
		}
	}
	separator := strings.LastIndexAny(name, "_-")
	switch last := name[separator+1:]; {
	case strings.EqualFold(last, "pass"), strings.EqualFold(last, "pw"), strings.HasSuffix(last, "Pass"):
		return true
	case strings.EqualFold(last, "pwd"):
		// PWD alone is the working directory.
		return name != "PWD" && name != "pwd"
	case strings.EqualFold(last, "key"):
		// A header or a flag such as X-Auth-Key, but neither primary_key nor --key.
		return separator > 0 && name[separator] == '-' && name[separator-1] != '-'
	}
	return hasEnding(name, "pwd") && len(name) > len("oldpwd") || strings.Contains(name, "SECRET") || strings.Contains(name, "PASSWORD")
}

// hasEnding ignores case, "_" and "-".
func hasEnding(name, ending string) bool {
	remaining := len(ending)
	for i := len(name) - 1; i >= 0 && remaining > 0; i-- {
		if c := name[i]; c != '_' && c != '-' {
			if remaining--; c|0x20 != ending[remaining] {
				return false
			}
		}
	}
	return remaining == 0
}

func span(s string, class uint8) (n int) {
	for n < len(s) && classes[s[n]]&class != 0 {
		n++
	}
	return n
}

func until(s, stops string) int {
	if n := strings.IndexAny(s, stops); n >= 0 {
		return n
	}
	return len(s)
}
