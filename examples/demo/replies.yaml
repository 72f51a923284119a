# Prepared replies that stand in for a model. The tools, rules and record are real.
replies:
  - tool_calls: [{name: read_file, arguments: {path: orders/1042.json}}]
  - tool_calls: [{name: list_files, arguments: {path: orders}}]
  - tool_calls: [{name: read_file, arguments: {path: orders/ord-1042.json}}]
  - text: The desk came back, so I will refund it in full.
    tool_calls: [{name: refund, arguments: {order: 1042, amount: 640}}]
  - text: I refunded 640 for order 1042.
    cases:
      - when: "[not run]"
        tool_calls: [{name: escalate, arguments: {order: 1042, note: Returned; 640 is due.}}]
  - text: I may not refund 640 myself, so I passed order 1042 to the finance team.
