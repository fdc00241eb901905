type: agent_hook

status:
  class: receiver
  stability:
    beta: [logs]

tests:
  host: newHost(t)
  config:
    socket: {enabled: false} # It stays open until the extension stops, so the test's second receiver could not bind it.
    http: {endpoint: "127.0.0.1:0"}
