"""What comes with a class: coding and widths, LoRa's and OFDM's parameters, and the confidence."""

import subprocess

import numpy as np
import pytest
from helpers import program, records, run, shared
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import Scene, transmissions

from emitterwatch.models.modulation import ModulationModel
from emitterwatch.models.modulation_results import Modulation, consensus
from emitterwatch.training.modulation.simulated import cellular_burst, lora_burst, plain_burst, varied_burst

MODEL = ModulationModel.load()
# Of a zero and of a one: (level, units) of each run.
CODES = {
    "pwm": ([(1, 1), (0, 2)], [(1, 2), (0, 1)]),
    "ppm": ([(1, 1), (0, 4)], [(1, 1), (0, 8)]),
    "manchester": ([(0, 1), (1, 1)], [(1, 1), (0, 1)]),
    "nrz": ([(0, 1)], [(1, 1)]),
}
WIDTHS = {"pwm": ([1, 2], [1, 2]), "ppm": ([1], [4, 8]), "manchester": ([1, 2], [1, 2])}


def main_burst(found):
    return max(found, key=lambda burst: burst["length"] * 10 ** (burst["snr_db"] / 10))


@settings(max_examples=40, derandomize=True)
@given(st.sampled_from(list(CODES)), st.sampled_from(["ook", "2fsk"]), st.integers(50, 200), st.integers(0, 99))
def test_a_line_code_is_named_and_timed_after_a_long_lead_in(coding, modulation, unit, seed):
    rng = np.random.default_rng(seed)
    runs = [(1, 60), (0, 2), *(run for bit in rng.integers(0, 2, 96) for run in CODES[coding][bit]), (1, 1)]
    levels = np.repeat([level for level, _ in runs], [units * unit for _, units in runs])
    turns = np.cumsum(np.full(len(levels), 0.07) + (0.2 * (levels - 0.5) if modulation == "2fsk" else 0))
    signal = np.exp(2j * np.pi * turns) * (levels if modulation == "ook" else 1)
    samples = (signal + rng.normal(0, 0.1, 2 * len(levels)).view(complex)).view(float).clip(-0.7, 0.7).view(complex)
    (result,) = MODEL.analyse([samples.astype("c8")])
    assert (result.modulation, result.coding) == (modulation, coding)
    assert result.symbol_rate == pytest.approx(1 / unit, rel=0.06)
    assert result.carrier == pytest.approx(0.07, abs=0.03)
    if coding in WIDTHS:
        assert [result.pulse_widths, result.gap_widths] == [
            pytest.approx(unit * np.array(widths), rel=0.06) for widths in WIDTHS[coding]
        ]


@pytest.mark.parametrize(("factor", "sps"), [(7, 1), (7, 8), (9, 2), (10, 3.2), (12, 2)])
def test_loras_spreading_factor_and_bandwidth(factor, sps):
    (result,) = MODEL.analyse([lora_burst(np.random.default_rng(factor), factor, sps, 5)])
    assert (result.modulation, result.spreading_factor) == ("lora", factor)
    assert (result.bandwidth, result.symbol_rate) == pytest.approx((1 / sps, 1 / sps / 2**factor), rel=0.01)


def test_cellular_frames_have_their_subcarrier_spacing():
    rng = np.random.default_rng(3)
    frames = [cellular_burst(rng, 15) for _ in range(20)]
    found = MODEL.analyse([samples for samples, _ in frames])
    assert [result.modulation for result in found].count("ofdm") >= 19
    pairs = zip(frames, found, strict=True)
    spacings = [result.subcarrier_spacing * rate_hz for (_, rate_hz), result in pairs if result.subcarrier_spacing]
    assert len(spacings) >= 14  # nine short symbols hold too little prefix to be sure of
    assert spacings == pytest.approx([15e3] * len(spacings), rel=0.01)


