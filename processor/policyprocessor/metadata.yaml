type: policy

status:
  class: processor
  stability:
    beta: [logs]

tests:
  host: newHost(t)
