package rig

import (
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// The issuer and audience of an Issuer's tokens.
const (
	IssuerURL = "https://issuer.example.com"
	Audience  = "agentaudit"
)

// An Issuer signs tokens that the oidc extension verifies against a key file.
type Issuer struct {
	// Keys is the path of its JWKS file.
	Keys string

	t      T
	signer jose.Signer
}

// NewIssuer makes an issuer with a new key.
func NewIssuer(t T) *Issuer {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: private}, nil)
	check(t, err)
	keys, err := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: public, Algorithm: "EdDSA"}}})
	check(t, err)
	return &Issuer{WriteFile(t, "jwks.json", string(keys)), t, signer}
}

// Token signs a token that is good for an hour. The claims, a JSON object, may
// replace iss, aud and exp.
func (i *Issuer) Token(claims string) string {
	i.t.Helper()
	all := map[string]json.RawMessage{}
	standard := fmt.Sprintf(`{"iss":%q,"aud":%q,"exp":%d}`, IssuerURL, Audience, time.Now().Add(time.Hour).Unix())
	check(i.t, json.Unmarshal([]byte(standard), &all))
	check(i.t, json.Unmarshal([]byte(claims), &all))
	payload, err := json.Marshal(all)
	check(i.t, err)
	signed, err := i.signer.Sign(payload)
	check(i.t, err)
	token, err := signed.CompactSerialize()
	check(i.t, err)
	return token
}

// Config returns YAML that defines and starts the extension "oidc" for this issuer.
func (i *Issuer) Config() string {
	return fmt.Sprintf("extensions: {oidc: {providers: [{issuer_url: %q, audience: %q, public_keys_file: %q}]}}\nservice: {extensions: [oidc]}\n",
		IssuerURL, Audience, i.Keys)
}
