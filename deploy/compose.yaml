# Two replicas behind one port, with MinIO for the registry and a Dask cluster for training:
#
#   export JURYBOX_API_KEY=$(openssl rand -hex 24) MINIO_PASSWORD=$(openssl rand -hex 24)
#   docker compose -f deploy/compose.yaml up --build
name: jurybox

x-jurybox: &jurybox
  image: jurybox
  pull_policy: never
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  volumes: [/tmp] # uploads, the registry's mirror and compiled kernels

services:
  proxy:
    image: docker.io/library/caddy:2
    restart: unless-stopped
    ports: ["127.0.0.1:8000:8000"]
    configs: [{source: proxy, target: /etc/caddy/Caddyfile}]
    depends_on:
      replica: {condition: service_healthy}

  replica:
    <<: *jurybox
    build:
      context: ..
      args: {EXTRAS: "s3,dask"}
    pull_policy: build
    deploy: {replicas: 2}
    stop_grace_period: 1m
    environment:
      JURYBOX_API_KEY: ${JURYBOX_API_KEY:?the replicas must share one key}
      JURYBOX_REGISTRY: s3://jurybox/models
      JURYBOX_DASK_SCHEDULER: tcp://scheduler:8786
      AWS_ENDPOINT_URL: http://minio:9000
      AWS_ACCESS_KEY_ID: jurybox
      AWS_SECRET_ACCESS_KEY: ${MINIO_PASSWORD:?at least 8 characters}
    networks: [default, store, cluster]
    depends_on:
      minio: {condition: service_healthy}
      scheduler: {condition: service_started}

  minio:
    image: ${MINIO_IMAGE:-quay.io/minio/minio:RELEASE.2025-01-20T14-49-07Z}
    restart: unless-stopped
    # On a single drive, a folder is a bucket.
    entrypoint: [sh, -c, "mkdir -p /data/jurybox && exec minio server /data"]
    environment:
      MINIO_ROOT_USER: jurybox
      MINIO_ROOT_PASSWORD: ${MINIO_PASSWORD:?at least 8 characters}
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    volumes: ["registry:/data"]
    networks: [store]
    healthcheck: {test: [CMD, mc, ready, local], interval: 5s}

  scheduler:
    <<: *jurybox
    entrypoint: [dask, scheduler, --host, scheduler, --no-dashboard]
    environment:
      DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL: 60s # a silent worker's tasks move after this
    networks: [cluster]
    healthcheck: {disable: true} # the image's check is for the server

  worker:
    <<: *jurybox
    entrypoint: [dask, worker, "tcp://scheduler:8786", --nthreads, "1", --no-dashboard]
    # Dask's default is one core's share of the memory, and a worker pauses at 80% of that.
    command: [--memory-limit, 4GiB]
    deploy:
      replicas: 2
      resources:
        limits: {memory: 4G} # Compose's G is a GiB
    networks: [cluster]
    healthcheck: {disable: true}
    depends_on: [scheduler]

configs:
  proxy:
    content: |
      :8000 {
        reverse_proxy {
          dynamic a replica 8000 {
            refresh 5s
          }
          lb_try_duration 5s
        }
      }

networks:
  store: {internal: true}
  cluster: {internal: true} # whoever reaches Dask can run code on it

volumes:
  registry:
