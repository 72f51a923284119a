name: lead
model: {script: lead.yaml}
agents:
  - name: clerk
    description: Looks things up.
    model: {script: clerk.yaml}
    tools:
      commands:
        - {name: look, run: [sh, -c, 'echo "$TRACEPARENT" | tee traceparent'], effect: read}
