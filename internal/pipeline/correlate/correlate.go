// Package correlate attributes host records to the agent, session and tool call that caused them. Hook records
// identify an agent's process and its open calls; host records build the process tree.
package correlate

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/hashicorp/golang-lru/v2/simplelru"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/platform/procinfo"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
)

const (
	maxAgents = 256
	maxHosts  = 16384
)

// Config says which host records are kept.
type Config struct {
	// KeepAll also keeps live records from outside agents' trees.
	KeepAll bool `mapstructure:"keep_all"`
	// Lookback is how long such a record waits for a hook to name its agent.
	Lookback time.Duration `mapstructure:"lookback"`
	// Executables are patterns for agents whose hooks name no process.
	Executables []string `mapstructure:"executables"`
	// HostAliases are other names of this host. For a record without a host, the sender's name is compared.
	HostAliases []string `mapstructure:"host_aliases"`
}

// Settings returns the configuration for the start record.
func (c *Config) Settings() map[string][]string {
	return map[string][]string{
		"keep_all": {strconv.FormatBool(c.KeepAll)}, "lookback": {c.Lookback.String()},
		"executables": c.Executables, "host_aliases": c.HostAliases,
	}
}

// A Correlator is safe for concurrent use.
type Correlator struct {
	Config
	// AgentEvents may be replaced before the first call of Process.
	AgentEvents *AgentEvents
	host        string
	// domains has the domain with which each short name was first seen.
	domains      *lru.Cache[string, string]
	processTable ProcessTable
	now          func() time.Time
	// hasHostRecords is set once any receiver has sent live host records.
	hasHostRecords atomic.Bool
	// AgentDiscovered is signalled when Release may return records.
	AgentDiscovered chan struct{}
	// OnUnknownHost, if set, is called once with the first other host whose records no setting keeps.
	OnUnknownHost   func(host string)
	unknownHostOnce sync.Once

	// mu is taken for one record at a time, so that a hook never waits for a batch.
	mu        sync.Mutex
	agents    *simplelru.LRU[agentID, *agent]
	callers   *simplelru.LRU[*pipeline.Peer, caller]
	processes *simplelru.LRU[processID, *process]
	buffer    recordBuffer
}

type agentID struct {
	host string
	pid  int64
}

// New returns a correlator for the named machine.
func New(cfg Config, host string) *Correlator {
	c := &Correlator{AgentEvents: new(AgentEvents), Config: cfg, processTable: ProcessTable{procinfo.Lookup, procinfo.LookupArgs, procinfo.LookupUser}, now: time.Now, AgentDiscovered: make(chan struct{}, 1)}
	// They only reject a size below 1.
	c.domains, _ = lru.New[string, string](maxHosts)
	c.host = c.normalizeHost(host)
	c.agents, _ = simplelru.NewLRU[agentID, *agent](maxAgents, nil)
	c.callers, _ = simplelru.NewLRU[*pipeline.Peer, caller](1024, nil)
	c.processes, _ = simplelru.NewLRU[processID, *process](maxProcesses, nil)
	return c
}

// normalizeHost removes the domain, which only some sources report. The same name in a second domain is another
// host, and keeps its domain.
func (c *Correlator) normalizeHost(host string) string {
	host = strings.ToLower(strings.TrimSuffix(host[:min(len(host), maxID)], "."))
	name, domain, _ := strings.Cut(host, ".")
	if domain == "" || strings.Trim(name, "0123456789") == "" {
		return host
	}
	first, known := c.domains.Get(name)
	if !known {
		c.domains.Add(strings.Clone(name), strings.Clone(domain))
	} else if first != domain {
		return host
	}
	return name
}

func (c *Correlator) getHost(r record.Record, origin *pipeline.Origin) string {
	switch name := r.Get(record.Where, "host").Str(); {
	case name == "" && origin.Mode == pipeline.Imported, slices.Contains(c.HostAliases, cmp.Or(name, origin.Sender)):
		return c.host
	case name == "":
		return "sender " + origin.Sender
	default:
		return c.normalizeHost(name)
	}
}

