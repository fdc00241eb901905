//go:build real

// Package siem runs siem.yaml on a locked SeaweedFS bucket.
package siem

import (
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/test/rig"
)

func TestTheSIEMGetsTheLockedOriginals(t *testing.T) {
	bucket, weed := "audit", rig.StartSeaweedFS(t)
	weed.Bucket(bucket)
	c := rig.NewCollector(t, "s3.yaml", "processors: {hashchain: {seal_after: 50ms}}")
	c.Env = append(append(c.Env, weed.Env()...), "AGENTAUDIT_BUCKET=audit/agents", "AGENTAUDIT_RETENTION=1d")
	run := func(session string) {
		c.Start()
		status, answer := c.Post("/v1/hooks/draft", `{"event":"agent.session_start","what":{"session_id":"`+session+`"}}`)
		require.Equal(t, http.StatusOK, status, answer)
		c.Stop()
	}
	run("written over")
	admin := weed.ClientOf(rig.S3Admin)
	listed, err := admin.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: &bucket, Prefix: new("agents/")})
	require.NoError(t, err)
	require.NotEmpty(t, listed.Contents)
	for _, o := range listed.Contents {
		_, err := admin.PutObject(t.Context(), &s3.PutObjectInput{Bucket: &bucket, Key: o.Key, Body: strings.NewReader("forged")})
		require.NoError(t, err)
	}

	siem := rig.StartSIEM(t)
	siem.Follow("s3://audit/agents", c.Agentaudit("keys").Stdout, weed.Env()...)
	siem.WaitForRecords(1, "collector.stop")
	require.Zero(t, c.Agentaudit("keys", "rotate").Exit)
	run("under a new key")

	var got []string
	for _, r := range siem.WaitForRecords(3, "collector.stop") {
		got = append(got, r.Get(record.Seq).Text()+" "+r.EventName())
	}
	require.ElementsMatch(t, []string{
		"0 collector.start", "1 agent.session_start", "2 collector.stop",
		"0 collector.start", "1 collector.key_rotation", "2 collector.stop",
		"0 collector.start", "1 agent.session_start", "2 collector.stop",
	}, got)
}
