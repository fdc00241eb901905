type: agentaudit

status:
  class: extension
  stability:
    beta: [extension]
