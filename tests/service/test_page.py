import os

from helpers import Service, program, sensors
from playwright.sync_api import expect, sync_playwright

NAME = "<img src=x onerror=alert(1)>"


def test_the_demo_tells_its_story_in_chromium(tmp_path):
    chromium, service = program("chromium"), Service(["demo"], tmp_path / "log")
    sensors([1]).tofile(tmp_path / "x_250k.cf32")
    requests, trouble = [], []
    try:
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=chromium).new_page(
                viewport={"width": 1360, "height": 940}
            )
            page.on("request", lambda request: requests.append(request.url))
            page.on("pageerror", lambda error: trouble.append(error))
            page.on("dialog", lambda dialog: trouble.append(dialog.message))
            page.goto(service.url)
            stranger = page.locator("article.alerting", has_text="OOK")
            expect(stranger).to_have_count(1, timeout=90_000)
            expect(page.locator("article.alerting")).to_have_count(5, timeout=30_000)
            for kind in ("always on", "433.54", "434.44"):
                page.locator("article", has_text=kind).get_by_role("button", name="Dismiss").click()
            expect(page.locator("article")).to_have_count(2)
            page.set_input_files("#file", tmp_path / "x_250k.cf32")
            expect(page.locator("#dropped")).to_contain_text("emitter-01")
            page.screenshot(path=os.environ.get("SCREENSHOT", tmp_path / "page.png"))
            assert page.evaluate("waterfall.getContext('2d').getImageData(890, 20, 1, 1).data[3]") == 255

            stranger.get_by_placeholder("Name this emitter").fill(NAME)
            stranger.get_by_role("button", name="Enrol").click()
            expect(page.locator("#emitters")).to_contain_text(NAME)
            expect(page.locator("#feed")).to_contain_text(NAME, timeout=10_000)
            expect(page.locator("article")).to_have_count(1)
    finally:
        service.stop()
    assert trouble == []
    assert all(url.startswith(service.url) for url in requests)
