"""Small files that claim, or unpack to, a great deal."""

import io
import lzma
import struct
import tarfile
import tracemalloc
import zipfile

import httpx
import numpy as np
import pytest
import scipy.io
from recordings import archive, sigmf_meta, zipped

from emitterwatch.models.bundle import Bundle, locate
from emitterwatch.signals.errors import InputError, TooLargeError
from emitterwatch.signals.formats import matlab
from emitterwatch.signals.formats.files import open_file, read_bytes
from emitterwatch.signals.formats.names import Hints

BIG = 32 << 20
LIMIT = 4 << 20


def refusal_and_peak(read):
    tracemalloc.start()
    try:
        with pytest.raises(InputError) as caught:
            read()
        return caught.value, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def read(name, data, most_bytes=LIMIT):
    return read_bytes(name, np.frombuffer(data, np.uint8), Hints(), {}.get, None, most_bytes)


def understated(data):
    """A zip of one member, which claims to be 100 bytes long."""
    data = bytearray(data)
    for magic, offset in ((b"PK\3\4", 22), (b"PK\1\2", 24)):
        struct.pack_into("<I", data, data.index(magic) + offset, 100)
    return bytes(data)


def header(kind, size):
    entry = tarfile.TarInfo("x")
    entry.type, entry.size = kind, size
    return entry.tobuf(tarfile.GNU_FORMAT)


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_zip_is_refused_in_little_memory_whatever_size_it_states(method):
    honest = zipped({"manifest.json": bytes(BIG)}, method)
    for data in (honest, understated(honest)):
        assert refusal_and_peak(lambda data=data: Bundle.read(io.BytesIO(data), LIMIT))[1] < LIMIT
        assert refusal_and_peak(lambda data=data: read("x.sigmf.zip", data))[1] < LIMIT


def test_a_small_bundle_cannot_unpack_to_the_size_of_a_large_one():
    with pytest.raises(TooLargeError):
        Bundle.read(io.BytesIO(zipped({"manifest.json": bytes(65 << 20)})))


def test_a_bundle_that_was_zipped_again_is_read():
    with zipfile.ZipFile(locate("demo")) as file:
        again = zipped({name: file.read(name) for name in reversed(file.namelist())})
    assert Bundle.read(io.BytesIO(again)).to_bytes() == Bundle.load(locate("demo")).to_bytes()


def test_a_zip_with_a_huge_index_is_refused():
    with pytest.raises(TooLargeError, match="headers"):
        read("x.sigmf.zip", zipped({f"{number:060000d}": b"" for number in range(80)}))


@pytest.mark.parametrize(
    "kind",
    [tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK, tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.REGTYPE, b"Z"],
)
def test_whatever_a_tar_header_announces_counts(kind):
    data = lzma.compress(header(kind, BIG) + bytes(BIG) + header(tarfile.REGTYPE, 0), preset=0)
    error, peak = refusal_and_peak(lambda: read("x.sigmf.xz", data))
    assert (type(error), peak < LIMIT) == (TooLargeError, True)


def test_many_tar_headers_count_together():
    chained = (header(tarfile.GNUTYPE_LONGNAME, 512) + b"a" * 512) * 5000
    many = archive({f"{number:030000d}": b"" for number in range(100)})
    for data in (chained, many):
        with pytest.raises(TooLargeError, match="headers"):
            read("x.sigmf", data, None)


def test_a_tar_header_cannot_point_backwards():
    with pytest.raises(InputError, match="damaged"):
        read("x.sigmf", header(tarfile.REGTYPE, 0) + header(tarfile.REGTYPE, -512) + bytes(1024))


def test_an_archive_of_many_recordings_is_read():
    pair = {"meta": sigmf_meta(), "data": bytes(80)}
    members = {f"{'long-' * 30}/{number}.sigmf-{half}": pair[half] for number in range(600) for half in pair}
    assert len(read("x.sigmf.gz", archive(members, "w:gz"), None)) == 6000


def test_metadata_that_would_swell_when_parsed_is_refused():
    data = archive({"x.sigmf-meta": b"[" + b"[]," * 2_000_000 + b"[]]"}, "w:gz")
    error, peak = refusal_and_peak(lambda: read("x.sigmf.gz", data, None))
    assert (type(error), peak < 2 * LIMIT) == (TooLargeError, True)


def test_a_compressed_matlab_struct_counts_as_it_unpacks(tmp_path, monkeypatch):
    monkeypatch.setattr(matlab, "MAX_BYTES", LIMIT)
    scipy.io.savemat(tmp_path / "x.mat", {"s": {"iq": np.zeros(1 << 19, complex)}}, do_compression=True)
    with pytest.raises(TooLargeError):
        open_file(tmp_path / "x.mat", Hints())


def test_uploads_have_the_same_limits(serve):
    url = f"{serve().url}/classify"
    bomb = lzma.compress(header(tarfile.GNUTYPE_LONGNAME, BIG) + bytes(BIG), preset=0)
    assert httpx.post(url, files={"file": ("x.sigmf.xz", bomb)}, trust_env=False).status_code == 413
    bomb = understated(zipped({"x.cu8": bytes(BIG)}))
    assert httpx.post(url, files={"file": ("x.sigmf.zip", bomb)}, trust_env=False).status_code == 400
