"""Data folders as people keep them."""

import os

import numpy as np
import pytest
from helpers import sensors
from recordings import sigmf_meta

from emitterwatch.signals.errors import InputError
from emitterwatch.signals.formats.names import Hints
from emitterwatch.signals.formats.problems import Problems
from emitterwatch.signals.tuner import Band
from emitterwatch.training.dataset import build_dataset
from emitterwatch.training.folders import Selection, find_pieces
from emitterwatch.training.modulation.labelled import labelled_bursts

TONE = np.exp(0.2j * np.arange(256)) * np.ones((4, 1))


def lay_out(root, *names, rows=TONE):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(root / name, rows)


def found(root, **selection):
    problems = Problems()
    return find_pieces(root, Hints(), Selection(**selection), problems=problems), problems


@pytest.mark.parametrize(
    "layout",
    ["day{day}/{name}", "{name}/day{day}", "rx1/Day_{day}/{name}", "day{day}_rx2/{name}", "2024-03-0{day}/{name}"],
)
def test_days_and_receivers_are_not_emitters(layout, tmp_path):
    lay_out(tmp_path, *(layout.format(day=day, name=name) + "/x.npy" for day in (1, 2) for name in ("porch", "shed")))
    pieces, problems = found(tmp_path)
    assert (sorted(piece.emitter for piece in pieces), problems.remarks) == (["porch"] * 2 + ["shed"] * 2, [])
    if not layout.startswith("2024"):
        assert [piece.emitter for piece in found(tmp_path, days=["2"])[0]] == ["porch", "shed"]


def test_layouts_that_name_no_emitter_get_a_message(tmp_path):
    lay_out(
        tmp_path, "a/day1/x.npy", "b/train/shed/x.npy", "b/test/shed/x.npy", "c/lab/shed/x.npy", "c/lab/porch/x.npy"
    )
    with pytest.raises(InputError, match="day1 is a time"):
        found(tmp_path / "a")
    with pytest.raises(InputError, match="name one part"):
        found(tmp_path / "b")
    assert "lab is taken as one emitter; if its subfolders (porch, shed)" in found(tmp_path / "c")[1].remarks[0]


def test_links_lead_to_each_file_once(tmp_path):
    lay_out(tmp_path, "data/porch/x.npy", "data/shed/x.npy", "elsewhere/gate/x.npy", "other/y.npy")
    links = {"shed/up": "..", "shed/top": "../..", "shed/self": ".", "latest": "shed", "porch/y.npy": "x.npy"}
    for name, target in {**links, "gate": "../elsewhere/gate", "shed/loop": "loop"}.items():
        (tmp_path / "data" / name).symlink_to(target)
    pieces, problems = found(tmp_path / "data")
    assert [piece.origin for piece in pieces] == [f"{tmp_path}/data/{name}/x.npy" for name in ("gate", "porch", "shed")]
    assert (len(problems.remarks), problems.errors) == (len(links), [])


def test_a_raw_file_and_its_metadata_train_once(tmp_path):
    (tmp_path / "shed").mkdir()
    sensors([0] * 3).tofile(tmp_path / "shed/x.cf32")
    (tmp_path / "shed/x.sigmf-meta").write_bytes(sigmf_meta(**{"core:dataset": "x.cf32"}))
    data = build_dataset(found(tmp_path)[0])
    assert (len(data), data.band) == (3, Band(250e3, 433.92e6))


def test_a_name_that_is_not_utf8_is_refused_before_training(tmp_path):
    lay_out(tmp_path, os.fsdecode(b"K\xfcche/x.npy"), os.fsdecode(b"shed/gr\xfcn.npy"), "Küche 2/x.npy")
    with pytest.raises(InputError, match=r"'K\?che' is not valid UTF-8; rename it"):
        found(tmp_path)
    pieces, _ = found(tmp_path, emitters=["shed", "Küche 2"])
    assert pieces[1].origin.encode().endswith(b"shed/gr?n.npy")  # a bundle lists the files of its strays
    sensors([0]).tofile(tmp_path / "x.sigmf-data")
    (tmp_path / "x.sigmf-meta").write_bytes(sigmf_meta(annotations=[{"core:sample_start": 0, "core:label": "\udcfc"}]))
    with pytest.raises(InputError, match="not valid UTF-8"):
        found(tmp_path / "x.sigmf-meta")


def test_cut_bursts_at_another_centre_are_retuned_or_refused(tmp_path):
    lay_out(tmp_path, "a/x_2462M_25000k.npy", "a/y_2462M_25000k.npy")
    lay_out(tmp_path, "b/x_2463M_25000k.npy", rows=TONE * np.exp(-2j * np.pi * np.arange(256) / 25))
    data = build_dataset(found(tmp_path)[0])
    steps = np.angle(np.vecdot(data.windows.samples[:, :-1], data.windows.samples[:, 1:]))
    assert (data.band.centre_hz, steps) == (2462e6, pytest.approx([0.2] * 12, abs=1e-4))
    lay_out(tmp_path, "a/ch36_5180M_25000k.npy")
    for model in ((), (data.profile, data.band)):
        with pytest.raises(InputError, match=r"ch36.*does not cover"):
            build_dataset(found(tmp_path)[0], *model)


def test_bad_files_are_passed_over_even_if_they_come_first(tmp_path):
    (shed := tmp_path / "shed").mkdir()
    good = sensors([0] * 2).tobytes()
    bad = {"0_433.92M_20k.cf32": good, "1_868M_250k.cf32": good, "2_250k.cf32": b"\xff" * 80_000, "3.cu8": b""}
    fine = {"a_433.92M_250k.cf32": good, "b_433.92M_250k.cf32": good + b"cut", "Icon\r": b""}
    for name, content in {**bad, **fine, "4.npy": b"no", "5.pkl": b"no", "6.h5": b"no"}.items():
        (shed / name).write_bytes(content)
    (shed / "7.cu8").symlink_to("gone")
    problems = Problems()
    pieces = find_pieces(tmp_path, Hints("cf32"), Selection(), problems=problems)
    assert len(build_dataset(pieces, problems=problems)) == 4
    assert sorted(name.removeprefix(f"{shed}/")[0] for name in problems.failed) == list("01234567")
    assert ["b_433" in remark and "3 bytes" in remark for remark in problems.remarks] == [True]
    problems = Problems()
    assert len(list(labelled_bursts(pieces, problems))) >= 4
    assert problems.failed == {f"{shed}/2_250k.cf32"}
