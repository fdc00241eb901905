package wormexporter

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.uber.org/zap"

	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment/segmenttest"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/storage"
)

func newTestWriter(t *testing.T, config Config) *writer {
	config.Store = t.TempDir()
	w := &writer{config: &config, logger: zap.NewNop()}
	require.NoError(t, w.openStore(t.Context()))
	return w
}

func (w *writer) sendSegments(ctx context.Context, objects ...[]byte) error {
	logs, list := record.NewBatch()
	for _, object := range objects {
		record.Add(list, segment.EventName).Body().SetEmptyBytes().FromRaw(object)
	}
	return w.consume(ctx, logs)
}

func (w *writer) listKeys(t *testing.T) (keys []string) {
	for o, err := range w.store.List(t.Context(), "", "") {
		require.NoError(t, err)
		keys = append(keys, o.Key)
	}
	return keys
}

func TestDuplicateAndConflictingSegments(t *testing.T) {
	w, c := newTestWriter(t, Config{}), segmenttest.New("desk", time.Now())
	clone := segmenttest.Open(c.Signer, time.Now(), c.Checkpoint())
	clone.ID = c.ID
	key, object := c.Seal()
	_, conflicting := clone.Seal()
	require.NoError(t, w.sendSegments(t.Context(), object, object, conflicting, conflicting))
	assert.ElementsMatch(t, []string{key, segment.Name{ID: c.ID}.ConflictName(conflicting).String()}, w.listKeys(t))
	stored, err := os.ReadFile(filepath.Join(w.config.Store, key))
	require.NoError(t, err)
	assert.Equal(t, object, stored)
}

func TestInvalidBatchStoresNothing(t *testing.T) {
	w := newTestWriter(t, Config{})
	_, object := segmenttest.New("desk", time.Now()).Seal()
	altered := slices.Clone(object)
	altered[len(altered)-9] ^= 1
	assert.True(t, consumererror.IsPermanent(w.sendSegments(t.Context(), object, altered)))

	logs, list := record.NewBatch()
	record.Add(list, "agent.before_tool_use")
	assert.ErrorContains(t, w.consume(t.Context(), logs), "hashchain")
	assert.Empty(t, w.listKeys(t))
}

func TestTrustedKeysAreEnforcedAndReloaded(t *testing.T) {
	trusted, untrusted := segmenttest.New("desk", time.Now()), segmenttest.New("laptop", time.Now())
	file := filepath.Join(t.TempDir(), "trusted.keys")
	require.NoError(t, os.WriteFile(file, []byte(trusted.Signer.Public().String()), 0o600))
	w := newTestWriter(t, Config{TrustedKeys: file})

	// The new key's first segment can arrive before any of the old key's.
	_, successor := trusted.Rotate(time.Now()).Seal()
	require.NoError(t, w.sendSegments(t.Context(), successor))

	_, object := untrusted.Seal()
	err := w.sendSegments(t.Context(), object)
	require.ErrorContains(t, err, "neither trusted nor reached")
	assert.False(t, consumererror.IsPermanent(err))
	assert.Len(t, w.listKeys(t), 1)

	require.NoError(t, os.WriteFile(file, []byte(untrusted.Signer.Public().String()), 0o600))
	require.NoError(t, os.Chtimes(file, time.Now(), time.Now().Add(time.Minute)))
	assert.NoError(t, w.sendSegments(t.Context(), object))
}

// subject is the client.AuthData of a token with this subject.
type subject string

func (s subject) GetAttributeNames() []string  { return []string{"subject"} }
func (s subject) GetAttribute(name string) any { return map[string]any{"subject": string(s)}[name] }

func TestSenderAuthorization(t *testing.T) {
	w := newTestWriter(t, Config{Senders: []Sender{{Name: "relay", Collectors: []string{"lab-*"}}}})
	sendAs := func(sender, collector string) error {
		_, object := segmenttest.New(collector, time.Now()).Seal()
		return w.sendSegments(client.NewContext(t.Context(), client.Info{Auth: subject(sender)}), object)
	}
	assert.NoError(t, sendAs("desk", "desk"))
	assert.NoError(t, sendAs("relay", "lab-1"))
	assert.ErrorContains(t, sendAs("desk", "lab-1"), "may not write")
	assert.ErrorContains(t, sendAs("relay", "desk"), "may not write")
	assert.ErrorContains(t, sendAs("", "desk"), "has no name")
	assert.Len(t, w.listKeys(t), 2)
}

func TestConfigValidation(t *testing.T) {
	for expectedError, config := range map[string]Config{
		"retention is required":           {Target: storage.Target{Store: "s3://audit"}},
		"not a retention period":          {Target: storage.Target{Store: "s3://audit", Retention: "6m"}},
		"use compliance or governance":    {Target: storage.Target{Store: "s3://audit", Retention: "7y", Mode: "none"}},
		"a directory cannot lock":         {Target: storage.Target{Store: "/srv/audit", Retention: "7y"}},
		"does not name a bucket":          {Target: storage.Target{Store: "s3://", Retention: "7y"}},
		"needs a name and its collectors": {Senders: []Sender{{Name: "edge"}}},
	} {
		assert.ErrorContains(t, config.Validate(), expectedError)
	}
	retention, err := (&Config{Target: storage.Target{Store: "s3://audit", Retention: "7y"}}).ResolveRetention()
	require.NoError(t, err)
	assert.EqualValues(t, "compliance", retention.Mode)
}
