# A server, a worker and an emulator on one machine. The server has no TLS, so only that machine can reach it.
name: hexforge

x-service: &service
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  tmpfs: [/tmp]
  stop_grace_period: 60s

x-lease-holder: &lease-holder
  <<: *service
  # A minute more than --drain-time.
  stop_grace_period: 6m
  image: hexforge-worker:0.1.0
  build: {context: ../.., dockerfile: deploy/containers/Containerfile, target: worker}
  # The sandbox makes namespaces and mounts a new /proc. It then applies its own seccomp filter to the step.
  security_opt: ["no-new-privileges:true", seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
  environment:
    HEXFORGE_SERVER: server:50551
    HEXFORGE_TOKEN: ${HEXFORGE_WORKER_TOKEN:?make one with openssl rand -hex 32}
  volumes: [/work]
  networks: [leases]
  depends_on: [server]

services:
  server:
    <<: *service
    image: hexforge-server:0.1.0
    build: {context: ../.., dockerfile: deploy/containers/Containerfile, target: server}
    command: [hexforge-server, --data=/work/data, --host=0.0.0.0, --allow-plaintext]
    security_opt: ["no-new-privileges:true"]
    environment:
      HEXFORGE_ADMIN_TOKEN: ${HEXFORGE_ADMIN_TOKEN:?make one with openssl rand -hex 32}
      HEXFORGE_WORKER_TOKEN: ${HEXFORGE_WORKER_TOKEN:?make one with openssl rand -hex 32}
    ports: ["127.0.0.1:50551:50551", "127.0.0.1:50580:50580"]
    volumes: ["data:/work"]
    networks: [default, leases]
    mem_limit: 2g

  worker:
    <<: *lease-holder
    command: [hexforge-worker, --work=/work/steps]
    mem_limit: 16g

  emulator:
    <<: *lease-holder
    command: [hexforge-farm, --work=/work/steps, --no-adb, --step-memory=6G]
    mem_limit: 8g

networks:
  leases: {internal: true}

volumes:
  data:
