"""Real SL109H sensors through a real service and a real rtl_433: a new battery, a freezer, and an impostor."""

import pytest
from helpers import program, records, run, shared
from traffic import carrying, interleaved, play, sent_by, write


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    """The bundle, and each sensor's later transmissions."""
    folder = tmp_path_factory.mktemp("occasions")
    sent = {number: sent_by(shared(f"data/sl109h/sensor-{number}")) for number in (134, 140, 188)}
    for traffic in sent.values():
        write(folder / "train" / traffic[0].sender / "433.92M_250k.cs16", traffic[:8])
    trained = run("train", folder / "train", "--out", folder / "bundle", "--epochs", 10)
    assert "sensor-140: 2 of 2 held-out bursts recognised" in trained.stderr
    return folder / "bundle", {number: (traffic[8:] * 5)[:10] for number, traffic in sent.items()}


def test_a_new_id_keeps_its_name_and_a_borrowed_one_is_flagged(known, tmp_path):
    program("rtl_433")
    bundle, later = known
    impostor = carrying(sent_by(shared("data/sl109h/sensor-197"))[:5], 140, tmp_path)
    genuine = interleaved(*(traffic[:5] for traffic in later.values()))
    changed = interleaved(carrying(later[134][5:], 77, tmp_path), impostor, later[188][5:])
    heard = play(tmp_path, genuine + changed, "--model", bundle, "--ids", "rtl_433")
    assert heard.share("sensor-134", "sensor-134", skip=5) >= 0.8
    assert heard.emitters["emitters"][0]["claimed_ids"] == ["Oregon-SL109H-2-77"]
    assert "'sensor-134' has taken the id 'Oregon-SL109H-2-77'" in (tmp_path / "service.log").read_text()
    assert any(decision["mismatch"] for decision in heard.decisions["sensor-197"][:4])
    assert (heard.emitters["mismatched_ids"], heard.share("sensor-197", None)) == (["Oregon-SL109H-1-140"], 1)


def test_a_jump_is_a_change_and_no_stranger(known, tmp_path):
    bundle, later = known
    frozen = later[134][:4] + [each._replace(offset_hz=25e3) for each in later[134][4:]]
    heard = play(tmp_path, interleaved(frozen, later[140]), "--model", bundle)
    (group,) = heard.groups["sensor-134"]
    assert (group["state"], group["alerting"], group["nearest"]) == ("changed", False, "sensor-134")
    assert heard.share("sensor-134", None, skip=4) == 1
    assert "a stranger has appeared" not in (tmp_path / "service.log").read_text()


def test_together_gives_one_decision_for_a_file(known, tmp_path, serve):
    bundle, later = known
    spans = write(path := tmp_path / "433.92M_250k.cs16", later[188][:5])
    (decision,) = records("classify", bundle, path, "--together")
    assert (decision["emitter"], decision["start"]) == ("sensor-188", pytest.approx(spans[0][0], abs=100))
    assert decision["start"] + decision["length"] == pytest.approx(spans[-1][1], abs=100)
    assert sum(decision["evidence"].values()) > 0
    answer = serve(model=bundle).http.post("/classify?together=true&format=cs16", content=path.read_bytes()).json()
    assert [each["outlier_score"] for each in answer["decisions"]] == [pytest.approx(decision["outlier_score"], 1e-3)]
