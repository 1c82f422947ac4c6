"""The routes that the page looks back through."""

import csv
import io

from helpers import sensors
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import json

from emitterwatch.models.decisions import LiveDecision
from emitterwatch.service.store.database import Store


def test_names_stay_text_in_csv(station):
    name = '=HYPERLINK("x"),é'
    edit = station.http.patch("/emitters/emitter-00", json={"name": name}).json()["edit"]
    answer = station.http.get("/decisions", params={"format": "csv", "emitter": name})
    decisions = station.get("/decisions", emitter=name)["decisions"]
    station.http.post(f"/edits/{edit}/undo")
    lines = list(csv.DictReader(io.StringIO(answer.content.decode("utf-8-sig"))))
    assert answer.headers["content-type"].startswith("text/csv")
    assert (set(lines[0]) >= set(decisions[0]), {line["emitter"] for line in lines}) == (True, {f"'{name}"})
    assert [float(line["carrier_offset_hz"]) for line in lines] == [each["carrier_offset_hz"] for each in decisions]
    assert station.http.get("/decisions?format=csv&source=none").text.count("\n") == 1


def test_until_and_since_part_the_decisions(station):
    earlier = station.get("/decisions")["decisions"]
    station.classify(sensors([3]), source="roof")
    between = station.get("/decisions", limit=1)["decisions"][0]["time"][:-4]
    assert station.get("/decisions", until=between)["decisions"] == earlier
    assert len(station.get("/decisions", since=between)["decisions"]) == 1


def test_a_timeline_holds_what_was_merged_into_its_emitter(station):
    def times(**sender):
        return [point["time"] for point in station.get("/timeline", **sender)["points"]]

    group = station.strangers[0]
    apart = times(emitter="emitter-00"), times(group=group)
    edit = station.http.post(f"/unknowns/{group}/enrol", json={"name": "emitter-00", "merge": True}).json()["edit"]
    together = times(emitter="emitter-00")
    station.http.post(f"/edits/{edit}/undo")
    assert all(apart)
    assert together == sorted(apart[0] + apart[1])
    assert station.http.get("/timeline").status_code == 400


@settings(max_examples=25)
@given(st.lists(st.sampled_from("ab"), min_size=1, max_size=200), st.integers(0, 50), st.integers(1, 30))
def test_a_long_timeline_is_sampled_evenly(tmp_path_factory, senders, since, most):
    store = Store(tmp_path_factory.mktemp("store"))
    for key, sender in enumerate(senders, 1):
        store.decisions.add([LiveDecision(0, 0, 0, 0, id=key, emitter_id=sender)], [key], [json.encode(key)])
    every, records = store.timeline.sample(["a"], [], since, most)
    store.close()
    wanted = [key for key, sender in enumerate(senders, 1) if sender == "a" and key >= since]
    assert list(map(json.decode, records)) == wanted[::-every][::-1]
    assert min(len(wanted), most / 2) <= len(records) <= most
