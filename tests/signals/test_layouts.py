"""Arrays of every shape, raw files with metadata beside them, and saved bursts that another tool has touched."""

import json

import numpy as np
import pytest
from helpers import sensors, shared
from recordings import npy_bytes, sigmf_meta, wav

from emitterwatch.signals.errors import InputError
from emitterwatch.signals.finding import find_bursts
from emitterwatch.signals.formats.files import distinct, open_file, read_bytes
from emitterwatch.signals.formats.names import Hints
from emitterwatch.signals.formats.recording import CutBursts, Recording
from emitterwatch.signals.formats.samples import sample_format
from emitterwatch.signals.formats.sigmf_writer import annotation, capture, metadata
from emitterwatch.signals.tuner import Band

PAIRS = np.random.default_rng(0).uniform(-0.9, 0.9, (3, 100, 2))
ROWS = PAIRS[..., 0] + 1j * PAIRS[..., 1]
BAND = Band(250e3, 433.92e6)
TYPES = {
    "f2": PAIRS,
    "f4": PAIRS,
    ">f8": PAIRS,
    "i1": np.rint(PAIRS * 128),
    "u1": np.rint(PAIRS * 128 + 127.5),
    ">i2": PAIRS * 2**15,
    "i4": PAIRS * 2**31,
    "i8": PAIRS * 2**31,
}


def read(array, given=None):
    return read_bytes("x_250k.npy", np.frombuffer(npy_bytes(array), np.uint8), given or Hints(), {}.get)


def samples_of(content):
    if isinstance(content, CutBursts):
        return np.concatenate(list(content.batches()))
    return np.concatenate([part for capture in content.captures for part in capture.chunks()])


def bursts_in(content):
    return [burst for bursts in find_bursts(content) for burst in bursts]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", TYPES)
def test_real_arrays_with_an_axis_for_i_and_q(dtype, order):
    pairs = TYPES[dtype].astype(dtype)
    layouts = [(pairs, ROWS), (pairs.swapaxes(1, 2), ROWS), (pairs[:, None], ROWS), (pairs[0], ROWS[0])]
    layouts += [(pairs[0].T, ROWS[0]), (pairs[0].view([("i", dtype), ("q", dtype)])[:, 0], ROWS[0])]
    for array, expected in layouts:
        assert samples_of(read(np.array(array, order=order))) == pytest.approx(expected, abs=0.006)


@pytest.mark.parametrize("dtype", ["c8", ">c8", "c16"])
def test_complex_arrays(dtype):
    rows = ROWS.astype(dtype)
    for array, expected in ((np.asfortranarray(rows), ROWS), (rows[:, None], ROWS), (rows[0, :, None], ROWS[0])):
        assert samples_of(read(array)) == pytest.approx(expected, abs=1e-6)


def test_a_vector_of_integers_is_interleaved_and_one_of_floats_only_if_the_user_says_so():
    assert samples_of(read(TYPES["u1"].astype("u1").ravel())) == pytest.approx(ROWS.ravel(), abs=0.006)
    assert samples_of(read(PAIRS.ravel(), Hints("cf32"))) == pytest.approx(ROWS.ravel(), abs=1e-6)
    with pytest.raises(InputError, match="give --format"):
        read(PAIRS.ravel())
    for array in (PAIRS[..., 0], np.ones((5, 2), bool), np.ones((2, 3, 4), complex)):
        with pytest.raises(InputError, match="of shape"):
            read(array)


@pytest.mark.parametrize("shape", [(1, -1), (-1,), (-1, 1)])
@pytest.mark.parametrize("senders", [[0, 1, 2], [0] * 34])
def test_a_lone_row_of_several_transmissions_is_a_recording(senders, shape):
    assert len(bursts_in(read(sensors(senders).reshape(shape)))) == len(senders)


def test_a_lone_row_that_is_one_burst_stays_whole():
    (burst,) = bursts_in(read(sensors([0])))
    unbroken = np.exp(0.5j * np.pi * np.random.default_rng(0).integers(0, 4, 5000)).repeat(4)
    for row in (burst.samples, burst.body, unbroken, ROWS[0], sensors([0])[8000:16192]):
        assert read(row[None]).rows.shape == (1, len(row))
    assert isinstance(read(np.concatenate([sensors([0]), np.tile(sensors([0])[:10_000], 5)])[None]), Recording)


def test_real_captures_as_lone_rows():
    paths = sorted(shared("data/sl109h/sensor-140").iterdir())[:3]
    captures = [open_file(path, Hints()) for path in paths]
    assert len(bursts_in(read(np.concatenate([samples_of(capture) for capture in captures])[None]))) >= 3
    for content in captures:
        assert isinstance(read(max(bursts_in(content), key=lambda burst: burst.length).samples[None]), CutBursts)


