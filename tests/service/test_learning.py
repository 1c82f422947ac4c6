import dataclasses
import io
import signal
import tarfile
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from emitter_helpers import DEMO, enrol, names, put, rename, sender_called
from helpers import gone, records, sensors, until

from emitterwatch.models.bundle import Bundle
from emitterwatch.models.classifier import Classifier
from emitterwatch.models.tracking.receptions import receptions_of
from emitterwatch.service.api.training_folder import folder_name
from emitterwatch.service.state import keeper
from emitterwatch.service.state.variety import replaced_by
from emitterwatch.service.store.database import Store
from emitterwatch.service.store.examples import Entry
from emitterwatch.signals.formats.names import Hints
from emitterwatch.signals.frontend import Frontend
from emitterwatch.training.folders import Selection, find_pieces
from emitterwatch.training.kinds import sorted_datasets
from emitterwatch.training.retraining import Figures, shortcoming

DAY_S = 86_400


def kept(service, name):
    return service.get(f"/emitters/{name}/preview")["examples"]


def outcome(service, **params):
    assert service.http.post("/retrain", params=params).status_code == 202
    return until(lambda: (status := service.get("/retrain"))["state"] != "running" and status, 400)


def datasets_from(service, folder):
    with tarfile.open(fileobj=io.BytesIO(service.http.get("/examples").raise_for_status().content)) as archive:
        archive.extractall(folder, filter="data")
    return [kind.data for kind in sorted_datasets(find_pieces(folder / "examples", Hints(), Selection()))]


