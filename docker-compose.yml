# Runs the simulated demo unless EMITTERWATCH_MODEL and EMITTERWATCH_SOURCES say otherwise. See docs/deployment.md.
services:
  emitterwatch:
    build: {context: ., target: cpu}
    environment:
      EMITTERWATCH_MODEL: ${EMITTERWATCH_MODEL:-demo}
      EMITTERWATCH_SOURCES: "${EMITTERWATCH_SOURCES:-sim:}"
    ports: ["127.0.0.1:8000:8000"]
    volumes:
      - data:/data
      - secrets:/secrets
      - ${BUNDLES:-./models/shipped}:/bundles:ro
    restart: unless-stopped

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
  prometheus:
  alertmanager:
  grafana:
