"""How long each view of the page takes to open, with a million decisions, 1,000 emitters and 1,000 groups.

python benchmarks/page.py [DATA_FOLDER]

The data are simulated: one decision of the demo's model, varied and repeated over a month. One emitter has half of the
decisions, and half of the groups alert. A folder that is given is filled once and kept. Each view is opened in a new
browser profile, so the time runs from the address to the last of its content, with nothing cached.
"""

import dataclasses
import math
import shutil
import statistics
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
import psutil
from msgspec import json
from msgspec.structs import replace
from playwright.sync_api import sync_playwright
from servers import node

from emitterwatch.service.state.history import utc
from emitterwatch.service.store.database import Store
from emitterwatch.service.store.examples import of_group
from emitterwatch.signals.simulator.presets import PRESETS, Simulator
from emitterwatch.signals.simulator.scene import stream

DECISIONS, EMITTERS, GROUPS = 1_000_000, 1000, 1000
MONTH_S = 30 * 86400
RUNS = 5
OPENED = """(selectors) => new Promise((resolve, reject) => {
  setTimeout(() => reject(Error("the view did not open")), 30000);
  const look = () => selectors.every((selector) => document.querySelector(selector))
    ? requestAnimationFrame(() => setTimeout(() => resolve(performance.now()))) : requestAnimationFrame(look);
  look();
})"""


def serve(folder):
    return node("serve", "--model", "demo", "--data-dir", folder)


@cache
def recording(sender, bursts):
    return np.concatenate(list(stream(Simulator(PRESETS["ook"]), lambda _: sender, 32_000, 1, bursts))).tobytes()


def fill(folder):
    with serve(folder) as (client, _):
        client.post("/classify?source=roof", content=recording(4, 10)).raise_for_status()
        for number in range(4, EMITTERS):
            client.post(f"/emitters?name=sensor-{number}", content=recording(number % 4, 3)).raise_for_status()
        emitters = client.get("/emitters").json()["emitters"]
    store, rng = Store(folder), np.random.default_rng(0)
    group, last = max(store.state.groups(), key=lambda group: group.bursts), store.decisions.last_id()
    pattern, began = store.decisions.get(last), time.time() - MONTH_S
    group.features = 10 * np.array(group.features)  # or one of so many emitters would recognise it
    example = store.examples.latest(of_group(group.id))[-1]
    with store.transaction():
        store.decisions.prune(0)
        for key in range(1, GROUPS + 1):
            state = "alerting" if key % 2 else "dismissed"
            store.state.save_group(dataclasses.replace(group, id=key, state=state, described=True))
            store.examples.add(of_group(key), example, 1)
        store.state.save_numbers(next_group=GROUPS + 1)
    store.close()

    store = Store(folder)  # which has forgotten the time of the decisions that were pruned
    for first in range(1, DECISIONS, 100):
        decisions, times = [], [began + key * MONTH_S / DECISIONS for key in range(first, first + 100)]
        for key, seconds, draw, noise in zip(count(first), times, rng.random(100), rng.normal(size=100).tolist()):
            emitter = emitters[0 if draw < 0.5 else rng.integers(EMITTERS)]
            warmth = math.sin(2 * math.pi * seconds / 86400 / 7)
            decision = replace(pattern, id=key, transmission=key, time=utc(seconds), snr_db=20 + noise)
            decision.nearest, decision.nearest_id = emitter["name"], emitter["id"]
            decision.frequency_hz += 3000 * warmth + 300 * noise
            if draw < 0.9:
                decision.decision, decision.group, decision.outlier_score = "known", None, 1 + abs(noise) / 3
                decision.emitter, decision.emitter_id = emitter["name"], emitter["id"]
            else:
                decision.group = 1 if draw < 0.95 else int(rng.integers(GROUPS)) + 1
            decisions.append(decision)
        with store.transaction():
            store.decisions.add(decisions, times, list(map(json.encode, decisions)))
    store.close()


def views(emitters):
    rows, history = ".feed tr", (".feed tr", ".dots")
    return {
        "Live": ("", "article .area", rows),
        "Emitters": ("emitters", "tbody tr"),
        "An emitter with 500,000 bursts": (f"emitters/{emitters[0]['id']}", *history),
        "An emitter with 400 bursts": (f"emitters/{emitters[-1]['id']}", *history),
        "Groups": ("groups", "tbody tr"),
        "A group with 50,000 bursts": ("groups/1", ".area", *history),
        "Decisions": ("decisions", rows),
        "Decisions, three weeks back": (f"decisions?until={utc(time.time() - 21 * 86400)[:16]}", rows),
        "Decisions, two common filters that match none": ("decisions?decision=unknown&emitter=emitter-00", ".none"),
        "Classify": ("classify", "form"),
        "Edits": ("edits", "tbody tr"),
    }


def cpu_s():
    """Of the browser and the service together, which a busy machine hardly changes."""
    total = 0.0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def measure(folder):
    with serve(folder) as (client, _), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        emitters, groups = client.get("/emitters").json()["emitters"], client.get("/unknowns").json()["groups"]
        decisions = client.get("/decisions?limit=1").json()["decisions"][0]["id"]
        print(f"{decisions} decisions, {len(emitters)} emitters, {len(groups)} groups\n")
        print("| View | Median, s | Slowest, s | CPU, s |\n|---|---|---|---|")
        for name, (address, *selectors) in views(emitters).items():
            times_s, costs_s = [], []
            for _ in range(RUNS):
                page = browser.new_page(viewport={"width": 1360, "height": 940})
                before_s = cpu_s()
                page.goto(f"{client.base_url}/#/{address}", wait_until="commit")
                times_s.append(page.evaluate(OPENED, selectors) / 1000)
                costs_s.append(cpu_s() - before_s)
                page.close()
            figures = statistics.median(times_s), max(times_s), statistics.median(costs_s)
            print(f"| {name} |", *(f"{figure:.2f} |" for figure in figures), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(sys.argv[1] if len(sys.argv) > 1 else f"{scratch}/data")
        if not data.exists():
            fill(data)
        measure(data)
