import json
from collections import Counter

import pytest
from helpers import program, run, shared

from emitterwatch.signals.formats.names import Hints
from emitterwatch.training.folders import Selection, find_pieces


def record(tmp_path, device, part, *options):
    captures = sorted(shared(f"data/{device}").iterdir())[part]
    (air := tmp_path / "air_433.92M_250k.cu8").write_bytes(b"".join(path.read_bytes() for path in captures))
    return run("record", tmp_path / "data", "--source", f"file:{air}", *options).stderr


def bursts_by_folder(tmp_path):
    counts = Counter()
    for meta in tmp_path.glob("data/**/*.sigmf-meta"):
        counts[meta.parent.relative_to(tmp_path / "data").as_posix()] += len(
            json.loads(meta.read_text())["annotations"]
        )
    return counts


def test_unlabelled_sensors_of_two_runs_stay_apart_however_alike(tmp_path):
    """The two are of one model, within 1.5 kHz and 0.4% of each other."""
    record(tmp_path, "neighbourhood/oil-1", slice(3))
    first = bursts_by_folder(tmp_path)
    record(tmp_path, "neighbourhood/oil-2", slice(4))
    assert list(first) == ["unnamed-1"]
    assert bursts_by_folder(tmp_path) == {**first, "unnamed-2": 4}


def test_a_label_heard_once_waits_out_of_training_until_any_run_hears_it_again(tmp_path):
    program("rtl_433")
    record(tmp_path, "sl109h/sensor-140", slice(3), "--label-with", "rtl_433")
    assert "only once" in record(tmp_path, "sl109h/sensor-188", slice(1), "--label-with", "rtl_433")
    assert bursts_by_folder(tmp_path) == {"Oregon-SL109H-1-140": 3, ".unconfirmed/Oregon-SL109H-3-188": 1}
    assert {piece.emitter for piece in find_pieces(tmp_path / "data", Hints(), Selection())} == {"Oregon-SL109H-1-140"}
    record(tmp_path, "sl109h/sensor-188", slice(1, 2), "--label-with", "rtl_433")
    assert bursts_by_folder(tmp_path) == {"Oregon-SL109H-1-140": 3, "Oregon-SL109H-3-188": 2}


@pytest.mark.parametrize(
    ("device", "label"), [("efergy-e2", "Efergy-e2CT-59956"), ("oil-2", "Oil-SonicSmart-137247259")]
)
def test_above_800_mhz_rtl_433_also_reads_what_needs_its_classic_fsk_detector(device, label, tmp_path):
    """Real FSK captures, said to be from 868 MHz. Only the classic detector reads the second."""
    program("rtl_433")
    capture = shared(f"data/neighbourhood/{device}/g001_433.92M_250k.cu8")
    run("record", tmp_path / "data", "--source", f"file:{capture}?freq=868.3M", "--label-with", "rtl_433")
    assert bursts_by_folder(tmp_path) == {f".unconfirmed/{label}": 1}
