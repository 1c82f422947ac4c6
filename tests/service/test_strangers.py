import numpy as np
import pytest
import sigmf
from helpers import records, run, sensors, until, verdicts

from emitterwatch.models.bundle import Bundle, locate
from emitterwatch.signals.simulator.aircraft import aircraft_samples
from emitterwatch.signals.simulator.propagation import complex_noise

GALLERY = Bundle.load(locate("demo")).kinds[0].gallery
NAME = '<img src=x onerror=alert(1)> "a/b"\\ =1'


def recognised(service, emitter, name):
    return verdicts(service.classify(sensors([emitter] * 10, seed=9))).count(("known", name))


def test_one_alert_then_a_name_that_survives_a_kill(serve, tmp_path):
    service = serve()
    service.classify(sensors([0, 1, 4, 2, 3, 5] * 10), source="roof")
    first, second = sorted(service.alerting(), key=lambda group: group["id"])
    assert (first["bursts"] >= 9, first["sources"]) == (True, ["roof"])

    (tmp_path / "x.sigmf").write_bytes(service.http.get(f"/unknowns/{first['id']}/examples").content)
    sigmf.sigmffile.fromfile(tmp_path / "x.sigmf").validate()
    assert verdicts(records("classify", "demo", tmp_path / "x.sigmf")) == [("unknown", None)] * first["bursts"]

    enrol = f"/unknowns/{first['id']}/enrol"
    assert service.http.post(enrol, json={"name": "emitter-00"}).status_code == 409
    assert service.http.post(enrol, json={"name": "a\nb"}).status_code == 400
    service.http.post(enrol, json={"name": NAME}).raise_for_status()
    service.http.post(f"/unknowns/{second['id']}/dismiss").raise_for_status()
    service.http.patch("/emitters/emitter-00", json={"name": "porch"}).raise_for_status()
    service.http.delete("/emitters/emitter-01").raise_for_status()
    service.process.kill()

    service = serve()
    assert service.get("/model")["emitters"] == ["porch", "emitter-02", "emitter-03", NAME]
    assert recognised(service, 4, NAME) >= 9
    service.classify(sensors([5] * 10, seed=3), source="roof")
    assert service.alerting() == []
    assert len(service.history(70)) == 70


def test_a_swap_drops_no_burst_and_carries_enrolments_over(serve, tmp_path):
    run("simulate", tmp_path / "data", "--emitters", 4, "--bursts", 12, "--seed", 5)
    run("train", tmp_path / "data", "--out", tmp_path / "new", "--epochs", 5, "--seed", 1)
    service = serve("sim:?strangers=0")
    service.http.post("/emitters?name=shed", content=sensors([4] * 12).tobytes()).raise_for_status()
    service.http.patch("/emitters/emitter-00", json={"name": "porch"}).raise_for_status()
    service.classify(sensors([5] * 10), source="roof")
    (group,) = service.alerting()
    old, bundle = service.history(12)[-1]["model"], (tmp_path / "new").read_bytes()

    assert service.http.put("/model", content=bundle[:-99]).status_code == 400
    assert service.get("/model")["model"] == old
    new = service.http.put("/model", content=bundle).raise_for_status().json()["model"]
    until(lambda: service.history(1, source="sim")[-1]["model"] == new != old)
    assert np.diff([own["start"] for own in service.history(1, source="sim")]) == pytest.approx(50_000, abs=10)
    service.process.kill()

    service = serve()
    assert service.get("/model")["model"] == new
    assert (recognised(service, 4, "shed") >= 9, recognised(service, 0, "porch") >= 8) == (True, True)
    service.classify(sensors([5] * 10, seed=3), source="roof")
    (later,) = service.alerting()
    assert (later["id"], later["bursts"] - group["bursts"] in (9, 10)) == (
        group["id"],
        True,
    )
    (tmp_path / "exported").write_bytes(service.http.get("/model/bundle").content)
    assert "shed" in Bundle.load(tmp_path / "exported").names


def test_a_borrowed_address_is_a_mismatch_and_aircraft_are_not_strangers(serve):
    service = serve(model="adsb")
    assert set(verdicts(service.classify(aircraft_samples(0, 0xF00000, 9, seed=0)))) == {("unknown", None)}
    honest = service.classify(aircraft_samples(100, 0xABC123, 80, seed=0), source="air")
    assert (honest[0]["decision"], honest[-1]["emitter"]) == ("undecided", "ABC123")
    assert not any(own["mismatch"] for own in honest)
    assert any(own["mismatch"] for own in service.classify(aircraft_samples(101, 0xABC123, 20, seed=0), source="air"))
    assert (service.metric("mismatched_ids"), service.get("/unknowns")["groups"]) == (1, [])


def test_with_every_emitter_removed_all_are_strangers(serve):
    service = serve()
    for name in GALLERY.names:
        service.http.delete(f"/emitters/{name}").raise_for_status()
    service.classify(sensors([0] * 12), source="roof")
    (group,) = service.alerting()
    service.http.post(f"/unknowns/{group['id']}/enrol", json={"name": "first"}).raise_for_status()
    assert recognised(service, 0, "first") >= 9


def test_a_strong_stranger_of_another_kind_can_be_enrolled(serve):
    service, rng = serve(), np.random.default_rng(0)

    def packets(count):
        levels = np.repeat(rng.choice([0.1, 0.3, -0.3, -0.1], (count, 3000)), 2, axis=1)
        signal = np.pad(levels, ((0, 0), (20_000, 6000))).ravel()
        return (signal * np.exp(0.3j * np.arange(len(signal))) + 0.01 * complex_noise(rng, signal.shape)).astype("c8")

    assert set(verdicts(service.classify(packets(12), source="roof"))) == {("unknown", None)}
    (group,) = service.alerting()
    service.http.post(f"/unknowns/{group['id']}/enrol", json={"name": "modem"}).raise_for_status()
    assert verdicts(service.classify(packets(10))).count(("known", "modem")) >= 9
