package chain

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestKeySearchMatchesBytesIndex(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, key := range []string{eventKey, occurredKey, prevKey, seqKey, whenKey, sessionKey, whoKey} {
		for range 2000 {
			var text []byte
			for range random.IntN(6) {
				text = append(text, key[random.IntN(2)*random.IntN(len(key)):len(key)-random.IntN(2)]...)
			}
			require.Equal(t, bytes.Index(text, []byte(key)), indexKey(text, key), "%q", text)
			var after []byte
			if offset := bytes.LastIndex(text, []byte(key)); offset >= 0 {
				after = text[offset+len(key):]
			}
			require.Equal(t, after, cutAfterLastKey(text, key), "%q", text)
		}
	}
}
