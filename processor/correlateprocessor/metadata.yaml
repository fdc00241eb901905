type: correlate

status:
  class: processor
  stability:
    beta: [logs]

tests:
  # The generated test sends records that have not passed through the preceding processors.
  # extension/agentauditextension/components_test.go starts and stops this processor.
  skip_lifecycle: true
