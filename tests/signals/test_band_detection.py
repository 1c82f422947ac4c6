import csv
from itertools import islice

import numpy as np
import pytest
from helpers import sensors, shared
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import Scene, busy, fm, fsk, offset_hz, qpsk, transmissions
from scipy.signal import firwin, lfilter, resample, resample_poly

from emitterwatch.signals.detection.band_detector import BandDetector
from emitterwatch.signals.detection.baseband import down_convert
from emitterwatch.signals.detection.burst import OVERLAP
from emitterwatch.signals.errors import InputError
from emitterwatch.signals.formats.files import open_file
from emitterwatch.signals.formats.names import Hints
from emitterwatch.signals.simulator.busy_band import CHUNK, NEIGHBOURS, RATE_HZ, busy_band
from emitterwatch.signals.simulator.presets import PRESETS, Simulator
from emitterwatch.signals.simulator.propagation import complex_noise
from emitterwatch.signals.simulator.scene import stream
from emitterwatch.signals.tuner import Band

RATE = 250e3
STARTS = [30_000, 120_000, 230_000, 340_000]


def detect(samples, rate_hz=RATE, edges=(), **options):
    detector = BandDetector(Band(rate_hz, 433.92e6), **options)
    chunks = np.split(samples.astype(np.complex64), edges)
    return [burst for chunk in chunks for burst in detector.push(chunk)] + detector.finish()


def detect_file(path):
    (capture,) = open_file(path, Hints()).captures
    return detect(capture.read(0, len(capture)), capture.band.rate_hz, quantum=capture.format.quantum)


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


def impulses(samples):
    for start in range(10_000, len(samples), 23_456):
        samples[start : start + 1 + start % 40] *= 50
    return samples


RECEIVERS = {
    "plain": lambda x: x,
    "dc": lambda x: x + 0.3 - 0.2j,
    "dc step": lambda x: x + 0.02 * gain(20),
    "tone": lambda x: x + 0.3 * tone(len(x), 0.2234),
    "tone beside the packets": lambda x: x + 0.3 * tone(len(x), 0.1234),
    "weak tone": lambda x: x + 0.02 * tone(len(x), -0.31),
    "tone that comes on": lambda x: x + 0.1 * tone(len(x), -0.31) * (np.arange(len(x)) > 70_000),
    "impulses": impulses,
    "gain up": lambda x: x * gain(20),
    "gain up a little": lambda x: x * gain(5),
    "gain down": lambda x: x * gain(-20),
    "dc and gain": lambda x: (x + 0.2) * gain(12),
    "tiny": lambda x: x * 1e-6,
    "huge": lambda x: x * 1e9,
}


@pytest.mark.parametrize("receiver", RECEIVERS)
def test_finds_packets_and_nothing_else(receiver):
    bursts = detect(RECEIVERS[receiver](with_packets(noise())))
    assert [burst.start for burst in bursts] == pytest.approx(STARTS, abs=3)
    assert [burst.length for burst in bursts] == pytest.approx([2000] * 4, abs=5)
    assert [burst.snr_db for burst in bursts] == pytest.approx([20] * 4, abs=1.5)
    assert not any(burst.flaw for burst in bursts)
    assert detect(RECEIVERS[receiver](noise())) == []


@pytest.mark.parametrize("width", [0.1, 0.3, 0.8])
def test_nothing_in_filtered_noise(width):
    assert detect(lfilter(firwin(101, width), 1, noise(1_000_000))[200:]) == []


def test_silence_and_near_silence():
    assert detect(np.zeros(100_000)) == []
    assert detect((noise() + 0.1) * (abs(np.arange(400_000) - 200_000) > 30_000)) == []
    assert [burst.start for burst in detect(with_packets(np.zeros(400_000, complex)))] == pytest.approx(STARTS, abs=3)
    rounded = np.round(with_packets(noise() / 10) * 128) / 128
    assert [burst.start for burst in detect(rounded, quantum=1 / 128)] == pytest.approx(STARTS, abs=3)
    late = np.concatenate([np.zeros(20_000), with_packets(noise())[20_000:]])
    assert [burst.start for burst in detect(late)] == pytest.approx(STARTS, abs=3)


@pytest.mark.parametrize("count", [0, 1, 31, 64, 700, 2047, 2048, 8192, 8193])
def test_very_short_streams(count):
    assert detect(noise(count)) == []


@pytest.mark.parametrize(("before", "length", "after"), [(0, 20_000, 5000), (200, 20_000, 200), (100, 1600, 100)])
def test_a_stream_that_is_almost_all_burst(before, length, after):
    (burst,) = detect(noise(before + length + after) + np.pad(packet(length), (before, after)))
    assert (burst.start, burst.length) == pytest.approx((before, length), abs=5)


def test_samples_that_are_not_numbers_are_refused():
    with pytest.raises(InputError, match="NaN"):
        detect(np.append(noise(), np.nan))
    with pytest.raises(InputError, match="absurdly"):
        detect(np.full(10, 1e30))


@pytest.mark.parametrize("rate_hz", [48e3, 250e3, 1e6, 2.4e6, 10e6])
def test_a_burst_measures_the_same_at_any_rate(rate_hz):
    scale = min(rate_hz / RATE, 1)
    scene = Scene(rate_hz, 0.2)
    scene.add(fsk(scene, 0.03, 10e3 * scale, 25e3 * scale), 0.2 * rate_hz, 20, 0.1)
    (burst,) = detect(scene.samples, rate_hz)
    assert (burst.start, burst.length) == pytest.approx((0.1 * rate_hz, 0.03 * rate_hz), abs=3 * max(rate_hz / RATE, 1))
    assert offset_hz(burst) == pytest.approx(0.2 * rate_hz, abs=1e3)
    assert burst.snr_db == pytest.approx(20 - 10 * np.log10(scale), abs=1)
    assert burst.bandwidth_hz == pytest.approx(65e3 * scale, rel=0.2)
    assert burst.band.centre_hz == 433.92e6 + burst.shift_hz
    assert burst.extent / burst.band.rate_hz == pytest.approx(0.03, rel=0.01)
    assert min(burst.lead, len(burst.samples) - burst.lead - burst.extent) >= 128
    assert np.abs(burst.body).mean() > 5 * np.abs(burst.samples[: burst.lead - 10]).mean()


def test_a_rate_at_which_a_pause_would_outlast_the_memory():
    samples = noise(1 << 21)
    samples[1_200_000:1_900_000] += 0.05 * (tone(700_000, 0.1) + tone(700_000, 0.10003) / 3 + tone(700_000, 0.3) / 9)
    assert detect(samples, 5e9)[0].start == pytest.approx(1_200_000, abs=30_000)


def test_the_least_rate_changes_only_the_baseband():
    scene = Scene(10e6, 0.3)
    scene.add(fsk(scene, 0.2), 3e6, 15, 0.05)
    (narrow,), (wide,), (whole,) = (detect(scene.samples, 10e6, least_rate_hz=least) for least in (250e3, 2e6, 10e6))
    assert (
        len({(burst.start, burst.length, burst.snr_db, round(offset_hz(burst))) for burst in (narrow, wide, whole)})
        == 1
    )
    assert narrow.band.rate_hz < 700e3 and 2e6 < wide.band.rate_hz < 5e6 and whole.shift_hz == 0
    assert np.abs(whole.body - scene.samples[whole.start :][: whole.length]).max() < 1e-4


@pytest.mark.parametrize("divisor", [2, 7, 53])
def test_the_down_converter_is_flat_and_keeps_aliases_out(divisor):
    def through(frequency):  # in cycles per output sample
        return down_convert(tone(200 * divisor, 0.1 + frequency / divisor), 0.1, divisor)[10:-10]

    for frequency in (-0.33, 0, 0.2):
        assert through(frequency) == pytest.approx(tone(200, frequency)[10:-10], abs=0.002)
    assert max(np.abs(through(frequency)).max() for frequency in (-0.67, 0.7, 0.95)) < 0.0011


@pytest.mark.parametrize("count", [0, 1, 1000])
def test_a_plain_shift(count):
    assert down_convert(tone(count, 0.123), 0.123, 1) == pytest.approx(np.ones(count), abs=1e-5)


@pytest.mark.parametrize("waveform", [fm, qpsk])
def test_an_always_on_signal_is_one_entry_and_hides_nothing(waveform):
    scene = Scene(1e6, 5.2)
    scene.add(waveform(scene), -200e3, 30)
    for at_s in (0.5, 4.8):
        scene.add(fsk(scene, 0.01), 0, 5, at_s)
    first, lasting, second = detect(scene.samples, 1e6)
    assert (first.start, second.start) == pytest.approx((0.5e6, 4.8e6), abs=100)
    assert lasting.lasting and lasting.length == pytest.approx(2e6, rel=0.02) and lasting.samples.nbytes < 500_000
    assert offset_hz(lasting) == pytest.approx(-200e3, abs=5e3)


def test_a_long_packet_is_not_taken_for_a_gain_change():
    assert [burst.length for burst in detect(with_packets(noise(), 56_000))] == pytest.approx([56_000] * 4, abs=5)


@pytest.mark.parametrize("seconds", [0.002, 0.1])
def test_a_packet_as_wide_as_the_band(seconds):
    scene = Scene(1e6, 0.3)
    scene.add(qpsk(scene, 1e6 / 2, seconds * 2)[::2], 0, 25, 0.1)
    (burst,) = detect(scene.samples, 1e6)
    assert (burst.start, burst.length) == pytest.approx((1e5, seconds * 1e6), abs=5)


def test_a_chirp_is_one_burst():
    scene = Scene(1e6, 0.2)
    sweep_hz = 125e3 * (np.arange(50_000) % 4096 / 4096 - 0.5)
    scene.add(np.exp(2j * np.pi * sweep_hz.cumsum() / 1e6), 200e3, 15, 0.1)
    (burst,) = detect(scene.samples, 1e6)
    assert (burst.start, burst.length, offset_hz(burst) / 100) == pytest.approx((1e5, 5e4, 2e3), abs=50)


@pytest.mark.parametrize(("baud", "seconds", "gap_s"), [(20e3, 0.005, 0.001), (1e6, 2e-4, 1.5e-4), (1e6, 2e-4, 6e-6)])
def test_packets_stay_apart(baud, seconds, gap_s):
    scene = Scene(10e6, 0.12)
    starts = 0.05 + (seconds + gap_s) * np.arange(8)
    for at_s in starts:
        scene.add(fsk(scene, seconds, baud, baud / 2), 2e6, 30, at_s)
    assert [burst.start / 10e6 for burst in detect(scene.samples, 10e6)] == pytest.approx(starts, abs=0.2 / baud + 1e-6)


def test_brief_fsk_packets_keep_their_tones_together():
    scene, starts = Scene(RATE, 6.1), 0.05 + 0.0401 * np.arange(150)
    for at_s in starts:
        scene.add(fsk(scene, 0.002), 20e3, 20, at_s)
    assert [burst.start / RATE for burst in detect(scene.samples)] == pytest.approx(starts, abs=1e-4)


def test_packets_that_touch_on_different_channels_stay_apart():
    scene = Scene(1e6, 0.2)
    for at_s, channel_hz in ((0.1, 0), (0.12, 120e3)):
        scene.add(fsk(scene, 0.02, 10e3, 15e3), channel_hz, 20, at_s)
    assert [burst.start for burst in detect(scene.samples, 1e6)] == pytest.approx([100_000, 120_000], abs=20)


def test_a_very_strong_burst_is_not_split_by_its_leakage():
    scene = Scene(2.4e6, 0.3)
    scene.add(np.resize([1, 0, 0], 200).repeat(1200), 300e3, 50, 0.05)
    scene.add(fsk(scene, 0.02), -500e3, 50, 0.2)
    assert [burst.start for burst in detect(scene.samples, 2.4e6)] == pytest.approx([120_000, 480_000], abs=10)


@pytest.mark.parametrize(("frequency", "flaws"), [(0.01, [OVERLAP, None, None, None]), (0.3, [None] * 5)])
def test_overlapping_packets_are_flagged_only_on_one_channel(frequency, flaws):
    samples = with_packets(noise(), 4000)
    samples[32_000:36_000] += packet(4000) * tone(4000, frequency)
    assert [burst.flaw for burst in detect(samples)] == flaws


def test_colliding_trains_are_separated_by_carrier():
    first, second = sensors([0]), sensors([1], seed=3)
    bursts = detect(first + np.roll(second, 6100) * tone(len(first), 0.2))
    assert [burst.carrier for burst in bursts] == pytest.approx([0, 0.2], abs=0.06)


def test_real_trains_that_start_together_are_both_found():
    scene = Scene(2.4e6, 0.8)
    for sensor, channel_hz, snr_db in (("sensor-140", 600e3, 8), ("sensor-197", 700e3, 14)):
        source = transmissions(shared(f"data/sl109h/{sensor}"))[0]
        scene.lay(source, 0.2, channel_hz - source.carrier_hz, snr_db)
    found, left = scene.match(detect(scene.samples, 2.4e6))
    assert all(found) and not left


def test_every_transmission_of_the_busy_band_is_one_burst():
    detector, seconds = BandDetector(Band(RATE_HZ)), 7.1
    chunks = islice(busy_band(Simulator(PRESETS["ook"]), lambda turn: turn % 5, 0.2, 1), int(seconds * RATE_HZ / CHUNK))
    bursts = [burst for chunk in chunks for burst in detector.push(chunk)]
    expected = [0] * int(seconds / 0.2)
    for each in NEIGHBOURS:
        expected += [each.offset_hz] * (1 if each.seconds == each.every_s else int(seconds / each.every_s))
    assert sorted(map(offset_hz, bursts)) == pytest.approx(sorted(expected), abs=20e3)


@pytest.mark.parametrize(("carrier_s", "pulse"), [(0.2, [0, 1, 1]), (4.5, [0, 1, 1]), (0.2, [0, 0, 0, 0, 0, 1])])
def test_data_after_a_long_carrier_is_found(carrier_s, pulse):
    scene = Scene(RATE, carrier_s + 0.4)
    scene.add(np.append(np.ones(int(carrier_s * RATE)), np.resize(pulse, 60).repeat(200)), 50e3, 25, 0.1)
    (burst,) = detect(scene.samples)
    assert (burst.start + burst.length) / RATE == pytest.approx(0.1 + carrier_s + 0.048, abs=0.001)


def test_an_overdriven_receiver_gives_one_burst_for_each_train():
    starts = [burst.start for burst in detect_file(shared("data/modulation/ook/overdriven_1000k.cs8"))]
    assert starts == pytest.approx([26_731, 90_475, 154_217, 217_956, 281_695], abs=100)


@pytest.mark.parametrize("factor", [2, 4, 10])
def test_a_resampled_capture_with_no_floor_outside_its_band(factor):
    samples = sensors([0, 4, 1, 2])
    expected = [(burst.start, round(burst.snr_db)) for burst in detect(samples)]
    for wider in (resample_poly(samples, factor, 1), resample(samples, factor * len(samples))):
        found = [(burst.start / factor, burst.snr_db) for burst in detect(wider, factor * RATE)]
        assert np.array(found) == pytest.approx(np.array(expected), abs=3)


def test_a_sensor_that_keeps_sending_is_passed_on_unchanged():
    samples = sensors([0] * 40, seed=1)
    bursts = detect(samples)
    assert len(bursts) == 40
    for burst in bursts:
        assert np.abs(burst.body - samples[burst.start :][: burst.length]).max() < 0.005


@pytest.mark.parametrize(("preset", "period", "length"), [("wifi", 2500, 600), ("adsb", 16_000, 3840)])
def test_simulated_wide_packets(preset, period, length):
    simulator = Simulator(PRESETS[preset])
    samples = np.concatenate(list(stream(simulator, lambda turn: turn % 3, period, 0, 150)))
    bursts = detect(samples, simulator.preset.rate_hz)
    starts = period * np.arange(1, 151) - simulator.preset.length + simulator.preset.lead
    assert [burst.start for burst in bursts] == pytest.approx(starts, abs=4)
    assert [burst.length for burst in bursts] == pytest.approx([length] * 150, abs=25)


@pytest.fixture(scope="module")
def mixed():
    scene = Scene(1e6, 0.9)
    scene.add(fm(scene), -300e3, 25)
    scene.add(np.resize([1, 0, 0], 1400).repeat(500), 100e3, 15, 0.05)
    scene.add(fsk(scene, 0.02), 300e3, 10, 0.2)
    scene.add(qpsk(scene, 500e3, 0.001), 0, 40, 0.8)
    return scene.samples + 0.01


