type: worm

status:
  class: receiver
  stability:
    beta: [logs]

tests:
  host: newHost(t)
