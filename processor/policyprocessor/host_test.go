package policyprocessor

import "github.com/agentaudit/agentaudit/internal/collector/coordinator/coordinatortest"

// newHost is tests::host in metadata.yaml.
var newHost = coordinatortest.NewHost
