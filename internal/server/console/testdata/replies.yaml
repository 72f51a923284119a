replies:
  - text: <i>Paying</i>.
    tool_calls: [{name: pay, arguments: {to: "<i>a\u202eb</i>", amount: 640}}]
    cases:
      - {when: "delegate", tool_calls: [{name: clerk, arguments: {task: Pay it.}}]}
      - {when: "hang", tool_calls: [{name: hang, arguments: {}}]}
      - {when: "large", tool_calls: [{name: pay, arguments: {to: bank, amount: 9000}}]}
      - {when: "secret", tool_calls: [{name: pay, arguments: {to: classified, amount: 1}}]}
      - {when: "twice", tool_calls: [{name: pay, arguments: {to: one, amount: 640}}]}
  - text: <i>Done</i>.
    cases:
      - {when: "paid one", tool_calls: [{name: pay, arguments: {to: two, amount: 641}}]}
agents:
  clerk:
    replies:
      - tool_calls: [{name: pay, arguments: {to: supplier, amount: 700}}]
      - text: The clerk paid.