@pytest.mark.parametrize(
    ("name", "meta", "datatype", "named"),
    [
        ("x.cf32", "x", "cf32_le", True),
        ("x.cf32", "x", "cf32_le", False),
        ("x.cu8", "x", "cu8", False),
        ("x.bin", "x", "ci16_le", False),
        ("X.CS16", "X", "ci16_le", False),
        ("x.cu8", "x.cu8", "cu8", False),
    ],
)
def test_a_raw_file_is_read_once_and_with_the_metadata_beside_it(name, meta, datatype, named, tmp_path):
    (tmp_path / name).write_bytes(sample_format(datatype).encode(ROWS[0]))
    (tmp_path / f"{meta}.sigmf-meta").write_bytes(sigmf_meta(datatype, **{"core:dataset": name} if named else {}))
    paths = sorted(tmp_path.iterdir())
    assert len(distinct(paths, Hints())) == 1
    for path in paths:
        content = open_file(path, Hints())
        assert (content.captures[0].band, samples_of(content)) == (BAND, pytest.approx(ROWS[0], abs=0.006))


def test_a_wav_that_metadata_describes(tmp_path):
    (tmp_path / "x.wav").write_bytes(content := wav(data := sample_format("cs16").encode(ROWS[0])))
    captures = [{"core:sample_start": 0, "core:frequency": 433.92e6, "core:header_bytes": content.index(data)}]
    (tmp_path / "x.sigmf-meta").write_bytes(sigmf_meta("ci16_le", captures, **{"core:dataset": "x.wav"}))
    assert open_file(tmp_path / "x.wav", Hints()).captures[0].band == BAND
    assert distinct(sorted(tmp_path.iterdir()), Hints()) == [tmp_path / "x.sigmf-meta"]


def test_the_original_beside_its_conversion_is_one_recording_but_another_take_is_not(tmp_path):
    (tmp_path / "x.sigmf-meta").write_bytes(sigmf_meta())
    ROWS[0].astype(np.complex64).tofile(tmp_path / "x.sigmf-data")
    (tmp_path / "x.cu8").write_bytes(sample_format("cu8").encode(ROWS[0]))
    (tmp_path / "x.cs16").write_bytes(sample_format("cs16").encode(ROWS[1, :50]))
    assert [path.name for path in distinct(sorted(tmp_path.iterdir()), Hints())] == ["x.cs16", "x.sigmf-meta"]
    assert [open_file(tmp_path / name, Hints()).captures[0].band for name in ("x.cu8", "x.cs16")] == [BAND, Band()]


def test_metadata_that_contradicts_the_suffix_is_not_guessed_at(tmp_path):
    (tmp_path / "x.sigmf-meta").write_bytes(sigmf_meta("cf32_le"))
    (tmp_path / "x.cu8").write_bytes(bytes(80))
    with pytest.raises(InputError, match="says otherwise"):
        open_file(tmp_path / "x.cu8", Hints())


EDITS = {
    "added": lambda notes: [notes[0], {"core:sample_start": 70, "core:label": "click"}, *notes[1:]],
    "copied": lambda notes: [*notes, notes[1]],
    "removed": lambda notes: notes[::2],
    "reordered": lambda notes: notes[::-1],
    "stripped": lambda notes: [{key: note[key] for key in note if key.startswith("core:")} for note in notes],
}


@pytest.mark.parametrize("edit", EDITS)
def test_saved_bursts_outlive_edits_to_their_annotations(edit, tmp_path):
    saved = bursts_in(read(sensors([0, 1, 2])))
    positions = np.cumsum([0, *(len(burst.samples) for burst in saved[:-1])]).tolist()
    notes = [annotation(burst, position, "shed") for burst, position in zip(saved, positions, strict=True)]
    meta = json.loads(metadata(BAND.rate_hz, list(map(capture, saved, positions)), EDITS[edit](notes)))
    (tmp_path / "x.sigmf-meta").write_text(json.dumps(meta))
    np.concatenate([burst.samples for burst in saved]).tofile(tmp_path / "x.sigmf-data")
    content = open_file(tmp_path / "x.sigmf-meta", Hints())
    assert {label.name for label in content.labels} == {"shed"}
    for found, burst in zip(bursts_in(content), saved, strict=True):
        assert (found.body == burst.body).all()
        assert (found.carrier, found.snr_db) == (pytest.approx(burst.carrier, abs=2e-3), pytest.approx(20, abs=10))
