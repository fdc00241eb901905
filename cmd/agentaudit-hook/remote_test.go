//go:build linux

package main

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

// newTLSCollector prepares a collector with more settings for its listener and for its TLS,
// and returns the options with which a hook reaches it.
func newTLSCollector(t *testing.T, ca *rig.CA, listener, tls string, configs ...string) (*rig.Collector, []string) {
	address, dir := rig.FreeAddress(t), ca.Issue("collector")
	c := rig.NewCollector(t, append(configs, "local.yaml", fmt.Sprintf(
		"receivers: {agent_hook: {http: {endpoint: %q, tls: {cert_file: %s/tls.crt, key_file: %[2]s/tls.key, %s}, %s}}}", address, dir, tls, listener))...)
	return c, []string{"--url", "https://" + address, "--ca-file", filepath.Join(dir, "ca.crt")}
}

func TestDelayedCallKeepsIdentityWithoutStoringToken(t *testing.T) {
	t.Parallel()
	issuer := rig.NewIssuer(t)
	c, remote := newTLSCollector(t, rig.NewCA(t), "auth: {authenticator: oidc}", "", issuer.Config())
	var tokens []string
	runAs := func(claims, session string) rig.Result {
		tokens = append(tokens, issuer.Token(claims))
		file := rig.WriteFile(t, "token", "\ufeff"+tokens[len(tokens)-1]+"\r\n")
		return runHook(c, "PreToolUse", session, append(remote, "--token-file", file)...)
	}
	requireNoToken := func() {
		for _, token := range tokens {
			require.NotContains(t, c.ReadAllFiles(), token[len(token)-40:])
		}
	}
	require.Contains(t, runAs(`{"sub":"lead","jti":"1"}`, "away").Stdout, denial)
	require.Contains(t, runHook(c, "PreToolUse", "nameless", append(remote, "--token-file", "/no/such/file")...).Stdout, "cannot read the token")
	c.Start()
	require.Contains(t, runAs(`{"sub":"lead","exp":1000}`, "expired").Stdout, "Renew the hook's token")
	require.Len(t, listSpooled(c), 3)
	requireNoToken()

	require.Equal(t, rig.Result{Stdout: "{}"}, runAs(`{"sub":"dev"}`, "another"))
	waitForSpoolSize(t, c, 2) // Only the count of losses is not lead's.
	require.Equal(t, rig.Result{Stdout: "{}"}, runAs(`{"sub":"lead","jti":"2"}`, "renewed"))
	waitForSpoolSize(t, c, 0)

	records := c.Records()
	calls := records.WithEvent("agent.")
	require.Equal(t, []string{"another", "renewed", "away", "expired"}, calls.Texts("what", "session_id"))
	require.Equal(t, []string{"dev", "lead", "lead", "lead"}, calls.Texts("who", "on_behalf_of"))
	require.Equal(t, []string{"", "", "true", "true"}, calls.Texts("via", "delayed"))
	require.Equal(t, []string{"https", "https", "https", "https"}, calls.Texts("via", "transport"))
	require.Equal(t, []string{`{"cause": "identity_unknown", "lost": 1}`}, records.WithEvent("collector.gap").Texts("what"))
	requireNoToken()
}

func TestTokenRequiresTrustedTLS(t *testing.T) {
	t.Parallel()
	issuer := rig.NewIssuer(t)
	c, remote := newTLSCollector(t, rig.NewCA(t), "auth: {authenticator: oidc}", "", issuer.Config())
	c.Start()
	c.Env = append(c.Env, "AGENTAUDIT_TOKEN="+issuer.Token(`{"sub":"lead"}`))
	require.Equal(t, rig.Result{Stdout: "{}"}, runHook(c, "PreToolUse", "s", remote...))
	for cause, args := range map[string][]string{
		"certificate":              {"--url", remote[1], "--ca-file", filepath.Join(rig.NewCA(t).Issue("other"), "ca.crt")},
		"must start with https://": {"--url", "http" + remote[1][len("https"):]},
	} {
		out := runHook(c, "PreToolUse", "s", args...)
		require.Contains(t, out.Stdout, denial)
		require.Contains(t, out.Stderr, cause)
	}
	require.Equal(t, []string{"lead"}, c.Records().WithEvent("agent.").Texts("who", "on_behalf_of"))
}

func TestDelayedCallRequiresSameCertificateIdentity(t *testing.T) {
	t.Parallel()
	ca := rig.NewCA(t)
	c, remote := newTLSCollector(t, ca, "", "client_ca_file: "+filepath.Join(ca.Issue("any"), "ca.crt"))
	runAs := func(name, session string) string {
		dir := ca.Issue(name)
		return runHook(c, "PreToolUse", session, append(remote, "--cert-file", dir+"/tls.crt", "--key-file", dir+"/tls.key")...).Stdout
	}
	require.Contains(t, runAs("desk-1", "away"), denial)
	c.Start()
	require.Equal(t, "{}", runAs("desk-2", "another"))
	require.Equal(t, "{}", runAs("desk-1", "renewed"))
	waitForSpoolSize(t, c, 0)
	calls := c.Records().WithEvent("agent.")
	require.Equal(t, []string{"another", "renewed", "away"}, calls.Texts("what", "session_id"))
	require.Equal(t, []string{"desk-2", "desk-1", "desk-1"}, calls.Texts("via", "sender"))
}

func TestRemoteGuardedResultIsWithheldDuringOutage(t *testing.T) {
	t.Parallel()
	ca := rig.NewCA(t)
	c, remote := newTLSCollector(t, ca, "", "client_ca_file: "+filepath.Join(ca.Issue("any"), "ca.crt"))
	c.Configs = append(c.Configs, rig.WriteFile(t, "rules.yaml", "processors: {policy: {rules: [{name: r, events: [agent.after_tool_use], action: mask, pattern: x}]}}"))
	dir := ca.Issue("desk")
	remote = append(remote, "--cert-file", dir+"/tls.crt", "--key-file", dir+"/tls.key")
	c.Start()
	require.Equal(t, "{}", runHook(c, "PreToolUse", "s", remote...).Stdout)
	c.Kill()
	require.Contains(t, runHook(c, "PostToolUse", "s", remote...).Stdout, "Result withheld")
}
