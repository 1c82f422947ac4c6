route:
  receiver: operator
  group_by: [alertname, instance, group, source]
  group_wait: 1s
  repeat_interval: 24h

receivers:
  # Alerts show at http://127.0.0.1:9093. To be told of them, add a receiver's settings here, such as:
  #   webhook_configs:
  #     - url: https://example.org/hook
  - name: operator
