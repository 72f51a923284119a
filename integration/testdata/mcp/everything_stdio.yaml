model: {script: everything_replies.yaml}
tools:
  mcp:
    - name: everything
      run: [sh, -c, tee received.jsonl | mcp-server-everything stdio]
      env: {TOKEN: "${TEST_TOKEN}"}
