"""Real devices on another occasion: other sessions, freezers, a shifted receiver, and strangers of a known model.

python benchmarks/tomorrow.py [sessions freezer drift oil later ids]

All but `sessions` lay real captures on one simulated noise floor, and play them to a real service.
"""

import json
import sys
import tempfile
from collections import Counter
from itertools import combinations, product
from pathlib import Path

from tasks import DATA

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from helpers import run
from traffic import carrying, interleaved, play, sent_by, write

from emitterwatch.training.metrics import wilson

NAME = "433.92M_250k.cs16"
CHANNELS = {134: 2, 140: 1, 188: 3}
STEADY = ("esperanza", "rubicson", "schrader-tpms", "oil-1", "oil-2", "oil-3", "efergy-e2", "current-cost", "wh1080")


def device(name):
    return sent_by(DATA / ("sl109h" if name.startswith("sensor") else "neighbourhood") / name)


def captures(traffic, *numbers):
    return [each for each in traffic if int(each.source.path.name[1:4]) in numbers]


def folder_of(folder, runs, seed=0):
    for index, traffic in enumerate(runs):
        write(folder / traffic[0].sender / NAME, traffic, seed=100 * seed + index)
    return folder


def trained(folder, runs, seed=0):
    run("train", folder_of(folder / "train", runs, seed), "--out", folder / "bundle", "--seed", seed)
    return folder / "bundle"


def evaluated(*arguments):
    return json.loads(run("evaluate", *arguments, "--json").stdout)


