# Jaeger in memory, on loopback only. The tests choose the addresses.
receivers:
  otlp:
    protocols:
      http: {endpoint: "${env:OTLP_HTTP}"}
      grpc: {endpoint: "${env:OTLP_GRPC}"}
exporters:
  jaeger_storage_exporter: {trace_storage: memory}
extensions:
  jaeger_storage:
    backends:
      memory: {memory: {max_traces: 10000}}
  jaeger_query:
    storage: {traces: memory}
    http: {endpoint: "${env:QUERY_HTTP}"}
    grpc: {endpoint: "${env:QUERY_GRPC}"}
service:
  extensions: [jaeger_storage, jaeger_query]
  pipelines:
    traces: {receivers: [otlp], exporters: [jaeger_storage_exporter]}
  telemetry:
    metrics: {level: none}
