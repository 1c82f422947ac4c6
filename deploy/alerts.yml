groups:
  - name: emitterwatch
    rules:
      - alert: UnknownEmitter
        # Held over a restart, so that one stranger stays one alert.
        expr: max_over_time(emitterwatch_unknown_emitter[30s]) > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            A stranger is transmitting: group {{ $labels.group }}, modulation {{ $labels.modulation }}
            {{- if ne $labels.symbol_rate_hz "0" }} at {{ $labels.symbol_rate_hz }} Bd{{ end }}.
            Name or dismiss it on the live page.
      - alert: EmitterChanged
        expr: emitterwatch_changed_groups > 0
        labels: {severity: info}
        annotations:
          summary: "A known emitter has gone silent, and a group like it has appeared. Confirm it on the live page."
      - alert: IdentityMismatch
        expr: emitterwatch_mismatched_ids > 0
        labels: {severity: warning}
        annotations:
          summary: "A fingerprint disagrees with the id it claims. See /decisions?mismatch=true."
      - alert: SourceSilent
        expr: emitterwatch_source_silent_seconds > 30
        labels: {severity: critical}
        annotations:
          summary: "Source {{ $labels.source }} delivers no samples. See /sources."
      - alert: Loss
        expr: >-
          increase(emitterwatch_overflows_total[5m]) + increase(emitterwatch_bursts_dropped_total[5m])
          + increase(emitterwatch_garbage_frames_total[5m]) > 10
        labels: {severity: warning}
        annotations:
          summary: "Source {{ $labels.source }} is losing samples or bursts."
      - alert: Drift
        expr: emitterwatch_emitters_drifted + emitterwatch_receiver_shift > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "An emitter has drifted as far as it is followed, or the receiver has shifted. Retrain or enrol again."
      - alert: EmitterSilent
        expr: emitterwatch_emitters_silent > 0
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "A known emitter has stopped transmitting. See /emitters."
      - alert: EmitterInactive
        expr: emitterwatch_emitters_inactive > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "An enrolled emitter does not fit the running bundle. Is it the right one? See /emitters."
      - alert: ClockSkew
        expr: abs(emitterwatch_source_clock_skew_seconds) > 2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The clock of source {{ $labels.source }} differs from the service's by {{ $value }} s. Run NTP on both."
      - alert: StoreFailing
        expr: emitterwatch_store_failing > 0
        labels: {severity: critical}
        annotations:
          summary: "The database cannot be written. Is the disk full?"
      - alert: BrokerUnreachable
        expr: emitterwatch_broker_connected == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach NATS. Its log says why."
      - alert: WorkersBehind
        expr: emitterwatch_workers == 0 or emitterwatch_burst_messages_waiting > 1000
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Sensors' bursts are waiting in NATS. Start a worker, or another."
      - alert: ServiceDown
        expr: up{job="emitterwatch"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "emitterwatch does not answer."
