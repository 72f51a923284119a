name: gateway
model: {name: loopback}
serve:
  gateway:
    hold: 200ms
    tools:
      look: {effect: read}
