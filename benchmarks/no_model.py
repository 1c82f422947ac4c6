"""`serve` with no model: a baseline of real devices, their later bursts and three strangers; and a simulated hopper.

python benchmarks/no_model.py [tuning narrow wide blocks hopper] [--seed N]

Real captures are laid on one simulated noise floor, at levels that vary by 6 dB, and played to a real service.
"""

import argparse
import sys
import tempfile
from collections import Counter
from itertools import chain
from pathlib import Path

import numpy as np
from tasks import DATA

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from helpers import played, until
from no_model_scenes import hopper
from traffic import interleaved, sent_by, serve_file, sort_out, write

BASELINE = 8  # bursts of each device
LATER = 8  # at most
TUNED_ON = ("efergy-e2", "oil-1", "oil-2", "rubicson", "schrader-tpms", "wh5", "sensor-134", "sensor-140", "sensor-197")
HELD_OUT = ("esperanza", "wh1080", "sensor-188")
STRANGERS = ("oil-3", "sensor-201", "current-cost")  # held out too, and the first two are of known models


def device(name):
    return sent_by(DATA / ("sl109h" if name.startswith("sensor") else "neighbourhood") / name)


def spread(names, rng):
    """Over 2.4 MHz. Units of one model move together, so that they stay as near to one another as they were."""
    models = {name: name.rstrip("0123456789") for name in names}
    distinct = list(dict.fromkeys(models.values()))
    offsets_hz = dict(zip(distinct, rng.permutation(np.linspace(-950e3, 950e3, len(distinct))), strict=True))
    return {name: offsets_hz[model] for name, model in models.items()}


def watch(folder, known, strangers, seed, rate_hz=250e3, mixed=interleaved):
    offsets_hz = spread([*known, *strangers], np.random.default_rng(seed)) if rate_hz > 250e3 else {}
    runs = {
        name: [each._replace(offset_hz=offsets_hz.get(name, 0.0)) for each in device(name)]
        for name in (*known, *strangers)
    }
    first = mixed(*(runs[name][:BASELINE] for name in known))
    later = interleaved(*(runs[name][BASELINE:][:LATER] for name in known), *(runs[name][:LATER] for name in strangers))
    spans = write(path := folder / f"air_433.92M_{rate_hz / 1e3:g}k.cs16", first + later, rate_hz, seed)
    service = serve_file(folder, path, "--baseline", f"{spans[len(first)][0] / rate_hz - 0.03:.3f}s")
    try:
        until(lambda: service.source()["state"] == "finished", 600)
        played(service)
        decisions = service.get("/decisions", limit=100_000)["decisions"]
        heard = sort_out(service, decisions, later, spans[len(first) :])
        senders = {}
        for emitter in service.get("/emitters")["emitters"]:
            history = service.get("/decisions", emitter=emitter["id"], limit=100_000)["decisions"]
            learnt_from = sort_out(service, history, first, spans[: len(first)]).decisions
            senders[emitter["name"]] = max(learnt_from, key=lambda name: len(learnt_from[name]), default=None)
    finally:
        service.stop()
    report(known, strangers, senders, heard, Counter(each.sender for each in later))


def report(known, strangers, senders, heard, sent):
    right = {name: sum(senders.get(each["emitter"]) == name for each in heard.decisions[name]) for name in known}
    for name in known:
        names = [emitter for emitter, sender in senders.items() if sender == name]
        print(f"  {name}: {names}; {right[name]} of {sent[name]} later bursts; groups {heard.states(name)}")
    for name in strangers:
        verdicts = Counter(each["emitter"] or each["decision"] for each in heard.decisions[name])
        print(f"  stranger {name}: groups {heard.states(name)}; {dict(verdicts)}")
    others = [(each["state"], each["carrier_offset_hz"], each["bursts"]) for each in heard.groups[None]]
    print(f"  other signals: emitters {[name for name, sender in senders.items() if not sender]}; groups {others}")
    print(f"  {len(senders)} emitters for {len(known)} devices")
    for label, names in (("tuned on", TUNED_ON), ("held out", HELD_OUT)):
        print(f"  {label}: {sum(right.get(n, 0) for n in names)} of {sum(sent[n] for n in names if n in known)} named")


def hopping(folder, seed):
    service = serve_file(folder, hopper(folder, bursts=80, seed=seed), "--baseline", "2s")
    try:
        later = [each for each in played(service) if each["start"] > 2 * 2.4e6]
        print(f"  emitters {[emitter['name'] for emitter in service.get('/emitters')['emitters']]}")
        print(f"  {sum(each['decision'] == 'known' for each in later)} of {len(later)} later bursts known")
        print(f"  {len(service.alerting())} alerts")
    finally:
        service.stop()


EVERYONE = (*TUNED_ON, *HELD_OUT), STRANGERS
PARTS = {
    "tuning": lambda folder, seed: watch(folder, TUNED_ON[:-1], TUNED_ON[-1:], seed),
    "narrow": lambda folder, seed: watch(folder, *EVERYONE, seed),
    "wide": lambda folder, seed: watch(folder, *EVERYONE, seed, 2.4e6),
    # Each device sends all its baseline bursts, and falls silent before the next begins.
    "blocks": lambda folder, seed: watch(folder, *EVERYONE, seed, mixed=lambda *runs: list(chain(*runs))),
    "hopper": hopping,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for part in arguments.parts:
        print(part, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch), arguments.seed)
