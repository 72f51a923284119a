# Jaeger for one machine. It has no login, so every port is published on loopback only.
# Traces are kept in memory; after a restart, "reins trace" sends them again.
services:
  jaeger:
    image: jaegertracing/jaeger:2.12.0
    ports:
      - "127.0.0.1:16686:16686" # UI and query API
      - "127.0.0.1:4318:4318" # OTLP over HTTP
      - "127.0.0.1:4317:4317" # OTLP over gRPC
