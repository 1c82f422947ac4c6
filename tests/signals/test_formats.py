import contextlib
import json
import struct
import zlib

import h5py
import numpy as np
import pytest
import scipy.io
import sigmf
from helpers import shared
from hypothesis import given
from hypothesis import strategies as st
from recordings import WRITERS, archive, chunk, npy_bytes, sigmf_meta, wav, zipped

from emitterwatch.signals.errors import InputError
from emitterwatch.signals.finding import find_bursts
from emitterwatch.signals.formats import wav as wav_reader
from emitterwatch.signals.formats.files import open_file, read_bytes
from emitterwatch.signals.formats.names import Hints, hints_from_name, parse_hz
from emitterwatch.signals.formats.pmt import PmtReader
from emitterwatch.signals.formats.samples import sample_format
from emitterwatch.signals.tuner import Band

SAMPLES = (np.random.default_rng(0).uniform(-0.9, 0.9, 600).astype(np.float32)).view(np.complex64)
RAMP = np.arange(512) - 1j * (np.arange(512) + 0.5)


def read(name, raw, given=None, **beside):
    files = {f"x.sigmf-{kind}": np.frombuffer(content, np.uint8) for kind, content in beside.items()}
    return read_bytes(name, np.frombuffer(raw, np.uint8), given or Hints(), files.get)


def samples_of(recording):
    return np.concatenate([part for capture in recording.captures for part in capture.chunks()])


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_samples_and_band(name, tmp_path):
    recording = open_file(WRITERS[name](tmp_path, SAMPLES), Hints())
    assert samples_of(recording) == pytest.approx(SAMPLES, abs=0.006)
    assert recording.captures[0].band == Band(250e3, 433.92e6)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("g001_433.92M_250k.cu8", ("cu8", 250e3, 433.92e6)),
        ("G001_868m_1024K.CS16", ("cs16", 1024e3, 868e6)),
        ("capture 915MHz 2.4Msps.cfile", ("cf32", 2.4e6, 915e6)),
        ("RTL-SDR-20240101_101010-433_920MHz-1MSps-1MHz.complex16s", ("cs8", 1e6, 433.92e6)),
        ("HackRF_20240101_101010Z_433920kHz_IQ.wav", (None, None, 433.92e6)),
        ("baseband_433920000Hz_10-10-10_01-01-2024.wav", (None, None, 433.92e6)),
        ("sensor2_20240101.bin", (None, None, None)),
        ("dist_2m_g001_433.92M_250k.cu8", ("cu8", 250e3, 433.92e6)),
        ("dist_5M_250k_433.92MHz_1024k.cu8", ("cu8", 1024e3, 433.92e6)),
        ("dist_1.5m_250k.cu8", ("cu8", 250e3, None)),
        ("g001_433.92M_100m_250k.cu8", ("cu8", 250e3, 433.92e6)),
        ("g001_433.92M_1M.cu8", ("cu8", 1e6, 433.92e6)),
        ("g001_433.92m_1m.cu8", ("cu8", 1e6, 433.92e6)),
        ("g001_868.625M_2M4.cu8", ("cu8", 2.4e6, 868.625e6)),
        ("g001_433M92_62k5.cu8", ("cu8", 62.5e3, 433.92e6)),
        ("g001_433.92M_250k_first_100k.cu8", ("cu8", 250e3, 433.92e6)),
        ("g001_433,92M_250k.cu8", ("cu8", 250e3, 433.92e6)),
        ("g001_433,920M_1,024k.cu8", ("cu8", 1024e3, 433.92e6)),
        ("433,920,000Hz_2,048M.cu8", ("cu8", 2048e3, 433.92e6)),
        ("g001_433_92M_250k.cu8", ("cu8", 250e3, 433.92e6)),
        ("take_433_868M_250k.cu8", ("cu8", 250e3, 868e6)),
        ("g001_433920k_250k.cu8", ("cu8", 250e3, 433.92e6)),
        ("433.92 MHz, 2.4 Msps.cu8", ("cu8", 2.4e6, 433.92e6)),
        ("bw_200kHz_433.92MHz.wav", (None, None, 433.92e6)),
        ("g001_0.6G_250k.cu8", ("cu8", 250e3, None)),
        ("g001_21.5G_250k.cu8", ("cu8", 250e3, None)),
        ("2.4G_g001_433.92M_250k.cu8", ("cu8", 250e3, 433.92e6)),
        ("wifi_2.437G_20M.cf32", ("cf32", 20e6, 2437e6)),
        ("hf_7.1M_2M.cs16", ("cs16", 2e6, 7.1e6)),
        ("ble-4sps.npy", (None, None, None)),
    ],
)
def test_names(name, expected):
    assert hints_from_name(name) == Hints(*expected)


