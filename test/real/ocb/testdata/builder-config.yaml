# A third party's manifest: our components beside stock ones, without our converter or supervisor.
# The test expands the variables.
dist:
  module: example.com/otelcol-custom
  name: otelcol-custom
  output_path: $OUTPUT

extensions:
  - {gomod: $AGENTAUDIT, import: github.com/agentaudit/agentaudit/extension/agentauditextension}

receivers:
  - {gomod: $AGENTAUDIT, import: github.com/agentaudit/agentaudit/receiver/agenthookreceiver}
  - gomod: go.opentelemetry.io/collector/receiver/otlpreceiver $OTLP_VERSION
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/receiver/tcplogreceiver v0.166.0

processors:
  - {gomod: $AGENTAUDIT, import: github.com/agentaudit/agentaudit/processor/claimsprocessor}
  - {gomod: $AGENTAUDIT, import: github.com/agentaudit/agentaudit/processor/identityprocessor}
  - {gomod: $AGENTAUDIT, import: github.com/agentaudit/agentaudit/processor/policyprocessor}
  - {gomod: $AGENTAUDIT, import: github.com/agentaudit/agentaudit/processor/redactprocessor}
  - {gomod: $AGENTAUDIT, import: github.com/agentaudit/agentaudit/processor/hashchainprocessor}
  - gomod: go.opentelemetry.io/collector/processor/batchprocessor $CORE_VERSION
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/processor/filterprocessor $CONTRIB_VERSION

exporters:
  - {gomod: $AGENTAUDIT, import: github.com/agentaudit/agentaudit/exporter/wormexporter}
  - gomod: go.opentelemetry.io/collector/exporter/debugexporter $CORE_VERSION
  - gomod: go.opentelemetry.io/collector/exporter/otlphttpexporter $CORE_VERSION

connectors:
  - gomod: go.opentelemetry.io/collector/connector/forwardconnector $CORE_VERSION

providers:
  - gomod: go.opentelemetry.io/collector/confmap/provider/envprovider $CONFMAP_VERSION
  - gomod: go.opentelemetry.io/collector/confmap/provider/fileprovider $CONFMAP_VERSION

replaces:
  - github.com/agentaudit/agentaudit => $ROOT
