name: cluster
model: {name: payer, stream: false}
tools:
  commands:
    - {name: pay, run: [sh, pay.sh]}
    - {name: wire, run: [sh, pay.sh]}
policy:
  rules:
    approvals: {tools: [wire]}
store: ${DATABASE_URL}
serve:
  gateway: {hold: 1s}