// Process updates the state from a batch's hook records, labels its host records, and removes those that are not
// kept. The caller must call done with whether the rest was committed.
func (c *Correlator) Process(logs plog.Logs, origin *pipeline.Origin) (done func(committed bool)) {
	var opened []*call
	var unattributed []bufferedRecord
	if origin.MayReport(schema.Agent) && origin.Mode == pipeline.Live && (c.hasHostRecords.Load() || c.AgentEvents.hasSubscribers()) {
		opened = c.addHookRecords(logs, origin)
	}
	if origin.MayReport(schema.Host) {
		unattributed = c.labelHostRecords(logs, origin)
	}
	return func(committed bool) {
		if committed && len(unattributed) > 0 {
			c.bufferRecords(unattributed)
		}
		// A call whose hook was not committed is denied, and has no final hook.
		if len(opened) > 0 && !committed {
			c.mu.Lock()
			defer c.mu.Unlock()
			for _, call := range opened {
				call.end = call.start
			}
		}
	}
}

func (c *Correlator) addHookRecords(logs plog.Logs, origin *pipeline.Origin) (opened []*call) {
	var from caller
	if origin.Peer != nil && origin.Peer.PID > 0 {
		if from = c.findCaller(origin.Peer); from.PID == 0 {
			return nil
		}
	}
	now, isNewAgent := c.now(), false
	c.mu.Lock()
	for r := range record.All(logs) {
		if schema.KindOf(r.EventName()) != schema.Agent || r.Session() == "" || len(r.Session()) > maxID {
			continue
		}
		id := agentID{c.host, int64(from.PID)}
		if from.PID == 0 {
			id.host = strings.Clone(c.getHost(r, origin))
		}
		hookAgent, ok := c.agents.Get(id)
		if !ok || !hookAgent.IsSameProcess(from.Info) {
			hookAgent, isNewAgent = &agent{caller: from, firstSeen: now}, from.PID != 0
			c.agents.Add(id, hookAgent)
		}
		hookAgent.lastSeen, hookAgent.hook = now, cmp.Or(from.hook, hookAgent.hook)
		if call := hookAgent.addHookRecord(r, now); call != nil {
			opened = append(opened, call)
			// The hook program itself denied the call, which then has no final hook.
			if r.Get(record.Decision, "action").Str() == "deny" {
				call.end = call.start
			}
		}
	}
	c.mu.Unlock()
	if isNewAgent {
		c.AgentEvents.publish(from.Info)
		c.signalDiscovery()
	}
	return opened
}

func (c *Correlator) signalDiscovery() {
	select {
	case c.AgentDiscovered <- struct{}{}:
	default:
	}
}

// findCaller queries the process table once per connection.
func (c *Correlator) findCaller(peer *pipeline.Peer) caller {
	c.mu.Lock()
	from, ok := c.callers.Get(peer)
	c.mu.Unlock()
	if !ok {
		from, _ = c.processTable.findCaller(peer.PID)
		// An ancestor that runs as another user, such as a job runner, is not this user's agent.
		if uid, err := c.processTable.User(from.PID); err == nil && uid != peer.UID {
			from = caller{}
		}
		c.mu.Lock()
		c.callers.Add(peer, from)
		c.mu.Unlock()
	}
	return from
}

func (c *Correlator) getRemoteAgent(host string) *agent {
	if a, ok := c.agents.Peek(agentID{host, 0}); ok {
		return a
	}
	return &agent{}
}

// isAgent matches a pattern with a slash against the whole path, and any other against the name.
func (c *Correlator) isAgent(executable string) bool {
	if len(c.Executables) == 0 || executable == "" {
		return false
	}
	executable = NormalizePath(executable)
	return slices.ContainsFunc(c.Executables, func(pattern string) bool {
		name := executable
		if pattern = NormalizePath(pattern); !strings.Contains(pattern, "/") {
			name = path.Base(name)
		}
		matched, _ := path.Match(pattern, name) // The configuration was checked.
		return matched
	})
}

// NormalizePath converts a path or pattern to lower case, with forward slashes.
func NormalizePath(name string) string { return strings.ToLower(strings.ReplaceAll(name, `\`, "/")) }
