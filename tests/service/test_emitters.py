"""Emitters keep their identity, and the service its state, through edits, restarts and other bundles."""

import resource
import sqlite3
import stat
from dataclasses import replace

import numpy as np
import pytest
import soxr
from emitter_helpers import DEMO, enrol, names, put, rename, sender_called
from helpers import refusal, run, sensors, until, verdicts
from hypothesis import given
from hypothesis import strategies as st

from emitterwatch.models.bundle import Bundle, locate
from emitterwatch.models.tracking.emitters import Emitter, recognise, with_distinct_names
from emitterwatch.service.store import examples
from emitterwatch.service.store.database import FILE, Store
from emitterwatch.signals.detection.burst import Burst
from emitterwatch.signals.tuner import Band


def limit_disk(service, size=resource.RLIM_INFINITY):
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@pytest.fixture(scope="module")
def retrained(tmp_path_factory):
    """The demo's four sensors, from other bursts, at twice its sample rate."""
    folder = tmp_path_factory.mktemp("retrained")
    for sender in range(4):
        (path := folder / "data" / f"emitter-0{sender}" / "x_433.92M_500k.cf32").parent.mkdir(parents=True)
        doubled(sensors([sender] * 30, seed=20 + sender)).tofile(path)
    run("train", folder / "data", "--out", folder / "new.bundle", "--epochs", 5)
    return folder / "new.bundle"


def doubled(samples):
    return soxr.resample(samples.view("f4").reshape(-1, 2), 1, 2).view("c8").ravel()


def test_edits_apply_once_however_often_the_bundle_goes_round(serve):
    service = serve()
    for name, new_name in [("emitter-00", "old"), ("emitter-01", "emitter-00")]:
        rename(service, name, new_name)
    for name, new_name in [("emitter-02", "x"), ("emitter-03", "emitter-02"), ("x", "emitter-03")]:
        rename(service, name, new_name)
    before = service.get("/emitters")
    for content in (service.http.get("/model/bundle").content, locate("demo").read_bytes()) * 2:
        put(service, content)
        assert service.get("/emitters") == before
    assert [sender_called(service, sender) for sender in range(4)] == ["old", "emitter-00", "emitter-03", "emitter-02"]


def test_a_removal_spares_a_later_namesake_and_can_be_undone(serve, tmp_path):
    service = serve()
    service.http.delete("/emitters/emitter-01").raise_for_status()
    (removed,) = service.get("/emitters")["removed"]
    sensors([5] * 12).tofile(other := tmp_path / "other_433.92M_250k.cf32")
    run("enrol", "demo", "emitter-01", other, "--replace", "--out", tmp_path / "later.bundle")
    put(service, (tmp_path / "later.bundle").read_bytes())
    assert (sender_called(service, 1), sender_called(service, 5)) == (None, "emitter-01")

    put(service, locate("demo").read_bytes())
    assert "emitter-01" not in names(service)
    service.http.post(f"/emitters/{removed['id']}/restore").raise_for_status()
    assert (sender_called(service, 1), names(service, "removed")) == ("emitter-01", [])

    enrol(service, "shed", 4)
    service.http.delete("/emitters/shed").raise_for_status()
    rename(service, "emitter-00", "shed")
    assert service.http.post("/emitters/shed/restore").status_code == 409
    rename(service, "shed", "porch")
    service.http.post("/emitters/shed/restore").raise_for_status()
    assert sender_called(service, 4) == "shed"


def test_history_and_activity_follow_an_emitter_through_renames_a_kill_and_retraining(serve, retrained):
    service = serve()
    heard = service.classify(sensors([0, 1] * 6), source="roof")
    first, second = ([each["id"] for each in heard if each["emitter"] == f"emitter-0{n}"] for n in (0, 1))
    porch = rename(service, "emitter-00", "porch")
    rename(service, "emitter-01", "emitter-00")
    service.http.delete("/emitters/emitter-02").raise_for_status()
    before = service.get("/emitters")["emitters"]
    assert [each["bursts"] for each in before] == [len(first), len(second), 0]
    service.process.kill()

    service = serve(model=retrained)
    facts = ("id", "name", "bursts", "last_seen")
    after = service.get("/emitters")["emitters"]
    assert [[each[key] for key in facts] for each in after] == [[each[key] for key in facts] for each in before]
    for asked, name, ids in [("porch", "porch", first), (porch["id"], "porch", first), ("emitter-00",) * 2 + (second,)]:
        found = service.history(1, emitter=asked)
        assert [(each["id"], each["emitter"], each["nearest"]) for each in found] == [(key, name, name) for key in ids]
    assert sender_called(service, 0, doubled(sensors([0] * 30, seed=9))) == "porch"


