import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from emitterwatch.signals import channel
from emitterwatch.signals.detection.burst import Burst
from emitterwatch.signals.kinds import describe
from emitterwatch.signals.pulses import sorted_quantile
from emitterwatch.signals.tuner import Band


def noise_burst(rate_hz):
    samples = np.random.default_rng(0).standard_normal(8000, np.float32).view(np.complex64)
    return Burst(0, 3000, samples, Band(rate_hz), 500, 3000, 10.0, 0.11, shift_hz=7e3, bandwidth_hz=20e3)


@pytest.mark.parametrize("rate_hz", [250e3, 377e3])
@pytest.mark.parametrize("described", [False, True])
def test_a_channel_is_the_burst_centred_resampled_and_filtered(rate_hz, described):
    burst = noise_burst(rate_hz)
    if described:
        describe(burst)
    burst = burst.placed_in(Band(250e3, 433.92e6))
    found, expected = channel.in_channel(burst, 250e3, 0.3), channel.filtered(burst.centred().at_rate(250e3), 0.3)
    np.testing.assert_allclose(found.samples, expected.samples, atol=1e-4)
    assert replace(found, samples=None) == replace(expected, samples=None)


def test_what_describing_keeps_goes_with_the_burst():
    before, burst = len(channel._resampled), noise_burst(377e3)
    describe(burst)
    assert len(channel._resampled) == before + 1
    del burst
    assert len(channel._resampled) == before


@given(st.lists(st.integers(0, 10**6), min_size=1), st.floats(0, 1))
def test_the_quantile_of_sorted_values_is_numpys(values, share):
    assert sorted_quantile(np.sort(values), share) == pytest.approx(np.quantile(values, share), abs=1e-6)
