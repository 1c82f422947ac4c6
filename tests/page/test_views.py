"""Looking: history, decisions, explanations, recordings, and the layout."""

import csv
import re
from datetime import UTC, datetime

import pytest
from helpers import sensors, until
from playwright.sync_api import expect

from emitterwatch.signals.simulator.aircraft import aircraft_samples

LAYOUT_FAULTS = """() => {
  const shown = (selector) => [...document.querySelectorAll(selector)].filter((element) => element.checkVisibility());
  const lines = (element) => {
    const range = new Range();
    range.selectNodeContents(element);
    return new Set([...range.getClientRects()].map((box) => Math.round(box.bottom))).size;
  };
  const faults = {
    "too wide": shown("body *:not(svg *)").filter((element) => element.getBoundingClientRect().right > 390),
    small: shown("button, .button, select, nav a, td > a, h3 a, input:not([type=checkbox])")
      .filter((control) => Math.min(control.offsetWidth, control.offsetHeight) < 44),
    broken: shown("td.number:not(:has(button)), article strong").filter((cell) => lines(cell) > 1),
  };
  return Object.entries(faults).flatMap(([fault, found]) => found.map((each) => `${fault}: ${each.outerHTML}`));
}"""


@pytest.mark.parametrize("means", ["finger", "keyboard"])
def test_emitters_and_groups_open_to_their_history(station, visit, means):
    operator = visit(f"{station.url}/#/emitters", means, timezone_id="UTC")
    page, history = operator.page, operator.panel("History")
    heard = station.get("/decisions", emitter="emitter-00")["decisions"]
    operator.follow("emitter-00")
    expect(history).to_contain_text(f"{len(heard)} bursts")
    expect(history).to_contain_text(heard[0]["time"][:10])
    for chart in ("Carrier", "Level over the noise", "Score"):
        assert history.get_by_role("img", name=chart).locator(".dots").get_attribute("d").count("M") == len(heard)
    expect(operator.panel("Its latest burst")).to_contain_text("It was recognised as emitter-00. It scores")
    expect(operator.panel("Its latest burst")).to_contain_text(re.compile("speaks (strongly )?for emitter-00"))
    operator.press("Hour")
    expect(history).to_contain_text(re.compile(r"in steps of 5\d\ss"))

    edit = station.http.post(f"/unknowns/{station.strangers[1]}/dismiss").json()["edit"]
    try:
        operator.follow("Groups")
        operator.follow("dismissed 1")
        operator.follow(f"group {station.strangers[1]}")
        expect(operator.panel("Summary")).to_contain_text("It was dismissed")
        expect(operator.panel("Its latest burst")).to_contain_text("The nearest known emitter is emitter-")
        expect(history.get_by_role("img")).to_have_count(4)
        with page.expect_download() as download:
            operator.follow("Download SigMF")
        assert download.value.path().stat().st_size > 100_000
        operator.photograph("group")
    finally:
        station.http.post(f"/edits/{edit}/undo")


@pytest.mark.parametrize("means", ["finger", "keyboard"])
def test_decisions_are_filtered_paused_and_paged(station, visit, means):
    operator = visit(f"{station.url}/#/decisions", means)
    page, rows = operator.page, operator.page.locator("tbody tr")
    expect(rows).to_have_count(50)
    operator.press("Pause")
    station.classify(sensors([2]), source=f"by {means}")
    with page.expect_response("**/decisions?*") as fetched:
        operator.poll()
    assert f"by {means}" not in fetched.value.text()
    expect(rows.first).not_to_contain_text(f"by {means}")
    operator.press("Resume")
    expect(rows.first).to_contain_text(f"by {means}")

    operator.press("Older")
    expect(rows).to_have_count(len(station.get("/decisions")["decisions"]) - 50)
    operator.press("Newer")
    expect(rows).to_have_count(50)

    unknown = station.get("/decisions", decision="unknown")["decisions"]
    operator.type(page.get_by_role("combobox", name="Decision"), "unknown")
    expect(rows).to_have_count(len(unknown))
    with page.expect_download() as download:
        operator.follow("CSV")
    with download.value.path().open(encoding="utf-8-sig") as file:
        assert [int(line["id"]) for line in csv.DictReader(file)] == [decision["id"] for decision in unknown]
    operator.photograph("decisions")
    page.get_by_label("Until").fill(f"{datetime.now(UTC).year - 1}-01-01T00:00")
    expect(operator.panel("Decisions")).to_contain_text("No decisions.")