@pytest.mark.parametrize(
    ("name", "option"),
    [
        ("x_250k_first_100k.cu8", "--rate"),
        ("x_2.4M.cu8", "--rate"),
        ("x_433.92M_2m.cu8", "--rate"),
        ("x_2M_433.92M.cu8", "--rate"),
        ("x_433.92M_or_868M.cu8", "--freq"),
        ("x_3.5G_250k.cu8", "--freq"),
    ],
)
def test_a_doubtful_name_asks_for_what_settles_it(name, option):
    with pytest.raises(InputError, match=f"in doubt.*{option}"):
        read(name, bytes(8))
    given = Hints(rate_hz=2.4e6) if option == "--rate" else Hints(centre_hz=868e6)
    assert read(name, bytes(8), given).captures[0].band.centre_hz in (None, 433.92e6, 868e6)


def test_what_a_file_says_outranks_its_name(tmp_path):
    assert read("x_250k_first_100k.wav", wav(bytes(range(40)))).captures[0].band.rate_hz == 250e3
    scipy.io.savemat(tmp_path / "first_100k.mat", {"iq": SAMPLES, "fs": 1e6})
    assert open_file(tmp_path / "first_100k.mat", Hints()).captures[0].band.rate_hz == 1e6


@pytest.mark.parametrize("text", ["2.4M", "2400k", "2.4e6", " 2.4 MS/s ", "2.4msps", "2400000Hz"])
def test_typed_rates(text):
    assert parse_hz(text) == 2.4e6


def test_the_user_overrules_the_file(tmp_path):
    for name in ("cu8", "wav", "sigmf", "sdriq"):
        capture = open_file(WRITERS[name](tmp_path, SAMPLES), Hints("cs8", 1e6)).captures[0]
        assert (capture.format.name, capture.band.rate_hz) == ("cs8", 1e6)


@pytest.mark.parametrize("stated", [0, 40, 0xFFFFFFFF])
def test_wav_with_a_wrong_size_is_read_whole(stated):
    assert len(read("x.wav", wav(sample_format("cs16").encode(SAMPLES), size=stated))) == 300


def test_wav_size_that_wrapped_at_4_gib(tmp_path):
    with (tmp_path / "x").open("wb") as file:
        file.seek((1 << 32) + 400)
        file.write(chunk(b"LIST", b"info"))
    assert wav_reader._true_size(np.memmap(tmp_path / "x", np.uint8, "r"), 0, 400) == (1 << 32) + 400


def test_sdr_console_centre_frequency():
    auxi = chunk(b"auxi", '<Definition RadioCenterFreq="7100000"/>'.encode("utf-16-le"))
    assert read("x.wav", wav(bytes(range(40)), before=auxi)).captures[0].band.centre_hz == 7.1e6


@pytest.mark.parametrize("path", ["hdsdr/HDSDR_20230515_072359Z_15047kHz_AF.wav", "sigmf-logo/sigmf_logo.sigmf-meta"])
def test_real_audio_is_refused_as_such(path):
    with pytest.raises(InputError, match="audio"):
        open_file(shared(f"data/formats/{path}"), Hints())


def test_a_real_burst_beside_a_tone():
    (bursts,) = find_bursts(open_file(shared("data/formats/iqforge/bpsk_01.sigmf-data"), Hints()))
    assert [(burst.start, burst.length) for burst in bursts] == [
        pytest.approx((1024, 20480), abs=600)
    ]  # it fades in and out


@pytest.mark.parametrize("datatype", ["cf64_be", "ci32_le", "ci16_be", "cu16_le", "cu32_be", "ci8"])
def test_sigmf_datatypes_agree_with_the_reference_library(datatype, tmp_path):
    (tmp_path / "x.sigmf-data").write_bytes(sample_format(datatype).encode(SAMPLES))
    (tmp_path / "x.sigmf-meta").write_bytes(sigmf_meta(datatype))
    expected = sigmf.sigmffile.fromfile(tmp_path / "x").read_samples()
    assert samples_of(open_file(tmp_path / "x", Hints())) == pytest.approx(expected, abs=1e-4)


