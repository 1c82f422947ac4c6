# Runs the simulated demo unless EMITTERWATCH_MODEL and EMITTERWATCH_SOURCES say otherwise. See docs/deployment.md.
services:
  emitterwatch:
    build: {context: ., target: cpu}
    environment:
      EMITTERWATCH_MODEL: ${EMITTERWATCH_MODEL:-demo}
      EMITTERWATCH_SOURCES: "${EMITTERWATCH_SOURCES-sim:}"
      EMITTERWATCH_NATS: ${EMITTERWATCH_NATS:-}
      EMITTERWATCH_NATS_TOKEN_FILE: /secrets/nats-token
    ports: ["127.0.0.1:8000:8000"]
    volumes:
      - data:/data
      - secrets:/secrets
      - ${BUNDLES:-./models/shipped}:/bundles:ro
    restart: unless-stopped

  # EMITTERWATCH_NATS=nats://nats:4222 EMITTERWATCH_SOURCES= docker compose --profile cluster up
  nats:
    profiles: [cluster]
    image: nats:2.10.22-alpine
    command:
      - sh
      - -ec
      - |
        token=$$(cat /secrets/nats-token)
        echo "authorization { token: \"$$token\" }" > /data/nats.conf
        exec nats-server -c /data/nats.conf -js -sd /data -p 4222
    ports: ["127.0.0.1:4222:4222"]
    volumes:
      - secrets:/secrets:ro
      - nats:/data
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "4222"]
      interval: 10s
    depends_on:
      emitterwatch: {condition: service_healthy}  # it makes the token
    restart: unless-stopped

  worker: &node
    profiles: [cluster]
    build: {context: ., target: cpu}
    command: [worker]
    environment: &joining
      EMITTERWATCH_PORT: 8000
      EMITTERWATCH_NATS: nats://nats:4222
      EMITTERWATCH_NATS_TOKEN_FILE: /secrets/nats-token
    volumes: ["secrets:/secrets:ro"]
    depends_on:
      nats: {condition: service_healthy}
    restart: unless-stopped

  sensor:
    <<: *node
    command: [sensor]
    environment:
      <<: *joining
      EMITTERWATCH_SOURCES: "${SENSOR_SOURCES:-sim:?name=sensor}"
    volumes: ["secrets:/secrets:ro", "backlog:/data"]

  prometheus:
    image: prom/prometheus:v2.53.3
    group_add: ["10001"]  # to read the token
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/alerts.yml:/etc/prometheus/alerts.yml:ro
      - secrets:/secrets:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]
      interval: 10s
    depends_on:
      emitterwatch: {condition: service_healthy}
    restart: unless-stopped

  alertmanager:
    image: prom/alertmanager:v0.27.0
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./deploy/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      - alertmanager:/alertmanager
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9093/-/ready"]
      interval: 10s
    restart: unless-stopped

  grafana:
    image: grafana/grafana:11.3.0
    group_add: ["10001"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/token
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana:/etc/grafana/provisioning:ro
      - secrets:/secrets:ro
      - grafana:/var/lib/grafana
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]
      interval: 10s
    depends_on:
      prometheus: {condition: service_healthy}
    restart: unless-stopped

volumes:
  data:
  secrets:
  nats:
  backlog:
  prometheus:
  alertmanager:
  grafana:
