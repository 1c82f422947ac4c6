import csv

import numpy as np
import pytest
from helpers import sensors, shared
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import firwin, lfilter

from emitterwatch.signals.detection.burst import OVERLAP
from emitterwatch.signals.detection.detector import Spacing
from emitterwatch.signals.detection.spacing import train_spacing
from emitterwatch.signals.finding import find_bursts
from emitterwatch.signals.formats.files import open_file, read_bytes
from emitterwatch.signals.formats.names import Hints
from emitterwatch.signals.frontend import Frontend
from emitterwatch.signals.simulator.propagation import complex_noise
from emitterwatch.signals.tuner import Band

RATE = 250e3
STARTS = [30_000, 120_000, 230_000, 340_000]


def found_in(content):
    return [burst for part in find_bursts(content) for burst in part]


def detect(samples):
    return found_in(read_bytes("", samples.astype(np.complex64).view(np.uint8), Hints("cf32", RATE), {}.get))


def noise(count=400_000, seed=0):
    return 0.02 * complex_noise(np.random.default_rng(seed), (count,))


def tone(count, frequency):
    return np.exp(2j * np.pi * frequency * np.arange(count))


def packet(length, seed=0):
    """Frequency-shift keying at 20 dB."""
    symbols = np.random.default_rng(seed).choice([-0.3, 0.3], length // 8).repeat(8)
    return 0.2 * np.exp(1j * symbols.cumsum())


def with_packets(samples, length=2000):
    for start in STARTS:
        samples[start : start + length] += packet(length, start)
    return samples


def gain(step_db, at=170_001):
    return np.where(np.arange(400_000) < at, 1, 10 ** (step_db / 20))


SCENES = {
    "plain": lambda x: x,
    "dc": lambda x: x + 0.3 - 0.2j,
    "tone": lambda x: x + 0.3 * tone(len(x), 0.1234),
    "weak tone": lambda x: x + 0.02 * tone(len(x), -0.31),
    "gain up": lambda x: x * gain(20),
    "gain up a little": lambda x: x * gain(5),
    "gain down": lambda x: x * gain(-20),
    "dc and gain": lambda x: (x + 0.2) * gain(12),
    "tiny": lambda x: x * 1e-6,
}


@pytest.mark.parametrize("scene", SCENES)
def test_finds_packets_and_nothing_else(scene):
    bursts = detect(SCENES[scene](with_packets(noise())))
    assert [burst.start for burst in bursts] == pytest.approx(STARTS, abs=3)
    assert [burst.length for burst in bursts] == pytest.approx([2000] * 4, abs=5)
    assert [burst.snr_db for burst in bursts] == pytest.approx([20] * 4, abs=1.5)
    assert detect(SCENES[scene](noise())) == []


@pytest.mark.parametrize("width", [0.1, 0.3, 0.8])
def test_nothing_in_filtered_noise(width):
    assert detect(lfilter(firwin(101, width), 1, noise(2_000_000))[200:]) == []


def test_a_long_packet_is_not_taken_for_a_gain_change():
    assert [burst.length for burst in detect(with_packets(noise(), 56_000))] == pytest.approx([56_000] * 4, abs=5)


def test_an_always_on_signal_gives_periodic_bursts():
    bursts = detect(noise(1_600_000) + packet(1_600_000))
    assert [round(burst.length / RATE, 1) for burst in bursts] == [2.0, 2.0, 2.0, 0.4]


def test_a_sensor_that_keeps_sending_is_not_cancelled_as_a_tone():
    samples = sensors([0] * 40, seed=1)
    bursts = detect(samples)
    assert len(bursts) == 40
    for burst in bursts:
        assert burst.samples[burst.lead :][:9000] == pytest.approx(samples[burst.start :][:9000], abs=0.005)


def test_overlapping_packets_are_flagged():
    samples = with_packets(noise(), 4000)
    samples[32_000:36_000] += packet(4000) * tone(4000, 0.2)
    assert [burst.flaw for burst in detect(samples)] == [OVERLAP, None, None, None]


def test_colliding_trains_are_separated_by_carrier():
    first, second = sensors([0]), sensors([1], seed=3)
    bursts = detect(first + np.roll(second, 6100) * tone(len(first), 0.2))
    assert [burst.carrier for burst in bursts] == pytest.approx([0, 0.2], abs=0.06)


@settings(max_examples=25)
@given(st.lists(st.integers(1, 40_000), min_size=1, max_size=6).filter(lambda sizes: sum(sizes) > 500), st.booleans())
def test_chunking_changes_nothing(sizes, resampled):
    samples = sensors([0, 1, 2])
    samples = (samples + 0.1 + 0.05 * tone(len(samples), 0.3)).astype(np.complex64)
    wanted = Band(200e3, 433.93e6) if resampled else Band()

    def bursts(edges):
        frontend = Frontend(train_spacing(RATE), Band(RATE, 433.92e6), wanted)
        found = [burst for chunk in np.split(samples, edges) for burst in frontend.push(chunk)] + frontend.finish()
        return [(burst.start, burst.length, burst.snr_db, burst.samples.tobytes()) for burst in found]

    edges = np.resize(sizes, len(samples) * len(sizes) // sum(sizes)).cumsum()
    assert len(whole := bursts([])) == 3
    assert bursts(edges) == whole


@pytest.mark.parametrize("count", [1, 31, 4095, 4096, 4097])
def test_very_short_streams(count):
    frontend = Frontend(Spacing(), Band(RATE), Band())
    assert frontend.push(noise(count)) + frontend.finish() == []


def test_every_real_ism_packet_is_found():
    with shared("data/ism/packets.csv").open() as file:
        packets = list(csv.DictReader(file))
    for name in {row["file"] for row in packets}:
        content = open_file(shared(f"data/ism/{name}"), Hints())
        bursts = found_in(content)
        expected = [float(row["packet_start_s"]) for row in packets if row["file"] == name]
        assert [burst.start / RATE for burst in bursts] == pytest.approx(expected, abs=0.001), name
        for burst in bursts:  # it ends with the signal: strong just before its end, and only noise after
            around = np.abs(
                content.captures[0].read(burst.start + burst.length - 25, burst.start + burst.length + 3000)
            )
            assert around[:25].mean() > 1.5 * np.convolve(around[50:], np.ones(25) / 25, "valid").max(), name
        assert detect(content.captures[0].read(0, bursts[0].start - 500)) == [], name


def test_real_sensors_give_one_burst_for_each_transmission():
    # Three collisions, and one capture with another device at the edge of the band.
    two = ("g1461425219", "g1461436570", "g1461447923", "g1461428968")
    for path in shared("data/sl109h").glob("*/*.cu8"):
        assert len(found_in(open_file(path, Hints()))) == 1 + path.name.startswith(two), path
