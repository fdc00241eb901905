type: worm

status:
  class: exporter
  stability:
    beta: [logs]

sending_queue:
  support: omitted
  rationale: Success must mean that the segment is stored. The caller retries.

tests:
  host: newHost(t)
  expect_consumer_error: true # It accepts only sealed segments.
