# The whole pipeline with demo traffic and dashboards: see docs/deploy.md.
name: rankdrift

x-long-running: &long-running
  restart: unless-stopped
  logging:
    driver: local # rotates its files

x-rankdrift: &rankdrift
  build:
    context: .
    dockerfile: deploy/Dockerfile
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# Under a umask of 027 only the files' group can read what is mounted. On SELinux, `z` labels it.
x-reads-mounts: &reads-mounts
  group_add: ["${FILES_GID:-1000}"]

x-settings: &settings
  <<: *reads-mounts
  volumes:
    - ${SETTINGS_DIR:-./deploy/settings}:/etc/rankdrift:ro,z
  environment:
    RANKDRIFT_CONFIG: /etc/rankdrift/rankdrift.toml
    # Reachable by Prometheus, and not published: each replica has an address of its own.
    RANKDRIFT_METRICS_HOST: 0.0.0.0
    RANKDRIFT_METRICS_PORT: 9464

x-after-topics: &after-topics
  depends_on:
    topics:
      condition: service_completed_successfully

x-worker: &worker
  <<: [*rankdrift, *settings, *long-running, *after-topics]
  stop_grace_period: 1m # for the last checkpoint
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - >-
        import http.client as h; c = h.HTTPConnection('127.0.0.1:9464');
        c.request('GET', '/readyz'); assert c.getresponse().status == 200
    interval: 10s
    timeout: 5s
    start_period: 3m

# No settings file: whatever cluster that names, made-up ballots go only to the local broker.
x-demo: &demo
  <<: [*rankdrift, *long-running, *after-topics]
  environment:
    RANKDRIFT_BROKERS: kafka:19092

services:
  kafka:
    <<: *long-running
    image: apache/kafka:4.1.1
    ports: ["127.0.0.1:${KAFKA_PORT:-9092}:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      CLUSTER_ID: cmFua2RyaWZ0LWxvY2FsIQ
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:${KAFKA_PORT:-9092}
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 3
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    stop_grace_period: 1m
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 15s
      timeout: 20s
      start_period: 2m

  topics:
    <<: [*rankdrift, *settings]
    command: rankdrift topics
    restart: "no"
    depends_on:
      kafka:
        condition: service_healthy

  worker:
    <<: *worker
    command: rankdrift worker

  refit:
    <<: *worker
    command: rankdrift refit

  serve:
    <<: *worker
    command: rankdrift serve --host 0.0.0.0 --port 9464
    ports: ["127.0.0.1:${SERVE_PORT:-8080}:9464"]

  # Off until the settings have a source: docker compose --profile ingest up
  ingest:
    <<: *worker
    command: rankdrift ingest
    profiles: [ingest]

  # demo-market has both ballots and examples, so that it fills the whole drift dashboard.
  demo-ballots:
    <<: *demo
    command: >-
      rankdrift-produce mallows --stream demo-market --rate 10 --every 900
      --items ash,birch,cedar,elm,fir,oak,yew

  demo-examples:
    <<: *demo
    command: >-
      rankdrift-produce labels --stream demo-market --rate 10 --every 1800
      --items ash,birch,cedar,elm,fir,oak,yew

  demo-arena:
    <<: *demo
    command: rankdrift-produce arena --stream demo-arena --rate 20

  demo-camps:
    <<: *demo
    command: rankdrift-produce mixture --stream demo-voters --rate 10

  prometheus:
    <<: [*long-running, *reads-mounts]
    image: prom/prometheus:v3.5.2
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro,z
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, promtool, query, instant, "http://127.0.0.1:9090", up]
      interval: 10s
      timeout: 5s
      start_period: 1m

  alertmanager:
    <<: [*long-running, *reads-mounts]
    image: prom/alertmanager:v0.28.1
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --web.external-url=http://127.0.0.1:${ALERTMANAGER_PORT:-9093} # for links in messages
      - --cluster.listen-address= # It has no peers.
    ports: ["127.0.0.1:${ALERTMANAGER_PORT:-9093}:9093"]
    volumes:
      - ${ALERTMANAGER_DIR:-./deploy/alertmanager}:/etc/alertmanager:ro,z
      - alertmanager:/alertmanager
    healthcheck:
      test: [CMD, amtool, config, show, "--alertmanager.url=http://127.0.0.1:9093"]
      interval: 10s
      timeout: 5s
      start_period: 1m

  grafana:
    <<: [*long-running, *reads-mounts]
    # deploy/grafana/build_dashboards.py uses the SDK of this release.
    image: grafana/grafana:11.6.14
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    volumes:
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro,z
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro,z
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro,z
      - grafana:/var/lib/grafana
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/drift.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    depends_on: [prometheus]
    healthcheck:
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 10s
      timeout: 5s
      start_period: 1m

volumes:
  kafka:
  prometheus:
  alertmanager:
  grafana:
