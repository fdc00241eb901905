package filetail_test

import (
	"strings"
	"testing"
)

func TestTailWaitsForPartialContainerLine(t *testing.T) {
	const stamp = "2026-09-14T09:30:06.280000123Z stdout "
	f := newFollower(t)
	f.write("log", stamp+"F "+entry("a")+stamp+`P {"x-request-id":"b","pad":"`+"\n"+strings.Repeat(stamp+"P "+strings.Repeat("x", 16<<10)+"\n", 5))
	f.start()
	f.expect("a")
	f.write("log", stamp+`F "}`+"\n"+stamp+"F "+entry("c"))
	f.expect("a", "b", "c")
}
