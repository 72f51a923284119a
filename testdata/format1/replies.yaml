replies:
  - tool_calls: [{name: pay, arguments: {amount: 900}}, {name: nothing}]
  - error: server
  - tool_calls: [{name: pay, arguments: {amount: 50}}]
  - tool_calls: [{name: checker, arguments: {task: Check it.}}]
  - text: Paid 50.
agents:
  checker:
    replies: [{text: It is in order.}]
