# Three hosts that share PostgreSQL, behind nginx at http://127.0.0.1:7327/mcp. Run scripts/package first.
name: codecell

x-host: &host
  build:
    context: ../../target/dist
    dockerfile: ../../examples/deploy/Dockerfile
  environment:
    DATABASE_URL: postgres://codecell:${POSTGRES_PASSWORD:?set it to the output of openssl rand -hex 32}@postgres/codecell?sslmode=disable
    CODECELL_TOKEN: ${CODECELL_TOKEN:?set it to the output of openssl rand -hex 32}
  volumes:
    # It turns off Chromium's own sandbox, which Docker's default seccomp profile does not let start.
    - ./config.json:/etc/codecell/config.json:ro
  depends_on:
    postgres: { condition: service_healthy }
  # Running cells get timeoutMs and 15 s more.
  stop_grace_period: 45s
  restart: unless-stopped
  mem_limit: 4g
  shm_size: 1g
  ulimits:
    nofile: 65536

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: codecell
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to the output of openssl rand -hex 32}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # By TCP, since the server that makes the database listens only on a socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, codecell]
      interval: 2s
      retries: 30
    restart: unless-stopped

  host1: *host
  host2: *host
  host3: *host

  proxy:
    image: nginx:1.28
    ports:
      # Add TLS to nginx.conf before you open this to other machines.
      - 127.0.0.1:7327:7327
    volumes:
      - ./nginx.conf:/etc/nginx/nginx.conf:ro
    depends_on:
      host1: { condition: service_healthy }
      host2: { condition: service_healthy }
      host3: { condition: service_healthy }
    restart: unless-stopped

volumes:
  database:
