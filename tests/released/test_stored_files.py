"""The files that the release wrote open whole, and recognise what they did."""

import pytest
from helpers import records, run, verdicts

# Where bursts must first be found, a detector that cuts them a little differently may tip this share of verdicts.
MAY_DIFFER = {"cut": 0, "psgrnn": 0, "packet": 0.1, "pulses": 0.1, "adsb": 0.1}


@pytest.mark.parametrize("name", MAY_DIFFER)
def test_a_bundle_recognises_what_it_did(stored, answers, name):
    then = answers["bundles"][name]
    now = records("classify", stored / f"bundles/{name}.bundle", stored / then[0]["file"])
    differing = [pair for pair in zip(verdicts(now), verdicts(then), strict=True) if pair[0] != pair[1]]
    assert len(differing) <= MAY_DIFFER[name] * len(then)
    assert set(verdicts(now)) >= set(verdicts(then))
    assert {decision["model"] for decision in now} == {then[0]["model"]}


def test_an_exported_bundle_has_the_services_emitters(stored, answers):
    then = [decision for decisions in answers["service"]["exported"].values() for decision in decisions]
    files = dict.fromkeys(stored / decision["file"] for decision in then)
    now = records("classify", stored / "exported.bundle", *files)
    differing = [pair for pair in zip(verdicts(now), verdicts(then), strict=True) if pair[0] != pair[1]]
    assert len(differing) <= MAY_DIFFER["pulses"] * len(then)
    assert {decision["emitter"] for decision in now} == {*answers["service"]["/model"]["emitters"], None}


def test_a_bundle_takes_another_enrolment_and_keeps_its_own(stored, tmp_path):
    shed, gate = (next(stored.glob(f"inputs/later-{name}_*")) for name in ("shed", "gate"))
    run("enrol", stored / "bundles/pulses.bundle", "shed", shed, "--out", tmp_path / "more.bundle")
    found = verdicts(records("classify", tmp_path / "more.bundle", shed, gate))
    assert min(found[:8].count(("known", "shed")), found[8:].count(("known", "gate"))) >= 7


def test_a_modulation_model_names_what_it_did(stored, answers):
    now = records("modulation", stored / "inputs/modulations.npy", "--model", stored / "modulation.svm")
    assert [burst["modulation"] for burst in now] == [burst["modulation"] for burst in answers["modulation"]]


def test_a_recorded_folder_has_all_its_bursts(stored, answers):
    for path, bursts in answers["recorded"].items():
        assert [burst["start"] for burst in records("detect", stored / path)] == pytest.approx(
            [burst["start"] for burst in bursts], abs=100
        )
