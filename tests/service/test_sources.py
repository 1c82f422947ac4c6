import socket
import struct
import subprocess
import threading
import time

import numpy as np
import pytest
import zmq
from helpers import ROOT, free_port, lacking, program, records, run, sensors, shared, until, verdicts
from hypothesis import given
from hypothesis import strategies as st
from recordings import WRITERS
from scipy.signal import resample_poly

from emitterwatch.service.ingest.reader import Reader
from emitterwatch.service.ingest.sources.url import SourceUrl
from emitterwatch.signals.detection.burst import CUT_SHORT
from emitterwatch.signals.errors import InputError
from emitterwatch.signals.formats.gnuradio_stream import Decoder
from emitterwatch.signals.formats.samples import sample_format
from emitterwatch.signals.frontend import Watch
from emitterwatch.signals.stream import Gap, Garbage, Packet, Retune
from emitterwatch.signals.tuner import Band

CF32, CU8 = sample_format("cf32"), sample_format("cu8")
RAMP = np.arange(512) - 1j * (np.arange(512) + 0.5)
SENDERS = [0, 1, 4, 2]
EXPECTED = [("known", "emitter-00"), ("known", "emitter-01"), ("unknown", None), ("known", "emitter-02")]


def messages(name):
    data, position, found = shared(f"wire/{name}.zmqcap").read_bytes(), 0, []
    while position < len(data):
        (count,), position = struct.unpack_from("<I", data, position), position + 4
        found.append([])
        for _ in range(count):
            (size,) = struct.unpack_from("<I", data, position)
            found[-1].append(data[position + 4 : position + 4 + size])
            position += 4 + size
    return found


def decoded(frames, format=CF32, tags=None, pdu=None):
    decoder = Decoder(format, Band(), tags, pdu)
    parts = [part for message in frames for part in decoder.decode(message[-1])]
    samples = format.decode(b"".join(part for part in parts if isinstance(part, bytes | memoryview)))
    return samples, [part for part in parts if not isinstance(part, bytes | memoryview)]


@pytest.mark.parametrize(
    "name", ["pub_raw", "pub_tags", "pub_key_raw", "pub_key_tags", "push_raw", "push_tags", "rep_raw", "rep_tags"]
)
def test_real_stream_messages(name):
    samples, events = decoded(messages(name))
    assert (samples == RAMP).all()
    assert events == ([Retune(Band(1e6, 433.92e6)), Retune(Band(1e6, 868.3e6))] if "tags" in name else [])


def test_real_sc16_messages():
    samples, _ = decoded(messages("pub_sc16_tags"), sample_format("sc16"))
    assert (samples * 32768 == np.arange(256) * (1 - 1j)).all()


def test_loss_is_counted_from_time_tags_and_indices():
    assert [event for event in decoded(messages("pub_soapy_overflow_tags"))[1] if isinstance(event, Gap)] == [Gap(100)]
    assert Gap(256) in decoded(messages("pub_tags")[::3])[1]


def test_real_pdus():
    _, events = decoded(messages("pub_msg"))
    assert [type(event) for event in events] == [Retune, Packet, Packet, Garbage, Garbage, Garbage, Garbage]
    assert (events[1].samples == RAMP[:8]).all()


@pytest.mark.parametrize(("name", "tags"), [("pub_raw", True), ("pub_tags", False)])
def test_a_tags_mismatch_names_the_setting(name, tags):
    assert "pass_tags" in decoded(messages(name), tags=tags)[1][0].reason


@given(
    st.sampled_from(["pub_tags", "pub_msg"]), st.lists(st.tuples(st.integers(0, 140), st.integers(0, 255)), max_size=4)
)
def test_damaged_messages_never_raise(name, changes):
    message = bytearray(messages(name)[0][0])
    for position, value in changes:
        message[position] = value
    samples, events = decoded([[bytes(message)]] * 2)
    assert len(samples) or events


@given(st.sampled_from(["zmq+tcp:", "rtltcp:", "sim:", ""]), st.text("/?&=:[]%1akerst", max_size=30))
def test_any_url_is_read_or_refused(scheme, rest):
    try:
        assert SourceUrl.parse(scheme + rest).name
    except InputError as error:
        assert "\n" not in str(error)


