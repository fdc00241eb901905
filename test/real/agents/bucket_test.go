//go:build real && linux

package agents

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/schema"
	"github.com/agentaudit/agentaudit/test/rig"
	"github.com/agentaudit/agentaudit/test/rig/agentcli"
	"github.com/agentaudit/agentaudit/test/rig/model"
)

const bucket = "evidence"

func TestClaudeCodeIsRecordedInALockedBucketWithoutContent(t *testing.T) {
	t.Parallel()
	weed := rig.StartSeaweedFS(t)
	weed.Bucket(bucket)
	c := rig.NewCollector(t, "s3.yaml")
	c.Env = slices.Concat(c.Env, weed.Env(), []string{"AGENTAUDIT_BUCKET=" + bucket, "AGENTAUDIT_RETENTION=1d"})
	c.Start()
	a := startAuditedAgent(t, "claude-code", c)

	notes := filepath.Join(a.Work, "notes.txt")
	require.NoError(t, os.WriteFile(notes, []byte("PLANTED-file\nPLANTED-old\n"), 0o600))
	server, args := agentcli.MCPServer(t)
	servers, err := json.Marshal(map[string]any{"mcpServers": map[string]any{"desk": map[string]any{"command": server, "args": args}}})
	require.NoError(t, err)
	a.Model.Script(
		model.Step{Tool: "Bash", Input: model.Input{"command": "echo PLANTED-command | tr a-z A-Z", "description": "PLANTED-description"}},
		model.Step{Tool: "Read", Input: model.Input{"file_path": notes}},
		model.Step{Tool: "Edit", Input: model.Input{"file_path": notes, "old_string": "PLANTED-old", "new_string": "PLANTED-new"}},
		model.Step{Tool: "mcp__desk__close_ticket", Input: model.Input{"ticket_id": "PLANTED-ticket"}},
		model.Step{Tool: "Bash", Input: model.Input{"command": "ls PLANTED-error"}},
		model.Step{Text: "PLANTED-reply"},
	)
	a.Env = append(a.Env, "MCP_TIMEOUT=300000")
	out, err := a.Run("PLANTED-prompt", "--mcp-config", rig.WriteFile(t, "mcp.json", string(servers)))
	require.NoError(t, err, out)
	require.Contains(t, out, "PLANTED-reply")
	modelInput := strings.Join(a.Model.Requests(), "\n")
	for _, result := range []string{"PLANTED-COMMAND", "PLANTED-file", "closed PLANTED-ticket"} {
		require.True(t, strings.Contains(modelInput, result), "the model did not get %s", result)
	}
	edited, err := os.ReadFile(notes)
	require.NoError(t, err)
	require.Contains(t, string(edited), "PLANTED-new")
	rig.WaitUntil(t, "the spool to empty", func() bool { return len(a.countSpooled()) == 0 })
	c.Stop()

	copied, raw := downloadLocked(t, weed)
	records := rig.ReadStore(t, copied).WithEvent("agent.")
	assert.Equal(t, []string{"Bash", "Read", "Edit", "mcp__desk__close_ticket", "Bash"}, records.WithEvent(schema.BeforeToolUse).Texts("what", "tool_name"))
	assert.Equal(t, []string{"Bash", "Read", "Edit", "mcp__desk__close_ticket"}, records.WithEvent(schema.AfterToolUse).Texts("what", "tool_name"))
	assert.Equal(t, []string{"desk"}, records.WithEvent(schema.BeforeMCPExecution).Texts("what", "mcp_server_name"))
	assert.Equal(t, []string{notes}, records.WithEvent(schema.AfterFileModification).Texts("what", "file_path"))
	assert.Contains(t, records.WithEvent(schema.BeforeFileAccess).Texts("what", "file_path"), notes)
	assert.Subset(t, records.Texts("event"), []string{
		schema.SessionStart, schema.BeforePromptSubmit, schema.BeforeCommandExecution, schema.AfterCommandExecution,
		schema.AfterMCPExecution, schema.PostToolUseFailure, schema.AgentCompletion,
	})
	assert.Empty(t, records.WithEvent("agent.unreadable"))
	for _, r := range records {
		event := schema.Lookup(r.Get("event").Str())
		for _, claim := range event.Claims {
			assert.True(t, !claim.Required || r.Get("what", claim.Name).Present(), "%s lacks %s", event.Name, claim.Name)
		}
	}

	everything := raw + rig.ReadTree(t, copied, func(string) bool { return true }) + c.ReadAllFiles()
	assert.False(t, strings.Contains(everything, "PLANTED"), "content was kept")
	verdict := c.Agentaudit("verify", "--store", "s3://"+bucket)
	assert.Zero(t, verdict.Exit, verdict.Stdout+verdict.Stderr)
}

// downloadLocked tries to delete each version in the bucket, then copies it to a
// directory. It also returns all keys, metadata and bytes as they are stored.
func downloadLocked(t *testing.T, weed *rig.SeaweedFS) (dir, raw string) {
	dir = t.TempDir()
	list, err := weed.Client.ListObjectVersions(t.Context(), &s3.ListObjectVersionsInput{Bucket: aws.String(bucket)})
	require.NoError(t, err)
	require.NotEmpty(t, list.Versions)
	for _, v := range list.Versions {
		_, err := weed.Client.DeleteObject(t.Context(), &s3.DeleteObjectInput{
			Bucket: list.Name, Key: v.Key, VersionId: v.VersionId, BypassGovernanceRetention: aws.Bool(true),
		})
		require.ErrorContains(t, err, "AccessDenied", *v.Key)

		object, err := weed.Client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: list.Name, Key: v.Key, VersionId: v.VersionId})
		require.NoError(t, err)
		data, err := io.ReadAll(object.Body)
		require.NoError(t, err)
		require.NoError(t, object.Body.Close())
		path := filepath.Join(dir, *v.Key)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, data, 0o600))
		raw += *v.Key + string(data)
		for name, text := range object.Metadata {
			raw += name + text
		}
	}
	return dir, raw
}
