"""Bursts through the tracker, as a service would pass them, with the truth beside them."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from emitterwatch.models.decisions import decide
from emitterwatch.models.tracking.air import Air
from emitterwatch.models.tracking.receptions import receptions_of
from emitterwatch.models.tracking.tracker import Tracker
from emitterwatch.signals.detection.burst import Burst
from emitterwatch.signals.tuner import Band

BATCH = 8


@dataclass
class Played:
    senders: list
    decisions: list = field(default_factory=list)
    alerts: dict = field(default_factory=dict)  # by sender: how many of its bursts had been heard at each
    changed: Counter = field(default_factory=Counter)

    def names(self, sender):
        return [decision.emitter for who, decision in zip(self.senders, self.decisions, strict=True) if who == sender]


def play(gallery, features, senders, rate_hz=250e3, dismissed=None):
    """One burst a second. An alert is put down to the sender of most of its group's bursts.

    The alerts of the `dismissed` sender are dismissed at once.
    """
    air, none = Air(), np.zeros(0, np.complex64)
    tracker, played = Tracker(gallery, air, rate_hz=rate_hz), Played(list(senders))
    played.alerts, members, heard = {sender: [] for sender in senders}, {}, Counter()
    for first in range(0, len(features), BATCH):
        rows = features[first : first + BATCH]
        bursts = [Burst(round((first + n) * rate_hz), 1, none, Band(rate_hz), 0, 1) for n in range(len(rows))]
        receptions = receptions_of("air", decide(bursts, [None] * len(rows), rows, gallery, ""), "")
        for sender, reception in zip(played.senders[first:], receptions, strict=False):
            tracker.observe(gallery, [reception])
            heard[sender] += 1
            played.decisions.append(reception.decision)
            members.setdefault(reception.decision.group, Counter())[sender] += 1
            for group in [g for g in map(tracker.groups.get, air.changed) if g and g.state != "pending"]:
                if group.described:
                    continue
                group.described = True
                who = members[group.id].most_common(1)[0][0] if group.id in members else sender
                if group.state == "changed":
                    played.changed[who] += 1
                else:
                    played.alerts[who].append(heard[who])
                    group.state = "dismissed" if who == dismissed else group.state
            air.changed.clear()
    return played