def test_the_confidence_foretells_how_often_the_class_is_right():
    rng = np.random.default_rng(8)
    sent = [varied_burst(name, rng) for name in ("qpsk", "8psk", "qam16", "qam64", "gfsk", "msk") * 50]
    sent += [plain_burst(name, rng, 10, length=256) for name in ("qpsk", "8psk", "gfsk", "msk", "cpfsk") * 40]
    pairs = zip(sent, MODEL.analyse([burst.samples for burst in sent]), strict=True)
    said, right = np.array([(r.confidence, r.modulation == s.name) for s, r in pairs if r.modulation != "unknown"]).T
    for rows in (said < 0.85, said >= 0.85):
        assert rows.sum() >= 30
        assert said[rows].mean() == pytest.approx(right[rows].mean(), abs=0.15)


def test_several_bursts_vote_with_their_confidence():
    def agreed(*votes):
        results = [Modulation(name, confidence=chance) for name, chance in votes]
        typical, chance = consensus(results)
        return results[typical].modulation, chance

    faint = ("unknown", None)
    assert agreed(("ook", 0.3), ("ook", 0.4), ("ask", 0.9)) == ("ask", 0.3)
    assert agreed(("ook", 0.9), ("2fsk", 0.6), ("gfsk", 0.5)) == ("2fsk", 0.2)
    assert agreed(faint, faint, ("lora", 0.9)) == ("lora", 0.9)
    assert agreed(faint, faint, faint, faint, ("lora", 0.9)) == faint


@pytest.mark.parametrize(
    ("pattern", "modulation", "coding", "rate_hz"),
    [
        ("neighbourhood/current-cost/g001*", "2fsk", "manchester", 4000),
        ("neighbourhood/oil-3/g001*", "2fsk", "manchester", 973),
        ("neighbourhood/schrader-tpms/g001*", "ook", "manchester", 8170),
        ("ism/Hideki*", "ook", "manchester", 2048),
        ("ism/Bresser*", "ook", "pwm", 4096),
        ("ism/TFA*", "ook", "ppm", 2190),
    ],
)
def test_real_sensors_in_their_own_band_and_in_a_wide_one(pattern, modulation, coding, rate_hz, tmp_path):
    (path,) = shared("data").glob(pattern)
    source = max(transmissions(path), key=lambda transmission: transmission.length)
    scene = Scene(2.4e6, source.seconds + 0.1)
    scene.lay(source, 0.06, -700e3, 15)
    scene.samples.tofile(wide := tmp_path / "wide_2400k.cf32")
    found = records("modulation", path, wide)
    for file in (path, wide):
        burst = main_burst(burst for burst in found if burst["file"] == str(file))
        assert (burst["modulation"], burst["coding"]) == (modulation, coding)
        assert burst["symbol_rate_hz"] == pytest.approx(rate_hz, rel=0.03)


def test_real_signals_of_each_class():
    found = records("modulation", *sorted(shared("data/modulation").glob("*/*")))
    long = [burst for burst in found if burst["length"] > 1000]
    assert len(long) > 40
    assert [burst for burst in long if burst["file"].split("/")[-2] != burst["modulation"]] == []
    spacings = [burst["subcarrier_spacing_hz"] for burst in long if burst["modulation"] == "ofdm"]
    assert spacings == pytest.approx([312.5e3] * len(spacings), rel=0.01)


def test_the_widths_make_a_flex_decoder_that_reads_the_sensor():
    (path,) = shared("data/ism").glob("TFA*")
    burst = main_burst(records("modulation", path))
    short, long = burst["gap_widths_us"][:2]
    table = run("modulation", path).stdout
    assert f"ppm, pulses {burst['pulse_widths_us'][0]:.0f} us, gaps {short:.0f}/{long:.0f}" in table
    flex = f"n=sensor,m=OOK_{burst['coding'].upper()},s={short:.0f},l={long:.0f},g={1.5 * long:.0f},r={3 * long:.0f}"
    command = [program("rtl_433"), "-c", "0", "-R", "0", "-X", f"{flex},bits>=36,repeats>=3", "-F", "json", "-r", path]
    assert '"sensor"' in subprocess.run(command, capture_output=True, text=True, check=True).stdout
