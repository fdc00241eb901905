# The only list of the distribution's components. `make generate` has ocb write
# components.go, main.go and main_windows.go from it.
dist:
  module: github.com/agentaudit/agentaudit/distribution
  name: otelcol-agentaudit
  description: OpenTelemetry Collector that keeps evidence of what AI agents do
  version: 0.1.0
  output_path: ./_ocb

receivers:
  - gomod: github.com/agentaudit/agentaudit v0.1.0
    import: github.com/agentaudit/agentaudit/receiver/agenthookreceiver
  - gomod: github.com/agentaudit/agentaudit v0.1.0
    import: github.com/agentaudit/agentaudit/receiver/gatewaylogreceiver
  - gomod: github.com/agentaudit/agentaudit v0.1.0
    import: github.com/agentaudit/agentaudit/receiver/hosteventreceiver
  - gomod: github.com/agentaudit/agentaudit v0.1.0
    import: github.com/agentaudit/agentaudit/receiver/wormreceiver
  - gomod: go.opentelemetry.io/collector/receiver/otlpreceiver v1.73.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/receiver/kafkareceiver v0.165.0

processors:
  - gomod: github.com/agentaudit/agentaudit v0.1.0
    import: github.com/agentaudit/agentaudit/processor/claimsprocessor
  - gomod: github.com/agentaudit/agentaudit v0.1.0
    import: github.com/agentaudit/agentaudit/processor/identityprocessor
  - gomod: github.com/agentaudit/agentaudit v0.1.0
    import: github.com/agentaudit/agentaudit/processor/correlateprocessor
  - gomod: github.com/agentaudit/agentaudit v0.1.0
    import: github.com/agentaudit/agentaudit/processor/policyprocessor
  - gomod: github.com/agentaudit/agentaudit v0.1.0
    import: github.com/agentaudit/agentaudit/processor/redactprocessor
  - gomod: github.com/agentaudit/agentaudit v0.1.0
    import: github.com/agentaudit/agentaudit/processor/hashchainprocessor
  - gomod: go.opentelemetry.io/collector/processor/memorylimiterprocessor v0.167.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/processor/filterprocessor v0.167.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/processor/transformprocessor v1.6.0

exporters:
  - gomod: github.com/agentaudit/agentaudit v0.1.0
    import: github.com/agentaudit/agentaudit/exporter/wormexporter
  - gomod: go.opentelemetry.io/collector/exporter/debugexporter v0.167.0
  - gomod: go.opentelemetry.io/collector/exporter/otlpexporter v0.167.0
  - gomod: go.opentelemetry.io/collector/exporter/otlphttpexporter v0.167.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/exporter/kafkaexporter v0.165.0

extensions:
  - gomod: github.com/agentaudit/agentaudit v0.1.0
    import: github.com/agentaudit/agentaudit/extension/agentauditextension
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/extension/bearertokenauthextension v0.167.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/extension/healthcheckextension v0.167.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/extension/oidcauthextension v0.165.1
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/extension/storage/filestorage v0.167.0

providers:
  - gomod: go.opentelemetry.io/collector/confmap/provider/envprovider v1.73.0
  - gomod: go.opentelemetry.io/collector/confmap/provider/fileprovider v1.73.0
  - gomod: go.opentelemetry.io/collector/confmap/provider/yamlprovider v1.73.0

converters:
  - gomod: github.com/agentaudit/agentaudit v0.1.0
    import: github.com/agentaudit/agentaudit/converter/guardconverter

replaces:
  - github.com/agentaudit/agentaudit => ..
