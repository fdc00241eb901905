package query

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// parseIdentity builds a record from "KIND ASSURANCE USER MODE ISSUER SENDER COLLECTOR", where - is empty.
func parseIdentity(text string) *Record {
	var fields [7]string
	for i, field := range strings.Fields(text) {
		fields[i] = strings.TrimPrefix(field, "-")
	}
	kind, imported := strings.CutPrefix(fields[0], "imported-")
	return Parse(fields[6]+"/chain", fmt.Sprintf(
		`{"event": "%s.other", "source": "src", "via": {"imported": %t, "sender": %q}, "where": {"session_id": "s"}, "who": {"assurance": %q, "issuer": %q, "mode": %q, "on_behalf_of": %q}}`,
		kind, imported, fields[5], fields[1], fields[4], fields[3], fields[2]))
}

func TestAttributionFindsOwners(t *testing.T) {
	const (
		aliceToken, bobToken = "agent token alice delegation idp bot", "agent token bob delegation idp bot"
		aliceOS, bobOS       = "agent os alice local - alice desk", "agent os bob local - bob desk"
	)
	for name, expected := range map[string]map[string]string{
		"one user, with another name at each gateway": {
			aliceOS: "os:desk:alice", "gateway gateway a@corp delegation idp": "os:desk:alice", "gateway gateway key-1": "os:desk:alice",
			"gateway gateway 00u1 delegation": "os:desk:alice",
			"gateway none":                    "os:desk:alice", "gateway asserted x": "os:desk:alice", "host none": "os:desk:alice", "imported-agent none": "os:desk:alice",
		},
		"two tokens": {
			aliceToken: "token:idp:alice", bobToken: "token:idp:bob", "host token bob delegation idp": "token:idp:bob",
			"gateway gateway alice delegation": "token:idp:alice", "gateway none": "unattributed", "gateway asserted alice agent_token idp": "unattributed",
			"agent asserted alice agent_token idp bot": "asserted:bot:alice",
		},
		"one subject at two issuers": {
			aliceToken: "token:idp:alice", "agent token alice delegation other bot": "token:other:alice",
			"gateway gateway alice delegation other": "token:other:alice", "gateway gateway alice": "gateway:src:alice",
		},
		"one account name on two machines":    {aliceOS: "os:desk:alice", "agent os alice local - alice laptop": "os:laptop:alice"},
		"another user's token at the gateway": {aliceToken: "token:idp:alice", "gateway gateway bob delegation idp": "gateway:idp:bob"},
		"two users at one gateway": {
			aliceOS: "os:desk:alice", "gateway gateway a@corp": "gateway:src:a@corp", "gateway gateway b@corp": "gateway:src:b@corp",
		},
		"a gateway confirms an account name": {aliceOS: "os:desk:alice", bobOS: "os:desk:bob", "gateway gateway bob": "os:desk:bob"},
		"only a gateway":                     {"gateway gateway alice": "gateway:src:alice", "gateway none": "gateway:src:alice"},
		"an agent's own token":               {aliceToken: "token:idp:alice", "agent asserted alice agent_token idp bot": "token:idp:alice", "agent none - agent_token idp bot": "token:idp:alice"},
		"another sender": {
			aliceOS: "os:desk:alice", "agent asserted alice local - mallory": "asserted:mallory:alice", "agent none - local - eve": "asserted:eve:",
			"agent asserted a@corp local - trudy": "asserted:trudy:a@corp", "gateway gateway a@corp": "gateway:src:a@corp",
		},
		"asserted users of one sender": {
			"agent asserted alice local - fleet": "asserted:fleet:alice", "agent asserted bob local - fleet": "asserted:fleet:bob",
			"host asserted bob local": "asserted:fleet:bob",
		},
		"a sender names its user only sometimes": {"agent asserted alice local - app": "asserted:app:alice", "agent none - local - app": "asserted:app:alice"},
		"two users in an import":                 {"imported-agent asserted alice": "import:src:alice", "imported-agent asserted bob": "import:src:bob"},
	} {
		// Map iteration varies the order in which the records arrive.
		for range 20 {
			owners := Owners{"s": new(Attribution)}
			for text := range expected {
				owners["s"].add(getClaim(parseIdentity(text)))
			}
			actual := map[string]string{}
			for text := range expected {
				actual[text] = owners.FindOwner(parseIdentity(text)).String()
			}
			require.Equal(t, expected, actual, name)
		}
	}
}

func TestAttributionPreservesHookUser(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	choose := func(options ...string) string { return options[random.IntN(len(options))] }
	for range 500 {
		owners := Owners{"s": new(Attribution)}
		var records []*Record
		for range 1 + random.IntN(12) {
			r := parseIdentity(strings.Join([]string{
				choose("agent token", "agent os", "agent asserted", "gateway gateway", "gateway asserted", "host token"),
				choose("alice", "bob", "carol"), choose("delegation", "local"), choose("idp", "other"), choose("bot", "app"), choose("desk", "laptop"),
			}, " "))
			records = append(records, r)
			owners["s"].add(getClaim(r))
		}
		for _, r := range records {
			if r.Kind() == "agent" {
				require.Equal(t, r.User(), owners.FindOwner(r).User, r.Line)
			}
		}
	}
}
