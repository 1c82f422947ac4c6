import re
import shlex

import pytest
from helpers import ROOT, played, records, refusal, until
from no_model_scenes import TURN_S, air, hopper

from emitterwatch.service.settings import Settings, load_settings
from emitterwatch.service.state.coverage import Coverage
from emitterwatch.signals.tuner import Band

NAME = "air_433.92M_250k.cs16"
KNOWN = ["door", "rain", "tank"]
NAMES = {
    "door": r"433\.9(8|9)\d MHz OOK, every 0\.75 s",
    "rain": r"433\.8(5|6)\d MHz OOK, every 0\.75 s",
    "tank": r"433\.910 MHz 2FSK, every 0\.75 s",
}


@pytest.fixture
def learn(node, tmp_path):
    def start(*paths, more=()):
        sources = [part for path in paths for part in ("--source", f"file:{path}")]
        return node("serve", "--data-dir", tmp_path / "state", *sources, *more)

    return start


def names(service):
    return sorted(emitter["name"] for emitter in service.get("/emitters")["emitters"])


def are_named(decisions, senders):
    pairs = zip(decisions, senders, strict=True)
    return all(re.fullmatch(NAMES[sender], decision["emitter"] or "") for decision, sender in pairs)


def test_a_baseline_in_a_files_own_time_names_what_is_there_and_only_strangers_alert(learn, tmp_path):
    first, later = KNOWN * 8, [*KNOWN, "gate", "other tank"] * 5
    service = learn(air(tmp_path / NAME, first + later), more=["--baseline", f"{(len(first) + 0.9) * TURN_S}s"])
    decisions = played(service, len(first + later))[len(first) :]
    assert len(names(service)) == len(KNOWN)
    assert are_named([each for turn, each in enumerate(decisions) if later[turn] in KNOWN], KNOWN * 5)
    assert sorted(round(group["carrier_offset_hz"], -4) for group in service.alerting()) == [10e3, 30e3]
    assert service.get("/model")["baseline_left_s"] == 0

    (bundle := tmp_path / "learnt.bundle").write_bytes(service.http.get("/model/bundle").content)
    found = records("classify", bundle, air(tmp_path / "next_433.92M_250k.cs16", [*KNOWN, "gate"], seed=1))
    assert are_named(found[:-1], KNOWN)
    assert found[-1]["decision"] == "unknown"


def test_a_baseline_outlasts_a_restart_and_its_emitters_a_retuned_radio(learn, tmp_path):
    service = learn(air(tmp_path / NAME, [*KNOWN * 4, "other tank", *KNOWN * 4]))
    played(service)
    until(lambda: service.get("/model")["baseline_left_s"] < 1793)
    service.stop()

    service = learn(air(tmp_path / NAME, KNOWN * 3, seed=1))
    assert 1700 < service.get("/model")["baseline_left_s"] < 1796 < service.get("/model")["baseline_s"]
    played(service, 25 + 9)
    assert (names(service), service.alerting()) == ([], [])
    assert service.http.post("/baseline/end").json()["baseline_left_s"] == 0
    assert len(names(service)) == len(KNOWN)
    service.stop()

    later = [*KNOWN, *["gate", "door", "other tank"] * 8]
    service = learn(air(tmp_path / "air_434.12M_1000k.cs16", later, seed=2, rate_hz=1e6, tuned_hz=200e3))
    assert are_named(played(service)[: len(KNOWN)], KNOWN)
    assert [round(group["frequency_hz"], -4) for group in service.alerting()] == [433.95e6]
    assert service.get("/model")["baseline_left_s"] > 1700  # for the frequencies that are new
    service.http.post("/baseline/end").raise_for_status()
    assert any(name.startswith("433.930 MHz") for name in names(service))  # it had been heard once


def test_the_same_signals_in_three_bands_are_three_emitters(learn, tmp_path):
    paths = [air(tmp_path / f"air_{centre}M_250k.cs16", ["tank"] * 6) for centre in (315, 433.92, 868.3)]
    service = learn(*paths)
    service.history(18)
    service.http.post("/baseline/end").raise_for_status()
    assert names(service) == [f"{place} MHz 2FSK, every 0.25 s" for place in ("314.990", "433.910", "868.290")]


def test_a_transmitter_that_hops_over_ten_channels_is_one_emitter(learn, tmp_path):
    service = learn(hopper(tmp_path, bursts=30), more=["--baseline", "1.2s"])
    later = played(service, 30)[20:]
    assert len({round(decision["frequency_hz"], -5) for decision in later}) == 10
    assert [decision["emitter"] for decision in later] == names(service) * 10


def test_the_first_command_of_the_rtl_sdr_guide(dongle, node, tmp_path):
    path = air(tmp_path / "air.cu8", KNOWN * 4, rate_hz=2.4e6, format="cu8")
    command = re.search(r"```sh\nemitterwatch (.+)\n```", (ROOT / "docs/rtl-sdr.md").read_text())[1]
    service = node(*shlex.split(command), env={**dongle, "STUB_DONGLE_FILE": str(path)})
    service.history(12)
    service.http.post("/baseline/end").raise_for_status()
    assert (service.source()["rate_hz"], service.source()["centre_hz"]) == (2.4e6, 433.92e6)
    assert all(any(re.fullmatch(pattern, name) for name in names(service)) for pattern in NAMES.values())
    assert [path.name[:13] for path in (tmp_path / "home/emitterwatch").iterdir()] == ["soapy-rtlsdr-"]


def test_a_data_folder_follows_the_radio_and_not_its_tuning():
    def folder(*sources):
        return load_settings(Settings, None, sources=list(sources)).data_folder

    radio = "soapy://?driver=rtlsdr"
    assert folder(radio) == folder(f"{radio}&freq=434.12M&gain=30") != folder(f"{radio}&serial=2")
    assert folder("file:/a/x.cu8") != folder("file:/b/x.cu8")
    assert folder(f"{radio}&name=../../x").parent == folder(radio).parent


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ("1.5s", 1.5), ("30m", 1800), (" 2 H", 7200), ("0", 0)])
def test_a_baseline_is_read_as_people_write_it(text, seconds):
    assert load_settings(Settings, None, baseline=text).baseline == seconds


def test_only_frequencies_that_were_never_watched_begin_a_baseline():
    learnt = Coverage().watching([Band(1e6, 433.5e6), Band(1e6, 434.4e6)], None).ended()
    assert not learnt.watching([Band(1.8e6, 433.92e6)], None).learning
    moved = learnt.watching([Band(1e6, 868e6)], None)
    assert (moved.pins, moved.learning) == ((433.5e6, 868e6), ((867.5e6, 868.5e6),))
    assert (moved.holds(434e6), moved.holds(868e6)) == (True, False)


@pytest.mark.parametrize(
    ("cause", "arguments"),
    [
        ("like 90s", "--source sim: --baseline soon"),
        ("a cluster needs --model", "--nats nats://127.0.0.1:1"),
        ("sample rate is not known", "--source=-?format=cu8"),
        ("give each its centre", "--source sim: --source=-?format=cu8&rate=250k"),
    ],
)
def test_what_cannot_be_learnt_is_refused(cause, arguments, tmp_path):
    assert cause in refusal("serve", "--data-dir", tmp_path / "state", *arguments.split())
    assert not list(tmp_path.iterdir())
