# Prepared replies that stand in for a model. They repeat the mistake of the run "lamp".
replies:
  - tool_calls: [{name: get_order, arguments: {order: 7}}]
  - tool_calls: [{name: refund, arguments: {order: 7, amount: 20}}]
  - tool_calls: [{name: refund, arguments: {order: 7, amount: 80}}]
  - text: I refunded 20 for the delay and 80 for the lamp.
    cases:
      - when: "[not run]"
        tool_calls: [{name: refund, arguments: {order: 7, amount: 60}}]
  - text: I refunded all 80 that you paid.
