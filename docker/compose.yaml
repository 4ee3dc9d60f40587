# A whole farm on one Docker host. docs/reference/farm.md says how to start it.
name: testrack

x-service: &service
  init: true
  restart: unless-stopped

x-environment: &environment
  TESTRACK_CONFIG: /etc/testrack/farm.yaml
  TESTRACK_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in docker/.env}@redis:6379

x-worker: &worker
  <<: *service
  environment:
    <<: *environment
    TESTRACK_TOKEN: ${WORKER_TOKEN:-}
  depends_on: [server]
  stop_grace_period: 30m   # SIGTERM lets the running build or test finish

# bubblewrap needs user namespaces and a fresh /proc, which Docker's default profiles deny. On Ubuntu 24.04 the
# Docker host must allow them too: sysctl kernel.apparmor_restrict_unprivileged_userns=0.
x-sandboxing: &sandboxing
  security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]

x-swiftshader: &swiftshader
  <<: [*service, *sandboxing]
  build: {context: .., dockerfile: docker/Dockerfile, target: host}
  command: [host, --driver, swiftshader, --listen, "0.0.0.0:15555"]
  networks: [devices]

services:
  redis:
    <<: *service
    image: redis:7-bookworm
    command: [redis-server, --requirepass, "${REDIS_PASSWORD:?set it in docker/.env}", --save, ""]
    networks: [farm]

  postgres:
    <<: *service
    image: postgres:15-bookworm
    environment:
      POSTGRES_USER: testrack
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in docker/.env}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, testrack]
      interval: 5s
    volumes: [postgres:/var/lib/postgresql/data]
    networks: [record]

  server:
    <<: *service
    build: {context: .., dockerfile: docker/Dockerfile, target: server}
    command: [server]
    environment:
      <<: *environment
      TESTRACK_DATABASE_URL: postgresql://testrack:${POSTGRES_PASSWORD:?set it in docker/.env}@postgres/testrack
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_started}
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8750/healthz"]
    stop_grace_period: 1m
    ports: ["127.0.0.1:8750:8750"]
    volumes: [./farm.yaml:/etc/testrack/farm.yaml:ro, server:/var/lib/testrack]
    networks: [farm, record]

  builder:
    <<: [*worker, *sandboxing]
    build: {context: .., dockerfile: docker/Dockerfile, target: builder}
    command: [builder]
    volumes: [./farm.yaml:/etc/testrack/farm.yaml:ro, builder:/var/lib/testrack]
    networks: [farm]

  agent:
    <<: *worker
    build: {context: .., dockerfile: docker/Dockerfile, target: agent}
    command: [agent]
    # The folder and a rule, where `devices:` would miss a phone that is plugged in or rebooted later.
    device_cgroup_rules: ["c 189:* rmw"]
    group_add: [plugdev]
    volumes:
      - ./farm.yaml:/etc/testrack/farm.yaml:ro
      - agent:/var/lib/testrack
      - adb-key:/home/testrack/.android
      - /dev/bus/usb:/dev/bus/usb
    networks: [farm, devices]

  swiftshader-1: *swiftshader
  swiftshader-2: *swiftshader

networks:
  farm:
  record: {internal: true}
  devices: {internal: true}   # whoever reaches a host's port gets its shell

volumes:
  postgres:
  server:
  builder:
  agent:
  adb-key:
