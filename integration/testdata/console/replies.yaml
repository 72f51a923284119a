replies:
  - text: I will look the order up first.
    tool_calls: [{name: lookup_order, arguments: {order: 1042}}]
    cases:
      - when: markup
        text: &markup "</pre></textarea><img id=planted src=x onerror=\"document.title='planted'\"><script>document.title='planted'</script>"
        tool_calls: [{name: echo, arguments: {text: *markup}}]
  - text: The desk came back, so I will refund it in full.
    tool_calls: [{name: refund, arguments: {order: 1042, amount: 640, to: card ending 4417, reason: Returned within 30 days}}]
    cases:
      - when: planted
        tool_calls: [{name: refund, arguments: {amount: 900, to: "<b id=planted>card \u202e7144</b>", note: *markup, lines: "one\ntwo"}}]
  - text: I refunded 640 for order 1042 to the card ending 4417.
    cases:
      - {when: "[not run]", text: *markup}
