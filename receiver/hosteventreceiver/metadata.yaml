type: host_event

status:
  class: receiver
  stability:
    beta: [logs]

tests:
  host: newHost(t)
  config:
    http: {endpoint: "127.0.0.1:0"}
