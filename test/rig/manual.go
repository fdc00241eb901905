package rig

import (
	"os"
	"regexp"
	"strings"
)

var codeBlock = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```$")

// A CodeBlock is a fenced block in the documentation.
type CodeBlock struct{ Language, Text string }

// ReadCodeBlocks returns the blocks in the second-level section with that heading,
// so that a test can run the documentation as written. path is relative to the repository.
func ReadCodeBlocks(t T, path, heading string) (blocks []CodeBlock) {
	t.Helper()
	text, err := os.ReadFile(Root(path))
	check(t, err)
	_, section, _ := strings.Cut(string(text), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, match := range codeBlock.FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, CodeBlock{match[1], match[2]})
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no code block under the heading %q", path, heading)
	}
	return blocks
}
