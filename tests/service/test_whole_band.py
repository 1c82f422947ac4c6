"""The service and `record` on a band with several kinds of signal."""

import pytest
import sigmf
from helpers import played, program, records, refusal, run, sensors, shared, until
from scenes import Scene, fsk, transmissions
from scipy.signal import resample_poly

# The stranger among the sensors, and the four neighbours.
STRANGERS_MHZ = [433.10, 433.54, 433.92, 434.44, 434.80]


def places(groups):
    return sorted(group["frequency_hz"] / 1e6 for group in groups)


def test_every_stranger_in_the_band_alerts_once_and_live_agrees_with_the_file(serve, busy_air, tmp_path):
    service = serve(f"file:{busy_air}")
    live, expected = played(service), records("classify", "demo", busy_air)
    compared = ("start", "length", "frequency_hz", "bandwidth_hz", "nearest", "reason")
    assert [[each[key] for key in compared] for each in live] == [[each[key] for key in compared] for each in expected]
    # A live verdict may draw on its track.
    assert sum(ours["emitter"] != theirs["emitter"] for ours, theirs in zip(live, expected, strict=True)) <= 2
    scores = [[each["outlier_score"] or 0 for each in decisions] for decisions in (live, expected)]
    assert scores[0] == pytest.approx(scores[1], 1e-3)
    assert sum(each["decision"] == "known" for each in live) >= 42
    assert all(each["group"] for each in live if each["decision"] == "unknown")
    groups = service.alerting()
    assert places(groups) == pytest.approx(STRANGERS_MHZ, abs=0.015)

    always_on, brief = (
        next(each for each in groups if each["frequency_hz"] < mhz * 1e6 and each["lasting"] == lasting)
        for mhz, lasting in ((433.2, True), (433.6, False))
    )
    assert (always_on["bursts"], brief["duration_s"]) == (1, pytest.approx(0.0015, rel=0.1))
    assert len(service.http.get(f"/unknowns/{always_on['id']}/examples").content) < 500_000
    (tmp_path / "x.sigmf").write_bytes(service.http.get(f"/unknowns/{brief['id']}/examples").content)
    sigmf.sigmffile.fromfile(tmp_path / "x.sigmf").validate()
    assert places(records("detect", tmp_path / "x.sigmf")) == pytest.approx([433.54] * brief["bursts"], abs=0.01)
    assert service.http.post(f"/unknowns/{brief['id']}/enrol", json={"name": "tyre"}).status_code == 409

    service.http.post(f"/unknowns/{brief['id']}/dismiss").raise_for_status()
    service.process.kill()
    service = serve(f"file:{busy_air}")
    played(service, 2 * len(live))
    assert {each["id"] for each in service.alerting()} == {each["id"] for each in groups} - {brief["id"]}


def test_a_band_limits_the_watch_here_and_at_a_sensor(nats_server, serve, node, busy_air, tmp_path):
    assert "outside" in refusal("serve", "--model", "demo", "--source", f"file:{busy_air}", "--band", "868M:869M")
    broker = nats_server()
    service = serve(more=["--nats", broker.url, "--band", "434.3M:434.6M"])
    node("worker", "--nats", broker.url)
    node("sensor", "--nats", broker.url, "--source", f"file:{busy_air}?name=a")
    node(
        "sensor", "--nats", broker.url, "--source", f"file:{busy_air}?name=b", env={"EMITTERWATCH_BAND": "433M:433.7M"}
    )
    until(lambda: [each["state"] for each in service.get("/sources")["sources"]] == ["finished"] * 2, 120)
    assert places(service.history(13, source="a")) == pytest.approx([434.44] * 13, abs=0.01)
    assert places(service.history(10, source="b")) == pytest.approx([433.1] + [433.54] * 9, abs=0.015)
    assert places(service.alerting()) == pytest.approx([433.1, 433.54, 434.44], abs=0.015)


def test_a_recorded_label_goes_to_the_dominant_transmitter(busy_air, tmp_path):
    told = run("record", tmp_path, "--source", f"file:{busy_air}", "--label", "shed", "--bursts", 20).stderr
    assert places(records("detect", *(tmp_path / "shed").iterdir())) == pytest.approx([433.92] * 20, abs=0.02)
    aside = places(records("detect", *(tmp_path / ".neighbours" / "shed").iterdir()))
    assert {round(mhz, 1) for mhz in aside} == {433.5, 434.4, 434.8}
    assert ("shed: 20 bursts" in told, told.count("of a neighbour at")) == (True, 3)


def test_rtl_433_names_each_of_two_sensors_that_overlap(tmp_path):
    program("rtl_433")
    scene = Scene(2.4e6, 3)
    for sensor, offset_hz, snr_db in (("sensor-140", 600e3, 8), ("sensor-197", 700e3, 14)):
        for turn, source in enumerate(transmissions(shared(f"data/sl109h/{sensor}"))[:3]):
            scene.lay(source, 0.2 + 0.9 * turn, offset_hz - source.carrier_hz, snr_db)
    scene.samples.tofile(path := tmp_path / "air_433.92M_2400k.cf32")
    run("record", tmp_path / "data", "--source", f"file:{path}", "--label-with", "rtl_433")
    found = {folder.name[-3:]: places(records("detect", *folder.iterdir())) for folder in tmp_path.glob("data/O*")}
    assert found == {"140": pytest.approx([434.52] * 3, abs=0.01), "197": pytest.approx([434.62] * 3, abs=0.01)}


def test_an_enrolment_from_a_wide_recording_goes_to_the_dominant_transmitter(serve):
    scene, service = Scene(2.4e6, 1.6), serve()
    scene.add(resample_poly(sensors([4] * 12), 48, 5) * 4, 0, 20)
    for turn in range(12):
        scene.add(fsk(scene, 0.03), 500e3, 12, 0.1 + turn / 9)
    samples = scene.samples.astype("c8")
    service.http.post("/emitters?name=shed&rate=2.4M", content=samples.tobytes()).raise_for_status()
    assert 10 <= service.get("/emitters")["emitters"][-1]["enrolled_bursts"] <= 12
    named = [each for each in service.classify(samples, rate="2.4M") if each["emitter"] == "shed"]
    assert (len(named) >= 10, {round(mhz, 1) for mhz in places(named)}) == (True, {433.9})
