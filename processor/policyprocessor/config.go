package policyprocessor

import (
	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/pipeline/policy"
)

// Config is the processor's configuration.
type Config struct {
	policy.Config `mapstructure:",squash"`
}

// Validate compiles the rules, so that `validate` reports the same errors as a start.
func (c *Config) Validate() error {
	_, err := c.compile()
	return err
}

func (c *Config) compile() (*policy.Policy, error) {
	paths, err := policy.ResolveCollectorPaths()
	if err != nil {
		return nil, err
	}
	paths.Agents = policy.AgentPaths(catalog.ListProtectedPaths())
	return policy.New(&c.Config, paths)
}