def test_focus_and_half_typed_text_outlast_updates(station, visit):
    operator = visit(f"{station.url}/#/emitters", "keyboard")
    page = operator.page
    for _ in range(2):
        operator.press(re.compile("^Last heard"))
    page.get_by_label("Name", exact=True).fill("half")
    names = operator.panel("Emitters").get_by_role("link")
    operator.reach(oldest := page.get_by_role("link", name=(name := names.last.inner_text())))
    station.classify(sensors([int(name[-1])] * 2), source="roof")
    expect(names.first).to_have_text(name)
    expect(oldest).to_be_focused()
    expect(page.get_by_label("Name", exact=True)).to_have_value("half")


def test_every_view_fits_a_phone(station, visit):
    operator = visit(station.url, "finger")
    page = operator.page
    expect(dismiss := page.get_by_role("button", name="Dismiss").first).to_be_in_viewport(ratio=1)
    place = dismiss.bounding_box()
    station.classify(sensors([5, 5]), source="a source whose name goes on and on")
    expect(operator.panel("Latest decisions")).to_contain_text("goes on and on")
    assert dismiss.bounding_box() == place
    emitter = station.get("/emitters")["emitters"][0]["id"]
    edit = station.http.patch(f"/emitters/{emitter}", json={"name": "W" * 128}).json()["edit"]
    try:
        lists = ("emitters", "groups", "decisions", "classify", "edits")
        for view in (*lists, f"emitters/{emitter}", f"groups/{station.strangers[0]}", ""):
            page.goto(f"{station.url}/#/{view}")
            operator.poll()
            expect(page.locator(f"nav [aria-current][href='#/{view.partition('/')[0]}']")).to_be_visible()
            expect(page.get_by_text("Loading…")).to_have_count(0)
            operator.photograph(f"phone-{view[:9].replace('/', '1')}")
            assert page.evaluate(LAYOUT_FAULTS) == [], view
    finally:
        station.http.post(f"/edits/{edit}/undo")


@pytest.mark.parametrize("means", ["finger", "keyboard"])
def test_recordings_are_classified_each_under_its_name(station, visit, means, tmp_path):
    paths = [tmp_path / "a/x_250k.cf32", tmp_path / "b/x_250k.cf32", tmp_path / "plain.bin"]
    for sender, path in enumerate(paths):
        path.parent.mkdir(exist_ok=True)
        sensors([sender] * 2).tofile(path)
    (pair := tmp_path / "pair.sigmf-data").write_bytes(sensors([3] * 2).tobytes())
    (meta := pair.with_suffix(".sigmf-meta")).write_text(
        '{"global": {"core:datatype": "cf32_le", "core:sample_rate": 250000}, "captures": []}'
    )
    operator = visit(f"{station.url}/#/classify", means)
    operator.page.get_by_label("Drop recordings here").set_input_files([meta, *paths, pair])
    for name, sender in (("x_250k.cf32", 0), ("x_250k.cf32 (2)", 1), ("pair.sigmf-data", 3)):
        expect(operator.panel(name)).to_contain_text(f"2 decisions: emitter-0{sender}")
    expect(operator.panel("x_250k.cf32").get_by_role("columnheader").first).to_have_text("Burst")
    expect(operator.panel("plain.bin")).to_contain_text("(the “Format” field)")
    operator.photograph("classify")
    operator.type(operator.page.get_by_label("Format"), "cf32")
    operator.type(operator.page.get_by_label("Sample rate"), "250k")
    operator.page.get_by_label("All bursts in a file are from one transmitter").check()
    operator.press("Classify again")
    expect(operator.panel("plain.bin")).to_contain_text("1\xa0decision: emitter-02")


