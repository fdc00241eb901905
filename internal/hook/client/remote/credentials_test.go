package remote

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/hook/client"
	"github.com/agentaudit/agentaudit/internal/schema"
)

func computeTokenFingerprint(claims, signature string) string {
	return credentials{token: "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + "." + signature}.computeFingerprint()
}

func TestFingerprintDependsOnlyOnIdentity(t *testing.T) {
	require.ElementsMatch(t, schema.TokenClaims, identityClaims)
	first := computeTokenFingerprint(`{"sub":"lead","act":{"sub":"a","iss":"i"},"exp":1,"jti":"x"}`, "one")
	require.Equal(t, first, computeTokenFingerprint(`{"jti":"y","exp":2,"act":{"iss":"i","sub":"a"},"sub":"lead"}`, "two"))
	for _, other := range []string{
		`{"sub":"dev","act":{"sub":"a","iss":"i"}}`, `{"sub":"lead"}`, `{"sub":"lead","act":{"sub":"a","iss":"i"},"scope":"admin"}`,
	} {
		require.NotEqual(t, first, computeTokenFingerprint(other, "one"), other)
	}
	require.NotEqual(t, credentials{token: "fixed"}.computeFingerprint(), credentials{token: "other"}.computeFingerprint())
}

func TestTokenFileEncodings(t *testing.T) {
	for _, content := range []string{"ab\n", "\ufeffab\r\n", "\xff\xfea\x00b\x00\r\x00\n\x00"} {
		file := filepath.Join(t.TempDir(), "token")
		require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
		token, err := readToken(&client.Options{TokenFile: file})
		require.NoError(t, err, "%q", content)
		require.Equal(t, "ab", token)
	}
}

func FuzzFingerprintIsValidFileName(f *testing.F) {
	f.Add(`{"sub":1e999,"act":[null]}`, "a.b")
	f.Fuzz(func(t *testing.T, claims, signature string) {
		require.Regexp(t, `^[0-9a-f]{16}$`, computeTokenFingerprint(claims, signature))
	})
}