def test_an_emitter_that_died_before_a_restart_is_reported_silent(serve, tmp_path):
    service = serve()
    service.classify(sensors([0] * 10), source="roof")
    service.process.kill()
    service.process.wait()
    with sqlite3.connect(tmp_path / "state" / FILE) as database:  # as if it had gone on running for most of a minute
        database.execute("UPDATE settings SET value = value + 55 WHERE key = 'uptime'")
    database.close()
    service = serve()
    assert service.metric("emitters_silent") == 0
    until(lambda: service.metric("emitters_silent") == 1)
    assert [each["silent"] for each in service.get("/emitters")["emitters"]] == [True, False, False, False]


def test_enrolments_and_groups_are_converted_to_another_rate_or_centre(serve, retrained, tmp_path):
    def moved(samples):
        return (samples * np.exp(-2j * np.pi * 30e3 / 250e3 * np.arange(len(samples)))).astype("c8")

    # The same model, as if trained by a receiver that was tuned 30 kHz higher.
    lower = (np.arange(len(DEMO.gallery.model.origin)) == 1) * 30e3 / 250e3
    places = {name: getattr(DEMO.gallery, name) - lower for name in ("centroids", "anchors")}
    shifted = replace(DEMO, band=Band(250e3, 433.95e6), gallery=replace(DEMO.gallery, **places))
    Bundle((shifted,)).save(tmp_path / "shifted.bundle")

    service = serve(model=retrained)
    service.http.post("/emitters?name=shed", content=doubled(sensors([4] * 12)).tobytes()).raise_for_status()
    service.stop()
    service = serve()
    service.classify(sensors([5] * 12), source="roof")
    (group,) = service.alerting()
    assert sender_called(service, 4) == "shed"
    service.http.post(f"/unknowns/{group['id']}/enrol", json={"name": "gate"}).raise_for_status()
    service.classify(sensors([7] * 12), source="roof")
    (group,) = service.alerting()
    for model, convert in ((tmp_path / "shifted.bundle", moved), (retrained, doubled)):
        service.stop()
        service = serve(model=model)
        assert [sender_called(service, n, convert(sensors([n] * 30, seed=9))) for n in (4, 5)] == ["shed", "gate"]
        service.classify(convert(sensors([7] * 12, seed=3)), source="roof")
        assert [each["id"] for each in service.alerting()] == [group["id"]]


@pytest.mark.parametrize("wrong", ["adsb", "wifi"])
def test_one_start_with_the_wrong_bundle_loses_nothing(serve, wifi, wrong):
    service = serve()
    put(service, replace(DEMO, weights=DEMO.weights + b" "))
    enrol(service, "shed", 4)
    rename(service, "emitter-00", "porch")
    service.classify(sensors([5] * 12), source="roof")
    (group,), model, emitters = service.alerting(), service.get("/model")["model"], service.get("/emitters")
    service.stop()

    service = serve(model=wifi / "model.bundle" if wrong == "wifi" else wrong)
    assert (names(service, "inactive"), service.metric("emitters_inactive")) == (["shed"], 1)
    assert "porch" not in names(service)
    assert [(each["id"], each["active"]) for each in service.alerting()] == [(group["id"], False)]
    assert service.http.post(f"/unknowns/{group['id']}/enrol", json={"name": "x"}).status_code == 409
    service.stop()

    service = serve()
    assert (service.get("/model")["model"], service.get("/emitters")) == (model, emitters)
    assert sender_called(service, 4) == "shed"
    service.classify(sensors([5] * 12, seed=3), source="roof")
    assert [(each["id"], each["bursts"] > 20) for each in service.alerting()] == [(group["id"], True)]


def test_a_stranger_that_comes_all_at_once_has_examples_for_the_next_model(serve, wifi):
    service, model = serve(model=wifi / "model.bundle"), Bundle.load(wifi / "model.bundle").kinds[0]
    (path,) = (wifi / "test" / "emitter-05").glob("*.npy")
    service.http.post("/classify?source=roof", content=path.read_bytes()).raise_for_status()
    group = service.alerting()[0]
    assert (group["bursts"] >= 40, service.get(f"/unknowns/{group['id']}")["examples"]) == (True, 16)
    service.http.post(f"/unknowns/{group['id']}/enrol", json={"name": "new"}).raise_for_status()
    assert "new" in put(service, replace(model, weights=model.weights + b" "))["emitters"]


def test_with_no_room_left_the_best_stocked_groups_give_way(tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "MAX_BYTES", 12 * 80)
    store, burst = Store(tmp_path), Burst(0, 10, np.ones(10, "c8"), Band(), 0, 10)
    owners = [examples.of_emitter("a")] * 6 + [examples.of_group(number) for number in (1, 2, 3) for _ in range(6)]
    with store.transaction():
        for owner in owners:
            store.examples.add(owner, burst, 16)
    assert [store.examples.count(owner) for owner in dict.fromkeys(owners)] == [6, 2, 2, 2]


