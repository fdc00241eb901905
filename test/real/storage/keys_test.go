//go:build real

package storage

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// unusualKeys have characters that XML cannot represent, that URL encoding changes,
// or that act on a terminal.
var unusualKeys = []string{
	"\x01first", "a b", "a%20b", "a+b", "bell\x07/inside", "crlf\r\nOK", "escape\x1b[2J", "percent%zz", "ü\u202e\ufffe",
}

func (s fixture) putKeys(keys []string) {
	for _, key := range keys {
		s.put(key, "not a segment")
	}
}

// limitPageSize makes the server return short pages. The parameter is signed, so
// the proxy signs each listing again.
func (s fixture) limitPageSize(limit int) {
	s.proxy(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if query := r.URL.Query(); query.Has("versions") {
			requested, _ := strconv.Atoi(query.Get("max-keys")) // It is 0 if absent.
			query.Set("max-keys", strconv.Itoa(min(cmp.Or(requested, limit), limit)))
			r.URL.RawQuery = query.Encode()
			s.signRequest(r)
		}
		server.ServeHTTP(w, r)
	})
}

func (s fixture) listKeys() (keys []string) {
	for _, o := range s.list("", "") {
		keys = append(keys, o.Key)
	}
	return keys
}

var keyTests = testGroup{
	"a page that ends with a control character skips no key": func(s fixture) {
		s.putKeys([]string{"0", "a\x01", "a b", "a%20b", "a+b", "c"})
		s.limitPageSize(2)
		keys := s.listKeys()
		require.Len(s, keys, 6)
		assert.Equal(s, []string{"a b", "a%20b", "a+b", "c"}, keys[2:])
	},
	"readers succeed beside control characters and escape them": func(s fixture) {
		a := s.auditor(time.Now())
		key, _ := a.seal(s.open())
		a.seal(s.open())
		s.putKeys(slices.Concat(unusualKeys, []string{"desk/\x02", key + "\x03"}))

		text := a.run(0, "verify")
		assert.Contains(s, text, "(2 segments")
		assert.Regexp(s, `escape(\\u001b|\x{fffd})\[2J`, text) // SeaweedFS replaces the character.
		assert.Contains(s, text, `crlf\u000d\u000aOK`)
		text += a.run(0, "verify", "--json")
		assert.False(s, strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && unicode.In(r, unicode.Cc, unicode.Cf) }), "%q", text)
		a.checkReaders(2)
	},
	"a prefix may need URL encoding": func(s fixture) {
		s.prefix += "a b+c%41/"
		a := s.auditor(time.Now())
		a.seal(s.open())
		assert.Contains(s, a.run(0, "verify"), fmt.Sprint(a.chain.State.Size, " records are intact"))
	},
}

// encodedListingTests need a server that implements EncodingType.
var encodedListingTests = testGroup{
	"a listing returns unusual keys exactly": func(s fixture) {
		s.putKeys(unusualKeys)
		require.NoError(s, s.remove("escape\x1b[2J", nil))
		for _, pageSize := range []int{1000, 1} {
			s.limitPageSize(pageSize)
			assert.Equal(s, unusualKeys, s.listKeys(), "page size %d", pageSize)
			for _, o := range s.list("", "") {
				assert.Equal(s, strings.HasPrefix(o.Key, "escape"), o.HasDeleteMarker, "%q", o.Key)
				assert.Equal(s, "not a segment", s.read(o, 100))
			}
			directories, err := s.open().ListDirectories(s.Context(), "")
			require.NoError(s, err)
			assert.Equal(s, []string{"bell\x07"}, directories)
		}
	},
}

// plainListingTests need a server that ignores EncodingType.
var plainListingTests = testGroup{
	"a whole page of control characters is an error and not a short listing": func(s fixture) {
		s.putKeys([]string{"a\x011", "a\x012", "ab"})
		s.limitPageSize(2)
		_, err := s.open().ListDirectories(s.Context(), "")
		assert.ErrorContains(s, err, "the server replaces its control characters")
	},
}
