// Package layering enforces the import rules of docs/architecture.md.
package layering

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	module    = "github.com/agentaudit/agentaudit/"
	collector = "go.opentelemetry.io/collector"
	pdata     = collector + "/pdata"
	contrib   = "github.com/open-telemetry"
	awsSDK    = "github.com/aws"
)

// allowedGroups lists what each group of internal/ may import from the others.
// A group that is absent may import any.
var allowedGroups = map[string][]string{
	"platform": {},
	"schema":   {},
	"storage":  {"platform"},
	"auditlog": {"platform", "schema", "storage"},
	"hook":     {"platform", "schema"},
	"toolcall": {"platform"},
	"record":   {"platform", "schema", "auditlog/chain"},
	"format":   {"platform", "schema", "record", "toolcall", "hook/catalog", "hook/protocol", "hook/jsonsummary"},
	"pipeline": {"platform", "schema", "record", "toolcall"},
	"analysis": {"platform", "schema", "storage", "auditlog", "record"},
}

var forbiddenImports = map[string][]string{
	"auditlog": {collector, contrib, awsSDK, "github.com/schollz/progressbar", "internal/platform/termescape"},
	"hook":     {collector, contrib},
	"toolcall": {collector, contrib},
}

var (
	backends       = []string{"internal/storage/backend", "internal/storage/posix", "internal/storage/s3"}
	componentKinds = []string{"receiver", "processor", "exporter", "extension", "converter"}
)

func isUnder(importPath string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(importPath+"/", prefix+"/") })
}

// findViolation returns the rule that an import breaks, or "". Paths within the module are relative to it.
func findViolation(importer, imported string) string {
	parts := strings.Split(importer, "/")
	isComponent := isUnder(importer, componentKinds...)
	if isUnder(imported, componentKinds...) && (!isComponent || !isUnder(imported, path.Join(parts[:2]...))) {
		return "only the distribution imports components"
	}
	if isComponent {
		return ""
	}
	group := parts[1]
	allowed, isRestricted := allowedGroups[group]
	internalPath, isInternal := strings.CutPrefix(imported, "internal/")
	switch {
	case isRestricted && isInternal && !isUnder(internalPath, group) && !isUnder(internalPath, allowed...):
		return group + " imports only " + strings.Join(allowed, ", ")
	case isUnder(imported, forbiddenImports[group]...):
		return group + " must not depend on it"
	case isRestricted && isUnder(imported, backends...) && importer != backends[0]:
		return "only programs and components import storage backends"
	case group == "record" && isUnder(imported, collector, contrib) && !isUnder(imported, pdata):
		return "record imports no Collector module but pdata"
	case group == "hook" && imported == "net/http" && importer != "internal/hook/client/remote":
		return "only the remote client imports net/http"
	}
	return ""
}

func TestImportsFollowTheLayers(t *testing.T) {
	const root = "../.."
	for _, directory := range append([]string{"internal"}, componentKinds...) {
		require.NoError(t, fs.WalkDir(os.DirFS(root), directory, func(name string, _ fs.DirEntry, err error) error {
			// Packages such as segmenttest serve only tests.
			if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") || strings.HasSuffix(path.Dir(name), "test") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), path.Join(root, name), nil, parser.ImportsOnly)
			if err != nil {
				return err
			}
			for _, spec := range file.Imports {
				imported := strings.TrimPrefix(strings.Trim(spec.Path.Value, `"`), module)
				if rule := findViolation(path.Dir(name), imported); rule != "" {
					t.Errorf("%s imports %s: %s", name, imported, rule)
				}
			}
			return nil
		}))
	}
}

func TestEachRuleDetectsAViolation(t *testing.T) {
	for importer, imported := range map[string]string{
		"internal/pipeline/policy":   "internal/hook/catalog",
		"internal/auditlog/journal":  pdata + "/plog",
		"internal/auditlog/reader":   "internal/storage/s3",
		"internal/record":            collector + "/consumer",
		"internal/hook/client":       "net/http",
		"internal/collector/server":  "receiver/wormreceiver",
		"receiver/agenthookreceiver": "processor/policyprocessor",
	} {
		assert.NotEmpty(t, findViolation(importer, imported), "%s imports %s", importer, imported)
	}
}
