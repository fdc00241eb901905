//go:build real

// Package fleet runs the shipped fleet configurations under faults, with SeaweedFS.
// Kafka's broker is franz-go's kfake.
package fleet

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/agentaudit/agentaudit/test/rig"
)

// With short segments, each fault hits many transfers.
const shortSealConfig = "processors: {hashchain: {seal_after: 100ms}}"

type fleet struct {
	*testing.T
	s3     *rig.SeaweedFS
	ca     *rig.CA
	bucket string
	keys   string

	mu    sync.Mutex
	acked []string
}

func newFleet(t *testing.T) *fleet {
	f := &fleet{T: t, s3: rig.StartSeaweedFS(t), ca: rig.NewCA(t), bucket: "fleet"}
	f.s3.Bucket(f.bucket)
	return f
}

// start runs a shipped file. Only those that write to the bucket get its credentials.
func (f *fleet) start(name string, configs []string, env ...string) *rig.Collector {
	c := rig.NewCollector(f, configs...)
	c.Env = append(append(c.Env, env...), "AGENTAUDIT_NAME="+name, "AGENTAUDIT_TLS="+f.ca.Issue(name), "AGENTAUDIT_HEALTH="+rig.FreeAddress(f))
	if !strings.HasPrefix(configs[0], "edge") {
		c.Env = append(append(c.Env, f.s3.Env()...), "AGENTAUDIT_BUCKET="+f.bucket, "AGENTAUDIT_RETENTION=1d")
	}
	c.Start()
	f.Cleanup(func() {
		if log := c.Log(); f.Failed() {
			f.Logf("the end of the log of %s: %s", name, log[max(0, len(log)-700):])
		}
	})
	if !strings.HasPrefix(configs[0], "writer") {
		out := c.Agentaudit("keys")
		require.Zero(f, out.Exit, out.Stderr)
		f.keys += out.Stdout
	}
	return c
}

func formatEvent(session string) string {
	return `{"event":"agent.session_start","what":{"session_id":"` + session + `"}}`
}

// startLoad sends numbered events to each edge, once each, until stop is called.
func (f *fleet) startLoad(edges []*rig.Collector) (stop func()) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	var senders sync.WaitGroup
	for sender := range 4 * len(edges) {
		senders.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				time.Sleep(10 * time.Millisecond)
				session := fmt.Sprintf("%d-%d", sender, n)
				response, err := edges[sender%len(edges)].Client.Post("http://edge/v1/hooks/draft", "", strings.NewReader(formatEvent(session)))
				if err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK {
					f.mu.Lock()
					f.acked = append(f.acked, session)
					f.mu.Unlock()
				}
			}
		})
	}
	stop = func() { cancel(); senders.Wait() }
	f.Cleanup(stop)
	return stop
}

// injectFaults kills each part in turn, and partitions the network, under load.
func (f *fleet) injectFaults(edges, writers []*rig.Collector, l *loadBalancer) {
	stop := f.startLoad(edges)
	outage := func(begin, end func()) {
		time.Sleep(700 * time.Millisecond)
		begin()
		time.Sleep(700 * time.Millisecond)
		end()
	}
	for _, c := range append(writers, edges...) {
		outage(c.Kill, c.Start)
	}
	outage(func() { l.setPartitioned(true) }, func() { l.setPartitioned(false) })
	outage(f.s3.Kill, f.s3.Start)
	outage(func() { l.setPartitioned(true); edges[0].Kill() }, func() { edges[0].Start(); l.setPartitioned(false) })
	stop()
	require.Greater(f, len(f.acked), 1000)
}

// countStored reads every version in the bucket without the product's readers, which would deduplicate.
func (f *fleet) countStored() (records rig.Records) {
	decoder, err := zstd.NewReader(nil)
	require.NoError(f, err)
	defer decoder.Close()
	for pages := s3.NewListObjectVersionsPaginator(f.s3.Client, &s3.ListObjectVersionsInput{Bucket: &f.bucket}); pages.HasMorePages(); {
		page, err := pages.NextPage(f.Context())
		require.NoError(f, err)
		for _, version := range page.Versions {
			object, err := f.s3.Client.GetObject(f.Context(), &s3.GetObjectInput{Bucket: &f.bucket, Key: version.Key, VersionId: version.VersionId})
			require.NoError(f, err)
			require.NoError(f, decoder.Reset(object.Body))
			lines, err := io.ReadAll(decoder)
			require.NoError(f, err)
			require.NoError(f, object.Body.Close())
			records = append(records, rig.ParseRecords(f, string(lines))...)
		}
	}
	return records
}

