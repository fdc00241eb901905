// Package registry lists all formats.
package registry

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/agent"
	"github.com/agentaudit/agentaudit/internal/format/gateway/agentgateway"
	"github.com/agentaudit/agentaudit/internal/format/gateway/envoy"
	"github.com/agentaudit/agentaudit/internal/format/gateway/kong"
	"github.com/agentaudit/agentaudit/internal/format/gateway/litellm"
	"github.com/agentaudit/agentaudit/internal/format/generic"
	"github.com/agentaudit/agentaudit/internal/format/host/auditd"
	"github.com/agentaudit/agentaudit/internal/format/host/eslogger"
	"github.com/agentaudit/agentaudit/internal/format/host/falco"
	"github.com/agentaudit/agentaudit/internal/format/host/sysmon"
	"github.com/agentaudit/agentaudit/internal/format/host/tetragon"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// All lists every format.
var All = slices.Concat(agent.NewFormats(), []*format.Format{
	// Gateways.
	&agentgateway.Format,
	&envoy.Format,
	&kong.Format,
	&litellm.Format,

	// Hosts.
	&auditd.Format, &eslogger.Format, &falco.Format, &sysmon.Format, &tetragon.Format,

	// Any program.
	&generic.Format,
})

// Lookup returns the named format. With kinds, it must be of one of them; the
// draft format is of every kind.
func Lookup(name string, kinds ...schema.Kind) (*format.Format, error) {
	var known []string
	for _, f := range All {
		if len(kinds) > 0 && f != &generic.Format && !slices.Contains(kinds, f.Kind) {
			continue
		}
		if f.Name == name {
			return f, nil
		}
		known = append(known, f.Name)
	}
	return nil, fmt.Errorf("unknown format %.64q: use one of %s", name, strings.Join(known, ", "))
}
