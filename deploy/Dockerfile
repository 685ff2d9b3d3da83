# Build from the repository's root: docker build -f deploy/Dockerfile -t mcphost .
# The image has mcphost alone. Add the servers that it is to run, and their runtimes.
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /mcphost ./cmd/mcphost

FROM debian:stable-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 mcphost \
    && install -d -m 700 -o mcphost /state /keys
COPY --from=build /mcphost /usr/local/bin/mcphost
USER 10001
WORKDIR /home/mcphost
ENV MCPHOST_HOME=/state
EXPOSE 8627
ENTRYPOINT ["mcphost"]
