import numpy as np

from emitterwatch.service.ingest.waterfall import BINS, ROW_S, Waterfall

RATE_HZ = 250e3


def test_rows_follow_one_another_and_show_a_tone_whenever_they_are_taken():
    samples = np.exp(2j * np.pi * np.arange(100_000) / 4).astype(np.complex64)
    waterfall, rows = Waterfall(), []
    for start in range(0, len(samples), 3001):
        waterfall.add(samples[start : start + 3001], start, RATE_HZ)
        rows += waterfall.take() if start % 2 else []
    assert [row["start"] for row in rows] == [n * ROW_S * RATE_HZ for n in range(9)]
    assert {np.argmax(row["db"]) for row in rows} == {BINS * 3 // 4}
