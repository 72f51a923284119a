name: desk
instructions: MARKER
model: {script: refund.yaml, max_attempts: 1}
tools:
  commands:
    - {name: refund, run: [cat], parameters: {type: object}}
    - {name: fail, run: [sh, -c, 'echo MARKER >&2; exit 1']}
    # It ends the reins process that calls it.
    - {name: crash, run: [sh, -c, 'kill -9 $PPID']}
policy:
  paths: [policy]
  rules: {watch: {mode: observe}}