def test_groups_that_changed_while_a_write_failed_are_saved_afterwards(serve):
    service = serve()
    limit_disk(service, 4096)
    service.classify(sensors([4] * 12), source="roof")
    (group,) = until(lambda: [each for each in service.alerting() if each["described"]])
    limit_disk(service)
    service.classify(sensors([0]), source="roof")
    service.process.kill()
    service = serve()
    assert service.alerting() == [group]
    assert service.get(f"/unknowns/{group['id']}")["examples"] == group["bursts"]


def test_a_swap_or_an_edit_that_cannot_be_written_changes_nothing(serve, retrained):
    service = serve()
    service.classify(sensors([4] * 12), source="roof")
    until(lambda: service.alerting()[0]["described"])
    before = [service.get(path) for path in ("/model", "/emitters", "/unknowns")]
    limit_disk(service, 4096)
    group = service.alerting()[0]["id"]
    answers = [
        service.http.put("/model", content=retrained.read_bytes()),
        service.http.patch("/emitters/emitter-00", json={"name": "porch"}),
        service.http.delete("/emitters/emitter-01"),
        service.http.post(f"/unknowns/{group}/dismiss"),
        service.http.post(f"/unknowns/{group}/enrol", json={"name": "shed"}),
    ]
    assert [answer.status_code for answer in answers] == [503] * 5
    limit_disk(service)
    assert [service.get(path) for path in ("/model", "/emitters", "/unknowns")] == before
    service.classify(sensors([4] * 12, seed=3), source="roof")
    assert [(each["id"], each["bursts"] > 20) for each in service.alerting()] == [(group, True)]


def test_the_database_is_private_in_a_folder_that_is_not(serve, tmp_path):
    (tmp_path / "state").mkdir(0o755)
    for _ in range(2):
        service = serve(umask=0)
        service.classify(sensors([0]), source="roof")
        files = list((tmp_path / "state").iterdir())
        assert (len(files), {stat.S_IMODE(path.stat().st_mode) for path in files}) == (4, {0o600})
        service.process.kill()
        for path in (tmp_path / "state").glob(f"{FILE}*"):
            path.chmod(0o644)


def test_a_short_token_is_refused_on_loopback_too(tmp_path):
    (tmp_path / "token").write_text("x")
    line = ("serve", "--model", "demo", "--data-dir", tmp_path, "--token-file", tmp_path / "token")
    assert "at least 16" in refusal(*line)


def test_cut_bursts_at_another_centre_are_retuned_or_refused(serve, wifi, tmp_path):
    service = serve(model=wifi / "model.bundle")
    rows = np.load(next((wifi / "test" / "emitter-00").glob("*.npy")))[:20]
    np.save(far := tmp_path / "ch36_5180M_25000k.npy", rows)
    assert "centre frequency" in refusal("classify", wifi / "model.bundle", far)
    assert service.http.post("/classify?cut=true&freq=5180M", content=rows[0].tobytes()).status_code == 400
    lower = (rows * np.exp(-2j * np.pi * 1e6 / 25e6 * np.arange(rows.shape[1]))).astype("c8")
    found = [service.classify(row, cut=True, freq="2463M")[0] for row in lower]
    assert verdicts(found) == verdicts([service.classify(row, cut=True)[0] for row in rows])
    assert verdicts(found).count(("known", "emitter-00")) >= 15


EMITTERS = st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 3), st.booleans()), max_size=5)


@given(EMITTERS, EMITTERS)
def test_no_bundle_loses_an_emitter_or_gives_two_one_name(old, new):
    known = {
        f"old{row}": Emitter(id=f"old{row}", name=name, renamed=True, removed=removed, carrier_offset_hz=2e3 * step)
        for row, (name, step, removed) in enumerate(old)
    }
    offered = [
        Emitter(id=f"new{row}", name=name, bundle_ids=(f"new{row}",), carrier_offset_hz=2e3 * step)
        for row, (name, step, _) in enumerate(new)
    ]
    found = with_distinct_names(recognise(offered, "abc", known))
    present = [emitter.name for emitter in found if not emitter.removed]
    assert (len({emitter.id for emitter in found}), len(set(present))) == (len(offered), len(present))
    assert all(known[each.id].carrier_offset_hz == each.carrier_offset_hz for each in found if each.removed)
    again = recognise(offered, "abc", known | {emitter.id: emitter for emitter in found})
    assert [emitter.id for emitter in again] == [emitter.id for emitter in found]
