name: payments
model: {script: replies.yaml}
tools:
  commands:
    - {name: look, run: [sh, tool.sh, look], effect: read}
    - {name: pay, run: [sh, tool.sh, pay]}
policy:
  paths: [policy]
