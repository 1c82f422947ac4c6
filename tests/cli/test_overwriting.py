"""No command loses a file of the user's, or opens one up."""

import os
import stat
from dataclasses import replace

import pytest
from helpers import COMMAND, sensors
from typer.testing import CliRunner

from emitterwatch.cli.main import app
from emitterwatch.models.bundle import SHIPPED, Bundle, locate
from emitterwatch.models.overwriting import replace_bundle, require_place_for_modulation_model
from emitterwatch.signals.errors import InputError
from emitterwatch.signals.formats.writing import write_whole

(DEMO,) = Bundle.load(locate("demo")).kinds


def invoke(line):
    assert CliRunner().invoke(app, line.split(), catch_exceptions=False).exit_code == 0


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sensors([4] * 4).tofile("x_250k.raw")
    sensors([4] * 4).tofile("x_250k.cf32")
    Bundle((DEMO,)).save(tmp_path / "b")
    return tmp_path


@pytest.mark.parametrize(
    "line",
    [
        "train . --out x_250k.cf32",
        "enrol b new x_250k.cf32 --out x_250k.cf32",
        "train-modulation --out x_250k.cf32",
        "train-modulation --out b",
        "detect x_250k.cf32 --plot x_250k.raw",
        "modulation x_250k.cf32 --plot x_250k.raw",
        "evaluate b . --report x_250k.cf32",
        "evaluate b . --report b",
    ],
)
def test_an_output_replaces_only_its_own_kind(line, home):
    before = contents(home)
    with pytest.raises(InputError, match="not overwritten"):
        invoke(line)
    assert contents(home) == before


def test_an_earlier_output_is_replaced(home):
    invoke("simulate data --emitters 1 --bursts 2")
    for line, name in (("detect x_250k.cf32 --plot", "x.svg"), ("evaluate b data --report", "x.html")):
        invoke(f"{line} {name}")
        os.utime(name, (0, 0))
        invoke(f"{line} {name}")
        assert (home / name).stat().st_mtime > 0
    require_place_for_modulation_model(SHIPPED / "modulation.svm")


def test_a_replaced_bundle_is_kept_unless_training_alone_made_it(home):
    path, fresh = home / "b", Bundle((replace(DEMO, training={**DEMO.training, "seed": 1}),))
    assert replace_bundle(path, fresh) is None
    path.chmod(0o600)
    galleries = replace(DEMO.gallery, names=list("abcd"), version=2), DEMO.gallery.keeping([False, True, True, True])
    olds = [
        *(Bundle((replace(DEMO, gallery=gallery),)).to_bytes() for gallery in galleries),
        Bundle((DEMO,)).to_bytes()[:5000],
    ]
    for number, old in enumerate(olds, 1):
        path.write_bytes(old)
        kept = replace_bundle(path, fresh)
        assert (kept.name, kept.read_bytes() == old, mode(kept)) == (f"b.replaced-{number}", True, 0o600)
        assert path.read_bytes() == fresh.to_bytes()


def test_enrolling_onto_another_bundle_keeps_that_ones_enrolments(home):
    for name in ("first", "second"):
        invoke(f"enrol b {name} x_250k.cf32 --out c.bundle")
    names = [Bundle.load(home / name).names[4:] for name in ("b", "c.replaced-1.bundle", "c.bundle")]
    assert names == [[], ["first"], ["second"]]


def test_enrolments_at_once_all_land(home, spawn):
    (home / "link").symlink_to("b")
    started = [spawn(COMMAND, "enrol", ("b", "link")[number % 2], number, "x_250k.cf32") for number in range(4)]
    assert [process.wait(60) for process in started] == [0] * 4
    assert sorted(Bundle.load(home / "b").names[4:]) == list("0123")


def test_links_and_modes_are_preserved(home):
    (home / "link").symlink_to("b")
    for number, wanted in enumerate((0o664, 0o600)):
        (home / "b").chmod(wanted)
        invoke(f"enrol link {number} x_250k.cf32")
        assert ((home / "link").is_symlink(), mode(home / "b")) == (True, wanted)
    invoke("enrol link 2 x_250k.cf32 --out copy")
    assert (Bundle.load(home / "b").names[4:], mode(home / "copy")) == (["0", "1"], 0o600)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(home, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    before = contents(home)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space"):
        write_whole(home / "b", b"new")
    assert contents(home) == before


def test_simulating_adds_to_a_folder_only_the_same_transmitters(home):
    line = "simulate data --preset wifi --emitters 2 --bursts 3"
    for more in ("", "", "--day 1", "--seed 1 --emitters 3"):
        invoke(f"{line} {more}")
    before = contents(home)
    assert len(list(home.glob("data/*/*.npy"))) == 7
    for other in ("--emitter-seed 1 --seed 2", "--preset ook", "--impairments 2 --day 2", "--frames", "--bursts 2"):
        with pytest.raises(InputError, match="was simulated with --preset wifi"):
            invoke(f"{line} {other}")
    with pytest.raises(InputError, match="holds other recordings"):
        invoke("simulate .")
    assert contents(home) == before
