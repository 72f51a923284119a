model: {script: replies.yaml}
store: reins.db
tools:
  commands:
    - {name: pay, description: Pay., run: [sh, pay.sh], parameters: {type: object, properties: {amount: {type: number}}}}
agents:
  - {name: checker, description: Checks.}
