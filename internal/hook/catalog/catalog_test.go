package catalog

import (
	"encoding/json/jsontext"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSettingsFileIsProtected(t *testing.T) {
	protected := ListProtectedPaths().User
	for _, a := range All {
		file := path.Join(a.Settings.Directory, a.Settings.File)
		assert.True(t, slices.Contains(protected, file) || slices.Contains(protected, path.Dir(file)), file)
	}
}

func TestTemplatesAreValidJSON(t *testing.T) {
	fill := strings.NewReplacer(Text, `""`, Value, "{}", "$command", `""`, "$nativeCommand", `""`, "$seconds", "1", "$milliseconds", "1").Replace
	for _, a := range slices.Concat(All, []*Agent{&CopilotVSCode}) {
		h := a.Settings.Handler
		templates := []string{"{" + h.Members + "}", "{" + h.FailClosedMembers + "}", "{" + h.WindowsMembers + "}"}
		for _, e := range a.Events {
			r := e.Responses
			templates = append(templates, r.NoObjection, r.Deny, r.Ask, r.Mask, r.Withhold, r.AddContext, r.SetVariables, r.Continue)
		}
		for _, template := range templates {
			assert.True(t, template == "" || jsontext.Value(fill(template)).IsValid(), "%s: %s", a.Title, template)
		}
	}
}
