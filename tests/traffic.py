"""Real transmissions played to a real service one after another, on one noise floor, with the truth beside them."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from helpers import Service, played, until
from kind_scenes import COLLISIONS
from respacing import with_id
from scenes import RATE, Scene, Transmission, transmissions

from emitterwatch.signals.formats.samples import sample_format


class Sent(NamedTuple):
    sender: str
    source: Transmission
    offset_hz: float = 0.0


def sent_by(folder):
    """A device's own transmissions, in order: not those of neighbours in its captures, nor the collisions."""
    heard = [each for each in transmissions(folder) if not each.path.name.startswith(COLLISIONS)]
    carrier_hz, seconds = (np.median([getattr(each, name) for each in heard]) for name in ("carrier_hz", "seconds"))
    own = [each for each in heard if abs(each.carrier_hz - carrier_hz) < 45e3 and 0.5 < each.seconds / seconds < 2]
    return [Sent(folder.name, each) for each in own]


def carrying(traffic, new_id, folder, channel=None):
    """The same SL109H's own pulses, re-spaced to carry another id."""
    changed, cu8 = [], sample_format("cu8")
    for each in traffic:
        (path := folder / f"id-{new_id}" / each.source.path.name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(cu8.encode(with_id(cu8.decode(each.source.path.read_bytes()), new_id, channel)))
        changed.append(each._replace(source=max(transmissions(path), key=lambda found: found.length)))
    return changed


def interleaved(*runs):
    """Each run spread evenly over the whole."""
    shares = [
        ((index + 0.5) / len(run), order, each) for order, run in enumerate(runs) for index, each in enumerate(run)
    ]
    return [each for *_, each in sorted(shares, key=lambda share: share[:2])]


def write(path, traffic, rate_hz=RATE, seed=0, snr_db=(9, 15)):
    """As cs16, at levels that vary by 6 dB. Returns the first and last sample of each transmission."""
    rng, spans, done = np.random.default_rng(seed), [], 0
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        for each in traffic:
            lead_s = 0.05 if spans else 0.25
            scene = Scene(rate_hz, round(lead_s + each.source.seconds + 0.04, 2), [seed, len(spans)])
            truth = scene.lay(each.source, lead_s, each.offset_hz, rng.uniform(*snr_db))
            spans.append((done + truth.start, done + truth.stop))
            done += len(scene)
            file.write(sample_format("cs16").encode(scene.samples))
    return spans


@dataclass
class Heard:
    decisions: dict = field(default_factory=lambda: defaultdict(list))  # by sender, one for each transmission found
    groups: dict = field(default_factory=lambda: defaultdict(list))  # the established ones, by their main sender
    emitters: dict = field(default_factory=dict)  # as /emitters answered at the end

    def share(self, sender, name, skip=0):
        return np.mean([decision["emitter"] == name for decision in self.decisions[sender][skip:]])

    def states(self, sender):
        return [group["state"] for group in self.groups[sender]]


def sort_out(service, decisions, traffic, spans):
    """Each transmission's decision is that of the longest burst in it. Any other burst is nobody's."""
    heard, senders = Heard(emitters=service.get("/emitters")), defaultdict(Counter)
    for each, (start, stop) in zip(traffic, spans, strict=True):
        inside = [d for d in decisions if start - 500 < d["start"] + d["length"] / 2 < stop + 500]
        if inside:
            heard.decisions[each.sender].append(decision := max(inside, key=lambda decision: decision["length"]))
            senders[decision["group"]][each.sender] += 1
    for group in service.get("/unknowns")["groups"]:
        if group["state"] != "pending":
            heard.groups[max(senders[group["id"]], key=senders[group["id"]].get, default=None)].append(group)
    return heard


def serve_file(folder, path, *arguments):
    line = ["serve", "--source", f"file:{path}?realtime=false", "--data-dir", folder / "data", *arguments]
    return Service(line, folder / "service.log")


def play(folder, traffic, *arguments, rate_hz=RATE, **options):
    """To a new service, which is stopped afterwards."""
    folder.mkdir(parents=True, exist_ok=True)
    spans = write(path := folder / f"air_433.92M_{rate_hz / 1e3:g}k.cs16", traffic, rate_hz, **options)
    service = serve_file(folder, path, *arguments)
    try:
        played(service)
        until(lambda: all(g["described"] for g in service.get("/unknowns")["groups"] if g["state"] != "pending"))
        return sort_out(service, service.get("/decisions", limit=100_000)["decisions"], traffic, spans)
    finally:
        service.stop()
        path.unlink()