@pytest.mark.parametrize("seed", range(3))
def test_a_week_of_like_bursts_flushes_out_neither_the_freezer_nor_the_past(seed):
    rng = np.random.default_rng(seed)
    entries, writes = [], 0
    for index, seconds in enumerate(range(0, 8 * DAY_S, 300)):
        carrier_hz = 25e3 * (150 <= index < 160) + rng.normal(0, 300)
        new = Entry(seconds, carrier_hz, rng.normal(15, 1), 1, index)
        if len(entries) < keeper.KEPT:
            entries.append(new)
        elif old := replaced_by(new, entries):
            entries[entries.index(old)], writes = new, writes + 1
    assert any(entry.carrier_hz > 20e3 for entry in entries)
    assert {entry.time // DAY_S for entry in entries} == set(range(8))
    assert writes < 0.1 * index


@pytest.fixture(scope="module")
def heard():
    """Makes new receptions of the same forty bursts, ten from each of the demo's sensors."""
    frontend, classifier = Frontend(DEMO.windowing.watch, DEMO.band), Classifier(Bundle((DEMO,)))
    bursts = frontend.push(sensors([0, 1, 2, 3] * 10)) + frontend.finish()
    decided = classifier.decide(DEMO.windowing.detected(bursts))
    return lambda: [each for each in receptions_of("roof", decided, "demo") if each.decision.emitter_id]


@pytest.fixture
def keep(tmp_path):
    """Offers receptions to a new store's keeper, and returns what it holds by emitter."""
    store, keepers = Store(tmp_path), []

    def offer(receptions, gallery=DEMO.gallery):
        keepers[:] = keepers or [keeper.Keeper(store, SimpleNamespace(get=lambda _: SimpleNamespace(removed=False)))]
        keepers[0].offer(receptions)
        with store.transaction():
            keepers[0].save({"demo": gallery})
        return {key: store.examples.live.entries(key) for key in store.examples.live.sizes()}

    yield offer
    store.close()


def test_mismatches_ambiguous_bursts_and_runs_of_misfits_are_not_kept(heard, keep):
    for reception in (receptions := heard()):
        reception.decision.mismatch = True
    assert keep(receptions) == {}
    twins = DEMO.gallery.with_templates(list("abcd"), list("abcd"), list(map(DEMO.gallery.template, range(4))))
    assert keep(heard(), twins) == {}
    assert keep(heard(), dataclasses.replace(DEMO.gallery, threshold=0.01)) == {}
    assert set(keep(heard())) == set(DEMO.gallery.ids)


def test_a_flood_from_one_emitter_is_bounded_and_takes_nobodys_turn(heard, keep):
    loud, quiet = ([each for each in heard() if each.decision.emitter == name] for name in DEMO.gallery.names[:2])
    keep(loud * 500 + quiet)
    held = keep(loud * 500)
    assert [len(held[key]) for key in DEMO.gallery.ids[:2]] == [keeper.KEPT, len(quiet)]


def test_newcomers_get_an_even_share_of_the_space(heard, keep, monkeypatch):
    monkeypatch.setattr(keeper, "MAX_BYTES", most := 14 * heard()[0].burst.samples.nbytes)
    keep([each for each in heard() if each.decision.emitter == "emitter-00"] * 3)
    held = keep(heard())
    assert [0 < sum(entry.size for entry in entries) <= most / 4 for entries in held.values()] == [True] * 4


def test_replacing_stops_at_the_days_allowance(heard, keep, monkeypatch):
    monkeypatch.setattr(keeper, "KEPT", 4)
    monkeypatch.setattr(keeper, "REPLACED_BYTES_A_DAY", 2.5 * (first := heard()[0]).burst.samples.nbytes)
    (before,) = keep([first] * 4).values()
    for day in range(1, 6):
        (after,) = keep([dataclasses.replace(first, seen=day * DAY_S)]).values()
    assert (len(before), [entry.time // DAY_S for entry in after]) == (4, [0, 0, 1, 2])


def test_folder_names_are_safe_and_distinct():
    taken, given = set(), ["../up", "a/b", "a:b", "Porch", "porch", "NUL", "433.912 MHz OOK, every 57 s", "é" * 128]
    safe = ["_._up", "a_b", "a_b (2)", "Porch", "porch (2)", "_NUL", given[-2], "é" * 100]
    assert [folder_name(name, taken) for name in given] == safe


def test_kept_bursts_follow_merges_outlast_a_restart_and_make_a_training_folder(serve, tmp_path):
    service = serve()
    for path in ("/emitters/emitter-00/preview", "/emitters/emitter-00/examples", "/emitters/x/preview", "/examples"):
        assert service.http.get(path).status_code == 404
    enrol(service, "shed/door", 4)
    enrolled = kept(service, "shed/door")
    edit = service.http.post("/emitters/emitter-01/merge", json={"into": "emitter-00"}).json()["edit"]
    service.classify(sensors([0, 1, 4, 1] * 8, seed=3), source="roof")
    together = kept(service, "emitter-00")
    service.http.post(f"/edits/{edit}/undo").raise_for_status()
    rename(service, "emitter-01", "Monday")
    service.stop()

    service = serve()
    counts = {name: kept(service, name) for name in ("emitter-00", "Monday", "shed/door")}
    assert 6 <= counts["emitter-00"] <= 8 < counts["Monday"] == together - counts["emitter-00"]
    assert enrolled < counts["shed/door"] <= enrolled + 8
    (path := tmp_path / "x.sigmf").write_bytes(service.http.get("/emitters/Monday/examples").content)
    assert [each["emitter"] for each in records("classify", "demo", path)].count("emitter-01") >= counts["Monday"] - 1
    (data,) = datasets_from(service, tmp_path)
    assert Counter(data.emitters.tolist()) == {name.replace("/", "_"): count for name, count in counts.items()}
    assert data.band == DEMO.band

    refusal = service.http.post("/retrain")
    assert (refusal.status_code, "would lose 'emitter-02', 'emitter-03'" in refusal.text) == (409, True)
    assert (service.http.post("/retrain?name=other").status_code, service.get("/retrain")["state"]) == (404, "idle")


def test_bursts_that_a_user_cut_are_exported_as_they_came(serve, wifi, tmp_path):
    service = serve(model=wifi / "model.bundle")
    for folder in sorted((wifi / "test").glob("emitter-*"))[:2]:
        service.http.post("/classify?source=lab", content=next(folder.glob("*.npy")).read_bytes()).raise_for_status()
    (data,), (kind,) = datasets_from(service, tmp_path), Bundle.load(wifi / "model.bundle").kinds
    assert (data.profile.kind, data.profile.window, data.band) == ("cut", kind.profile.window, kind.band)
    assert len(data) == sum(kept(service, name) for name in data.names) > 100
    assert b"NaN" not in service.http.get(f"/emitters/{data.names[0]}/examples").content[:20_000]


@pytest.mark.parametrize(
    ("right", "misnamed", "unknown", "fault"),
    [
        ((9, 6), 1, 8, ""),
        ((8, 6), 1, 9, ""),
        ((8, 6), 0, 8, ""),
        ((8, 6), 1, 8, "was no better"),
        ((8, 5), 1, 8, "was worse"),
        ((20, 20), 1, 7, "was partly worse"),
        ((9, 9), 2, 8, "gave more wrong names"),
        ((20, 2), 1, 8, "was much worse for 'b'"),
    ],
)
def test_a_gain_never_pays_for_a_loss(right, misnamed, unknown, fault):
    old = Figures(sent := Counter(a=20, b=20), Counter(a=8, b=6), 1, 10, 8)
    assert shortcoming(old, Figures(sent, Counter(a=right[0], b=right[1]), misnamed, 10, unknown)) == fault


def test_a_better_model_is_swapped_in_and_nothing_is_lost(serve):
    service = serve()
    enrol(service, "shed", 4)
    service.classify(sensors([0, 1, 2, 4, 5] * 24 + [3] * 2), source="roof")
    edits = [rename(service, "emitter-00", "porch")["edit"]]
    edits += [service.http.post("/emitters/emitter-01/merge", json={"into": "porch"}).json()["edit"]]
    edits += [service.http.delete("/emitters/emitter-02").json()["edit"]]
    put(service, dataclasses.replace(DEMO, gallery=dataclasses.replace(DEMO.gallery, threshold=0.3)))  # easy to beat
    before = service.get("/emitters"), service.get("/decisions", emitter="porch"), service.get("/model")["model"]
    (stranger,) = service.alerting()

    status = outcome(service, epochs=2)
    (figures,) = status["kinds"]
    assert (status["state"], figures["new"]["right"] > figures["old"]["right"]) == ("swapped", True), status
    assert figures["new"]["strangers_unknown"] == figures["new"]["strangers"] == 16
    assert service.workers("retraining") == []
    assert (version := service.get("/model")["model"]) != before[2]
    service.stop()

    service = serve()
    assert (service.get("/model")["model"], service.get("/decisions", emitter="porch")) == (version, before[1])
    assert {e["id"] for e in service.get("/emitters")["emitters"]} == {e["id"] for e in before[0]["emitters"]}
    assert [sender_called(service, sender) for sender in (1, 2, 4)] == ["porch", None, "shed"]
    assert [(group["id"], group["active"]) for group in service.alerting()] == [(stranger["id"], True)]
    for edit in reversed(edits):
        service.http.post(f"/edits/{edit}/undo").raise_for_status()
    assert sorted(names(service)) == [*DEMO.gallery.names, "shed"]
    assert [sender_called(service, sender) for sender in range(4)] == DEMO.gallery.names


def test_retraining_yields_and_ends_with_the_service(serve):
    service = serve()
    service.classify(sensors([0, 1, 2, 3] * 12), source="roof")
    assert [service.http.post("/retrain").status_code for _ in range(2)] == [202, 409]
    (worker,) = until(lambda: service.workers("retraining"))
    until(lambda: worker.nice() == 19)
    assert not any("torch" in each.path for each in worker.parent().memory_maps())
    service.process.send_signal(signal.SIGKILL)
    gone([worker])


def test_without_the_train_extra_the_answer_says_how_to_get_it(serve, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['torch'] = None\n")
    answer = serve(env={"PYTHONPATH": str(tmp_path)}).http.post("/retrain")
    assert (answer.status_code, 'pip install ".[train]"' in answer.json()["detail"]) == (400, True)