// requireEachOnce waits for all that was acknowledged, and verifies the bucket.
func (f *fleet) requireEachOnce(collectors []*rig.Collector) rig.Records {
	complete := func() bool {
		time.Sleep(time.Second)
		counts := map[string]int{}
		for _, session := range f.countStored().WithEvent("agent.").Texts("what", "session_id") {
			counts[session]++
			require.Equal(f, 1, counts[session], "%s is doubled", session)
		}
		for _, session := range f.acked {
			if counts[session] == 0 {
				return false
			}
		}
		return true
	}
	rig.WaitUntil(f, "every acknowledged event", complete)
	for _, c := range collectors {
		c.Stop()
	}
	auditor := rig.NewCollector(f)
	auditor.Env = append(auditor.Env, f.s3.Env()...)
	require.True(f, complete())
	out := auditor.Agentaudit("verify", "--store", "s3://"+f.bucket, "--key", rig.WriteFile(f, "keys", f.keys))
	require.Zero(f, out.Exit, out.Stdout+out.Stderr)
	f.Logf("%d acknowledged events, each stored once", len(f.acked))
	return f.countStored()
}

func (f *fleet) startEdges(config string, env ...string) (startEdges []*rig.Collector) {
	for i := range 3 {
		startEdges = append(startEdges, f.start(fmt.Sprint("edge-", i), []string{config, shortSealConfig}, env...))
	}
	return startEdges
}

func TestEdgesAndWritersOverOTLP(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	var writers []*rig.Collector
	addresses := []string{rig.FreeAddress(t), rig.FreeAddress(t)}
	for _, address := range addresses {
		writers = append(writers, f.start("writer", []string{"writer.yaml"}, "AGENTAUDIT_LISTEN="+address))
	}
	l := newLoadBalancer(t, addresses...)
	edges := f.startEdges("edge.yaml", "AGENTAUDIT_WRITER="+l.Addr().String())
	f.injectFaults(edges, writers, l)

	// This one has a good certificate, but writes under another's name.
	forger := rig.NewCollector(t, "edge.yaml", shortSealConfig)
	forger.Env = append(forger.Env, "AGENTAUDIT_NAME=edge-0", "AGENTAUDIT_TLS="+f.ca.Issue("edge-9"), "AGENTAUDIT_WRITER="+l.Addr().String())
	forger.Start()
	forger.Post("/v1/hooks/draft", formatEvent("forged"))
	rig.WaitUntil(t, "the rejection", func() bool { return strings.Contains(forger.Log(), "may not write the chains of collector edge-0") })

	require.NotContains(t, f.requireEachOnce(edges).Texts("what", "session_id"), "forged")
}

// advertisedListener makes the broker send its clients through the load balancer.
type advertisedListener struct {
	net.Listener
	link net.Addr
}

func (a advertisedListener) Addr() net.Addr { return a.link }

func TestEdgesAndWritersThroughKafka(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	listener, err := tls.Listen("tcp", "127.0.0.1:0", f.ca.TLS("broker"))
	require.NoError(t, err)
	l := newLoadBalancer(t, listener.Addr().String())
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(4, "agentaudit"), kfake.GroupMinSessionTimeout(time.Second),
		kfake.ListenFn(func(string, string) (net.Listener, error) { return advertisedListener{listener, l.Addr()}, nil }))
	require.NoError(t, err)
	t.Cleanup(broker.Close)

	env := "AGENTAUDIT_BROKER=" + l.Addr().String()
	edges := f.startEdges("edge-kafka.yaml", env)
	var writers []*rig.Collector
	for range 2 {
		writers = append(writers, f.start("writer", []string{"writer-kafka.yaml", "receivers: {kafka: {session_timeout: 3s, heartbeat_interval: 500ms}}"},
			env, "AGENTAUDIT_KEYS="+rig.WriteFile(t, "keys", f.keys)))
	}
	f.injectFaults(edges, writers, l)
	f.requireEachOnce(edges)
}

func TestCentralCollectorsBehindALoadBalancer(t *testing.T) {
	t.Parallel()
	f, issuer := newFleet(t), rig.NewIssuer(t)
	var centrals []*rig.Collector
	addresses := []string{rig.FreeAddress(t), rig.FreeAddress(t)}
	for i, address := range addresses {
		centrals = append(centrals, f.start(fmt.Sprint("central-", i), []string{"central.yaml", shortSealConfig},
			"AGENTAUDIT_LISTEN="+address, "AGENTAUDIT_ISSUER="+rig.IssuerURL, "AGENTAUDIT_JWKS="+issuer.Keys))
	}
	laptop := rig.NewCollector(t)
	laptop.Env = append(laptop.Env, "AGENTAUDIT_URL=https://"+newLoadBalancer(t, addresses...).Addr().String(),
		"AGENTAUDIT_CA_FILE="+filepath.Join(f.ca.Issue("laptop"), "ca.crt"), "AGENTAUDIT_TOKEN="+issuer.Token(`{"sub":"lead","act":{"sub":"support"}}`))
	for n := range 20 {
		if n == 10 {
			centrals[0].Kill()
		}
		out := laptop.Hook(formatEvent(fmt.Sprint(n)), "draft")
		require.Equal(t, rig.Result{Stdout: out.Stdout}, out)
		f.acked = append(f.acked, fmt.Sprint(n))
	}
	centrals[0].Start()
	for _, r := range f.requireEachOnce(centrals).WithEvent("agent.") {
		require.Equal(t, "lead support https", r.Get("who", "on_behalf_of").Str()+" "+r.Get("who", "actor").Str()+" "+r.Get("via", "transport").Str())
	}
}
