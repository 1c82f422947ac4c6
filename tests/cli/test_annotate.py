import json

import numpy as np
import pytest
import sigmf
from helpers import records, run, sensors, shared
from recordings import WRITERS, sigmf_meta

from emitterwatch.signals.errors import InputError
from emitterwatch.signals.formats.annotating import annotate
from emitterwatch.signals.formats.files import distinct, open_file
from emitterwatch.signals.formats.names import Hints
from emitterwatch.signals.formats.samples import sample_format
from emitterwatch.training.folders import Selection, find_pieces

pytestmark = pytest.mark.filterwarnings("error")

BURST = {"start": 100, "length": 50, "snr_db": 9.0, "claimed_id": None, "bandwidth_hz": 2e3}
BURST |= {"carrier_offset_hz": 5e3, "frequency_hz": 433.925e6}
UNFIT = ("coco", "24-bit wav", "sigmf archive", "sigmf gz", "sigmf xz", "sigmf zip")


def valid_notes(meta):
    recording = sigmf.fromfile(meta)
    recording.validate()
    return json.loads(meta.read_text())["annotations"]


def edges(note):
    return note["core:freq_lower_edge"], note["core:freq_upper_edge"]


def files_in(folder):
    return sorted(path for path in folder.iterdir() if path.is_file())


def as_read(folder):
    paths = distinct(files_in(folder), Hints())
    contents = [open_file(path, Hints()) for path in paths]
    return paths, [
        (read.labels, [(part.band, part.read(0, 999).tolist()) for part in read.captures]) for read in contents
    ]


@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_is_read_as_before_or_left_alone(kind, tmp_path):
    path = WRITERS[kind](tmp_path, sensors([0]))
    files, before = {file: file.read_bytes() for file in files_in(tmp_path)}, as_read(tmp_path)
    if kind in UNFIT:
        with pytest.raises(InputError, match=r"archive|convert it"):
            annotate(path, Hints(), [BURST], False)
        assert {file: file.read_bytes() for file in files_in(tmp_path)} == files
        return
    for _ in range(2):
        annotate(path, Hints(), [BURST], False)
    (meta,) = tmp_path.glob("*.sigmf-meta")
    assert [edges(note) for note in valid_notes(meta)] == [(433.924e6, 433.926e6)]
    assert as_read(tmp_path) == before
    assert all(file.read_bytes() == content for file, content in files.items() if file != meta)
    theirs, ours = sigmf.fromfile(meta).read_samples(), open_file(path, Hints()).captures[0].read(0, 10**6)
    assert np.allclose(theirs * (256 if kind == "sdriq 24" else 1), ours, atol=0.006)


def test_decisions_join_peoples_annotations_and_teach_no_model(tmp_path):
    (shed := tmp_path / "shed").mkdir()
    sensors([0, 5, 1]).tofile(shed / "x.sigmf-data")
    mine = {"core:sample_start": 41_000, "core:sample_count": 9, "core:label": "gerät", "core:comment": "mine"}
    captures = [{"core:sample_start": 1000, "core:frequency": 433.92e6}]
    (meta := shed / "x.sigmf-meta").write_bytes(sigmf_meta("cf32_le", captures, [mine], **{"core:offset": 1000}))
    run("detect", meta, "--annotate")
    found = records("classify", "demo", shed / "x.sigmf-data", "--annotate")
    once = meta.read_bytes()
    run("classify", "demo", meta, "--annotate")
    run("classify", "demo", meta, "--annotate", "--band", "434M:434.04M")
    run("detect", meta, "--annotate")
    assert meta.read_bytes() == once
    notes = valid_notes(meta)
    notes.remove(mine)
    assert [note["core:label"] for note in notes] == ["emitter-00", "unknown", "emitter-01"]
    for note, burst in zip(notes, found, strict=True):
        assert (note["core:sample_start"], note["core:sample_count"]) == (burst["start"] + 1000, burst["length"])
        assert np.mean(edges(note)) == pytest.approx(burst["frequency_hz"], abs=0.2)
    assert [piece.names for piece in find_pieces(tmp_path, Hints(), Selection())] == [{"shed"}]


def test_a_corrected_label_is_kept_and_trained_on(tmp_path):
    sensors([0, 5]).tofile(path := tmp_path / "x_250k.cf32")
    run("classify", "demo", path, "--annotate")
    meta = tmp_path / "x_250k.sigmf-meta"
    meta.write_text(meta.read_text().replace('"core:label": "unknown"', '"core:label": "shed"'))
    found = records("classify", "demo", path, "--annotate")
    notes = valid_notes(meta)
    assert [note["core:label"] for note in notes] == ["emitter-00", "shed"]
    assert np.mean(edges(notes[0])) == pytest.approx(found[0]["carrier_offset_hz"], abs=0.2)  # it has no centre
    assert [piece.names for piece in find_pieces(tmp_path, Hints(), Selection())] == [{"shed"}]


def test_files_of_one_stem_stay_apart_and_options_do_not_overrule_a_name_later(tmp_path):
    paths = [WRITERS[format](tmp_path, sensors([sender])) for sender, format in enumerate(("cs16", "cu8"))]
    before = as_read(tmp_path)
    for path in paths * 2:
        annotate(path, Hints(None, 1e6, 868e6), [BURST | {"frequency_hz": 868e6}], False)
    assert as_read(tmp_path) == before
    assert [len(valid_notes(meta)) for meta in tmp_path.glob("*-meta")] == [1, 1]


def test_a_nameless_file_remembers_its_options(tmp_path):
    (path := tmp_path / "capture.bin").write_bytes(sample_format("cs16").encode(sensors([0])))
    (found,) = records("detect", path, "--annotate", "--format", "cs16", "--rate", "250k")
    for other in (path, tmp_path / "capture.sigmf-meta"):
        assert records("detect", other) == [found | {"file": str(other)}]


def test_damaged_metadata_is_not_overwritten(tmp_path):
    path = WRITERS["wav"](tmp_path, sensors([0]))
    for name in ("x.sigmf-meta", "x.wav.sigmf-meta"):
        (tmp_path / name).write_text("{my notes")
    result = run("detect", path, "--annotate", ok=False)
    assert (result.returncode, len(result.stdout.splitlines())) == (3, 2)
    assert "cannot be annotated" in result.stderr
    assert [meta.read_text() for meta in tmp_path.glob("*-meta")] == ["{my notes"] * 2


def test_saved_bursts_keep_their_labels(tmp_path):
    sensors([0] * 3).tofile(air := tmp_path / "air_433.92M_250k.cf32")
    run("record", tmp_path / "data", "--source", f"file:{air}", "--label", "shed")
    (meta,) = tmp_path.glob("data/shed/*-meta")
    assert records("classify", "demo", meta, "--annotate") == records("classify", "demo", meta)
    assert [note["core:label"] for note in valid_notes(meta)] == ["shed", "emitter-00"] * 3
    assert [label.name for label in open_file(meta, Hints()).labels] == ["shed"] * 3


def test_real_recordings_from_another_tool(tmp_path):
    for path in shared("data/formats/iqforge").glob("*.sigmf-*"):
        (tmp_path / path.name).write_bytes(path.read_bytes())
    before = {meta: valid_notes(meta) for meta in tmp_path.glob("*-meta")}
    found = records("detect", *before, "--annotate")
    assert found
    for meta, theirs in before.items():
        notes = valid_notes(meta)
        assert [note for note in notes if "emitterwatch:label" not in note] == theirs
        assert len(notes) == len(theirs) + sum(burst["file"] == str(meta) for burst in found)
