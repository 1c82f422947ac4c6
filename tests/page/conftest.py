import os
from pathlib import Path

import pytest
from helpers import Service, program, sensors
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=20_000)

DESKTOP = {"viewport": {"width": 1360, "height": 940}, "color_scheme": "dark"}
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}


class Operator:
    """Someone at a page, who has either a mouse, a finger or only a keyboard."""

    def __init__(self, page, means):
        self.page, self.means = page, means

    def panel(self, name):
        return self.page.get_by_role("region", name=name, exact=True)

    def reach(self, control):
        element = control.element_handle()
        for _ in range(200):
            side = element.evaluate("element => element.compareDocumentPosition(document.activeElement)")
            if not side:
                return
            self.page.keyboard.press("Shift+Tab" if side & 4 else "Tab")  # 4: the focus is further on
        raise AssertionError(f"Tab does not reach {control}")

    def press(self, name, within=None, role="button"):
        control = (within or self.page).get_by_role(role, name=name, exact=True)
        self.page.wait_for_function("element => element.ariaDisabled !== 'true'", arg=control.element_handle())
        if self.means == "keyboard":
            self.reach(control)
            self.page.keyboard.press("Enter")
        else:
            control.tap() if self.means == "finger" else control.click()

    def follow(self, name, within=None):
        self.press(name, within, "link")

    def type(self, field, text):
        if self.means != "keyboard":
            return field.select_option(label=text) if field.evaluate("field => !!field.options") else field.fill(text)
        self.reach(field)
        self.page.keyboard.type(text) if text else self.page.keyboard.press("Control+A+Backspace")

    def undo(self):
        outcome = self.page.locator(".outcome")
        if self.means == "keyboard":
            expect(outcome.get_by_role("button", name="Undo")).to_be_attached()
            self.page.wait_for_function("() => !document.querySelector('.outcome [aria-disabled=true]')")
            self.page.keyboard.press("Control+z")
        else:
            self.press("Undo", outcome)
        expect(outcome).to_contain_text("Undone")

    def rewrite(self, path, change):
        """Passes the service's answers at a path through `change`, which edits them in place."""

        def answer(route):
            body = route.fetch().json()
            change(body)
            route.fulfill(json=body)

        self.page.route(path, answer)
        self.poll()

    def poll(self):
        """Has the page ask the service now, and not within the second."""
        self.page.evaluate("import('./polling.js').then((polling) => polling.reload())")

    def photograph(self, name):
        if folder := os.environ.get("SCREENSHOTS"):
            self.page.screenshot(path=Path(folder) / f"{name}-{self.means}.png", full_page=name != "page")


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def visit(browser):
    """Opens pages, which must throw no error, raise no dialog and ask no other host."""
    contexts, trouble = [], []

    def open_page(url, means="mouse", beside=None, **options):
        if not beside:
            contexts.append(browser.new_context(**(PHONE if means == "finger" else DESKTOP), **options))
        page = (beside.page.context if beside else contexts[-1]).new_page()
        page.on("pageerror", lambda error: trouble.append(error.stack))
        page.on("dialog", lambda dialog: trouble.append(dialog.message))
        page.on("console", lambda message: "Content Security" in message.text and trouble.append(message.text))
        page.on("request", lambda request: "127.0.0.1:" in request.url or trouble.append(request.url))
        page.goto(url)
        return Operator(page, means)

    yield open_page
    for context in contexts:
        for page in context.pages:
            page.unroute_all(behavior="ignoreErrors")
        context.close()
    assert trouble == []


@pytest.fixture(scope="package")
def station(tmp_path_factory):
    """A service that has heard its four sensors and two strangers. Tests leave its emitters and groups as they were."""
    folder = tmp_path_factory.mktemp("station")
    service = Service(["serve", "--model", "demo", "--data-dir", folder / "state"], folder / "log")
    try:
        service.classify(sensors([0, 1, 4, 2, 3, 5] * 12), source="roof")
        service.strangers = sorted(group["id"] for group in service.alerting())
        assert len(service.strangers) == 2
        yield service
    finally:
        service.stop()
    assert "Traceback" not in service.log.read_text()
