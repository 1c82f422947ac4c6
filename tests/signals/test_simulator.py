import numpy as np
import pytest

from emitterwatch.signals.simulator.presets import PRESETS, Simulator


@pytest.mark.parametrize("name", PRESETS)
def test_with_no_impairments_the_sender_leaves_no_trace(name):
    def heard(emitter, impairments):
        return Simulator(PRESETS[name], impairments=impairments).clean(emitter, 3, np.random.default_rng(0))

    assert (heard(0, 0) == heard(1, 0)).all()
    assert np.abs(heard(0, 1) - heard(1, 1)).max() > 0.01


@pytest.mark.parametrize(("name", "length"), [("adsb", 4096), ("wifi", 256)])
def test_shapes_and_seeds(name, length):
    simulator = Simulator(PRESETS[name])
    assert simulator.bursts(0, 5, seed=1).shape == (5, length)
    assert (simulator.bursts(0, 5, seed=1) == simulator.bursts(0, 5, seed=1)).all()
    assert (simulator.bursts(0, 5, seed=1) != simulator.bursts(0, 5, seed=2)).any()


def test_the_snr_is_as_stated():
    rows = np.abs(Simulator(PRESETS["ook"], impairments=0).bursts(0, 50, seed=0)) ** 2
    assert 10 * np.log10(rows[:, 100:170].mean() / rows[:, :50].mean() - 1) == pytest.approx(20, abs=0.5)