def test_sigmf_headers_before_each_capture():
    captures = [
        {"core:sample_start": 1000, "core:header_bytes": 3},
        {"core:sample_start": 1100, "core:header_bytes": 5},
    ]
    meta = sigmf_meta(captures=captures, **{"core:offset": 1000, "core:trailing_bytes": 2})
    data = b"abc" + SAMPLES[:100].tobytes() + b"defgh" + SAMPLES[100:].tobytes() + b"zz"
    assert (samples_of(read("x.sigmf-meta", meta, data=data)) == SAMPLES).all()


def test_sigmf_cannot_name_a_file_elsewhere():
    with pytest.raises(InputError, match="bare file name"):
        read("x.sigmf-meta", sigmf_meta(**{"core:dataset": "../secret"}))


def test_an_archive_of_two_recordings_pairs_each_with_its_own_metadata():
    members = {"a/a.sigmf-meta": sigmf_meta(), "b/b.sigmf-meta": sigmf_meta("ci16_le")}
    members |= {"b/b.sigmf-data": sample_format("cs16").encode(-SAMPLES), "a/a.sigmf-data": SAMPLES.tobytes()}
    assert samples_of(read("x.sigmf", archive(members))) == pytest.approx(np.append(SAMPLES, -SAMPLES), abs=1e-4)


def test_an_archive_that_unpacks_to_too_much_is_refused():
    with pytest.raises(InputError, match="too much"):
        read("x.coco", archive({"x.complex": bytes(70 << 20)}, "w:bz2"))


@pytest.mark.parametrize("name", ["file_meta_inline.dat", "file_meta_detached.dat"])
def test_real_gnuradio_meta_files(name):
    recording = open_file(shared(f"wire/{name}"), Hints())
    assert (samples_of(recording) == RAMP).all()
    described = [(capture.band.centre_hz, capture.follows) for capture in recording.captures]
    assert described == [(433.92e6, False), (433.92e6, True), (868.3e6, False), (868.3e6, True)]


def test_gnuradio_metadata_from_before_dictionaries_had_a_tag():
    new = shared("wire/file_meta_inline.dat").read_bytes()
    recording = read("x.dat", new.replace(b"\x09\x07\x02\x00", b"\x07\x07\x02\x00"))
    assert (samples_of(recording) == RAMP).all()
    assert [capture.band.centre_hz for capture in recording.captures] == [433.92e6] * 2 + [868.3e6] * 2


def test_an_old_dictionary_in_a_pair_and_of_any_length():
    entries = b"".join(b"\x07\x07\x02\x00\x02%02d\x03\0\0\0%c" % (number, number) for number in range(50))
    assert PmtReader(b"\x07" + entries + b"\x06\x00").value() == ({f"{n:02d}": n for n in range(50)}, True)


@pytest.mark.parametrize("compressed", [False, True])
def test_a_matlab_struct(compressed, tmp_path):
    rows = SAMPLES.reshape(3, 100)
    capture = {"data": {"iq": rows}, "Fs": 1e6, "fc": 868e6, "notes": np.array(["a", 1], object)}
    scipy.io.savemat(tmp_path / "x.mat", {"capture": capture}, do_compression=compressed)
    content = open_file(tmp_path / "x.mat", Hints())
    assert ((content.rows == rows).all(), content.band) == (True, Band(1e6, 868e6))
    scipy.io.savemat(tmp_path / "two.mat", {"capture": {"a": rows, "b": rows}})
    with pytest.raises(InputError, match="found: capture/a, capture/b"):
        open_file(tmp_path / "two.mat", Hints())


def test_mat_files_of_both_versions(tmp_path):
    rows = SAMPLES.reshape(3, 100)
    scipy.io.savemat(tmp_path / "old.mat", {"iq": rows, "Fs": 1e6})
    with h5py.File(tmp_path / "new.mat", "w", userblock_size=512) as file:
        file["iq"], file["Fs"] = np.rec.fromarrays([rows.real.T, rows.imag.T], names="real,imag"), [[1e6]]
    with (tmp_path / "new.mat").open("r+b") as file:
        file.write(bytes(124) + b"\x00\x02IM")
    for name in ("old.mat", "new.mat"):
        content = open_file(tmp_path / name, Hints())
        assert (content.rows == rows).all()
        assert content.band.rate_hz == 1e6


