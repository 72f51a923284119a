model: {script: filesystem_replies.yaml}
tools:
  mcp:
    - {name: files, run: [mcp-server-filesystem, files], trust_hints: true}
