# UNTESTED: this file has not been built with a Docker engine.
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /reins ./cmd/reins

# Tools run in this container too, so it has a shell. Add what yours need.
FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /reins /usr/local/bin/reins
RUN useradd --uid 10001 --create-home --home-dir /agent reins
USER 10001
WORKDIR /agent
EXPOSE 7346
ENTRYPOINT ["reins"]
CMD ["serve", "--listen", ":7346"]
