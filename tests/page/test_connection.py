"""The page tells the truth about its connection, and recovers, behind a real proxy."""

import signal
import subprocess
from contextlib import suppress

import pytest
from helpers import COMMAND, Service, free_port, program, until
from playwright.sync_api import expect

TOKEN = "the-first-token-0123"
NGINX = """
daemon off; master_process off; pid nginx.pid;
events {}
http {
  access_log off;
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
  server {
    listen 127.0.0.1:%d;
    location /radio/ { proxy_pass http://127.0.0.1:%d/; proxy_set_header Host $http_host; }
  }
}
"""
# Counts the pixels of the waterfall that show spectra, and those in the colours of known and unknown boxes.
INK = """() => {
  const canvas = document.querySelector("canvas"), ink = { spectra: 0, boxes: 0 };
  if (!canvas?.width) return ink;
  const pixels = canvas.getContext("2d").getImageData(60, 0, canvas.width - 60, canvas.height - 20).data;
  for (let at = 0; at < pixels.length; at += 4) {
    const warm = Math.max(pixels[at], pixels[at + 1]) > pixels[at + 2] + 35 && pixels[at + 1] < 230;
    if (pixels[at + 3]) ink[warm ? "boxes" : "spectra"] += 1;
  }
  return ink;
}"""


class Site:
    """A service with a token, which comes back on the same port, under a path of nginx's."""

    def __init__(self, folder):
        self._folder, self._port, self.front = folder, free_port(), free_port()
        self._command = folder / "on-one-port"
        self._command.write_text(f'#!/bin/sh\nexec "{COMMAND}" "$@" --port {self._port}\n')
        self._command.chmod(0o700)
        (folder / "nginx.conf").write_text(NGINX % (self.front, self._port))
        self.nginx = subprocess.Popen([program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "error.log"])

    def start(self, source, token):
        line = ["serve", "--model", "demo", "--data-dir", self._folder / "state", "--source", source]
        self.service = Service(line, self._folder / "log", self._command, {"EMITTERWATCH_TOKEN": token})
        self.url = f"http://anyone:{token}@127.0.0.1:{self.front}/radio/"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"))
    try:
        site.start("sim:?strangers=0&name=roof", TOKEN)
        yield site
    finally:
        site.nginx.terminate()
        site.nginx.wait()
        with suppress(AttributeError):
            site.service.stop()


def painted(page, what):
    until(lambda: page.evaluate(INK)[what] > 0, 60)


def test_many_tabs_with_credentials_in_their_address_are_all_live(site, visit):
    first = visit(site.url, "finger")
    painted(first.page, "boxes")
    tabs = [visit(site.url, beside=first) for _ in range(6)]
    for tab in tabs:
        expect(tab.panel("Latest decisions")).to_contain_text("emitter-0")
        painted(tab.page, "spectra")
    last = tabs[-1].page
    with last.expect_request("**/events*"):
        for tab in (first, *tabs[:-1]):
            tab.page.close()
    painted(last, "boxes")


def test_a_failed_poll_and_a_hung_service_are_shown_and_then_cleared(site, visit):
    operator = visit(site.url, "finger")
    page, trouble, sources = operator.page, operator.page.locator(".trouble"), operator.panel("Sources")
    expect(sources).to_contain_text("running")
    page.route("**/unknowns", lambda route: route.abort(), times=1)
    expect(trouble).to_contain_text("The service is not answering.")
    expect(trouble).to_be_empty()

    site.service.process.send_signal(signal.SIGSTOP)
    try:
        expect(trouble).to_contain_text("The service is not answering.")
        expect(sources).not_to_contain_text("running")
        operator.photograph("hung")
    finally:
        site.service.process.send_signal(signal.SIGCONT)
    expect(trouble).to_be_empty()
    expect(sources).to_contain_text("running")
    painted(page, "boxes")


def test_the_page_follows_a_restart_with_another_source_and_then_another_token(site, visit):
    operator = visit(site.url)
    page, trouble = operator.page, operator.page.locator(".trouble")
    painted(page, "boxes")
    site.service.stop()
    expect(trouble).to_contain_text("a proxy says 502 Bad Gateway")

    site.start("sim:?every=3600&name=roof", TOKEN)
    expect(trouble).to_be_empty()
    off_the_air = {"id": 99, "state": "dismissed", "lasting": True, "sources": ["roof"], "carrier_offset_hz": 50e3}
    page.route("**/unknowns", lambda route: route.fulfill(json={"groups": [off_the_air]}))
    operator.poll()
    until(lambda: page.evaluate(INK)["spectra"] > 50_000, 60)
    assert page.evaluate(INK)["boxes"] == 0
    page.unroute_all(behavior="wait")
    site.service.stop()

    site.start("sim:?strangers=0&name=garden", "the-second-token-0123")
    expect(trouble).to_contain_text("The service does not accept this page's token.")
    expect(trouble.get_by_role("button", name="Sign in again")).to_be_visible()
    with page.expect_response("**/sources") as refused:
        operator.poll()
    assert "www-authenticate" not in refused.value.headers  # which would raise a password box every second
    visit(site.url, beside=operator).page.close()  # which signs the browser in, as its password box would
    expect(trouble).to_be_empty()
    expect(page.get_by_role("combobox", name="Source")).to_have_value("garden")
    expect(operator.panel("Latest decisions")).to_contain_text("garden")
    painted(page, "boxes")
