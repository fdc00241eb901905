package fileaccess_test

import (
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/toolcall/fileaccess"
)

// The policy package's testdata lists the commands that must and must not match a protected path.

// analyzeCommand reports whether command writes to /srv/audit, and whether it sets ControlsAudit.
func analyzeCommand(t *testing.T, command string) (isWrite, controlsAudit bool, err error) {
	t.Helper()
	env := &fileaccess.Env{Home: "/home/dev"}
	patterns, err := env.ParsePatterns("/srv/audit")
	if err != nil {
		t.Error(err)
	}
	files := fileaccess.List{Env: env}
	files.AddCommand("/home/dev/project", command)
	isWrite, err = files.Matches(fileaccess.Write, patterns)
	return isWrite, files.ControlsAudit, err
}

// requireBoundedMemory runs work on a new goroutine, whose stack starts small.
func requireBoundedMemory(t *testing.T, name string, work func()) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	var group sync.WaitGroup
	group.Go(func() {
		work()
		runtime.ReadMemStats(&after)
	})
	group.Wait()
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(200<<20), name)
	require.Less(t, after.StackInuse, uint64(16<<20), name)
}

func TestOverLimitPrefixDoesNotHideCommand(t *testing.T) {
	for name, padding := range map[string]string{
		"braces":        "echo " + strings.Repeat("{a,b}", 30),
		"many braces":   "echo " + strings.Repeat("{a,b}", 25_000),
		"nested braces": "echo " + strings.Repeat("{a,", 30_000) + strings.Repeat("}", 30_000),
		"sequence":      "echo {1..999999999999}",
		"doubling":      "a=x;" + strings.Repeat("a=$a$a;", 100),
		"substitution":  "a=" + strings.Repeat("x", 500) + "; echo " + strings.Repeat("${a//x/", 6) + "$a" + strings.Repeat("}", 6),
		"loops":         strings.Repeat("for a in 1 2 3 4 5 6 7 8; do ", 20) + ":" + strings.Repeat("; done", 20),
		"heredoc":       "a=" + strings.Repeat("x", 500) + "; cat <<EOF\n" + strings.Repeat("${a//x/", 6) + "$a" + strings.Repeat("}", 6) + "\nEOF",
		"evals":         strings.Repeat("eval ", 40_000),
		"pattern":       "a=x; echo ${a#" + strings.Repeat("@(", 20_000) + strings.Repeat(")", 20_000) + "}",
		"quoted sum":    `echo $(( "` + strings.Repeat("(", 100_000) + `" ))`,
		"recursive sum": "a='" + strings.Repeat("(", 250) + "a" + strings.Repeat(")", 250) + `'; b='x[a]'; echo "$((a))" ${a[a]} ${a:a} ${c:-$((a))} ${!b}`,
		"long string":   "echo '" + strings.Repeat("word ", 100_000) + "'",
		"3 MB of data":  "cat > data <<EOF\n" + strings.Repeat("some words, 1.5\n", 200_000) + "EOF",
	} {
		var isWrite, controlsAudit bool
		var err error
		requireBoundedMemory(t, name, func() { isWrite, controlsAudit, err = analyzeCommand(t, padding) })
		require.NoError(t, err, name)
		require.False(t, isWrite || controlsAudit, name)
		isWrite, controlsAudit, _ = analyzeCommand(t, padding+`
D=/srv; cd "$D" && if true; then rm -r audit; fi; bash -c 'sudo agentaudit uninstall'`)
		require.True(t, isWrite, name)
		require.True(t, controlsAudit, name)
	}
}

func TestTooComplexCommandReturnsError(t *testing.T) {
	commands := map[string]string{
		"closed subshells": strings.Repeat("( ", 50_000) + ":" + strings.Repeat(" )", 50_000),
		"quoted brackets":  strings.Repeat(`( echo ")"; `, 10_000),
		"arithmetic":       "echo $((" + strings.Repeat("!", 120_000) + "1))",
		"test":             "[[ " + strings.Repeat("a && ", 20_000) + "a ]]",
		"elif":             "if a; then a; " + strings.Repeat("elif a; then a; ", 8000) + "fi",
		"and":              strings.Repeat("a&&", 40_000) + "a",
		"sum":              "echo $((" + strings.Repeat("1+", 60_000) + "1))",
		"shorter chain":    strings.Repeat("a&&", 5000) + "a",
		"pipes":            strings.Repeat("a|", 60_000) + "a",
		"wrappers":         strings.Repeat("sudo ", 25_000),
		"copies":           "cp " + strings.Repeat("a ", 30_000) + strings.Repeat("b", 60_000),
	}
	for _, opener := range []string{"(", "$(", "$((", `"$(`, "${a:-", "${a[", "$[", "<(", "{ ", "if ", "while ", "f() ", "time ", "coproc ", "case a in a) ", "a=($("} {
		commands[opener] = strings.Repeat(opener, 128_000/len(opener))
	}
	for name, command := range commands {
		var err error
		requireBoundedMemory(t, name, func() { _, _, err = analyzeCommand(t, command) })
		require.Error(t, err, name)
	}
}

func TestLongCommandWithinLimitsIsAnalyzed(t *testing.T) {
	for _, padding := range []string{strings.Repeat("make && ", 400), strings.Repeat("(cd . && ", 50) + "make" + strings.Repeat(")", 50) + ";"} {
		isWrite, _, err := analyzeCommand(t, padding+" make")
		require.NoError(t, err)
		require.False(t, isWrite)
	}
}

func FuzzCommand(f *testing.F) {
	for _, seed := range []string{
		`cd ~ && rm -rf "${A:-$HOME}"/{a,b}* 2>&1`, "for f in $(ls *.go); do sed -i s/a/b/ $f; done", "cat <<EOF | sh\nmv a b\nEOF",
		`find . -name '*.o' -exec rm {} + | xargs -0 sudo tar xf a -C ..`, `python3 -c "open('a/b', 'w')"`, `Remove-Item $env:HOME\a`,
		"a=(1 2); echo ${a[1]:1:2} $((a + 1)) ${!a} ${a@Q} <(git -C x rm y)", "rsync -a --delete a/ .b; dd if=a of=b",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, command string) {
		isWrite, _, err := analyzeCommand(t, "rm -r /srv/audit\n"+command)
		require.True(t, isWrite || err != nil, "appended text must not hide an earlier write")
	})
}
