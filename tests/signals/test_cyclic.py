import numpy as np
import pytest

from emitterwatch.signals.cyclic.correlation import cyclic_spectrum
from emitterwatch.signals.cyclic.cumulants import cumulants
from emitterwatch.signals.cyclic.jammers import KINDS, without_jammer
from emitterwatch.signals.simulator.interference import jammer
from emitterwatch.signals.simulator.modulations import modulated
from emitterwatch.signals.simulator.propagation import complex_noise

SPS, CARRIER = 8, 5 / 64
LEVELS = np.array([-3, -1, 1, 3])


def rectangular(points):
    symbols = np.random.default_rng(0).choice(points, 4096)
    return (np.repeat(symbols, SPS) * np.exp(2j * np.pi * CARRIER * np.arange(4096 * SPS))).astype("c8")


def at(spectrum, values, cycle):
    return values[np.abs(spectrum.cycles - cycle) < 4e-5].max(axis=0)


def pulse_spectrum(frequencies):
    return SPS * np.sinc(frequencies * SPS) / np.sinc(frequencies)


@pytest.mark.parametrize("conjugate", [False, True])
def test_spectral_correlation_of_bpsk_is_gardners(conjugate):
    """|S(a, f)| = |P(f + a/2) P(f - a/2)| / T, about the carrier, or at a cycle raised by twice the carrier."""
    spectrum = cyclic_spectrum(rectangular([-1, 1]), conjugate)
    offsets = spectrum.frequencies - CARRIER * (not conjugate)
    expected = np.abs(pulse_spectrum(offsets + 0.5 / SPS) * pulse_spectrum(offsets - 0.5 / SPS)) / SPS
    found = at(spectrum, spectrum.correlation, 1 / SPS + 2 * CARRIER * conjugate)
    near = np.abs(offsets) < 0.3
    assert found[near] == pytest.approx(expected[near], abs=0.08 * expected.max())
    assert at(spectrum, spectrum.coherence, 1 / SPS + 2 * CARRIER * conjugate).max() == pytest.approx(1, abs=0.05)
    assert at(spectrum, spectrum.coherence, 0.6 / SPS).max() < 0.15


def test_qpsk_has_no_conjugate_cycles():
    assert cyclic_spectrum(rectangular([1, 1j, -1, -1j]), conjugate=True).coherence.max() < 0.25


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        ([-1, 1], (1, 2, -2)),
        ([1, 1j, -1, -1j], (0, 1, -1)),
        (np.exp(2j * np.pi * np.arange(8) / 8), (0, 0, -1)),
        (LEVELS, (1, 1.36, -1.36)),
        ((LEVELS[:, None] + 1j * LEVELS).ravel(), (0, 0.68, -0.68)),
    ],
)
def test_cumulants_are_swami_and_sadlers(points, expected):
    found = cumulants(rectangular(points)[None], np.array([CARRIER]), 4096 * SPS)
    assert (abs(found["c20"][0]), abs(found["c40"][0]), found["c42"][0]) == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize("kind", KINDS)
def test_a_jammer_is_named_and_mostly_removed(kind):
    rng = np.random.default_rng(1)
    clean = np.array([modulated("qpsk", rng, 4096, 6) + 0.1 * complex_noise(rng, (4096,)) for _ in range(20)])
    cleaned, kinds = without_jammer((clean + [jammer(kind, rng, 4096, 1 / 6) for _ in clean]).astype("c8"))
    assert np.mean(kinds == KINDS.index(kind)) >= 0.9
    assert np.mean(np.abs(cleaned - clean)[cleaned != 0] ** 2) < 0.2
