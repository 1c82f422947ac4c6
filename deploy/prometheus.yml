global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  - job_name: emitterwatch
    authorization:
      credentials_file: /secrets/token
    static_configs:
      - targets: [emitterwatch:8000]
