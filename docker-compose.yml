# fnq on one machine, with its monitoring. docs/operations.md shows how to write the .env that this needs.
name: fnq

x-fnq: &fnq
  build: .
  restart: unless-stopped
  # Every setting in this file, if there is one, reaches both roles.
  env_file:
    - path: fnq.env
      required: false
  depends_on:
    redis:
      condition: service_healthy
  # A little more than the drain, which by default lasts as long as the longest run: 5400 s.
  stop_grace_period: 5430s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  logging: &logging
    driver: local

x-queue: &queue
  REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379
  ENCRYPTION_KEY: ${ENCRYPTION_KEY:?set it in .env}

services:
  redis:
    image: redis:8-alpine
    restart: unless-stopped
    command: >-
      redis-server --appendonly yes --save "" --maxmemory ${REDIS_MAXMEMORY:-4gb} --maxmemory-policy noeviction
      --auto-aof-rewrite-min-size 1gb --requirepass ${REDIS_PASSWORD:?set it in .env}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      retries: 60
    volumes: [redis:/data]
    networks: [queue]
    logging: *logging

  api:
    <<: *fnq
    command: [api]
    environment:
      <<: *queue
      API_KEYS: ${API_KEYS:?set it in .env}
    ports: ["127.0.0.1:8080:8080"]
    networks: [default, queue]
    # An API stays under 1 GB, unless MAX_REQUEST_BYTES or MAX_RESULT_BYTES is raised past 40 MiB.
    mem_limit: 1280m

  worker:
    <<: *fnq
    command: [worker]
    environment:
      <<: *queue
      RUNNER_PROCESSES: "2"
      RUNNER_MEMORY_MB: "1024"
    networks: [default, queue]
    # Installed packages go under /tmp. In memory they would count against the limit, so each worker has a volume.
    tmpfs: []
    volumes: [/tmp]
    # The worker takes this as its WORKER_MEMORY_MB, and keeps itself, its runners and its sandboxes within it.
    mem_limit: 4g
    deploy:
      replicas: ${WORKERS:-2}

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./monitoring/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./monitoring/rules.yml:/etc/prometheus/rules.yml:ro
      - prometheus:/prometheus
    logging: *logging

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in .env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/fnq.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./monitoring/grafana/datasource.yml:/etc/grafana/provisioning/datasources/fnq.yml:ro
      - ./monitoring/grafana/provider.yml:/etc/grafana/provisioning/dashboards/fnq.yml:ro
      - ./monitoring/grafana/dashboard.json:/etc/grafana/dashboards/fnq.json:ro
      - grafana:/var/lib/grafana
    logging: *logging

networks:
  queue:
    internal: true

volumes:
  redis:
  prometheus:
  grafana:
