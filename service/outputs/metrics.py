"""Prometheus metrics. All are kept in a node's main process, and every label has a bounded set of values."""

import collections
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from ...models.decisions import Decision

PREFIX = "emitterwatch"
MAX_GROUP_SERIES = 100
SNR_EDGES_DB = (0.0, 5.0, 10.0, 15.0, 20.0, 25.0, 30.0, 40.0)
MAX_UNCOUNTED = 2048

_SOURCE_COUNTERS = {
    "samples": ("samples", "Samples received"),
    "bursts": ("bursts_detected", "Bursts found"),
    "dropped": ("bursts_dropped", "Bursts found but shed undecided"),
    "overflows": ("overflows", "Breaks in the stream"),
    "lost_samples": ("samples_lost", "Samples known to be missing"),
    "garbage": ("garbage_frames", "Messages that could not be read"),
    "reopens": ("source_reopens", "Times the source failed or stalled and was reopened"),
    "decoded": ("bursts_decoded", "Bursts from which the decoder read an id"),
    "decoder_skipped": ("decoder_skipped", "Bursts that went on without the decoder, as it was slow or had failed"),
    "decoder_failures": ("decoder_failures", "Times the decoder died, hung or could not be started"),
}
_SOURCE_GAUGES = {
    "silent_s": ("source_silent_seconds", "Time since the last sample"),
    "clock_skew_s": ("source_clock_skew_seconds", "How far a sensor's clock is ahead of the service's"),
    "decoder_failing": ("decoder_failing", "1 while the source's decoder does not work"),
}
_GAUGES = {
    "queue_samples": "Window samples waiting for the engine",
    "known_emitters": "Emitters in the gallery",
    "emitters_silent": "Known emitters that have stopped transmitting",
    "emitters_drifted": "Known emitters that have drifted as far as they are followed",
    "emitters_inactive": "Enrolled emitters whose saved bursts do not fit the running model",
    "unknown_groups": "Groups of unknown bursts",
    "changed_groups": "Groups that are probably a known emitter that has changed, and await confirming",
    "alerting_groups": "Groups that are strangers and have not been named or dismissed",
    "receiver_shift": "1 while the known emitters all appear shifted alike",
    "mismatched_ids": "Claimed ids whose fingerprint lately disagrees",
    "store_failing": "1 while the database, or a sensor's backlog, cannot be written",
    "broker_connected": "1 while this node is connected to NATS",
    "workers": "Workers that report through NATS",
    "burst_messages_waiting": "Sensors' messages in the broker that no worker has decided",
    "decision_messages_waiting": "Workers' messages in the broker that are not yet stored",
    "backlog_bursts": "Bursts that this sensor has yet to hand to the broker",
    "backlog_bytes": "The size of this sensor's backlog",
}


class Metrics(Collector):
    def __init__(self, state: Callable[[], dict[str, Any]]) -> None:
        """`state` gives this node's gauges by name, the `sources` and the `alerts`, and is called at each scrape."""
        disable_created_metrics()
        self._state = state
        self._registry = CollectorRegistry(auto_describe=False)
        common: dict[str, Any] = {"namespace": PREFIX, "registry": self._registry}
        self.worker_restarts = Counter("worker_restarts", "Worker processes replaced", ["worker"], **common)
        self.mismatches = Counter("mismatches", "Bursts whose fingerprint disagrees with their claimed id", **common)
        self.refusals = Counter("requests_refused", "Requests answered 429 or 503", **common)
        self.unreadable = Counter("messages_unreadable", "NATS messages dropped as damaged or foreign", **common)
        by_output = {**common, "labelnames": ["output"]}
        self.output_failing = Gauge("output_failing", "1 while the MQTT broker or the webhook fails", **by_output)
        self.deliveries_waiting = Gauge("deliveries_waiting", "Alerts or notices not yet delivered", **by_output)
        self.deliveries_abandoned = Counter("deliveries_abandoned", "Alerts or notices given up", **by_output)
        self.batch_size = Histogram("batch_size", "Bursts per engine call", buckets=[4**k for k in range(7)], **common)
        seconds = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)
        stages = Histogram("stage_seconds", "Time in each stage", ["stage"], buckets=seconds, **common)
        self._stages = {stage: stages.labels(stage) for stage in ("inference", "store", "burst_to_decision")}
        self._decisions = collections.Counter(known=0, unknown=0, undecided=0)
        self._snr_counts, self._snr_sum = np.zeros(len(SNR_EDGES_DB) + 1, int), 0.0
        self._uncounted: list[Decision] = []
        for worker in ("inference", "ingest", "modulation"):
            self.worker_restarts.labels(worker)
        ProcessCollector(namespace=PREFIX, registry=self._registry)
        self._registry.register(self)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def stage(self, name: str) -> Histogram:
        return self._stages[name]

    def count_decisions(self, decisions: Sequence[Decision]) -> None:
        """They are counted many at a time: for each, the client library's locks would cost a sixth of a burst."""
        self._uncounted += decisions
        if len(self._uncounted) > MAX_UNCOUNTED:
            self._count()

    def _count(self) -> None:
        decisions, self._uncounted = self._uncounted, []
        self._decisions.update([decision.decision for decision in decisions])
        snr_db = np.array([decision.snr_db for decision in decisions if decision.snr_db is not None])
        self._snr_counts += np.bincount(np.digitize(snr_db, SNR_EDGES_DB, right=True), minlength=len(self._snr_counts))
        self._snr_sum += float(snr_db.sum())

    def collect(self) -> Iterator[Metric]:
        self._count()
        state = {"sources": [], "alerts": [], **self._state()}
        buckets = list(zip([*map(str, SNR_EDGES_DB), "+Inf"], self._snr_counts.cumsum().tolist(), strict=True))
        yield HistogramMetricFamily(f"{PREFIX}_snr_db", "SNR of bursts", buckets, self._snr_sum)
        decisions = CounterMetricFamily(f"{PREFIX}_decisions", "Bursts decided", labels=["decision"])
        for decision, count in self._decisions.items():
            decisions.add_metric([decision], count)
        yield decisions
        for name, meaning in _GAUGES.items():
            if name in state:
                yield GaugeMetricFamily(f"{PREFIX}_{name}", meaning, state[name])
        sources = [
            source | {"decoder_failing": source["decoder"] == "failed"} if source.get("decoder") else source
            for source in state["sources"]
        ]
        for key, (name, meaning) in _SOURCE_COUNTERS.items():
            counter = CounterMetricFamily(f"{PREFIX}_{name}", meaning, labels=["source"])
            for source in sources:
                if key in source:
                    counter.add_metric([source["name"]], source[key])
            yield counter
        for key, (name, meaning) in _SOURCE_GAUGES.items():
            gauge = GaugeMetricFamily(f"{PREFIX}_{name}", meaning, labels=["source"])
            for source in sources:
                if key in source:
                    gauge.add_metric([source["name"]], source[key])
            yield gauge
        alerts = GaugeMetricFamily(
            f"{PREFIX}_unknown_emitter",
            "1 for each of the latest alerting groups",
            labels=["group", "modulation", "symbol_rate_hz"],
        )
        for alert in state["alerts"][-MAX_GROUP_SERIES:]:
            alerts.add_metric([str(alert.id), alert.modulation, f"{alert.symbol_rate_hz or 0:.0f}"], 1)
        yield alerts