def seeds():
    header = struct.pack("<IQQII", 250_000, 1, 0, 16, 0)
    note = {"core:sample_start": 3, "core:sample_count": 9, "core:label": "a"}
    return {
        "x.npy": npy_bytes(SAMPLES),
        "x.wav": wav(SAMPLES.tobytes(), bits=32, encoding=3, before=chunk(b"auxi", bytes(40)), rf64=True),
        "x.sdriq": header + struct.pack("<I", zlib.crc32(header)) + bytes(40),
        "x.sigmf-meta": sigmf_meta(annotations=[note]),
        "x.sigmf": archive({"x.sigmf-meta": sigmf_meta(), "x.sigmf-data": SAMPLES.tobytes()}),
        "x.coco": archive({"x.complex": SAMPLES.tobytes()}, "w:bz2"),
        "x.sigmf.zip": zipped({"x.sigmf-meta": sigmf_meta(), "x.sigmf-data": SAMPLES[:4].tobytes()}),
        "pairs.npy": npy_bytes(np.ones((3, 2, 20), np.int16)),
    }


def read_to_the_end(name, data):
    """Reads, or refuses in one line. Any other exception fails the test."""
    try:
        list(find_bursts(content(name, data)))
    except InputError as error:
        assert str(error)


def content(name, data):
    beside = {"x.sigmf-data": SAMPLES.view(np.uint8)}
    return read_bytes(name, np.frombuffer(data, np.uint8), Hints(rate_hz=250e3), beside.get)


DAMAGE = st.lists(st.tuples(st.integers(0, 330), st.integers(0, 255)), max_size=5)


def damaged(data, changes, keep):
    data = bytearray(data)
    for position, value in changes:
        data[position % len(data)] = value
    return bytes(data[:keep])


@pytest.mark.parametrize("name", seeds())
@given(DAMAGE, st.none() | st.integers(0, 2000))
def test_damaged_files_are_read_or_refused(name, changes, keep):
    read_to_the_end(name, damaged(seeds()[name], changes, keep))


@given(DAMAGE, st.none() | st.integers(0, 2000))
def test_damaged_gnuradio_headers_are_read_or_refused(changes, keep):
    read_to_the_end("x.dat", damaged(shared("wire/file_meta_inline.dat").read_bytes(), changes, keep))


ANY_JSON = st.recursive(st.none() | st.integers() | st.floats() | st.text(max_size=4), st.lists, max_leaves=3)
KEYS = ["datatype", "sample_rate", "offset", "num_channels", "dataset", "trailing_bytes", "sample_start", "frequency"]


@given(st.dictionaries(st.sampled_from([f"core:{key}" for key in KEYS]), ANY_JSON, max_size=2), st.booleans())
def test_odd_sigmf_fields_are_read_or_refused(fields, saved):
    meta = json.loads(sigmf_meta(captures=[fields], annotations=[fields]))
    meta["global"] |= {**fields, "emitterwatch:bursts": saved}
    read_to_the_end("x.sigmf-meta", json.dumps(meta).encode())


@given(st.lists(st.integers(0, 14) | st.just(255), max_size=60).map(bytes))
def test_any_bytes_are_a_pmt_or_refused(data):
    reader = PmtReader(data)
    with contextlib.suppress(InputError):
        reader.value()
    assert reader.position <= len(data)


@pytest.mark.parametrize("data", [b"\x07" * 100_000, b"\x08\xff\xff\xff\xff" + b"\x06" * 100_000])
def test_pmt_limits(data):
    with pytest.raises(InputError, match="deep or has over"):
        PmtReader(data).value()


@given(st.lists(st.sampled_from([*"0124._,- kmMG", "433", "Hz", "sps"]), max_size=20).map("".join))
def test_any_name_gives_sane_hints(name):
    try:
        assert 1 <= (hints_from_name(name).rate_hz or 1) <= 1e11
    except InputError as error:
        assert "in doubt" in str(error)
        assert hints_from_name(name, Hints(None, 1e6, 1e8)).band == Band(1e6, 1e8)
