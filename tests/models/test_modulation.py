import io

import numpy as np
import pytest
from helpers import records, refusal, run, sensors, shared, until
from hypothesis import given, settings
from hypothesis import strategies as st

from emitterwatch.models.modulation import ModulationModel
from emitterwatch.signals.simulator.modulations import CLASSES
from emitterwatch.training.modulation.simulated import plain_burst

MODEL = ModulationModel.load()


def sent(name, count, snr_db=15, **options):
    rng = np.random.default_rng(44)
    return [plain_burst(name, rng, snr_db, **options) for _ in range(count)]


def names(bursts):
    return [result.modulation for result in MODEL.analyse([burst.samples for burst in bursts])]


@pytest.mark.parametrize("name", [*CLASSES, "noise"])
def test_the_shipped_model_knows_each_class(name):
    assert names(sent(name, 100)).count(name if name in CLASSES else "unknown") >= 90


@pytest.mark.parametrize("kind", ["tone", "swept", "pulsed"])
def test_a_jammer_does_not_hide_the_class(kind):
    assert names(sent("msk", 20, 10, jamming=kind)).count("msk") >= 17


@settings(max_examples=30)
@given(st.floats(-9, 9), st.floats(-0.5, 0.5))
def test_level_and_carrier_change_only_the_carrier(decades, shift):
    (burst,) = sent("qpsk", 1)
    (result,) = MODEL.analyse(
        [(burst.samples * 10**decades * np.exp(2j * np.pi * shift * np.arange(4096))).astype("c8")]
    )
    assert (result.modulation, result.symbol_rate) == ("qpsk", pytest.approx(1 / burst.sps, rel=0.002))
    assert (result.carrier - burst.carrier - shift + 0.5) % 1 == pytest.approx(0.5, abs=1e-4)


@given(st.integers(0, 7000), st.sampled_from([0, 1, 2, 50, 10_000]))
def test_degenerate_bursts_give_finite_results(length, spacing):
    burst = np.zeros(length, "c8")
    burst[:: spacing or 1] = bool(spacing)
    (result,) = MODEL.analyse([burst])
    numbers = [
        getattr(result, name) or 0 for name in ("carrier", "bandwidth", "symbol_rate")
    ] + result.cyclic_frequencies
    assert np.isfinite(numbers).all()


def test_the_command_and_the_route_agree(serve, tmp_path):
    bursts = [*sent("bpsk", 1), *sent("oqpsk", 1), *sent("noise", 1)]
    np.save(path := tmp_path / "rows.npy", [burst.samples for burst in bursts])
    found = records("modulation", path, "--rate", "1M", "--plot", tmp_path / "cyclic.png")
    assert [own["modulation"] for own in found] == ["bpsk", "oqpsk", "unknown"]
    assert found[0]["symbol_rate_hz"] == pytest.approx(1e6 / bursts[0].sps, rel=0.01)
    assert (tmp_path / "cyclic.png").read_bytes().startswith(b"\x89PNG")

    service = serve()
    expected = [{key: value for key, value in own.items() if key != "file"} for own in found]
    assert service.http.post("/modulation?rate=1M", content=path.read_bytes()).json()["decisions"] == expected
    service.workers("modulation")[0].kill()
    assert service.http.post("/modulation?rate=1M", content=path.read_bytes()).json()["decisions"] == expected
    np.save(body := io.BytesIO(), np.full((1, 256), np.nan, "c8"))
    assert service.http.post("/modulation", content=body.getvalue()).status_code == 400
    assert "no modulation model" in refusal("modulation", path, "--model", path)


def test_a_stranger_is_described_in_its_alert(serve):
    service = serve()
    service.classify(sensors([4] * 10), source="roof")
    (group,) = until(lambda: [own for own in service.alerting() if own["described"]])
    assert group["modulation"] == "ook"
    assert group["confidence"] > 0.5
    assert group["coding"] and group["pulse_widths_us"] and group["gap_widths_us"]
    labels = f'group="{group["id"]}",modulation="ook",symbol_rate_hz="{group["symbol_rate_hz"]:.0f}"'
    assert service.metric(f"unknown_emitter{{{labels}}}") == 1


def test_a_model_of_the_users_own_classes(tmp_path):
    for name, label in (("4fsk", "P25"), ("qam16", "16QAM"), ("lora", "LoRa")):
        (tmp_path / "data" / label).mkdir(parents=True)
        rows = [burst.samples for burst in sent(name, 50, length=2048)]
        np.save(tmp_path / "data" / label / "a.npy", rows[:40])
        np.save(tmp_path / f"{label}.npy", rows[40:])
    run("train-modulation", tmp_path / "data", "--out", tmp_path / "own.svm")
    for label, name in (("P25", "p25"), ("16QAM", "qam16"), ("LoRa", "lora")):
        found = records("modulation", tmp_path / f"{label}.npy", "--model", tmp_path / "own.svm")
        assert [own["modulation"] for own in found].count(name) >= 8


def test_real_sensors_are_what_rtl_433_says():
    lines = [line.split(",") for line in shared("data/ism/packets.csv").read_text().splitlines()]
    keyed = {line[0]: ("2fsk", "cpfsk", "gfsk", "msk") if line[2] == "FSK" else ("ook",) for line in lines}
    paths = sorted(shared("data/ism").glob("*.cu8"))
    found = [burst for burst in records("modulation", *paths) if burst["snr_db"] > 3]  # not scraps of other signals
    assert {burst["file"] for burst in found} == set(map(str, paths))
    assert [burst for burst in found if burst["modulation"] not in keyed[burst["file"].rpartition("/")[2]]] == []
