"""Each correction and its undo, on a phone and by keyboard."""

import pytest
from helpers import sensors, until
from playwright.sync_api import expect

NAME = '<img src=x onerror=alert(1)> "a/b?#%'
# The second click comes just as the next card has moved into the first one's place.
SLOW_DOUBLE_CLICK = """async (button) => {
  const { x, y } = button.getBoundingClientRect();
  button.click();
  await new Promise((moved) => new MutationObserver(moved).observe(button.closest(".cards"), { childList: true }));
  const next = document.elementFromPoint(x + 9, y + 9);
  if (next.textContent !== "Dismiss") throw Error("no button has moved there");
  next.click();
}"""

both_ways = pytest.mark.parametrize("means", ["finger", "keyboard"])


def emitters(station):
    return {emitter["name"]: emitter for emitter in station.get("/emitters")["emitters"]}


def alerting(station):
    return sorted(group["id"] for group in station.alerting())


@pytest.fixture(autouse=True)
def left_as_found(station):
    yield
    standing = [edit for edit in station.get("/edits")["edits"] if not edit["undone"]]
    for edit in standing:
        station.http.post(f"/edits/{edit['edit']}/undo")
    assert standing == []


@both_ways
def test_a_group_is_dismissed_named_and_merged(station, visit, means):
    first, second = station.strangers
    operator = visit(station.url, means)
    page, cards = operator.page, operator.page.get_by_role("article")

    operator.press("Dismiss", cards.first)
    expect(cards).to_have_count(1)
    assert alerting(station) == [second]
    operator.undo()
    expect(cards).to_have_count(2)

    operator.type(cards.first.get_by_label("Name this emitter"), NAME)
    operator.press("Enrol", cards.first)
    expect(cards).to_have_count(1)
    expect(page.locator(".outcome")).to_contain_text(NAME)
    assert NAME in emitters(station)
    operator.undo()
    assert (NAME in emitters(station), alerting(station)) == (False, [first, second])

    operator.follow(f"Stranger: group {first}")
    operator.type(page.get_by_label("Merge into"), "emitter-02")
    operator.press("Merge")
    expect(operator.panel("Summary")).to_contain_text("Templates2")
    expect(operator.panel("Decisions")).to_contain_text(f"group {first}")
    assert alerting(station) == [second]
    operator.undo()
    expect(operator.panel("Summary")).to_contain_text("Templates1")


@both_ways
def test_an_emitter_is_renamed_merged_added_to_and_removed(station, visit, means, tmp_path):
    operator = visit(f"{station.url}/#/emitters", means)
    page, summary = operator.page, operator.panel("Summary")
    operator.follow("emitter-01")

    operator.type(page.get_by_label("New name"), NAME)
    operator.press("Rename")
    expect(summary.get_by_role("heading")).to_have_text(NAME)
    expect(operator.panel("Decisions")).to_contain_text(NAME)
    operator.undo()
    expect(page.get_by_label("New name")).to_have_value("emitter-01")

    sensors([1] * 3).tofile(path := tmp_path / "more_250k.cf32")
    opener = page.get_by_text("Add bursts from recordings")
    opener.tap() if means == "finger" else opener.press("Enter")
    page.get_by_label("Recordings").set_input_files([path, path])
    operator.press("Add bursts")
    expect(summary).to_contain_text("106 bursts")
    operator.undo()
    expect(summary).to_contain_text("100 bursts")

    operator.press("Remove")
    expect(summary).to_contain_text("removed")
    operator.press("Restore")
    expect(operator.panel("Correct")).to_be_visible()
    operator.undo()
    assert "emitter-01" not in emitters(station)
    operator.follow("Edits")
    operator.press("Undo", page.get_by_role("row", name="Removed emitter-01").first)
    until(lambda: "emitter-01" in emitters(station))

    operator.follow("Emitters")
    operator.follow("emitter-01")
    operator.type(page.get_by_label("Merge into"), "emitter-03")
    operator.press("Merge")
    expect(summary.get_by_role("heading")).to_have_text("emitter-03")
    assert "emitter-01" not in emitters(station)
    operator.undo()
    assert "emitter-01" in emitters(station)


@both_ways
def test_a_changed_emitter_is_a_quiet_notice_that_can_be_confirmed(station, visit, means):
    def changed(body):
        for group in body["groups"]:
            if group["id"] == station.strangers[0]:
                group.update(state="changed", alerting=False, nearest="emitter-03")

    operator = visit(station.url, means)
    operator.rewrite("**/unknowns", changed)
    notices = operator.panel("Changed")
    expect(notices).to_contain_text("emitter-03 fell silent as this appeared")
    expect(operator.panel("Alerts")).to_contain_text("1 open")
    operator.photograph("changed")
    operator.press("Confirm")
    expect(notices).to_have_count(0)
    assert emitters(station)["emitter-03"]["templates"] == 2
    operator.undo()
    expect(notices).to_have_count(1)


def test_an_emitter_is_enrolled_from_a_recording(station, visit, tmp_path):
    sensors([6] * 4).tofile(path := tmp_path / "shed.bin")
    operator = visit(f"{station.url}/#/emitters")
    form = operator.panel("Enrol from recordings")
    form.get_by_label("Recordings").set_input_files(path)
    form.get_by_label("Name").fill("shed")
    operator.press("Enrol")
    expect(form.get_by_role("alert")).to_contain_text("the “Format” field")
    form.get_by_label("Format").select_option("cf32")
    operator.press("Enrol")
    expect(operator.panel("Emitters")).to_contain_text("shed")
    operator.photograph("emitters")
    operator.undo()


@pytest.mark.parametrize("slow", [False, True])
def test_a_double_click_dismisses_one_card(station, visit, slow):
    operator = visit(station.url)
    dismiss = operator.page.get_by_role("button", name="Dismiss").first
    dismiss.evaluate(SLOW_DOUBLE_CLICK) if slow else dismiss.dblclick()
    expect(operator.page.get_by_role("button", name="Undo")).to_be_enabled()
    assert alerting(station) == station.strangers[1:]
    operator.undo()


@both_ways
def test_a_bad_name_gets_a_message_beside_its_field(station, visit, means):
    operator = visit(f"{station.url}/#/emitters/{emitters(station)['emitter-00']['id']}", means)
    field = operator.page.get_by_label("New name")
    for name, words in (("", "Type a name first."), ("emitter-02", "There is already an emitter called 'emitter-02'.")):
        operator.type(field, name)
        expect(field).to_have_accessible_description("")
        operator.press("Rename")
        expect(field).to_have_accessible_description(words)
        message = operator.page.get_by_text(words)
        expect(message).to_be_in_viewport(ratio=0.9)
        assert 0 < message.bounding_box()["y"] - field.bounding_box()["y"] < 60
    operator.photograph("emitter")
