# One machine, with Kafka and the database on a private network. See docs/deploying.md.
name: moodwatch

x-settings: &settings
  MOODWATCH_KAFKA_BROKERS: kafka:9092
  MOODWATCH_DATABASE_URL: postgresql://moodwatch@timescaledb/moodwatch
  PGPASSWORD: ${MOODWATCH_DATABASE_PASSWORD:?choose a database password}
  MOODWATCH_METRICS_HOST: 0.0.0.0
  MOODWATCH_METRICS_PORT: "9464"
  MOODWATCH_CONSOLE_URL: ${MOODWATCH_CONSOLE_URL:-https://127.0.0.1:8443}

x-role: &role
  image: moodwatch:local
  pull_policy: never # init builds it, and an image of this name in a registry would be a stranger's
  environment: *settings
  restart: unless-stopped
  stop_grace_period: 60s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [private]
  depends_on:
    init: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/metrics', timeout=8)"]
    interval: 30s
    timeout: 10s
    start_period: 120s

x-tls: &tls
  MOODWATCH_TLS_CERT_FILE: /run/secrets/tls_certificate
  MOODWATCH_TLS_KEY_FILE: /run/secrets/tls_key

x-heartbeat: &heartbeat
  MOODWATCH_HEARTBEAT_URL: ${MOODWATCH_HEARTBEAT_URL:-}

x-models: &models
  MOODWATCH_MODEL: ${MOODWATCH_MODEL:-}
  MOODWATCH_RECURRENCE_MODEL: ${MOODWATCH_RECURRENCE_MODEL:-}
  MOODWATCH_COMORBIDITY_MODEL: ${MOODWATCH_COMORBIDITY_MODEL:-}

x-scorer: &scorer
  <<: *role
  command: [serve, scorer]
  environment:
    <<: [*settings, *models]
  volumes: ["./deploy/bundles:/bundles:ro", "cache:/home/moodwatch/.cache"]
  networks: [private, outside] # a bundle's text encoder is downloaded once

services:
  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # With no replica, only a write to disk before each answer survives a power cut.
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: "1"
    volumes: ["kafka:/var/lib/kafka/data"]
    networks: [private]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "localhost:9092"]
      interval: 30s
      timeout: 20s
      start_period: 60s

  timescaledb:
    image: timescale/timescaledb:2.19.3-pg17-oss
    restart: unless-stopped
    command: [postgres, -c, shared_buffers=2GB, -c, max_wal_size=2GB, -c, max_connections=200]
    shm_size: 1gb
    environment:
      POSTGRES_USER: moodwatch
      POSTGRES_PASSWORD: ${MOODWATCH_DATABASE_PASSWORD:?choose a database password}
      TIMESCALEDB_TELEMETRY: "off"
    volumes: ["timescaledb:/var/lib/postgresql/data"]
    networks: [private]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, moodwatch]
      interval: 10s
      start_period: 60s

  init:
    <<: *role
    build: {context: ., dockerfile: deploy/Dockerfile} # only here: builds of one tag at once collide
    command: [init]
    restart: "no"
    healthcheck: {disable: true}
    depends_on:
      kafka: {condition: service_healthy}
      timescaledb: {condition: service_healthy}

  gateway:
    <<: *role
    command: [serve, gateway, console, --host, 0.0.0.0]
    environment:
      <<: [*settings, *tls]
    secrets: [tls_certificate, tls_key]
    ports: ["${MOODWATCH_PUBLISH:-127.0.0.1:8443}:8000"]
    networks: [private, outside]

  cleaner:
    <<: *role
    command: [serve, cleaner]
    deploy: {replicas: 2}

  recorder:
    <<: *role
    command: [serve, recorder]

  alerter:
    <<: *role
    command: [serve, alerter]

  pager:
    <<: *role
    command: [serve, pager]
    environment:
      <<: [*settings, *heartbeat]
    networks: [private, outside]

  scorer: *scorer

  scorer-gpu:
    <<: *scorer
    profiles: [gpu]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  doctor: # `docker compose run --rm doctor`; it has every role's settings
    <<: *scorer
    profiles: [doctor]
    command: [doctor]
    restart: "no"
    healthcheck: {disable: true}
    depends_on: {}
    environment:
      <<: [*settings, *tls, *heartbeat, *models]
    secrets: [tls_certificate, tls_key]
    networks: [private]

  radar:
    <<: *role
    profiles: [radar]
    command: [serve, radar]
    env_file: [{path: deploy/radar.env, required: false}]
    networks: [private, outside]

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [monitoring]
    restart: unless-stopped
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]
    networks: [private, outside]

networks:
  private: {internal: true}
  outside: {}

volumes:
  kafka: {}
  timescaledb: {}
  prometheus: {}
  cache: {}

secrets:
  tls_certificate: {file: deploy/tls/certificate.pem}
  tls_key: {file: deploy/tls/key.pem}
