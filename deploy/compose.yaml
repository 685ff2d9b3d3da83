# Three replicas, their database and a balancer. docs/guides/run-replicas.md explains each step.
name: mcphost

x-replica: &replica
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  command: [serve, --config, /config/mcphost.jsonc]
  environment:
    PUBLIC_URL: ${PUBLIC_URL:?set it to the endpoint, such as https://mcp.example.com/mcp}
    DATABASE_URL: postgres://mcphost:${POSTGRES_PASSWORD:?set it to a random text of letters and digits}@postgres/mcphost
  depends_on:
    postgres:
      condition: service_healthy
  init: true
  restart: unless-stopped
  stop_grace_period: 30s # calls in flight get 25 s

services:
  replica1:
    <<: *replica
    volumes: [./config:/config:ro, keys:/keys, state1:/state]
  replica2:
    <<: *replica
    volumes: [./config:/config:ro, keys:/keys, state2:/state]
  replica3:
    <<: *replica
    volumes: [./config:/config:ro, keys:/keys, state3:/state]

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: mcphost
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mcphost]
      interval: 2s
      retries: 30
    restart: unless-stopped

  balancer:
    image: haproxy:2.6
    environment:
      BALANCER_BIND: ":8443"
      BALANCER_PEM: /run/secrets/site
      REPLICA_1: replica1:8627
      REPLICA_2: replica2:8627
      REPLICA_3: replica3:8627
    volumes: [./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro]
    secrets: [site]
    ports: ["443:8443"]
    depends_on: [replica1, replica2, replica3]
    restart: unless-stopped

secrets:
  site:
    file: site.pem # the certificate and its key

volumes:
  database:
  keys:
  state1: # each replica's audit log
  state2:
  state3:
