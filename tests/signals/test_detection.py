"""What lies between the detector and a bundle: the watch, basebands, channels and the dominant transmitter."""

import json

import numpy as np
import pytest
from helpers import sensors
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import Scene, fsk

from emitterwatch.signals.channel import bandwidth_of, filtered
from emitterwatch.signals.detection.burst import Burst
from emitterwatch.signals.dominance import dominant
from emitterwatch.signals.errors import InputError
from emitterwatch.signals.formats.files import open_file
from emitterwatch.signals.formats.names import Hints
from emitterwatch.signals.formats.sigmf_writer import annotation, capture, metadata, sigmf_archive
from emitterwatch.signals.frontend import Frontend, Watch, scan
from emitterwatch.signals.pulses import stacked
from emitterwatch.signals.simulator.propagation import complex_noise
from emitterwatch.signals.tuner import Band

WIDE = Band(2.4e6, 433.92e6)
OFFSETS_HZ = [-700e3, 50e3, 900e3]


def found(samples, band, watch=None, edges=(), first_sample=0):
    frontend = Frontend(watch or Watch(), band, first_sample)
    return [burst for chunk in np.split(samples, edges) for burst in frontend.push(chunk)] + frontend.finish()


def tone(count, frequency):
    return np.exp(2j * np.pi * frequency * np.arange(count)).astype(np.complex64)


@pytest.fixture(scope="module")
def three_packets():
    scene = Scene(WIDE.rate_hz, 0.25)
    for index, offset_hz in enumerate(OFFSETS_HZ):
        scene.add(fsk(scene, 0.01, deviation_hz=15e3), offset_hz, 20, 0.05 * (index + 1))
    return scene.samples


@settings(max_examples=5)
@given(st.lists(st.integers(1, 96_000), max_size=6))
def test_positions_count_from_the_first_sample_whatever_the_chunks(edges):
    bursts = found(sensors([0, 1, 2]), Band(250e3), edges=sorted(edges), first_sample=1000)
    assert [burst.start for burst in bursts] == pytest.approx([12_584, 44_584, 76_584], abs=2)


@pytest.mark.parametrize(
    ("band", "limits", "kept"),
    [
        (WIDE, "433.9M:435M", OFFSETS_HZ[1:]),
        (WIDE, " 433MHz : 433.5e6", OFFSETS_HZ[:1]),
        (Band(2.4e6), "-1M:100k", OFFSETS_HZ[:2]),
    ],
)
def test_limits_are_frequencies_or_else_offsets(three_packets, band, limits, kept):
    bursts = found(three_packets, band, Watch(limits_hz=Watch.parse_limits(limits)))
    assert [burst.offset_hz for burst in bursts] == pytest.approx(kept, abs=3e3)


@pytest.mark.parametrize(
    ("limits", "cause"),
    [("433M", "cannot read"), ("a:b", "cannot read"), ("434M:433M", "must rise"), ("868M:869M", "outside")],
)
def test_bad_limits_are_refused(limits, cause):
    with pytest.raises(InputError, match=cause):
        Watch(limits_hz=Watch.parse_limits(limits)).check(WIDE)


def test_a_stream_far_from_the_bundle_is_watched_only_when_asked_for():
    with pytest.raises(InputError, match="--band"):
        Watch(WIDE).check(Band(1e6, 868e6))
    assert Watch(WIDE, limits_hz=(867e6, 869e6)).check(Band(None, 868e6)) == Band(2.4e6, 868e6)


def test_saved_bursts_keep_their_place_in_the_band(three_packets, tmp_path):
    bursts = found(three_packets, WIDE)
    positions = np.cumsum([0, *(len(burst.samples) for burst in bursts[:-1])]).tolist()
    meta = metadata(bursts[0].band.rate_hz, [*map(capture, bursts, positions)], [*map(annotation, bursts, positions)])
    (tmp_path / "x.sigmf-meta").write_bytes(meta)
    np.concatenate([burst.samples for burst in bursts]).tofile(tmp_path / "x.sigmf-data")
    assert len({entry["core:frequency"] for entry in json.loads(meta)["captures"]}) == 3
    content = open_file(tmp_path / "x.sigmf-meta", Hints())
    assert {saved.received for saved in content.captures} == {WIDE}

    (tmp_path / "y.sigmf").write_bytes(sigmf_archive("y", [bursts[0].at_rate(250e3), *bursts[1:]]))
    for recording in (content, open_file(tmp_path / "y.sigmf", Hints())):
        for (again,), burst in zip(scan(recording, Watch()), bursts, strict=True):
            assert (again.frequency_hz, again.offset_hz, again.bandwidth_hz, again.extent) == pytest.approx(
                (burst.frequency_hz, burst.offset_hz, burst.bandwidth_hz, burst.extent), abs=2
            )


def test_a_bandwidth_that_was_not_saved_is_measured_again(three_packets):
    for burst in found(three_packets, WIDE):
        measured_hz, burst.bandwidth_hz = burst.bandwidth_hz, np.nan
        assert bandwidth_of(burst) == pytest.approx(measured_hz, rel=0.2)


@pytest.mark.parametrize(
    ("frequency", "low_db", "high_db"), [(0.02, -0.1, 0.1), (-0.055, -0.1, 0.1), (0.15, -200, -48)]
)
def test_the_channel_filter_is_flat_and_stops_a_neighbour(frequency, low_db, high_db):
    burst = Burst(0, 1000, tone(1000, frequency), Band(250e3), 0, 1000)
    assert low_db < 20 * np.log10(np.abs(filtered(burst, 0.2).samples[100:-100]).mean()) < high_db


def test_stacking_keeps_the_pulse_and_divides_the_noise():
    rng, pulse = np.random.default_rng(0), np.repeat([0, 1, 0], [20, 100, 20]) * tone(140, 0.01)
    pulses = pulse * np.exp(2j * np.pi * rng.random((67, 1))) + 0.5 * complex_noise(rng, (67, 140))
    stacks = stacked(pulses.astype(np.complex64), 16)
    assert (len(stacks), stacks.dtype) == (4, np.complex64)
    assert np.abs(stacks @ pulse.conj()) == pytest.approx([100] * 4, rel=0.03)
    assert np.mean(np.abs(stacks[:, :20]) ** 2) == pytest.approx(0.25 / 16, rel=0.35)


def heard(count, offset_hz, snr_db, **more):
    facts = {"extent": 1000, "bandwidth_hz": 10e3, **more}
    samples = np.zeros(0, np.complex64)
    return [Burst(0, 0, samples, Band(250e3), 0, snr_db=snr_db, carrier=0, shift_hz=offset_hz, **facts)] * count


@pytest.mark.parametrize(
    "neighbours",
    [
        heard(40, 300e3, 3),
        heard(1, -300e3, 35),
        heard(9, 45e3, 20),
        heard(3, 0, 20, bandwidth_hz=80e3),
        heard(20, 0, 2, extent=100),
        heard(1, 0, 60, lasting=True),
    ],
    ids=["many and faint", "one and loud", "close by", "another kind", "faint scraps", "always on"],
)
def test_a_drifting_and_fading_transmitter_stays_dominant(neighbours):
    wanted = heard(6, 0, 22) + heard(3, -20e3, 22) + heard(2, 0, 5)
    assert dominant(neighbours + wanted).tolist() == [False] * len(neighbours) + [True] * len(wanted)
