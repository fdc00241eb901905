package patch_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/toolcall/patch"
)

var patches = map[string]string{
	"*** Add File: a b.txt\n+one\n+two\n*** Delete File: /old\n":                `create a b.txt [{"" "one\ntwo\n"}]; delete /old []; `,
	"*** Update File: a\n@@ func f\n keep\n-x\n+y\n\n@@\n-z\n*** End of File\n": `edit a [{"keep\nx\n\n" "keep\ny\n\n"} {"z\n" ""}]; `,
	"*** Update File: a\n*** Move to: b\n@@\n-x\n+y\n":                          `delete a []; create b [{"x\n" "y\n"}]; `,
	"*** Move File: a -> b\n":                                                   `delete a []; create b []; `,
	"*** Update File: a\r\n@@\r\n-x\r\n+y\r\n":                                  `edit a [{"x\r\n" "y\r\n"}]; `,
	"  *** Delete File: a\n  *** Delete File: b\n":                              `delete a []; delete b []; `,
	"*** Add File: a\n+*** Delete File: b\n":                                    `create a [{"" "*** Delete File: b\n"}]; `,
	"*** Update File: a\n@@\n *** Delete File: b\n+x\n":                         `edit a [{"*** Delete File: b\n" "*** Delete File: b\nx\n"}]; `,
	"*** Update File: a\n@@\n+1\n@@\n+2\n@@\n+3\n":                              `edit a [{"" "1\n"} {"" "2\n3\n"}]; `,
	"no header\n": ``,
}

func TestFilesAndHunks(t *testing.T) {
	for body, expected := range patches {
		var actual string
		for f := range patch.ParseFiles("*** Begin Patch\n" + body + "*** End Patch\n") {
			actual += fmt.Sprintf("%s %s %q; ", f.Operation, f.Path, f.Hunks(2))
		}
		assert.Equal(t, expected, actual, body)
	}
}

func FuzzFiles(f *testing.F) {
	for body := range patches {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, text string) {
		size := 0
		for file := range patch.ParseFiles(text) {
			require.True(t, file.Path != "" && strings.Contains(text, file.Path))
			require.Contains(t, []string{patch.Create, patch.Edit, patch.Delete}, file.Operation)
			hunks := file.Hunks(3)
			require.LessOrEqual(t, len(hunks), 3)
			for _, hunk := range hunks {
				size += max(len(hunk.Old), len(hunk.New))
			}
		}
		require.LessOrEqual(t, size, len(text))
	})
}