def halves(name):
    traffic = device(name)[:24]
    return traffic[: (cut := -(-3 * len(traffic) // 5))], traffic[cut:]


def summary(heard):
    for sender, decisions in heard.decisions.items():
        names = Counter(decision["emitter"] or decision["decision"] for decision in decisions)
        print(f"  {sender}: {dict(names)}; groups {heard.states(sender)}")
    print(f"  groups of other signals in the captures: {heard.states(None)}", flush=True)


def sessions(folder):
    """The impostors may be raspi and dongle, so those are left out."""
    known = ",".join(path.name for path in (DATA / "ble").iterdir() if path.name not in ("raspi", "dongle"))
    for seed in range(3):
        run("train", DATA / "ble", "--emitters", known, "--out", folder / "bundle", "--seed", seed)
        rows = evaluated(folder / "bundle", DATA / "ble-other-session")["emitters"]
        print(" ", ", ".join(f"{row['emitter']} {row['accuracy']:.0%}" for row in rows), flush=True)


def freezer(folder):
    wh5, acurite, s3318p = map(device, ("wh5", "acurite-606tx", "s3318p"))
    steady = [halves(name) for name in STEADY]
    bundle = trained(folder, [captures(wh5, *range(11)), *(first for first, _ in steady)])
    warm, cold = (
        [captures(acurite, 1, 2), captures(s3318p, 3, 4, 5, 7)],
        [captures(acurite, *range(3, 8)), captures(s3318p, 1, 2, 6)],
    )
    for traffic in warm:
        run("enrol", bundle, traffic[0].sender, folder_of(folder / "enrol", [traffic]) / traffic[0].sender / NAME)
    runs = [wh5[5:], *(first + later for first, later in zip(warm, cold, strict=True)), *(later for _, later in steady)]
    summary(play(folder / "live", interleaved(*runs), "--model", bundle))


def drift(folder):
    """The stranger, sensor-197, lies 17 kHz above sensor-140, which moves 25 kHz the other way and then this way."""
    known = {name: device(name) for name in ("sensor-134", "sensor-140", "sensor-201")}
    bundle = trained(folder, [traffic[:9] for traffic in known.values()])
    for sign in (-1, 1):
        later = known["sensor-140"][9:]
        moving = [later[n % len(later)]._replace(offset_hz=sign * 25e3 * n / 199) for n in range(200)]
        others = [known["sensor-134"][9:] * 4, known["sensor-201"][9:] * 4, device("sensor-197")]
        print(f" by {sign * 25:+} kHz")
        summary(play(folder / f"live{sign}", interleaved(moving, *others), "--model", bundle))


def oil(folder):
    units = {name: device(name) for name in ("oil-1", "oil-2", "oil-3")}
    for known in combinations(units, 2):
        place, (stranger,) = folder / "-".join(known), units.keys() - known
        bundle = trained(place, [halves(name)[0] for name in known])
        later = [*(halves(name)[1] for name in known), units[stranger]]
        figures = evaluated(bundle, folder_of(place / "test", later, 1))
        print(f" stranger {stranger}:", *(f"{key} {figures[key]:.4f}" for key in figures if key.endswith("auroc")))
        summary(play(place / "live", interleaved(*later), "--model", bundle))


def later(folder):
    """wh5's captures 11 to 14 and 26 to 35 are at the temperatures of its first ten, within 3 degrees."""
    wh5, unknown, bursts = device("wh5"), 0, 0
    runs = [*map(halves, STEADY), (captures(wh5, *range(11)), captures(wh5, *range(11, 15), *range(26, 36)))]
    for seed in range(3):
        bundle = trained(place := folder / str(seed), [first for first, _ in runs], seed)
        rows = evaluated(bundle, folder_of(place / "test", [later for _, later in runs], 10 + seed))["emitters"]
        print(
            " ",
            ", ".join(f"{r['emitter']} {r['unknown']}+{r['undecided']}+{r['misnamed']}/{r['bursts']}" for r in rows),
        )
        unknown, bursts = unknown + sum(row["unknown"] for row in rows), bursts + sum(row["bursts"] for row in rows)
    low, high = wilson(unknown / bursts, bursts // 3)
    print(f"  unknown, over three noise floors: {unknown} of {bursts}; 95% interval for one {low:.1%} to {high:.1%}")
    for ppm in (0, 20):
        traffic = [each._replace(offset_hz=-ppm * 433.92) for each in interleaved(*(later for _, later in runs))]
        heard = play(folder / f"live{ppm}", traffic, "--model", bundle)
        right = sum(decision["emitter"] == sender for sender, sent in heard.decisions.items() for decision in sent)
        alerts = {sender: heard.states(sender) for sender in list(heard.groups) if heard.groups[sender]}
        print(f"  live, {ppm} ppm off: {right} of {len(traffic)} known; groups {alerts}", flush=True)


def ids(folder):
    """After five rounds of genuine traffic, a sensor takes a new id, or a stranger of the same model takes its id."""
    known = {number: device(f"sensor-{number}") for number in (134, 140, 188)}
    bundle = trained(folder, [traffic[:8] for traffic in known.values()])
    later = {number: (traffic[8:] * 4)[:11] for number, traffic in known.items()}
    genuine = interleaved(*(traffic[:5] for traffic in later.values()))

    def heard_after(name, *runs):
        return play(folder / name, genuine + interleaved(*runs), "--model", bundle, "--ids", "rtl_433")

    for victim in known:
        name, others = f"sensor-{victim}", [later[number][5:] for number in known if number != victim]
        heard = heard_after(f"{victim}", carrying(later[victim][5:], 77, folder), *others)
        claimed = next(each["claimed_ids"] for each in heard.emitters["emitters"] if each["name"] == name)
        named = [decision["emitter"] == name for decision in heard.decisions[name][5:]]
        print(f" {name} with a new id: named {named}; ids {claimed}; mismatches {heard.emitters['mismatched_ids']}")
        for stranger, stays in product(("sensor-197", "sensor-201"), (True, False)):
            forged = carrying(device(stranger)[:6], victim, folder / stranger, CHANNELS[victim])
            heard = heard_after(f"{victim}{stranger}{stays}", forged, *others, *[later[victim][5:]] * stays)
            flags = [decision["mismatch"] for decision in heard.decisions[stranger]]
            outcome = f"flagged at burst {flags.index(True) + 1}" if any(flags) else "not flagged"
            wrong = sum(decision["mismatch"] for number in known for decision in heard.decisions[f"sensor-{number}"])
            print(f"  {stranger} with its id, {'beside' if stays else 'in place of'} it: {outcome},", end=" ")
            print(
                f"named as it {heard.share(stranger, name):.0%}, {heard.states(stranger)}; {wrong} genuine flagged",
                flush=True,
            )


if __name__ == "__main__":
    for part in sys.argv[1:] or ("sessions", "freezer", "drift", "oil", "later", "ids"):
        print(part, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            globals()[part](Path(scratch))
