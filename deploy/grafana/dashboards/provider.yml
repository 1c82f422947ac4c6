apiVersion: 1
providers:
  - name: emitterwatch
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
