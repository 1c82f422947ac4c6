rule_files: [../../deploy/alerts.yml]
evaluation_interval: 10s
tests:
  - interval: 10s
    input_series:
      - {series: 'emitterwatch_unknown_emitter{group="7"}', values: "_x11 1x60"}
      - {series: emitterwatch_changed_groups, values: "0x11 1x60"}
      - {series: emitterwatch_mismatched_ids, values: "0x11 1x60"}
      - {series: 'emitterwatch_source_silent_seconds{source="roof"}', values: "0x11 0+10x60"}
      - {series: 'emitterwatch_overflows_total{source="roof"}', values: "0+1x5 5x6 5+2x60"}
      - {series: 'emitterwatch_bursts_dropped_total{source="roof"}', values: "0x72"}
      - {series: 'emitterwatch_garbage_frames_total{source="roof"}', values: "0x72"}
      - {series: emitterwatch_emitters_drifted, values: "0x72"}
      - {series: emitterwatch_receiver_shift, values: "0x11 1x60"}
      - {series: emitterwatch_emitters_silent, values: "0x11 1x60"}
      - {series: emitterwatch_emitters_inactive, values: "0x11 1x60"}
      - {series: 'emitterwatch_source_clock_skew_seconds{source="roof"}', values: "0x11 -360x60"}
      - {series: emitterwatch_store_failing, values: "0x11 1x60"}
      - {series: emitterwatch_broker_connected, values: "1x11 0x60"}
      - {series: emitterwatch_workers, values: "1x72"}
      - {series: emitterwatch_burst_messages_waiting, values: "3x11 3+100x60"}
      - {series: 'up{job="emitterwatch"}', values: "1x11 0x60"}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 100s, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="UnknownEmitter"}', value: 1}
          - {labels: '{alertname="EmitterChanged"}', value: 1}
          - {labels: '{alertname="IdentityMismatch"}', value: 1}
          - {labels: '{alertname="SourceSilent"}', value: 1}
          - {labels: '{alertname="Loss"}', value: 1}
          - {labels: '{alertname="Drift"}', value: 1}
          - {labels: '{alertname="EmitterSilent"}', value: 1}
          - {labels: '{alertname="EmitterInactive"}', value: 1}
          - {labels: '{alertname="ClockSkew"}', value: 1}
          - {labels: '{alertname="StoreFailing"}', value: 1}
          - {labels: '{alertname="BrokerUnreachable"}', value: 1}
          - {labels: '{alertname="WorkersBehind"}', value: 1}
          - {labels: '{alertname="ServiceDown"}', value: 1}