@settings(max_examples=12)
@given(st.lists(st.integers(1, 200_000), min_size=1, max_size=6).filter(lambda sizes: sum(sizes) > 2000))
def test_chunking_changes_nothing(mixed, sizes):
    def bursts(edges):
        found = detect(mixed, 1e6, edges)
        return [(burst.start, burst.length, burst.snr_db, burst.carrier, burst.samples.tobytes()) for burst in found]

    assert len(whole := bursts([])) == 4
    assert [start + length for start, length, *_ in whole] == sorted(start + length for start, length, *_ in whole)
    assert bursts(np.resize(sizes, len(mixed) * len(sizes) // sum(sizes)).cumsum()) == whole


def test_a_burst_is_reported_soon_after_it_ends():
    samples, detector = with_packets(noise()).astype(np.complex64), BandDetector(Band(RATE))
    delays = [
        stop - burst.start - burst.length
        for stop in range(500, len(samples), 500)
        for burst in detector.push(samples[stop - 500 : stop])
    ]
    assert len(delays) == 4 and max(delays) < 0.06 * RATE


def test_every_real_ism_packet_is_found():
    with shared("data/ism/packets.csv").open() as file:
        packets = list(csv.DictReader(file))
    for name in {row["file"] for row in packets}:
        # Two captures also hold a faint transmitter that rtl_433 does not decode.
        bursts = [burst for burst in detect_file(shared(f"data/ism/{name}")) if burst.snr_db > 3]
        expected = [float(row["packet_start_s"]) for row in packets if row["file"] == name]
        assert [burst.start / RATE for burst in bursts] == pytest.approx(expected, abs=0.001), name


def test_real_sensors_give_one_burst_for_each_transmission():
    # Three collisions, and one capture with another device at the edge of the band.
    two = ("g1461425219", "g1461436570", "g1461447923", "g1461428968")
    for path in shared("data/sl109h").glob("*/*.cu8"):
        assert len(detect_file(path)) == 1 + path.name.startswith(two), path


def test_every_real_wideband_packet_is_found():
    with shared("data/wideband/packets.csv").open() as file:
        rows = list(csv.DictReader(file))
    for name in {row["file"] for row in rows}:
        bursts, last_stop = detect_file(shared(f"data/wideband/{name}")), -1000
        for start, stop, carrier_hz in (map(int, list(row.values())[1:]) for row in rows if row["file"] == name):
            if "dot11" in name:
                assert start - last_stop < 100 or any(abs(burst.start - start) < 20 for burst in bursts), (name, start)
            else:
                (burst,) = (
                    burst
                    for burst in bursts
                    if abs(offset_hz(burst) - carrier_hz) < 50e3 and start < burst.start + burst.length / 2 < stop
                )
                assert burst.length == pytest.approx(stop - start, rel=0.2)
            last_stop = stop
        assert "wmbus" not in name or len(bursts) <= 3


@pytest.mark.parametrize("rate_hz", [250e3, 2.4e6])
def test_real_packets_under_the_noise(rate_hz):
    missed = extra = 0
    for seed, source in enumerate(transmissions(shared("data/ism"))):
        scene = Scene(rate_hz, source.seconds + 0.1, seed)
        scene.lay(source, 0.06, 0.3 * (rate_hz - RATE), -3)
        (found,), left = scene.match(detect(scene.samples, rate_hz))
        missed, extra = missed + (found is None), extra + len(left)
    assert missed <= 1 and extra <= 1


def test_six_real_transmitters_at_once_beside_fm():
    scene = busy(transmissions(shared("data/ism")), 2.4e6, 1.5, [-900e3, -600e3, -300e3, 300e3, 600e3, 900e3])
    scene.add(fm(scene), 0, 30)
    found, left = scene.match(detect(scene.samples, 2.4e6))
    assert len(found) > 30 and found.count(None) <= 0.05 * len(found) and len(left) - 1 < 0.1 * len(found)


def test_a_sensor_that_sends_with_hardly_a_pause_is_not_learnt_as_noise():
    source, scene = transmissions(shared("data/sl109h/sensor-140"))[0], Scene(250e3, 18.4)
    for turn in range(30):
        scene.lay(source, 0.25 + 0.6 * turn, 0, 9)
    assert all(scene.match(detect(scene.samples, 250e3))[0])
