"""One bundle over mixed kinds of signal, against a bundle for each kind. Real captures, split in time.

python benchmarks/kinds.py [SEEDS]

A bundle for one kind is given only its own kind's test bursts, which is the best that it can do.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from tasks import DATA

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from kind_scenes import write_split

# As a user would sort them: known devices, then strangers.
KINDS = {
    "OOK": (
        ["sensor-134", "sensor-140", "sensor-188", "esperanza", "rubicson", "wh1080", "wh5"],
        ["sensor-197", "sensor-201", "s3318p", "acurite-606tx"],
    ),
    "FSK": (["oil-2", "oil-3", "efergy-e2"], ["oil-1", "current-cost"]),
    "short OOK": (["schrader-tpms"], []),
}


def emitterwatch(*arguments):
    line = [str(Path(sys.executable).with_name("emitterwatch")), *map(str, arguments)]
    return subprocess.run(line, check=True, capture_output=True, text=True)


def results(folder, known, strangers, seed):
    """For each device: whether it is known, its test bursts, and how many of them were decided rightly."""
    bundle = folder / "model.bundle"
    trained = emitterwatch("train", folder / "train", "--emitters", ",".join(known), "--out", bundle, "--seed", seed)
    print(*(f"  {line}" for line in trained.stderr.splitlines() if "set aside the" not in line), sep="\n", flush=True)
    found = emitterwatch("evaluate", bundle, folder / "test", "--emitters", ",".join(known + strangers), "--json")
    rows = json.loads(found.stdout)["emitters"]
    return [(row["known"], row["bursts"], row["accuracy"] * row["bursts"]) for row in rows]


def main(seeds):
    known, strangers = ([name for kind in KINDS.values() for name in kind[side]] for side in (0, 1))
    devices = [DATA / ("sl109h" if "sensor" in name else "neighbourhood") / name for name in known + strangers]
    rows = {"one mixed bundle": [], "a bundle per kind": []}
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as scratch:
            write_split(devices, folder := Path(scratch), seed)
            rows["one mixed bundle"] += results(folder, known, strangers, seed)
            for kind in KINDS.values():
                rows["a bundle per kind"] += results(folder, *kind, seed)
    for name, found in rows.items():
        is_known, bursts, right = np.array(found).T
        for title, chosen in (("known", is_known == 1), ("strangers", is_known == 0), ("all", is_known >= 0)):
            print(f"{name}, {title}: {right[chosen].sum() / bursts[chosen].sum():.1%} of {bursts[chosen].sum():.0f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3)
