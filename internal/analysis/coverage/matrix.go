package coverage

import (
	"slices"
	"strings"

	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/schema"
)

const (
	maxHosts   = 8
	maxSources = 256
)

type sourceID struct {
	kind schema.Kind
	name string
}

func (c *checker) newSource(id sourceID) *Source {
	s := &Source{Kind: id.kind, Name: id.name}
	for _, e := range schema.Events() {
		if e.Number > 0 && e.Kind() == id.kind {
			cell := &Cell{Event: e.Name, State: NotObserved}
			if !c.options.SupportsEvent(id.name, e.Name) {
				cell.State = Unsupported
			}
			s.Events = append(s.Events, cell)
		}
	}
	return s
}

func (c *checker) countRecord(r *query.Record) {
	if c.Records++; c.From.IsZero() {
		c.From = r.Time()
	}
	c.To = r.Time()
	kind := r.Kind()
	if kind != schema.Agent && kind != schema.Gateway && kind != schema.Host {
		return
	}
	s := c.sources[sourceID{kind, r.Source}]
	if s == nil {
		id := sourceID{schema.Kind(strings.Clone(string(kind))), strings.Clone(r.Source)}
		if len(c.sources) >= maxSources {
			id.name = "(others)"
		}
		if s = c.sources[id]; s == nil {
			s = c.newSource(id)
			c.sources[id], c.Sources = s, append(c.Sources, s)
		}
	}
	if s.Records++; r.Imported() {
		s.Imported++
	}
	if len(s.Hosts) < maxHosts {
		if host := r.Host(); host != "" && !slices.Contains(s.Hosts, host) {
			s.Hosts = append(s.Hosts, strings.Clone(host))
		}
	}
	e := schema.Lookup(r.Event)
	if e == nil || e.Number == 0 {
		return
	}
	cell := s.Events[e.Number-1]
	cell.State = Observed
	cell.Count++
	for _, claim := range r.Missing {
		if cell.Missing == nil {
			cell.Missing = map[string]int64{}
		}
		cell.Missing[strings.Clone(claim)]++
	}
}
