import io
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import weibull_min

from emitterwatch.models.bundle import Bundle, locate
from emitterwatch.models.network.engines import open_engine
from emitterwatch.models.scoring.weibull import fit_weibull, weibull_quantile
from emitterwatch.signals.errors import InputError

DEMO = Bundle.load(locate("demo")).to_bytes()


@given(st.integers(0, len(DEMO) - 1), st.integers(1, 255))
def test_a_damaged_bundle_is_refused_or_unharmed(position, flip):
    data = bytearray(DEMO)
    data[position] ^= flip
    try:
        assert Bundle.read(io.BytesIO(data)).to_bytes() == DEMO
    except InputError as error:
        assert "bundle" in str(error)


def test_a_model_that_fails_its_self_test_is_refused():
    (kind,) = Bundle.load(locate("demo")).kinds
    shifted = {**kind.self_test, "features": kind.self_test["features"] + 0.05}
    with pytest.raises(InputError, match="self-test"):
        open_engine(replace(kind, self_test=shifted), "cpu")
    with pytest.raises(InputError, match="does not run"):
        open_engine(replace(kind, onnx=b"nonsense"), "cpu")


def test_the_tail_fit_agrees_with_scipy_despite_wild_values():
    values = np.append(weibull_min.rvs(2.5, scale=3, size=5000, random_state=0), [1e3] * 10)
    assert weibull_quantile(*fit_weibull(values), 0.05) == pytest.approx(weibull_min.ppf(0.95, 2.5, scale=3), rel=0.03)
