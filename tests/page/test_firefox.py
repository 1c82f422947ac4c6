"""The main flow in Debian's Firefox, which Playwright cannot drive, over WebDriver BiDi."""

import base64
import json
import os
import re
from itertools import count
from pathlib import Path

from helpers import program, until
from websockets.sync.client import connect

NEWEST_PIXEL = """{
  const canvas = document.querySelector("canvas");
  canvas.getContext("2d").getImageData(canvas.width - 9, 9, 1, 1).data[3];
}"""


class Firefox:
    def __init__(self, socket):
        self._socket, self._ids = socket, count(1)
        self.call("session.new", capabilities={})
        self.tab = self.call("browsingContext.create", type="tab")["context"]

    def call(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        answer = json.loads(self._socket.recv(60))
        assert answer["type"] == "success", answer
        return answer["result"]

    def evaluate(self, script):
        answer = self.call("script.evaluate", expression=script, target={"context": self.tab}, awaitPromise=False)
        assert answer["type"] == "success", answer
        return answer["result"]

    def find(self, selector, text=""):
        """Waits for an element that holds the text, and brings it into view."""
        script = f"""{{
          const all = [...document.querySelectorAll({selector!r})];
          const found = all.find((each) => each.textContent.includes({text!r}));
          found?.scrollIntoView({{ block: "nearest" }});
          found;
        }}"""
        return until(lambda: self.evaluate(script).get("sharedId"))

    def click(self, selector, text=""):
        origin = {"type": "element", "element": {"sharedId": self.find(f"{selector}:not([aria-disabled=true])", text)}}
        move = {"type": "pointerMove", "x": 0, "y": 0, "origin": origin}
        self._act("pointer", [move, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}])

    def type(self, text):
        self._act("key", [{"type": stroke, "value": key} for key in text for stroke in ("keyDown", "keyUp")])

    def _act(self, device, actions):
        self.call(
            "input.performActions", context=self.tab, actions=[{"type": device, "id": device, "actions": actions}]
        )


def test_a_stranger_is_seen_named_looked_into_and_given_back(serve, spawn, tmp_path):
    firefox_esr, token = program("firefox-esr"), "a-token-of-some-length"
    service = serve("sim:?stranger_after=0&every=0.15", env={"EMITTERWATCH_TOKEN": token})
    (profile := tmp_path / "profile").mkdir()
    (profile / "user.js").write_text('user_pref("network.dns.disabled", true);')  # or it would call its makers
    with (log := tmp_path / "firefox.log").open("w") as file:
        line = (firefox_esr, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", 0)
        spawn(*line, stdout=file, stderr=file, env={**os.environ, "HOME": str(tmp_path)})
    address = until(lambda: re.search(r"ws://127\S+", log.read_text()), 90)[0]
    with connect(f"{address}/session", proxy=None, max_size=None) as socket:
        firefox = Firefox(socket)
        url = service.url.replace("//", f"//anyone:{token}@")
        firefox.call("browsingContext.navigate", context=firefox.tab, url=url, wait="complete")
        firefox.find(".feed a", "emitter-0")
        firefox.find("article .area")
        until(lambda: firefox.evaluate(NEWEST_PIXEL)["value"] == 255)
        if folder := os.environ.get("SCREENSHOTS"):
            picture = firefox.call("browsingContext.captureScreenshot", context=firefox.tab)["data"]
            Path(folder, "firefox.png").write_bytes(base64.b64decode(picture))

        firefox.click("article input")
        firefox.type("shed\ue007")  # and Enter
        firefox.find(".feed a", "shed")
        firefox.click("nav a", "Emitters")
        firefox.click("td a", "shed")
        firefox.find(".chart .dots")
        firefox.find("p", "It was recognised as shed.")
        firefox.click(".outcome button", "Undo")
        firefox.click("nav a", "Live")
        firefox.find("article", "Stranger")
        firefox.call("browser.close")
