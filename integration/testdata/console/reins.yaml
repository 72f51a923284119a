name: support
model: {script: replies.yaml}
tools:
  commands:
    - {name: lookup_order, run: [sh, tool.sh, lookup], effect: read}
    - {name: refund, run: [sh, tool.sh, refund], effect: external, timeout: 10m}
    - {name: echo, run: [cat], effect: read}
policy:
  paths: [policy]
serve:
  jaeger_url: http://localhost:16686
