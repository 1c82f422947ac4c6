"""A service's data folder, as the release left it when it was killed.

Its emitters were renamed from emitter-00 to old, then from emitter-01 to emitter-00, and from emitter-02 to porch, and
emitter-03 was removed. `gate` came enrolled in the bundle, `shed` was enrolled from a group and `garage` from samples.
"""

import asyncio
import shutil

import nats
import pytest
from helpers import played, records, run, until, verdicts

NAMES = ["old", "emitter-00", "porch", "gate", "shed", "garage"]
NAME_FIELDS = ("emitter", "nearest")
BURSTS = 8  # in each later input
MOST = 6  # the release got 7 or 8 right, and a detector that cuts them a little differently may tip another


@pytest.fixture
def then(answers):
    return answers["service"]


@pytest.fixture
def hear(stored):
    """Sends a service later bursts of one transmitter."""

    def send(service, sender, **params):
        path = next(stored.glob(f"inputs/later-{sender}_*"))
        answer = service.http.post("/classify", params=params, files={"file": (path.name, path.read_bytes())})
        decisions = answer.raise_for_status().json()["decisions"]
        assert len(decisions) == BURSTS
        return decisions

    return send


def assert_kept(now, then, but=()):
    """Every field of every row is as it was. Fields may have been added."""
    for new, old in zip(now, then, strict=True):
        kept = {field: value for field, value in old.items() if field not in but}
        assert {field: new[field] for field in kept} == kept


def test_all_history_is_kept(serve_released, then):
    service, history = serve_released(), then["/decisions"]["decisions"]
    assert_kept(service.get("/decisions")["decisions"], history, but=NAME_FIELDS)
    for source, heard in then["by_source"].items():
        assert_kept(service.get("/decisions", source=source)["decisions"], heard["decisions"], but=NAME_FIELDS)
    filters = [("decision", "unknown"), ("group", then["groups"]["alerting"]), ("emitter", "shed"), ("emitter", "gate")]
    for field, value in filters:
        found = service.get("/decisions", **{field: value})["decisions"]
        assert [row["id"] for row in found] == [row["id"] for row in history if row[field] == value] != []
    # Without its last digit, the first time cannot be rounded to just after itself.
    since = service.get("/decisions", since=then["by_source"]["roof"]["decisions"][-1]["time"][:-2] + "Z")["decisions"]
    assert {row["id"] for row in since} == {row["id"] for row in then["by_source"]["roof"]["decisions"]}


def test_history_shows_current_names(serve_released, then):
    def current(name, decision_id):
        """A removed emitter keeps the name that it had."""
        for edit in then["edits"]:
            if decision_id <= edit["after"] and name == edit["old"]:
                name = edit["new"] or name
        return name

    service = serve_released()
    for source, heard in then["by_source"].items():
        expected = [[current(row[field], row["id"]) for field in NAME_FIELDS] for row in heard["decisions"]]
        now = service.get("/decisions", source=source)["decisions"]
        assert [[row[field] for field in NAME_FIELDS] for row in now] == expected
    counts = {"old": 9, "emitter-00": 11, "porch": 9, "emitter-01": 0, "emitter-02": 0}
    assert {name: len(service.get("/decisions", emitter=name)["decisions"]) for name in counts} == counts


def test_enrolments_renames_and_the_removal_are_kept(serve_released, then, hear):
    for _ in range(2):  # as it is first opened, and again
        service = serve_released()
        assert_kept([service.get("/model")], [then["/model"]], but=("format", "gallery", "device", "profile"))
        emitters = service.get("/emitters")["emitters"]
        assert_kept(emitters, then["/emitters"]["emitters"], but=("bursts", "last_seen", "silent"))
        for name in NAMES:
            assert verdicts(hear(service, name)).count(("known", name)) >= MOST, name
        assert verdicts(hear(service, "removed")).count(("unknown", None)) >= MOST
        service.stop()


def test_the_recorded_folder_trains_a_model_that_takes_over_the_enrolments(serve_released, stored, hear, tmp_path):
    result = run("train", stored / "recorded", "--out", tmp_path / "new", "--epochs", 2)
    assert "2 emitters from 20 bursts" in result.stderr
    # Later bursts of the two that were recorded, in files named as the service knew them by then.
    for sender, label in (("old", "emitter-00"), ("emitter-00", "emitter-01")):
        found = records("classify", tmp_path / "new", *stored.glob(f"inputs/later-{sender}_*"))
        assert verdicts(found).count(("known", label)) >= MOST

    service = serve_released()
    service.http.put("/model", content=(tmp_path / "new").read_bytes()).raise_for_status()
    for name in ("shed", "garage"):
        assert verdicts(hear(service, name)).count(("known", name)) >= MOST, name


def test_groups_are_kept_with_their_examples(serve_released, then, stored, tmp_path):
    service = serve_released()
    assert_kept(service.get("/unknowns")["groups"], then["/unknowns"]["groups"])
    for state, group in then["groups"].items():
        assert_kept([service.get(f"/unknowns/{group}")], [then["examples"][state]])
        (path := tmp_path / f"{state}.sigmf").write_bytes(service.http.get(f"/unknowns/{group}/examples").content)
        assert verdicts(records("classify", stored / "exported.bundle", path)) == [("unknown", None)] * 10


