"""Merging, adding bursts, and taking every correction back."""

from dataclasses import replace

from emitter_helpers import DEMO, names, put, rename, sender_called
from helpers import records, refusal, run, sensors, until


def post(service, path, **body):
    return service.http.post(path, json=body).raise_for_status().json()


def undo(service, answer):
    return service.http.post(f"/edits/{answer['edit']}/undo")


def stranger(service, sender):
    before = {group["id"] for group in service.alerting()}
    service.classify(sensors([sender] * 12), source="roof")
    return until(lambda: [each for each in service.alerting() if each["described"] and each["id"] not in before])[0]


def state(service):
    groups = [service.get(f"/unknowns/{group['id']}") for group in service.get("/unknowns")["groups"]]
    histories = {name: service.get("/decisions", emitter=name) for name in names(service)}
    established = sorted((group for group in groups if group["state"] != "pending"), key=lambda group: group["id"])
    return service.get("/emitters"), established, service.get("/decisions"), histories


def test_every_correction_is_undone_exactly_after_a_restart(serve):
    service = serve()
    service.classify(sensors([0, 1] * 4), source="roof")
    first, second, third = (stranger(service, sender)["id"] for sender in (4, 5, 7))
    corrections = [
        lambda: post(service, f"/unknowns/{third}/dismiss"),
        lambda: post(service, f"/unknowns/{first}/enrol", name="shed"),
        lambda: post(service, f"/unknowns/{second}/enrol", name="shed", merge=True),
        lambda: service.http.post("/emitters?name=emitter-02&add=true", content=sensors([6] * 12).tobytes()).json(),
        lambda: post(service, "/emitters/shed/merge", into="emitter-01"),
        lambda: post(service, "/emitters/emitter-01/merge", into="emitter-00"),
        lambda: rename(service, "emitter-00", "shed"),
        lambda: service.http.delete("/emitters/emitter-02").json(),
        lambda: post(service, "/emitters/emitter-02/restore"),
    ]
    done = [(state(service), correct()) for correct in corrections]
    assert names(service) == ["shed", "emitter-02", "emitter-03"]
    assert [sender_called(service, sender) for sender in (0, 1, 4, 5, 6)] == ["shed"] * 4 + ["emitter-02"]
    history = service.get("/decisions", emitter="shed")["decisions"]
    assert {(each["emitter"], each["group"]) for each in history} == {("shed", None), (None, first), (None, second)}
    assert [undo(service, done[step][1]).status_code for step in (1, 4, 7)] == [409] * 3
    service.process.kill()

    service = serve()
    edits = service.get("/edits")["edits"][::-1]
    assert " ".join(each["action"] for each in edits) == "dismiss enrol merge add merge merge rename remove restore"
    for before, answer in reversed(done):
        assert undo(service, answer).json()["undone"]
        assert state(service) == before
        assert "already" in undo(service, answer).json()["detail"]
    service.classify(sensors([4] * 12, seed=3), source="roof")
    assert [each["id"] for each in service.alerting() if each["bursts"] > 20] == [first]


def test_merges_outlast_a_swap_and_are_exported(serve, node, tmp_path):
    service = serve()
    merged = post(service, f"/unknowns/{stranger(service, 4)['id']}/enrol", name="emitter-00", merge=True)
    post(service, "/emitters/emitter-01/merge", into="emitter-00")
    exported = service.http.get("/model/bundle").content
    without_first = replace(DEMO, weights=DEMO.weights + b" ", gallery=DEMO.gallery.keeping([False, True, True, True]))
    for content in (exported, without_first):
        put(service, content)
        assert sorted(names(service)) == ["emitter-00", "emitter-02", "emitter-03"]
        assert [sender_called(service, sender) for sender in (1, 4)] == ["emitter-00"] * 2

    (tmp_path / "exported").write_bytes(service.http.get("/model/bundle").content)
    fresh = node("serve", "--model", tmp_path / "exported")
    assert {each["name"]: each["id"] for each in fresh.get("/emitters")["emitters"]}["emitter-00"] == merged["id"]
    assert [sender_called(fresh, sender) for sender in (1, 4)] == ["emitter-00"] * 2

    undo(service, merged).raise_for_status()
    assert [(each["active"], each["bursts"] > 9) for each in service.alerting()] == [(True, True)]


def test_a_group_that_is_recognised_stops_alerting(serve, tmp_path):
    service = serve()
    group = stranger(service, 4)
    sensors([4] * 12, seed=3).tofile(path := tmp_path / "shed_433.92M_250k.cf32")
    enrolled = service.http.post("/emitters?name=shed", content=path.read_bytes()).json()
    assert [service.get(f"/unknowns/{group['id']}")[key] for key in ("state", "nearest")] == ["recognised", "shed"]
    undo(service, enrolled).raise_for_status()
    assert [each["id"] for each in service.alerting()] == [group["id"]]

    assert "no emitter called" in refusal("enrol", "demo", "shed", path, "--add", "--out", tmp_path / "more")
    run("enrol", "demo", "emitter-00", path, "--add", "--out", tmp_path / "more")
    sensors([0, 4] * 5).tofile(path)
    found = [each["emitter_id"] for each in records("classify", tmp_path / "more", path)]
    assert found.count(DEMO.gallery.ids[0]) >= 8
    put(service, (tmp_path / "more").read_bytes())
    assert (service.alerting(), names(service)) == ([], DEMO.gallery.names)
