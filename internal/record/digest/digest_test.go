package digest

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestADigestIsTheHMACOfTheText(t *testing.T) {
	file := Generate(false)
	for _, text := range []string{"", "T-1042", strings.Repeat("long", 1000)} {
		m := hmac.New(sha256.New, file.secret)
		m.Write([]byte(text))
		key := file.Key("any")
		require.Equal(t, "hmac:"+key.ID()+":"+hex.EncodeToString(m.Sum(nil)[:16]), key.Sum(text))
		require.Len(t, key.Sum(text), Length)
	}
}

func TestARootGivesEachCollectorItsOwnKey(t *testing.T) {
	root := Generate(true)
	path := filepath.Join(t.TempDir(), FileName)
	require.NoError(t, os.WriteFile(path, append([]byte("\ufeff"), root.Derive("desk-7").Text()...), 0o600))
	own, err := Read(path)
	require.NoError(t, err)
	require.False(t, own.Root)
	require.Equal(t, root.Key("desk-7").Sum("x"), own.Key("").Sum("x"))
	require.NotEqual(t, root.Key("desk-8").Sum("x"), own.Key("desk-8").Sum("x"))

	require.NoError(t, os.WriteFile(path, []byte("hello"), 0o600))
	_, err = Read(path)
	require.ErrorContains(t, err, "not a digest key")
}