def test_the_alerting_group_goes_on_without_a_second_alert_and_can_be_enrolled(serve_released, then, hear):
    service, group = serve_released(), then["groups"]["alerting"]
    heard = hear(service, "alerting", source="roof")
    assert heard[0]["id"] == then["/decisions"]["decisions"][0]["id"] + 1
    assert (joined := [decision["group"] for decision in heard].count(group)) >= MOST
    assert [(found["id"], found["bursts"]) for found in service.alerting()] == [(group, 10 + joined)]
    # A new stranger does alert, under an id that no earlier group has had.
    hear(service, "removed", source="roof")
    (new,) = {found["id"] for found in service.alerting()} - {group}
    assert new > max(found["id"] for found in then["/unknowns"]["groups"])
    until(lambda: f"unknown group {new}," in service.log.read_text())
    assert service.log.read_text().count("a stranger has appeared") == 1

    service.http.post(f"/unknowns/{group}/enrol", json={"name": "neighbour"}).raise_for_status()
    assert verdicts(hear(service, "alerting")).count(("known", "neighbour")) >= MOST


def test_the_dismissed_group_stays_silent(serve_released, then, hear):
    service, groups = serve_released(), then["groups"]
    heard = hear(service, "dismissed", source="roof")
    assert [decision["group"] for decision in heard].count(groups["dismissed"]) >= MOST
    assert service.get(f"/unknowns/{groups['dismissed']}")["state"] == "dismissed"
    assert [group["id"] for group in service.alerting()] == [groups["alerting"]]


async def publish_twice(url, subject, bodies):
    """As after a lost acknowledgement."""
    async with await nats.connect(url) as client:
        for body in bodies * 2:
            await client.jetstream().publish(f"emitterwatch.{subject}", body)


async def waiting(url):
    async with await nats.connect(url) as client:
        streams = [await client.jetstream().stream_info(f"emitterwatch-{name}") for name in ("bursts", "decisions")]
        return sum(stream.state.messages for stream in streams)


@pytest.fixture
def cluster(nats_server, serve_released):
    broker = nats_server()
    service = serve_released("--nats", broker.url)
    until(lambda: "taking decisions" in service.log.read_text())
    return broker.url, service


def test_a_decided_message_is_stored_once(cluster, stored, then):
    url, service = cluster
    asyncio.run(publish_twice(url, "decisions", [(stored / "decided.message").read_bytes()]))
    until(lambda: asyncio.run(waiting(url)) == 0)
    found = service.history(len(then["decided"]), source="cellar")
    assert_kept(found, then["decided"], but=("time", "began"))
    assert [row["group"] for row in found if row["decision"] == "unknown"] == [then["groups"]["alerting"]]


def test_a_backlog_is_stored_once(cluster, node, stored, then, tmp_path):
    url, service = cluster
    folder, expected = shutil.copytree(stored / "sensor", tmp_path / "sensor"), then["exported"]["backlog"]
    line = ("sensor", "--data-dir", folder, "--source", f"file:{next(stored.glob('inputs/quiet_*'))}", "--nats")
    sensor = node(*line, url)
    node("worker", "--nats", url)
    service.history(len(expected), source="cellar")
    until(lambda: sensor.metric("backlog_bursts") == 0)
    tag = (stored / "sensor/tag").read_text()
    until(lambda: any(f"-{tag}/" in source["name"] for source in service.get("/sources")["sources"]))
    # The same again, as if the broker had kept it from before the upgrade.
    asyncio.run(publish_twice(url, "bursts", [path.read_bytes() for path in stored.glob("sensor/*.bursts")]))
    until(lambda: asyncio.run(waiting(url)) == 0)
    found = sorted(service.history(1, source="cellar"), key=lambda row: row["start"])
    assert [(row["start"], row["emitter"]) for row in found] == [(row["start"], row["emitter"]) for row in expected]
    assert service.metric("messages_unreadable_total") == 0


def test_a_sensor_starts_from_its_saved_assignment_without_a_broker(nats_server, node, stored, then, tmp_path):
    (broker := nats_server()).kill()
    folder, source = shutil.copytree(stored / "sensor", tmp_path / "sensor"), next(stored.glob("inputs/later-shed_*"))
    sensor = node("sensor", "--data-dir", folder, "--source", f"file:{source}", "--nats", broker.url)
    assert until(lambda: sensor.metric("backlog_bursts") == len(then["exported"]["backlog"]) + BURSTS)


@pytest.mark.parametrize("ended", [False, True])
def test_what_was_always_beyond_the_old_band_raises_no_alert(serve_released, busy_air, ended):
    service = serve_released()
    assert service.get("/model")["baseline_left_s"] > 1700
    if ended:
        service.http.post("/baseline/end").raise_for_status()
    service.stop()
    service = serve_released("--source", f"file:{busy_air}")
    played(service)
    groups = service.get("/unknowns")["groups"]
    outside = [
        each["state"] for each in groups if each["state"] != "pending" and abs(each["carrier_offset_hz"]) > 125e3
    ]
    assert outside == ["alerting" if ended else "background"] * 4
