package reader

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/note"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/signing"
)

var testTime = time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)

func rotateKey(t testing.TB, s *signing.Signer, at time.Time) *signing.Signer {
	next, err := s.Rotate(at)
	require.NoError(t, err)
	return next
}

func generateKey(t testing.TB) *signing.Signer {
	s, err := signing.Generate("desk")
	require.NoError(t, err)
	return s
}

func TestTrustFollowsRotationsUntilRetirement(t *testing.T) {
	first := generateKey(t)
	second := rotateKey(t, first, testTime)
	third := rotateKey(t, second, testTime.AddDate(0, 1, 0))
	for _, explicit := range []*signing.Signer{first, second, third} {
		k := NewKeyring([]signing.PublicKey{explicit.Public()})
		require.NoError(t, k.AddRotations(third.Rotations))
		for _, s := range []*signing.Signer{first, second, third} {
			_, err := k.Check(s.Public(), testTime)
			assert.NoError(t, err)
		}
		k.addKeyUse(second.Public(), chain.NewID("desk", testTime))
		_, err := k.Check(first.Public(), testTime.Add(time.Second))
		assert.ErrorContains(t, err, "retired by 2026-03-02T09:00:00Z")
		_, err = k.Check(generateKey(t).Public(), testTime)
		assert.ErrorContains(t, err, "neither trusted nor reached")
	}
}

func TestForgedPredecessorIsRetired(t *testing.T) {
	stolen, forgedKey := generateKey(t), generateKey(t)
	current := rotateKey(t, stolen, testTime)
	text := fmt.Sprintf("agentaudit key rotation\n%s\n%s\n2099-01-01T00:00:00Z\n", forgedKey.Public(), stolen.Public())
	forged := text + "\n"
	for _, s := range []*signing.Signer{forgedKey, stolen} {
		signed, err := s.SignNote(text)
		require.NoError(t, err)
		forged += strings.TrimPrefix(signed, text+"\n")
	}
	k := NewKeyring([]signing.PublicKey{current.Public()})
	require.NoError(t, k.AddRotations(append(current.Rotations, forged)))
	_, err := k.Check(forgedKey.Public(), testTime.AddDate(0, 1, 0))
	assert.ErrorContains(t, err, "retired")
}

// FuzzKeyring checks that no input gains trust for a key that has not signed it.
func FuzzKeyring(f *testing.F) {
	first := generateKey(f)
	second := rotateKey(f, first, testTime)
	f.Add(second.Rotations[0], first.Public().String())
	f.Add(second.Rotations[0], second.Public().String())
	f.Add(second.Rotations[0][:strings.LastIndex(second.Rotations[0], "—")], first.Public().String())
	f.Fuzz(func(t *testing.T, rotation, keyText string) {
		explicit, err := signing.ParsePublicKey(keyText)
		if err != nil {
			return
		}
		require.Equal(t, keyText, explicit.String())
		k := NewKeyring([]signing.PublicKey{explicit})
		if k.AddRotations([]string{rotation}) != nil {
			require.Len(t, k.resolveTrusted(), 1)
		}
		for key, basis := range k.resolveTrusted() {
			if _, _ = k.Check(key, testTime); basis == Rotated {
				for _, signer := range []signing.PublicKey{key, explicit} {
					verifier, err := note.NewVerifier(signer.String())
					require.NoError(t, err)
					_, err = note.Open([]byte(rotation), note.VerifierList(verifier))
					require.NoError(t, err)
				}
			}
		}
	})
}
