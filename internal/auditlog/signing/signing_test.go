package signing

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/agentaudit/agentaudit/internal/platform/textfile"
)

func generateRotatedKeys(t testing.TB) (old, next *Signer) {
	old, err := Generate("desk")
	require.NoError(t, err)
	next, err = old.Rotate(time.Now())
	require.NoError(t, err)
	return old, next
}

func writeTempFile(t testing.TB, name string, data []byte) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

func TestKeyFileEncodings(t *testing.T) {
	old, next := generateRotatedKeys(t)
	for name, reformat := range map[string]func(string) string{
		"as written":       func(s string) string { return s },
		"CRLF and blanks":  func(s string) string { return strings.ReplaceAll(s, "\n", " \t\r\n") + "\r\n" },
		"CR":               func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"no final newline": strings.TrimSpace,
		"BOM":              func(s string) string { return "\ufeff" + s },
		"UTF-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return s
		},
	} {
		trusted, err := ReadTrusted(writeTempFile(t, "keys", []byte(reformat("# ours\n"+old.public.text+" # retired\n"+next.public.text+"\n"))))
		require.NoError(t, err, name)
		require.Equal(t, []PublicKey{old.public, next.public}, trusted, name)
		s, err := readKeyFile(writeTempFile(t, FileName, []byte(reformat(string(next.encodeKeyFile())))))
		require.NoError(t, err, name)
		require.Equal(t, next, s, name)
	}
}

func TestErrorsOmitPrivateKey(t *testing.T) {
	_, s := generateRotatedKeys(t)
	secret := s.encodePrivateKey()[len(s.encodePrivateKey())-30:]
	_, err := ReadTrusted(writeTempFile(t, "keys", s.encodeKeyFile()))
	require.ErrorContains(t, err, "line 1: this is a private key")
	require.NotContains(t, err.Error(), secret)
	_, err = readKeyFile(writeTempFile(t, FileName, append(s.encodeKeyFile(), "junk"...)))
	require.ErrorContains(t, err, "damaged")
	require.NotContains(t, err.Error(), secret)
}

func TestOpenRejectsDifferentCollector(t *testing.T) {
	dir := t.TempDir()
	first, err := Open(dir, "")
	require.NoError(t, err)
	second, err := Open(dir, "")
	require.NoError(t, err)
	require.Equal(t, first, second)
	_, err = Open(dir, "other")
	require.ErrorContains(t, err, "belongs to collector "+first.public.collector)
}

func TestRequestRotationIsIdempotent(t *testing.T) {
	dir := t.TempDir()
	old, err := Open(dir, "desk")
	require.NoError(t, err)
	next, err := RequestRotation(dir, time.Now())
	require.NoError(t, err)
	second, err := RequestRotation(dir, time.Now())
	require.NoError(t, err)
	require.Equal(t, next, second)

	_, err = next.LoadPending(dir)
	require.ErrorContains(t, err, "does not succeed the key in use")
	require.NoError(t, PromotePending(dir))
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, files, 1, "the old key is deleted")
	current, err := Load(dir)
	require.NoError(t, err)
	r, err := OpenRotation(current.Rotations[0])
	require.NoError(t, err)
	require.Equal(t, []PublicKey{old.public, next.public}, []PublicKey{r.Old, r.New})
}

func TestRotationRequiresBothSignatures(t *testing.T) {
	old, next := generateRotatedKeys(t)
	text, _, _ := strings.Cut(next.Rotations[0], "\n\n")
	for _, signer := range []*Signer{old, next} {
		signed, err := signer.SignNote(text + "\n")
		require.NoError(t, err)
		_, err = OpenRotation(signed)
		require.ErrorContains(t, err, "no valid signature")
	}
}

func FuzzKeyFiles(f *testing.F) {
	old, next := generateRotatedKeys(f)
	f.Add(next.encodeKeyFile())
	f.Add([]byte("\ufeff# ours\r\n" + old.public.text + "\r\n" + next.public.text))
	path := writeTempFile(f, "file", nil)
	f.Fuzz(func(t *testing.T, data []byte) {
		require.NoError(t, os.WriteFile(path, data, 0o600))
		if s, err := readKeyFile(path); err == nil {
			require.True(t, s.public.Verify(data, s.Sign(data)))
		}
		trusted, _ := ReadTrusted(path)
		for _, key := range trusted {
			require.Contains(t, string(textfile.Decode(data)), key.String())
			require.NoError(t, CheckName(key.Collector()))
		}
	})
}

func FuzzOpenRotation(f *testing.F) {
	_, next := generateRotatedKeys(f)
	f.Add(next.Rotations[0])
	f.Fuzz(func(t *testing.T, signed string) {
		if r, err := OpenRotation(signed); err == nil {
			require.NotEqual(t, r.Old, r.New)
			require.True(t, strings.HasPrefix(signed, rotationTitle+"\n"+r.Old.text+"\n"+r.New.text+"\n"))
		}
	})
}
