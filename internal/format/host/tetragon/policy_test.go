package tetragon_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/agentaudit/agentaudit/internal/format/host/hosttest"
	"github.com/agentaudit/agentaudit/internal/format/host/tetragon"
)

// A policyHook is a kprobe of the shipped policy. Tetragon itself is not run.
type policyHook struct {
	Call      string
	Args      []struct{ Type, Label string }
	Selectors []struct {
		MatchBinaries []struct{ Operator string } `yaml:"matchBinaries"`
		MatchActions  []map[string]any            `yaml:"matchActions"`
	}
}

func readPolicy(t *testing.T) []policyHook {
	var policy struct {
		Spec struct{ Kprobes []policyHook }
	}
	require.NoError(t, yaml.Unmarshal([]byte(hosttest.Read(t, "../../../../config/hosts/tetragon.yaml")), &policy))
	require.NotEmpty(t, policy.Spec.Kprobes)
	return policy.Spec.Kprobes
}

func TestPolicySelectorsKeepAgentEvents(t *testing.T) {
	for _, hook := range readPolicy(t) {
		for _, selector := range hook.Selectors {
			require.Empty(t, selector.MatchActions, "%s: rateLimit treats paths with one length and prefix as equal", hook.Call)
			for _, binaries := range selector.MatchBinaries {
				require.Equal(t, "NotIn", binaries.Operator, "%s: an agent's resolved executable is not known in advance", hook.Call)
			}
		}
	}
}

func TestPolicyOpenForWritingIsModification(t *testing.T) {
	hook := readPolicy(t)[0]
	require.Len(t, hook.Args, 2)
	event := formatKprobe(hook.Call, `"args":[{"file_arg":{"path":"/a"}},{"uint_arg":FLAGS,"label":"`+hook.Args[1].Label+`"}]`)
	for flags, expected := range map[string][]string{
		"32768": {"7 before_file_access open /a"},        // O_RDONLY|O_LARGEFILE
		"33345": {"7 before_file_modification write /a"}, // O_WRONLY|O_CREAT|O_TRUNC|O_LARGEFILE
		"2":     {"7 before_file_access open /a", "7 before_file_modification write /a"},
	} {
		require.Equal(t, expected, hosttest.SummarizeLines(t, &tetragon.Format, strings.Replace(event, "FLAGS", flags, 1)), flags)
	}
}
