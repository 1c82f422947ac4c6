import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emitterwatch.models.batch import MAX_KEPT, Batch
from emitterwatch.models.tracking.outlines import alike, outlines
from emitterwatch.service.cluster.backlog import Backlog
from emitterwatch.service.cluster.deduplication import Deduplicator, Envelope
from emitterwatch.service.cluster.messages import Bursts, fitting, pack, unpack_bursts
from emitterwatch.service.store.database import Store
from emitterwatch.signals.detection.burst import Burst
from emitterwatch.signals.profile import MAX_WINDOWED_SAMPLES, Windows
from emitterwatch.signals.simulator.modulations import modulated
from emitterwatch.signals.simulator.propagation import complex_noise
from emitterwatch.signals.tuner import Band


def burst(samples, start=0):
    return Burst(start, len(samples), samples, Band(250e3, 433.92e6), 0, len(samples))


def test_each_message_is_new_exactly_once(tmp_path):
    store, runs = Store(tmp_path), iter(range(10**6))

    @given(st.lists(st.integers(0, 15)))
    def check(deliveries):
        run, seen = str(next(runs)), set()
        for number in deliveries:
            receipts = Deduplicator(store)
            assert receipts.is_new(Envelope("roof", run, 3 * number), 3) == (number not in seen)
            assert not receipts.is_new(Envelope("roof", run, 3 * number), 3)
            with store.transaction():
                receipts.save()
            seen.add(number)

    check()


@given(st.lists(st.tuples(st.sampled_from([16, 5000, MAX_KEPT]), st.booleans()), min_size=1, max_size=12))
def test_messages_fit_the_broker_and_keep_every_burst(bursts):
    counts = np.array([MAX_WINDOWED_SAMPLES // 100 if many else 1 for _, many in bursts])
    windows = Windows(np.zeros((counts.sum(), 100), "c8"), counts, [None] * len(bursts))
    sent = [burst(np.full(size, 1j * start, "c8"), start) for start, (size, _) in enumerate(bursts)]
    bodies = [pack(Bursts(Envelope("roof", "run", 0), piece)) for piece in fitting(Batch(sent, windows, "m"))]
    assert max(map(len, bodies)) < 1 << 20
    received = [each for body in bodies for each in unpack_bursts(body).batch.bursts]
    assert [(each.start, each.band, each.samples.tobytes()) for each in received] == [
        (each.start, each.band, each.samples.tobytes()) for each in sent
    ]


@pytest.mark.parametrize("name", ["gfsk", "ook", "qpsk"])
def test_outlines_match_across_receivers_but_not_across_payloads(name):
    rng = np.random.default_rng(0)
    packets = [modulated(name, rng, 2000, 8) for _ in range(100)]

    def heard(gain, carrier, snr_db, late):
        turn, noise = np.exp(2j * np.pi * carrier * np.arange(2000)), 10 ** (-snr_db / 20)
        copies = [(gain * (own * turn + noise * complex_noise(rng, (2000,))))[late:].astype("c8") for own in packets]
        return outlines(list(map(burst, copies)), Band(250e3), [snr_db] * len(copies))

    matches = alike(heard(1, 0.01, 25, 0), heard(0.01j, -0.05, 15, 2))
    assert matches.diagonal().mean() >= 0.98
    assert matches[~np.eye(100, dtype=bool)].mean() < 0.1


def test_a_full_backlog_sheds_the_oldest_but_not_what_is_being_sent(tmp_path):
    backlog = Backlog(tmp_path, 4 * 4096)
    backlog.put(b"0", "roof", 1)
    backlog.next_to_send(1)
    shed = [entry.bursts for number in range(1, 8) for entry in backlog.put(b"%d" % number, "roof", 10 * number)]
    assert shed == [10, 20, 30, 40]
    del backlog
    assert [entry.read() for entry in Backlog(tmp_path, 4 * 4096).next_to_send(1 << 20)] == [b"0", b"5", b"6", b"7"]
