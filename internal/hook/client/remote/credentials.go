package remote

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/agentaudit/agentaudit/internal/hook/client"
	"github.com/agentaudit/agentaudit/internal/platform/textfile"
)

// identityClaims are the claims from which the collector names the caller.
var identityClaims = []string{"sub", "act", "iss", "client_id", "azp", "appid", "cid", "scope", "scp", "gty", "idtyp", "preferred_username"}

// credentials are read once, so that the fingerprint is of what was sent.
type credentials struct {
	token        string
	certificates []tls.Certificate
}

func readCredentials(o *client.Options) (c credentials, err error) {
	if o.CertFile != "" || o.KeyFile != "" {
		cert, certErr := textfile.Read(o.CertFile)
		key, keyErr := textfile.Read(o.KeyFile)
		var pair tls.Certificate
		if err = errors.Join(certErr, keyErr); err == nil {
			pair, err = tls.X509KeyPair(cert, key)
		}
		if err != nil {
			return c, fmt.Errorf("--cert-file and --key-file: %w", err)
		}
		c.certificates = []tls.Certificate{pair}
	}
	c.token, err = readToken(o)
	return c, err
}

// readToken returns the bearer token, or "" where there is none.
func readToken(o *client.Options) (string, error) {
	var token, from string
	switch {
	case o.TokenFile != "":
		text, err := textfile.Read(o.TokenFile)
		if err != nil {
			return "", fmt.Errorf("cannot read the token: %w", err)
		}
		token, from = string(text), o.TokenFile
	case o.TokenEnv != "":
		token, from = os.Getenv(o.TokenEnv), "$"+o.TokenEnv
	default:
		if token, from = os.Getenv(client.TokenVariable), "$"+client.TokenVariable; token == "" {
			return "", nil
		}
	}
	token = strings.TrimSpace(token)
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", errors.New(from + " must hold exactly one bearer token of printable ASCII characters")
	}
	return token, nil
}

// computeFingerprint hashes the identity that the collector records, so a renewal does not change it. It is
// not secret. Spool file names contain it, so the encoding must stay that of encoding/json v1.
func (c credentials) computeFingerprint() string {
	identity := []any{getTokenSubject(c.token)}
	for _, pair := range c.certificates {
		identity = append(identity, pair.Leaf.RawSubject, pair.Leaf.RawIssuer, pair.Leaf.DNSNames, fmt.Sprint(pair.Leaf.URIs))
	}
	text, _ := json.Marshal(identity) // Decoded JSON and strings always encode.
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}

// getTokenSubject returns the unverified identity claims of a JWT, or any other token unchanged.
func getTokenSubject(token string) any {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return token
	}
	var claims map[string]any
	text, err := base64.RawURLEncoding.DecodeString(parts[1])
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err != nil || decoder.Decode(&claims) != nil {
		return token
	}
	subject := make([]any, len(identityClaims))
	for i, name := range identityClaims {
		subject[i] = claims[name]
	}
	return subject
}
