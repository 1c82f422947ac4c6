import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from emitterwatch.signals.dropouts import without_dropouts

ROW = np.exp(0.3j * np.arange(128)).astype(np.complex64)


@given(st.integers(32, 110), st.integers(4, 16))
def test_a_dropout_is_closed_and_the_end_stays_put(at, length):
    broken = np.insert(ROW, at, np.zeros(length))[-128:]
    closed = without_dropouts(np.array([ROW, broken]))
    assert (closed[0] == ROW).all()
    assert (closed[1, length:] == ROW[length:]).all()


def test_keying_and_silence_are_left_alone():
    rows = np.array([ROW * (np.arange(128) % 40 > 4), ROW * (np.arange(128) > 50), 0 * ROW])
    assert (without_dropouts(rows) == rows).all()
