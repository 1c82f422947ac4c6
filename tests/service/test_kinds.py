"""Several kinds of signal in one bundle, and several bundles in one service."""

import io
from collections import Counter
from dataclasses import replace
from math import inf

import numpy as np
import pytest
from emitter_helpers import DEMO, names, put, sender_called
from helpers import records, run, sensors, shared, until, verdicts
from hypothesis import given
from hypothesis import strategies as st
from kind_scenes import write_split

from emitterwatch.models.bundle import Bundle
from emitterwatch.models.classifier import Classifier
from emitterwatch.signals.detection.burst import Burst
from emitterwatch.signals.formats.recording import CutBursts
from emitterwatch.signals.kinds import MIN_GAP, Description, Scope, sort_into_kinds
from emitterwatch.signals.simulator.presets import PRESETS, Simulator
from emitterwatch.signals.tuner import Band

KNOWN = ["sl109h/sensor-140", "sl109h/sensor-188", "neighbourhood/oil-2"]
OTHERS = ["sl109h/sensor-201", "neighbourhood/oil-3", "neighbourhood/schrader-tpms"]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Two real OOK sensors and an FSK one that is alone in its kind, with strangers of both kinds and of a third."""
    write_split([shared(f"data/{name}") for name in KNOWN + OTHERS], folder := tmp_path_factory.mktemp("mixed"))
    known = ",".join(name.partition("/")[2] for name in KNOWN)
    run("train", folder / "train", "--emitters", known, "--out", folder / "mixed.bundle", "--epochs", 3)
    return folder


def recording(folder, name, part="test"):
    return next((folder / part / name).iterdir())


def send(service, path, file, **params):
    return service.http.post(path, params={"format": "cs16", **params}, content=file.read_bytes()).raise_for_status()


def test_mixed_recordings_are_sorted_into_kinds(mixed):
    pulses, packets = (bundle := Bundle.load(mixed / "mixed.bundle")).kinds
    assert (pulses.gallery.names, packets.gallery.names) == (["sensor-140", "sensor-188"], ["oil-2"])
    assert bundle.to_bytes() == (mixed / "mixed.bundle").read_bytes()
    found = records("classify", mixed / "mixed.bundle", *mixed.glob("test/*/*"))
    whole = [each for each in found if each["length"] > 4000]  # the rest are scraps of a neighbour
    kinds = {(each["file"].split("/")[-2].partition("-")[0], each["kind"]) for each in whole}
    assert kinds == {("sensor", pulses.name), ("oil", packets.name), ("schrader", None)}
    (figures,) = records("evaluate", mixed / "mixed.bundle", mixed / "test", "--report", mixed / "report.html")
    assert figures["bursts"] == len(whole)
    assert min(figures["known_accuracy"], figures["unknown_accuracy"]) >= 0.8


def test_bursts_of_another_kind_are_added_to_an_emitter(mixed, tmp_path):
    more = tmp_path / "more.bundle"
    run("enrol", mixed / "mixed.bundle", "sensor-140", recording(mixed, "oil-3", "train"), "--add", "--out", more)
    found = records("classify", more, recording(mixed, "oil-3"), recording(mixed, "sensor-140"))
    (_, count), *_ = Counter((each["emitter"], each["emitter_id"]) for each in found).most_common()
    assert count >= 0.85 * len(found)
    assert "another kind" in run("enrol", more, "tyre", recording(mixed, "schrader-tpms"), ok=False).stderr


def test_empty_kinds_with_no_centre_learn_emitters_and_merge_them(mixed, serve, tmp_path):
    kinds = [
        replace(kind, band=Band(250e3), gallery=kind.gallery.keeping([False] * len(kind.gallery.ids)))
        for kind in Bundle.load(mixed / "mixed.bundle").kinds
    ]
    Bundle(tuple(kinds)).save(tmp_path / "general")
    service = serve(model=tmp_path / "general")

    def called(name):
        found = send(service, "/classify", recording(mixed, name)).json()["decisions"]
        return Counter(each["emitter"] for each in found).most_common()[0][0]

    send(service, "/emitters", recording(mixed, "sensor-140", "train"), name="porch")
    for name in ("oil-2", "schrader-tpms"):
        send(service, "/classify", recording(mixed, name, "train"), source="roof")
    groups = {group["kind"]: group["id"] for group in service.alerting()}
    assert set(groups) == {kinds[1].name, None}
    path = f"/unknowns/{groups[kinds[1].name]}/enrol"
    service.http.post(path, json={"name": "porch", "merge": True}).raise_for_status()
    assert [each["kinds"] for each in service.get("/emitters")["emitters"]] == [[kind.name for kind in kinds]]
    for content in (
        service.http.get("/model/bundle").content,
        Bundle(tuple(replace(kind, weights=kind.weights + b" ") for kind in kinds)).to_bytes(),
    ):
        put(service, content)
        assert [called(name) for name in ("sensor-140", "oil-2", "sensor-201")] == ["porch", "porch", None]
        assert [(group["id"], group["active"]) for group in service.alerting()] == [(groups[None], False)]


@pytest.mark.parametrize("over_nats", [False, True])
def test_two_bundles_watch_two_sources(serve, node, nats_server, tmp_path, over_nats):
    run("simulate", tmp_path / "sky", "--frames", "--emitters", 1, "--bursts", 60)
    sensors([0, 1, 2] * 4 + [4] * 12).tofile(air := tmp_path / "air_433.92M_250k.cf32")
    (sky,) = (tmp_path / "sky").glob("*.cu8")
    sources = [f"file:{sky}?name=sky", f"file:{air}?name=air"]
    if over_nats:
        broker = ("--nats", nats_server().url)
        service = serve(more=("--model", "adsb", *broker))
        node("worker", *broker)
        node("sensor", *broker, "--source", sources[0], "--source", sources[1])
    else:
        service = serve(*sources, more=("--model", "adsb"))
        assert len(service.workers("inference.worker")) == 1
    frames, bursts = service.history(60, 90, source="sky"), service.history(24, 90, source="air")
    assert {(each["kind"], bool(each["claimed_id"])) for each in frames} == {("ADS-B", True)}
    assert verdicts(frames)[-1] == ("known", frames[-1]["claimed_id"])
    assert verdicts(bursts) == verdicts(records("classify", "demo", air))
    assert [group["kind"] for group in until(service.alerting)] == [DEMO.name]


def test_requests_go_to_the_bundle_that_knows_their_kind(serve, wifi, tmp_path):
    service = serve(model=wifi / "model.bundle", more=("--model", "demo"))
    assert (service.get("/model")["bundles"], len(set(names(service)))) == (["model", "demo"], 8)
    assert service.http.get("/model?name=nobody").status_code == 404
    rows = Simulator(PRESETS["wifi"]).bursts(0, 10, seed=5)
    alone = Classifier(Bundle.load(wifi / "model.bundle")).classify(CutBursts(rows, Band()))
    assert [service.classify(row, cut=True)[0]["emitter"] for row in rows] == [each.emitter for each in alone]
    found = service.classify(sensors([1] * 10), rate="250k")
    assert verdicts(found).count(("known", "emitter-01 (2)")) >= 8

    before = service.get("/model")["model"]
    swapped = Bundle((replace(DEMO, weights=DEMO.weights + b" "),))
    service.http.put("/model?name=demo", content=swapped.to_bytes()).raise_for_status()
    assert "both know" in service.http.put("/model", content=swapped.to_bytes()).json()["detail"]
    service.stop()
    service = serve(more=("--model", wifi / "model.bundle"))
    exported = Bundle.read(io.BytesIO(service.http.get("/model/bundle").content))
    assert (exported.model_version, service.get("/model", name="model")["model"]) == (swapped.model_version, before)
    assert sender_called(service, 1) == exported.names[1]


def test_a_stray_pulse_is_no_stranger():
    packets = replace(DEMO, weights=b"", scope=Scope(None, (60e3, 70e3)))
    sorter = Bundle((replace(DEMO, scope=DEMO.windowing.usual_scope), packets)).sorter
    samples = (
        np.random.default_rng(0).normal(0, 0.02, 2000).view(complex) + (abs(np.arange(1000) - 500) < 250)
    ).astype("c8")
    pulse = Burst(0, 500, samples, DEMO.band, 250, 500, 30.0, 0.0, bandwidth_hz=11e3)
    assert [batch.windows.reasons for batch in sorter.detected([pulse])] == [["too short"]]


@given(st.lists(st.tuples(st.just(inf) | st.floats(1e-4, 1e-2), st.floats(1e4, 1e6)), min_size=1, max_size=12))
def test_every_emitter_is_in_one_kind_and_clear_of_the_others(described):
    emitters = {str(number): Description(*each) for number, each in enumerate(described)}
    kinds = sort_into_kinds(emitters)
    scopes = [Scope.around([emitters[name] for name in names]) for names in kinds]
    assert sorted(name for names in kinds for name in names) == sorted(emitters)
    for names_in_kind, scope in zip(kinds, scopes, strict=True):
        for pulse_s, bandwidth_hz in map(emitters.get, names_in_kind):
            jittered = Description(pulse_s * MIN_GAP**0.2, bandwidth_hz / MIN_GAP**0.2)
            assert min(scopes, key=lambda other: other.distance(jittered)) is scope
