"""Retraining in a service, from real captures on one simulated noise floor, and what keeping bursts costs.

python benchmarks/learning.py [enrolled learnt cost] [EPOCHS]

Devices are enrolled in the general bundle, or learnt through a baseline, from their first captures. Later ones are
played with strangers', and the service retrains. The last quarter of each device's is never played, and tests both.
"""

import dataclasses
import json
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

from tomorrow import NAME, device, evaluated, folder_of

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from emitter_helpers import DEMO
from helpers import played, run, sensors, until
from traffic import interleaved, serve_file, sort_out, write

from emitterwatch.models.bundle import Bundle
from emitterwatch.models.classifier import Classifier
from emitterwatch.models.general import general_kinds
from emitterwatch.models.tracking.receptions import receptions_of
from emitterwatch.service.state.keeper import Keeper
from emitterwatch.service.store.database import Store
from emitterwatch.signals.frontend import Frontend

KNOWN, STRANGERS = ("wh5", "esperanza", "rubicson"), ("acurite-606tx", "s3318p")
LEARNT = ("wh5", "esperanza", "sensor-134", "sensor-140", "sensor-201", "oil-1", "oil-2", "efergy-e2")
ENROLLED, BASELINE = 4, 6


def retrained(folder, service, epochs, test):
    (folder / "old").write_bytes(service.http.get("/model/bundle").content)
    service.http.post("/retrain", params={"epochs": epochs}).raise_for_status()
    status = until(lambda: (status := service.get("/retrain"))["state"] != "running" and status, 3600)
    print(" ", status["state"], *map(json.dumps, status["kinds"] or [status]), sep="\n  ", flush=True)
    (folder / "new").write_bytes(service.http.get("/model/bundle").content)
    for model in ("old", "new")[: 1 + (status["state"] == "swapped")]:
        rows = evaluated(folder / model, test)["emitters"]
        print(f"  {model}:", ", ".join(f"{r['emitter']} {r['accuracy']:.0%} of {r['bursts']}" for r in rows))


def split(names):
    """What is played of each device, and the rest."""
    cuts = {name: -(-3 * len(device(name)) // 4) for name in names}
    return {name: device(name)[:cut] for name, cut in cuts.items()}, [device(n)[cut:] for n, cut in cuts.items()]


def enrolled(folder, epochs):
    Bundle(tuple(general_kinds(433.92e6))).save(bundle := folder / "general.bundle")
    sent, rest = split((*KNOWN, *STRANGERS))
    for name in KNOWN:
        run("enrol", bundle, name, folder_of(folder / "enrol", [sent[name][:ENROLLED]]) / name / NAME)
    write(folder / NAME, interleaved(*(sent[name][ENROLLED * (name in KNOWN) :] for name in sent)), seed=7)
    service = serve_file(folder, folder / NAME, "--model", bundle)
    try:
        played(service)
        retrained(folder, service, epochs, folder_of(folder / "test", rest, 1))
    finally:
        service.stop()


def learnt(folder, epochs):
    """With no model: a baseline of each device's first bursts, and then a stranger of a known model."""
    sent, rest = split((*LEARNT, "sensor-197"))
    first = interleaved(*(sent[name][:BASELINE] for name in LEARNT))
    traffic = first + interleaved(*(sent[name][BASELINE * (name in LEARNT) :] for name in sent))
    spans = write(folder / NAME, traffic, seed=7)
    service = serve_file(folder, folder / NAME, "--baseline", (spans[len(first)][0] - 1000) / 250e3)
    try:
        heard, test = sort_out(service, played(service), traffic, spans), folder_of(folder / "test", rest, 1)
        time.sleep(3)  # those that were heard too seldom in the baseline are named after it
        for emitter in service.get("/emitters")["emitters"]:
            ids = {decision["id"] for decision in service.get("/decisions", emitter=emitter["id"])["decisions"]}
            senders = Counter(name for name, found in heard.decisions.items() for each in found if each["id"] in ids)
            service.http.patch(f"/emitters/{emitter['id']}", json={"name": max(senders, key=senders.get)})
        emitters = service.get("/emitters")["emitters"]
        print("  kept:", {e["name"]: service.get(f"/emitters/{e['id']}/preview")["examples"] for e in emitters})
        retrained(folder, service, epochs, test)
    finally:
        service.stop()


def cost(folder, _):
    """Simulated. A second is 40,000 bursts from four emitters, whose sets are full."""
    frontend, store = Frontend(DEMO.windowing.watch, DEMO.band), Store(folder)
    bursts = frontend.push(sensors([0, 1, 2, 3] * 25)) + frontend.finish()
    heard = receptions_of("roof", Classifier(Bundle((DEMO,))).decide(DEMO.windowing.detected(bursts)), "demo")
    keeper, offering, saving = Keeper(store, SimpleNamespace(get=lambda _: SimpleNamespace(removed=False))), [], []
    for second in range(60):
        batch, started = [dataclasses.replace(each, seen=second) for each in heard], time.process_time()
        for _ in range(400):
            keeper.offer(batch)
        offering.append((offered := time.process_time()) - started)
        with store.transaction():
            keeper.save({"demo": DEMO.gallery})
        saving.append(time.process_time() - offered)
    print(
        f"  {sorted(offering)[30] / 400 / len(heard) * 1e9:.0f} ns a burst, {sorted(saving)[30] * 1e3:.1f} ms a second"
    )


if __name__ == "__main__":
    epochs = next((int(word) for word in sys.argv[1:] if word.isdigit()), 30)
    for part in [word for word in sys.argv[1:] if not word.isdigit()] or ("enrolled", "learnt", "cost"):
        print(part, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            globals()[part](Path(scratch), epochs)
