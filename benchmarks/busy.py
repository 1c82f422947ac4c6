"""The alerts that the service raises on a wide band of real captures: python benchmarks/busy.py."""

import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from servers import COMMAND, node, seconds
from tasks import DATA

from emitterwatch.signals.formats.samples import sample_format

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from scenes import Scene, transmissions

KNOWN = ("sensor-140", "sensor-197", "sensor-201")
TRAINED = 9  # captures of each


def serving(scratch, source):
    """With a bundle that knows three of the SL109H sensors."""
    if not (bundle := scratch / "sl109h.bundle").exists():
        for name in KNOWN:
            (folder := scratch / "data" / name).mkdir(parents=True)
            for path in sorted((DATA / "sl109h" / name).glob("*.cu8"))[:TRAINED]:
                shutil.copy(path, folder)
        seconds(COMMAND, "train", scratch / "data", "--out", bundle)
    return node("serve", "--model", bundle, "--data-dir", tempfile.mkdtemp(dir=scratch), "--source", source)


def alerts(scratch, each=10):
    """The known sensors' later captures at the centre, and each neighbourhood device on a channel of its own."""
    folders = sorted(folder for folder in (DATA / "neighbourhood").iterdir() if folder.is_dir())
    channels = dict(
        zip(folders, np.delete(np.linspace(-1050e3, 1050e3, len(folders) + 1), len(folders) // 2), strict=True)
    )
    later = [sorted((DATA / "sl109h" / name).glob("*.cu8"))[TRAINED:] for name in KNOWN]
    senders = {folder.name: (hz, transmissions(folder)[:each]) for folder, hz in channels.items()}
    senders["known"] = 0.0, [source for paths in later for path in paths for source in transmissions(path)]
    scene = Scene(2.4e6, 25)
    for offset_hz, sources in senders.values():
        usual_hz = np.median([source.carrier_hz for source in sources]) * bool(offset_hz)
        for turn, source in enumerate(sources):
            scene.lay(source, 0.1 + 1.6 * turn + scene.rng.uniform(0, 0.05), offset_hz - usual_hz, 18)
    (path := scratch / "air_433.92M_2400k.cs16").write_bytes(sample_format("cs16").encode(scene.samples))
    with serving(scratch, f"file:{path}") as (client, _):
        while client.get("/sources").json()["sources"][0]["state"] != "finished":
            time.sleep(0.2)
        time.sleep(1)
        groups, decisions = client.get("/unknowns").json()["groups"], client.get("/decisions").json()["decisions"]

    def sender(found):
        return min(senders, key=lambda name: abs(senders[name][0] - found["carrier_offset_hz"]))

    raised = Counter(sender(group) for group in groups if group["alerting"])
    for name, (_, sources) in senders.items():
        verdicts = Counter(decision["decision"] for decision in decisions if sender(decision) == name)
        print(f"{name}: {len(sources)} sent; {dict(verdicts)}; {raised[name]} alerts")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        alerts(Path(folder))
