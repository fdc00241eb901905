type: hashchain

status:
  class: processor
  stability:
    beta: [logs]

tests:
  # The generated test sends records that have not passed through the preceding processors.
  # extension/agentauditextension/components_test.go starts and stops this processor.
  skip_lifecycle: true

attributes:
  cause:
    description: Why the records were not committed.
    type: string
    enum: [disk, full, invalid, not_redacted, shutdown]

telemetry:
  metrics:
    commit_duration_seconds:
      prefix: agentaudit_
      enabled: true
      stability: beta
      description: Time from the submission of a batch to the journal until it is synced.
      unit: s
      histogram:
        value_type: double
        bucket_boundaries: [0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5]
    journal_limit_bytes:
      prefix: agentaudit_
      enabled: true
      stability: beta
      description: The size at which the journal rejects input.
      unit: By
      gauge: {value_type: int, async: true}
    journal_oldest_age_seconds:
      prefix: agentaudit_
      enabled: true
      stability: beta
      description: Age of the oldest record that is not yet stored, or 0.
      unit: s
      gauge: {value_type: double, async: true}
    journal_size_bytes:
      prefix: agentaudit_
      enabled: true
      stability: beta
      description: Bytes in the journal that are not yet stored.
      unit: By
      gauge: {value_type: int, async: true}
    refused_records_total:
      prefix: agentaudit_
      enabled: true
      stability: beta
      description: Records that were not committed, by cause.
      unit: "{record}"
      sum: {value_type: int, monotonic: true}
      attributes: [cause]