@pytest.fixture
def bind():
    context = zmq.Context()
    kept = []

    def bound(kind, port=None):
        kept.append(sink := context.socket(kind))
        sink.rcvtimeo = sink.sndtimeo = 20_000
        sink.bind(f"tcp://127.0.0.1:{port or '*'}")
        return sink, f"zmq+{sink.last_endpoint.decode()}"

    yield bound
    context.destroy(0)


def header(index):
    return b"\xf0\x5f\x01" + struct.pack("<QQ", index, 0)


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """A bundle of three real sensors, and a later real capture of each and of a stranger."""
    folder = tmp_path_factory.mktemp("real")
    captures = [sorted(shared(f"data/sl109h/sensor-{number}").iterdir()) for number in (140, 197, 201, 188)]
    for path in (path for own in captures[:3] for path in own[:9]):
        (folder / "data" / path.parent.name).mkdir(parents=True, exist_ok=True)
        (folder / "data" / path.parent.name / path.name).symlink_to(path)
    run("train", folder / "data", "--out", folder / "model", "--epochs", 8)
    return folder / "model", [own[10] for own in captures]


def test_real_captures_give_the_same_decisions_in_every_format_and_source(real, dongle, serve, bind, spawn, tmp_path):
    model, files = real
    expected = verdicts(records("classify", model, *files))
    assert [emitter for _, emitter in expected] == ["sensor-140", "sensor-197", "sensor-201", None]
    raw = b"".join(path.read_bytes() for path in files)
    samples = CU8.decode(raw)
    paths = {name: write(tmp_path, samples) for name, write in WRITERS.items()}
    assert verdicts(records("classify", model, *paths.values())) == expected * len(paths)

    (publisher, sub), (pusher, pull), (replier, req) = bind(zmq.XPUB), bind(zmq.PUSH), bind(zmq.REP)
    env, port = {**dongle, "STUB_DONGLE_FILE": str(paths["cu8"])}, free_port()
    spawn(
        program("rtl_tcp"), "-a", "127.0.0.1", "-p", port, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    urls = {
        "sub": f"{sub}?key=iq",
        "pull": f"{pull}?socket=pull&format=cu8",
        "req": f"{req}?socket=req",
        "file": f"file:{paths['rf64']}?loop=no",
        "soapy": f"soapy://?driver=test&file={paths['cf32']}",
        "rtl": "soapy://?driver=rtlsdr&gain=40",
        "rtltcp": f"rtltcp://127.0.0.1:{port}?gain=40",
    }
    service = serve(*(f"{url}&name={name}" for name, url in urls.items()), model=model, env=env)
    publisher.recv()
    for start in range(0, len(samples), 4095):
        piece = samples[start : start + 4095].tobytes()
        publisher.send_multipart([b"iq", header(start) + piece])
        publisher.send_multipart([b"iq2", bytes(80)])
        pusher.send(raw[2 * start : 2 * start + 8190])
        replier.recv()
        replier.send(piece)
    for name in urls:
        assert verdicts(service.history(4, source=name))[:4] == expected, name
    assert service.source("rtl")["overflows"] == 0
    assert verdicts(service.classify(np.frombuffer(raw, np.uint8), format="cu8", rate="250k")) == expected
    pair = [("file", (path.name, path.read_bytes())) for path in tmp_path.glob("pair.*")]
    assert verdicts(service.http.post("/classify", files=pair).json()["decisions"]) == expected


def test_a_real_flowgraph(serve, spawn, tmp_path):
    if subprocess.run(["/usr/bin/python3", "-c", "import gnuradio.zeromq"], capture_output=True).returncode:
        lacking("GNU Radio")
    sensors(SENDERS).tofile(tmp_path / "x.cf32")
    port = free_port()
    service = serve(f"zmq+tcp://127.0.0.1:{port}?socket=pull")
    spawn(
        "/usr/bin/python3",
        ROOT / "examples/flowgraph.py",
        "--file",
        tmp_path / "x.cf32",
        "--push",
        "--bind",
        f"tcp://127.0.0.1:{port}",
    )
    assert verdicts(service.history(4)) == EXPECTED


def test_another_rate_and_centre_are_tuned_and_swapped_iq_is_undone(serve, bind, tmp_path):
    wide = resample_poly(sensors(SENDERS), 4, 1)
    (wide * np.exp(2j * np.pi * 0.2 * np.arange(len(wide)))).astype(np.complex64).tofile(
        tmp_path / "x_433.72M_1000k.cf32"
    )
    pusher, url = bind(zmq.PUSH)
    service = serve(f"file:{tmp_path}/x_433.72M_1000k.cf32?name=wide", f"{url}?socket=pull&swap_iq=true&name=swapped")
    pusher.send((1j * sensors(SENDERS).conj()).tobytes())
    plain, tuned = service.history(4, source="swapped"), service.history(4, source="wide")
    assert verdicts(plain) == verdicts(tuned) == EXPECTED
    assert [own["start"] / 4 for own in tuned] == pytest.approx([own["start"] for own in plain], abs=2)


def test_garbage_and_a_restarted_publisher_are_counted_and_survived(serve, bind):
    publisher, url = bind(zmq.XPUB)
    service = serve(f"{url}?name=z", "sim:")
    publisher.recv()
    for junk in (
        b"odd",
        b"\xf0\x5f\x01" + struct.pack("<QQ", 0, 5) + b"\xff" * 50,
        np.full(8, np.nan, np.float32).tobytes(),
    ):
        publisher.send(junk)
    until(lambda: service.source("z")["garbage"] == 3)
    publisher.close(0)
    until(lambda: service.source("z")["reopens"] == 1)
    publisher, _ = bind(zmq.XPUB, url.rpartition(":")[2])
    publisher.recv()
    publisher.send(sensors(SENDERS).tobytes())
    assert verdicts(service.history(4, source="z")) == EXPECTED
    assert service.source("sim")["state"] == "running"


def test_no_burst_spans_a_gap(bind):
    pusher, url = bind(zmq.PUSH)
    reader = Reader(SourceUrl.parse(f"{url}?socket=pull"), Watch(Band(250e3)))
    reader.poll()
    samples, found = sensors([0, 1]), []
    pusher.send(header(0) + samples[:17_950].tobytes())
    pusher.send(header(20_000) + samples[20_000:].tobytes())
    until(lambda: found.extend(reader.poll()) or reader.status.state == "silent")
    reader.close()
    assert [burst.flaw for burst in found] == [CUT_SHORT, CUT_SHORT, None]
    assert not any(burst.start < 17_950 < 20_000 < burst.start + burst.length for burst in found)
    assert (reader.status.counts["lost_samples"], found[-1].start) == (2050, pytest.approx(43_584, abs=3))


def test_rtl_tcp_bytes_split_anywhere_and_a_server_that_goes_quiet():
    stream, commands, heard = shared("wire/rtl_tcp_stream.bin").read_bytes(), [], []
    with socket.create_server(("127.0.0.1", 0)) as server:

        def speak():
            with server.accept()[0] as client:
                for start in range(0, len(stream), 101):
                    client.sendall(stream[start : start + 101])
                    time.sleep(0.002)
                commands.extend(struct.iter_unpack(">BI", client.recv(100)))
                client.recv(1)

        threading.Thread(target=speak, daemon=True).start()
        url = SourceUrl.parse(f"rtltcp://127.0.0.1:{server.getsockname()[1]}?gain=40.2")
        reader = Reader(url, Watch(Band(250e3, 433.92e6)))
        reader.tap = heard.append
        until(lambda: reader.poll() is None or reader.status.counts["reopens"])
    assert CU8.encode(np.concatenate(heard)) == stream[12:]
    assert commands == [(2, 250_000), (1, 433_920_000), (3, 1), (4, 402)]


def test_overload_sheds_the_oldest_and_accounts_for_every_burst(serve, bind):
    pusher, url = bind(zmq.PUSH)
    service = serve(f"{url}?socket=pull")
    (worker,), samples = service.workers("inference"), sensors(SENDERS)
    worker.suspend()
    for _ in range(100):
        pusher.send(samples.tobytes())
    time.sleep(3)
    assert service.get("/healthz") == {"status": "ok"}
    worker.resume()
    dropped = until(lambda: (own := service.source())["bursts"] == 400 and own["dropped"])
    decided = service.history(400 - dropped)
    assert len(decided) + dropped == 400
    assert decided[-1]["start"] > 99 * len(samples)
