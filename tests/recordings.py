"""Writers of each recording format, at 250 kS/s and 433.92 MHz. Each returns the path to give to emitterwatch."""

import io
import json
import struct
import tarfile
import zipfile
import zlib

import numpy as np
import scipy.io.wavfile

from emitterwatch.signals.formats.samples import sample_format


def chunk(kind, body, size=None):
    return kind + struct.pack("<I", len(body) if size is None else size) + body + bytes(len(body) % 2)


def wav(data, bits=16, encoding=1, size=None, before=b"", after=b"", rf64=False):
    layout = chunk(b"fmt ", struct.pack("<HHIIHH", encoding, 2, 250_000, 250_000 * bits // 4, bits // 4, bits))
    sizes = chunk(b"ds64", struct.pack("<QQQI", 0, len(data), 0, 0)) if rf64 else chunk(b"JUNK", bytes(27))
    body = b"WAVE" + sizes + layout + before + chunk(b"data", data, 0xFFFFFFFF if rf64 else size) + after
    return chunk(b"RF64" if rf64 else b"RIFF", body)


def sigmf_meta(datatype="cf32_le", captures=None, annotations=(), **more):
    top = {"core:datatype": datatype, "core:version": "1.2.5", "core:sample_rate": 250e3, **more}
    captures = captures or [{"core:sample_start": 0, "core:frequency": 433.92e6}]
    return json.dumps({"global": top, "captures": captures, "annotations": annotations}).encode()


def archive(members, mode="w", **options):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode, **options) as tar:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as file:
        for name, content in members.items():
            file.writestr(zipfile.ZipInfo(name), content, method)
    return buffer.getvalue()


def npy_bytes(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def _file(name, format, wrap=lambda data: data):
    def write(folder, samples):
        (folder / name).write_bytes(wrap(sample_format(format).encode(samples)))
        return folder / name

    return write


def _sdriq(bits):
    header = struct.pack("<IQQII", 250_000, 433_920_000, 0, bits, 0)
    return lambda data: header + struct.pack("<I", zlib.crc32(header)) + data


def _sigmf(folder, samples):
    (folder / "pair.sigmf-meta").write_bytes(sigmf_meta("ci16_le"))
    return _file("pair.sigmf-data", "cs16")(folder, samples)


def _packed(name, mode, write):
    def pack(folder, samples):
        (inner := folder / f"{name}.parts").mkdir()
        write(inner, samples)
        with tarfile.open(folder / name, mode) as tar:
            tar.add(inner, "inner")
        return folder / name

    return pack


def _scipy_wav(folder, samples):
    path = folder / "SDRSharp_20240101_101010Z_433920000Hz_IQ.wav"
    scipy.io.wavfile.write(path, 250_000, samples.view(np.float32).reshape(-1, 2))
    return path


def _npy(folder, samples):
    np.save(folder / "x_433.92M_250k.npy", samples.astype(complex))
    return folder / "x_433.92M_250k.npy"


def _top_three_bytes(data):
    return np.frombuffer(data, np.uint8).reshape(-1, 4)[:, 1:].tobytes()


def _sigmf_zip(data):
    return zipped({"x/": b"", "x/x.sigmf-meta": sigmf_meta("ci16_le"), "x/x.sigmf-data": data})


_AUXI = chunk(b"auxi", bytes(32) + struct.pack("<I", 433_920_000) + bytes(128))
_URH = "HackRF-20240101_101010-433_920MHz-250KSps"

WRITERS = {
    **{format: _file(f"g001_433.92M_250k.{format}", format) for format in ("cu8", "cs8", "cs16", "cf32")},
    "gqrx": _file("gqrx_20240101_101010_433920000_250000_fc.raw", "cf32"),
    "urh": _file(f"{_URH}.complex32u", "cu16"),
    "coco": _packed(f"{_URH}.coco", "w:bz2", _file("tmp.complex", "cf32")),
    "hackrf wav": _file("HackRF_20240101_101010Z_433920kHz_IQ.wav", "cu8", lambda data: wav(data, bits=8)),
    "wav": _file("x.wav", "cs16", lambda data: wav(data, before=_AUXI, after=chunk(b"LIST", b"INFOtext"))),
    "rf64": _file("RF64.WAV", "cs16", lambda data: wav(data, after=_AUXI, rf64=True)),
    "24-bit wav": _file("x_433.92M.wav", "cs32", lambda data: wav(_top_three_bytes(data), bits=24)),
    "float wav": _scipy_wav,
    "sdriq": _file("x.2024-01-01T10_10_10_000.sdriq", "cs16", _sdriq(16)),
    "sdriq 24": lambda folder, samples: _file("y.sdriq", "cs32", _sdriq(24))(folder, samples / 256),
    "sigmf": _sigmf,
    "sigmf archive": _packed("x.sigmf", "w", _sigmf),
    "sigmf gz": _packed("x.sigmf.gz", "w:gz", _sigmf),
    "sigmf xz": _packed("x.sigmf.xz", "w:xz", _sigmf),
    "sigmf zip": _file("x.sigmf.zip", "cs16", _sigmf_zip),
    "npy": _npy,
}
