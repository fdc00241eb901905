type: claims

status:
  class: processor
  stability:
    beta: [logs]

tests:
  host: newHost(t)
  skip_context_propagation: true # It adds the origin to the context.
