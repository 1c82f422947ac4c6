"""The figures on real captures in docs/figures.md, and the manual's way from a recording to an enrolled stranger.

The accuracy tests run the first partition of benchmarks/tasks.py, with default settings. Their margins allow for
another CPU's rounding, which trains a slightly different network.
"""

import numpy as np
from helpers import records, run, shared, until, verdicts

COLLISIONS = ("g1461425219", "g1461436570", "g1461447923")


def captures(sensor):
    return sorted(shared(f"data/sl109h/{sensor}").iterdir())


def clean(paths):
    return [path for path in paths if not path.name.startswith(COLLISIONS)]


def figures_of(folder):
    run("train", folder / "train", "--out", folder / "model")
    (figures,) = records("evaluate", folder / "model", folder / "test")
    return figures


def test_sl109h_accuracy(tmp_path):
    known = (134, 140, 188)
    for number in (134, 140, 188, 197, 201):
        paths = captures(f"sensor-{number}")
        for part, chosen in (("train", paths[:9] * (number in known)), ("test", clean(paths[9:]))):
            for path in chosen:
                (tmp_path / part / path.parent.name).mkdir(parents=True, exist_ok=True)
                (tmp_path / part / path.parent.name / path.name).symlink_to(path)
    figures = figures_of(tmp_path)
    # Measured: every burst right, and an AUROC of 1 with or without the carrier.
    assert (figures["known_bursts"], figures["unknown_bursts"]) == (14, 10)
    assert (figures["nearest_accuracy"], figures["unknown_accuracy"]) == (1, 1)
    assert figures["known_accuracy"] >= 13 / 14
    assert figures["auroc"] >= 0.99
    assert figures["shape_only_auroc"] >= 0.95


def test_ble_accuracy(tmp_path):
    devices = sorted(shared("data/ble").iterdir())
    for device in devices:
        bursts = np.load(device / "bursts.npy")
        early, late = np.split(bursts, [-(-3 * len(bursts) // 4)])
        for part, chosen in {"test": late, **({"train": early} if device in devices[:5] else {})}.items():
            (tmp_path / part / device.name).mkdir(parents=True)
            np.save(tmp_path / part / device.name / "bursts.npy", chosen)
    figures = figures_of(tmp_path)
    assert (figures["known_bursts"], figures["unknown_bursts"]) == (116, 68)
    assert figures["auroc"] >= 0.975  # measured: 0.986, and 0.943 from the carrier alone
    assert figures["missed_at_5_percent"] <= 0.05  # 0.015
    assert figures["false_unknown_rate"] <= 0.1  # 0.069
    assert figures["nearest_accuracy"] >= 0.99  # 1
    assert figures["average_accuracy"] >= 0.93  # 0.951


def test_every_sl109h_burst_is_on_off_keyed():
    found = records("modulation", *sorted(shared("data/sl109h").glob("*/*.cu8")))
    assert len({burst["file"] for burst in found}) == 70
    assert {burst["modulation"] for burst in found} == {"ook"}


def test_iqforges_signals_are_named_beside_their_tone():
    paths = sorted(shared("data/formats/iqforge").glob("*-meta"))
    assert [burst["modulation"] for burst in records("modulation", *paths)] == [path.name[:4] for path in paths] != []


def test_the_real_aircrafts_frames_are_found():
    found = records("detect", shared("data/adsb/modes1_1090M_2000k.cu8"), "--profile", "adsb")
    assert len(found) >= 183  # the manual says 187, and dump1090 finds 178
    assert {frame["claimed_id"] for frame in found} == {"4D2023"}


def test_record_train_serve_alert_and_enrol(serve, tmp_path):
    def air(name, paths):
        (path := tmp_path / f"{name}_433.92M_250k.cu8").write_bytes(b"".join(part.read_bytes() for part in paths))
        return path

    known = {name: captures(name) for name in ("sensor-140", "sensor-197", "sensor-201")}
    stranger = captures("sensor-188")
    for name, paths in known.items():
        run("record", tmp_path / "data", "--source", f"file:{air(name, paths[:9])}", "--label", name)
    run("train", tmp_path / "data", "--out", tmp_path / "sensors.bundle")

    later = [*(path for paths in known.values() for path in paths[9:]), *stranger[:10]]
    later.sort(key=lambda path: path.name)  # as they were heard
    service = serve(f"file:{air('later', later)}", model=tmp_path / "sensors.bundle")
    heard = verdicts(service.history(len(later)))
    senders = [path.parent.name for path in later]
    named = [(emitter, sender) for (_, emitter), sender in zip(heard, senders, strict=True) if emitter]
    assert all(emitter == sender for emitter, sender in named)
    # Measured: 12 of 15. Sensor 140's carrier drifts by 3 kHz after training, which loses three of its five.
    assert len(named) >= 11
    (group,) = until(service.alerting)
    assert 8 <= group["bursts"] <= 10

    service.http.post(f"/unknowns/{group['id']}/enrol", json={"name": "shed"}).raise_for_status()
    answer = service.http.post("/classify?format=cu8&rate=250k", content=air("shed", stranger[10:]).read_bytes())
    assert verdicts(answer.json()["decisions"]).count(("known", "shed")) >= 3  # of four
    assert service.alerting() == []

    run("enrol", tmp_path / "sensors.bundle", "shed", *stranger[:10])
    assert verdicts(records("classify", tmp_path / "sensors.bundle", *stranger[10:])).count(("known", "shed")) >= 3