def test_decisions_are_explained_in_plain_words(station, visit):
    undecided = {"decision": "undecided", "emitter": None, "emitter_id": None, "group": None}
    cases = {
        "Carrier frequency speaks strongly against porch.*Learnt fingerprint speaks for porch.*Rhythm says little": {
            "nearest": "porch",
            "evidence": {"carrier": -7.5, "network": 2.0, "rhythm": 0.2},
        },
        "It fits porch and shed about equally": {**undecided, "reason": "ambiguous", "candidates": ["porch", "shed"]},
        r"too weak to judge at 3\sdB.*About 9\sdB": {
            **undecided,
            "reason": "too weak",
            "snr_db": 3,
            "snr_needed_db": 9,
        },
        "Claimed idAcurite/7.*temperature_C21.5": {"claimed_id": "Acurite/7", "decoded": {"temperature_C": 21.5}},
        "It was not judged: some later reason": {**undecided, "reason": "some later reason"},
    }

    def varied(body):
        for decision, fields in zip(body["decisions"], cases.values(), strict=False):
            decision.update(fields)

    operator = visit(f"{station.url}/#/edits")
    operator.rewrite("**/decisions?*", varied)
    operator.follow("Decisions")
    for row, words in reversed(list(enumerate(cases))):
        operator.page.get_by_title("Why?").nth(row).click()
        expect(operator.page.locator(".details")).to_contain_text(re.compile(words))
    operator.photograph("evidence")


def test_all_of_many_alerts_show(station, visit):
    count = 26

    def multiplied(body):
        body["groups"] = [{**body["groups"][0], "id": key} for key in range(1, count + 1)]

    operator = visit(station.url)
    cards, alerts = operator.page.get_by_role("article"), operator.panel("Alerts")
    operator.rewrite("**/unknowns", multiplied)
    expect(cards).to_have_count(26)
    expect(alerts).not_to_contain_text("dismissed")
    count = 60
    operator.poll()
    expect(operator.page).to_have_title("(60) emitterwatch")
    operator.press("Next", alerts)
    expect(cards.last).to_contain_text("group 60")


def test_a_mismatched_id_shows_until_it_is_dismissed_with_two_bundles(serve, visit):
    service = serve(model="adsb", more=("--model", "demo"))
    for aircraft, frames in ((100, 80), (101, 20)):
        service.classify(aircraft_samples(aircraft, 0xABC123, frames, seed=0), source="air")
    operator = visit(service.url)
    operator.follow("Mismatched id: ABC123")
    operator.page.get_by_title("Why?").first.click()
    expect(operator.page.locator(".details")).to_contain_text("It claims the id ABC123, but its fingerprint is not")
    operator.follow("Emitters")
    expect(operator.panel("Model").get_by_role("link", name="Export")).to_have_count(2)
    operator.photograph("bundles")
    operator.follow("ABC123")
    expect(operator.panel("History")).to_contain_text("Ids claimed in this time: ABC123.")

    operator.page.goto(f"{service.url}/#/")
    operator.press("Dismiss")
    expect(operator.panel("Alerts")).to_contain_text("No strangers.")
    assert service.get("/emitters")["mismatched_ids"] == []


def test_the_baseline_shows_its_progress_and_can_be_ended(station, visit):
    ended = []

    def learning(body):
        body.update(model=None, threshold=None, baseline_s=1800, baseline_left_s=0 if ended else 1200)

    def background(body):
        for group in body["groups"]:
            group.update(state="background", alerting=False)

    operator = visit(station.url)
    operator.page.on("response", lambda response: response.url.endswith("baseline/end") and ended.append(response.ok))
    operator.rewrite("**/model", learning)
    operator.rewrite("**/unknowns", background)
    baseline = operator.panel("Baseline")
    expect(baseline).to_contain_text("for 20 min more")
    expect(baseline.get_by_role("progressbar")).to_have_js_property("value", 600)
    expect(baseline).to_contain_text(f"group {station.strangers[0]}")
    operator.photograph("baseline")
    operator.press("End now")
    expect(baseline).to_have_count(0)
    assert ended == [True]


def test_retraining_is_started_and_reported(serve, visit):
    service = serve()
    operator = visit(f"{service.url}/#/emitters")
    operator.press("Retrain")
    expect(operator.page.locator(".outcome")).to_contain_text("No emitter has 8 kept bursts yet")
    service.classify(sensors([0, 1, 2, 3] * 12), source="roof")
    operator.press("Retrain")
    expect(operator.panel("Model").get_by_role("status")).to_contain_text("retraining")
    until(lambda: service.workers("retraining"))[0].kill()
    expect(operator.panel("Model").get_by_role("status")).to_contain_text("retraining failed A process ended early")


def test_an_emitter_shows_its_example_bursts(station, visit):
    preview = station.get("/emitters/emitter-00/preview")
    operator = visit(f"{station.url}/#/emitters")
    operator.follow("emitter-00")
    expect(operator.panel("Example bursts")).to_contain_text(f"The latest of {preview['examples']} kept bursts.")
    expect(operator.panel("Example bursts").locator(".area")).to_have_count(2)
