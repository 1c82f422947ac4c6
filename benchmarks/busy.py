"""The service on a wide band of real captures. Run `live` on an idle machine.

python benchmarks/busy.py [live alerts]
"""

import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import zmq
from servers import COMMAND, cpu_seconds, memory_mb, metric, node, seconds
from tasks import DATA

from emitterwatch.signals.formats.samples import sample_format

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from scenes import Scene, busy, fm, transmissions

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


def live(scratch, rate_hz=20e6, loop_s=2, loops=15):
    """Sixteen channels that each carry one transmission after another, and an FM signal.

    A PUSH socket waits for its reader, so a service that cannot keep up shows as a sender that is late.
    """
    sources = [source for name in ("ism", "neighbourhood", "sl109h") for source in transmissions(DATA / name)]
    scene = busy(sources, rate_hz, loop_s, (np.arange(16) - 7.5) * 1e6)
    scene.add(fm(scene), 8.5e6, 30)
    data, size = sample_format("cs16").encode(scene.samples), 1 << 16
    messages = [zmq.Frame(data[start : start + 4 * size]) for start in range(0, len(data), 4 * size)]
    with zmq.Context() as context, context.socket(zmq.PUSH) as sender:
        sender.linger, sender.sndhwm = 0, 16
        port = sender.bind_to_random_port("tcp://127.0.0.1")
        url = f"zmq+tcp://127.0.0.1:{port}?socket=pull&format=cs16&rate={rate_hz:.0f}&freq=433.92M"
        with serving(scratch, url) as (client, process):
            for message in messages:
                sender.send(message, copy=False)
            started, spent, late_s, memory = time.perf_counter(), cpu_seconds(process), 0, 0
            for count, message in enumerate(messages * loops):
                time.sleep(max(0, wait_s := started + count * loop_s / len(messages) - time.perf_counter()))
                sender.send(message, copy=False)
                late_s = max(late_s, -wait_s)
                memory = memory if count % 500 else max(memory, memory_mb(process))
            cores = (cpu_seconds(process) - spent) / (time.perf_counter() - started)
            time.sleep(3)
            shared_once = sum(each.memory_full_info().pss for each in [process, *process.children()]) / 1e6
            counts = [metric(client, name) for name in ("bursts_detected", "decisions_total", "bursts_dropped")]
    print(
        f"{rate_hz / 1e6:g} MS/s with {len(scene.truth) / loop_s:.0f} transmissions a second, for {loops * loop_s} s:"
    )
    print("{:.0f} bursts detected, {:.0f} decided, {:.0f} dropped;".format(*counts), end=" ")
    print(f"the sender was at most {late_s:.2f} s late; {cores:.2f} cores;")
    print(
        f"{memory:.0f} MB resident over all processes at the most, and {shared_once:.0f} MB counting shared pages once"
    )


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
        for name in sys.argv[1:] or ("live", "alerts"):
            {"live": live, "alerts": alerts}[name](Path(folder))
