"""Ids and readings from the real rtl_433, and what happens when it fails."""

import json
import subprocess
import time

import numpy as np
import psutil
import pytest
import zmq
from helpers import gone, played, program, shared, until
from hypothesis import given
from hypothesis import strategies as st
from respacing import with_id
from scenes import Scene, fsk, transmissions

from emitterwatch.service.ingest.ids import name_of, whole_reading
from emitterwatch.service.ingest.reader import Reader
from emitterwatch.service.ingest.sources.url import SourceUrl
from emitterwatch.signals.formats.samples import sample_format
from emitterwatch.signals.frontend import Watch

CU8 = sample_format("cu8")
CROWD = {  # capture, id, and where it is laid
    "neighbourhood/wh5": ("Fineoffset-WH5-3", -900e3),
    "neighbourhood/oil-3": ("Oil-SonicSmart-142590981", -300e3),
    "neighbourhood/rubicson": ("Rubicson-Temperature-1-45", 250e3),
    "sl109h/sensor-140": ("Oregon-SL109H-1-140", 800e3),
}


def capture(device, index=0):
    return sorted(shared(f"data/{device}").iterdir())[index]


def rtl_433(data, rate_hz=250e3):
    command = [program("rtl_433"), "-c", "0", "-s", f"{rate_hz:.0f}", "-M", "time:off", "-F", "json", "-r", "cu8:-"]
    return [json.loads(line) for line in subprocess.run(command, input=data, capture_output=True).stdout.splitlines()]


def bursts_of(reader, count=None):
    bursts = []
    while reader.status.state != "finished" and (count is None or len(bursts) < count):
        bursts += reader.poll()
    return bursts


def decoders():
    return [child for child in psutil.Process().children(recursive=True) if child.name() == "rtl_433"]


@pytest.fixture
def listen():
    program("rtl_433")
    readers = []

    def start(url):
        readers.append(Reader(SourceUrl.parse(url), Watch(), "rtl_433"))
        return readers[-1]

    yield start
    running = decoders()
    for reader in readers:
        reader.close()
    gone(running)


@pytest.fixture
def tyre(tmp_path):
    """One real packet in 0.2 s."""
    scene = Scene(250e3, 0.2)
    scene.lay(transmissions(capture("neighbourhood/schrader-tpms"))[0], 0.08, 0, 18)
    scene.samples.tofile(path := tmp_path / "tyre_433.92M_250k.cf32")
    return path


def stand_in(folder, monkeypatch, script):
    (path := folder / "rtl_433").write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=":")


def test_packets_that_collide_across_the_band_each_get_their_own_reading(listen, tmp_path):
    scene = Scene(2.4e6, 1.3, level=0.05)
    for device, (_, offset_hz) in CROWD.items():
        scene.lay(transmissions(capture(device))[0], 0.1, offset_hz, 15)
    scene.add(fsk(scene, 0.05), 500e3, 15, at_s=0.12)
    (path := tmp_path / "air_433.92M_2400k.cu8").write_bytes(CU8.encode(scene.samples))
    found, others = scene.match(bursts_of(listen(f"file:{path}")))
    assert [burst.claimed_id for burst in found] == [name for name, _ in CROWD.values()]
    assert [burst.decoded for burst in found] == [rtl_433(capture(device).read_bytes())[0] for device in CROWD]
    assert {(burst.claimed_id, burst.decoded) for burst in others} == {(None, None)}
    assert len(set(map(name_of, rtl_433(path.read_bytes(), 2.4e6)))) <= len(found) / 2


def test_fast_packets_above_800_mhz_are_read_at_a_higher_rate(listen):
    bursts = bursts_of(listen(f"file:{shared('data/wideband/wmbus_868.95M_1600k.cu8')}"))
    assert [burst.claimed_id for burst in bursts] == ["Wireless-MBus-71200023", "Wireless-MBus-64700082"]


def test_one_process_reads_a_whole_fast_file_outlasts_a_pause_and_keeps_to_itself(listen, tyre, tmp_path, monkeypatch):
    (tmp_path / "rtl_433.conf").write_text(f"output json:{tmp_path / 'leak'}\n")
    monkeypatch.chdir(tmp_path)
    reader = listen(f"file:{tyre}?loop=1")
    bursts = bursts_of(reader, 200)
    (process,) = decoders()
    time.sleep(3.3)  # rtl_433's own watchdog would end it
    bursts += bursts_of(reader, 5)
    assert {burst.claimed_id for burst in bursts} == {"Schrader-03A38B2"}
    assert (decoders(), reader.status.counts["decoder_failures"]) == ([process], 0)
    assert not process.net_connections("all") and not (tmp_path / "leak").exists()


@pytest.mark.parametrize("options", ["loop=1", "loop=1&realtime=1"])
@pytest.mark.parametrize(("harm", "complaint"), [("kill", "has ended"), ("suspend", "did not answer")])
def test_a_decoder_that_dies_or_hangs_is_reported_and_replaced_and_no_burst_is_lost(
    listen, tyre, options, harm, complaint
):
    reader = listen(f"file:{tyre}?{options}")
    bursts = bursts_of(reader, 1)
    (process,) = decoders()
    getattr(process, harm)()
    while not (reader.status.counts["decoder_failures"] and bursts[-1].claimed_id and reader.status.error):
        bursts += reader.poll()
    bursts += bursts_of(reader, 2)
    counts = reader.status.counts
    assert complaint in reader.status.error or "too slow" in reader.status.error
    assert (reader.status.decoder, counts["decoder_failures"], bursts[-1].claimed_id) == (
        "running",
        1,
        "Schrader-03A38B2",
    )
    assert np.allclose(np.diff([burst.start for burst in bursts]), 50_000, atol=100)
    assert counts["decoder_skipped"] == sum(burst.claimed_id is None for burst in bursts)
    gone([process])


def test_a_decoder_that_never_answers_leaves_a_live_source_unhindered(listen, tyre, tmp_path, monkeypatch):
    stand_in(tmp_path, monkeypatch, "sleep 600")
    reader = listen(f"file:{tyre}?loop=1&realtime=1")
    held_s = [(reader.position - burst.start) / 250e3 for _ in range(10) for burst in bursts_of(reader, 1)]
    assert max(held_s) < 1.15  # in the stream's own time, which includes finding the burst
    assert (reader.status.decoder, reader.status.state) == ("failed", "running")


def test_packets_that_a_flowgraph_has_cut_are_read(listen, tyre):
    samples = np.fromfile(tyre, np.complex64)[19_000:26_000]
    pdu = b"\x07\x06\x0a\x0a" + len(samples).to_bytes(4, "big") + b"\x01\x00" + samples.astype(">c16").tobytes()
    with zmq.Context() as context, context.socket(zmq.PUSH) as sender:
        port = sender.bind_to_random_port("tcp://127.0.0.1")
        reader = listen(f"zmq+tcp://127.0.0.1:{port}?socket=pull&pdu=true&rate=250k")
        reader.poll()
        sender.send(pdu)
        (packet,) = until(reader.poll)
    assert packet.burst.claimed_id == "Schrader-03A38B2"


def test_decisions_carry_the_reading(serve):
    program("rtl_433")
    path = capture("sl109h/sensor-140")
    service = serve(f"file:{path}", more=["--ids", "rtl_433"])
    (decision,) = [decision for decision in played(service) if decision["claimed_id"]]
    assert (decision["claimed_id"], decision["decoded"]) == ("Oregon-SL109H-1-140", rtl_433(path.read_bytes())[0])
    assert service.source()["decoder"] == "running"
    assert service.metric(f'bursts_decoded_total{{source="{service.source()["name"]}"}}') == 1


def test_a_missing_decoder_is_reported_and_used_once_it_is_installed(serve, tyre, tmp_path):
    real = program("rtl_433")
    service = serve(f"file:{tyre}?loop=1&realtime=1", more=["--ids", "rtl_433"], env={"PATH": str(tmp_path)})
    assert service.history(2)[0]["claimed_id"] is None
    source = until(lambda: (source := service.source())["decoder"] == "failed" and source)
    assert "apt install rtl-433" in source["error"] and "apt install rtl-433" in service.log.read_text()
    failing = f'decoder_failing{{source="{source["name"]}"}}'
    assert service.metric(failing) == 1
    (tmp_path / "rtl_433").symlink_to(real)
    until(lambda: service.history(1)[-1]["claimed_id"] == "Schrader-03A38B2" and not service.metric(failing))


def test_messages_of_one_sender_are_joined_and_the_best_checked_model_is_believed():
    wind, rain = ({"model": "A", "id": 1, "mic": "CRC", key: 2} for key in ("wind", "rain"))
    assert whole_reading([{"model": "B", "id": 7}, wind, rain]) == wind | rain


@given(st.lists(st.fixed_dictionaries({"model": st.just("A"), "id": st.integers(0, 2)}), max_size=4))
def test_a_burst_has_an_id_only_if_all_its_messages_agree(readings):
    assert (whole_reading(readings) is not None) == (len({reading["id"] for reading in readings}) == 1)


@pytest.mark.parametrize("sensor", [134, 140, 188, 197, 201])
def test_respaced_pulses_carry_the_new_id_and_the_same_weather(sensor):
    data = capture(f"sl109h/sensor-{sensor}", 2).read_bytes()
    (before,) = {json.dumps(reading) for reading in rtl_433(data)}
    for new_id in (0x0F, 0xF0, 77):
        after = rtl_433(CU8.encode(with_id(CU8.decode(data), new_id)))
        assert after and all(reading == json.loads(before) | {"id": new_id} for reading in after)
    assert np.array_equal(with_id(CU8.decode(data), sensor), CU8.decode(data))
