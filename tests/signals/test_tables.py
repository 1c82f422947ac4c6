import csv
import io
import json

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from emitterwatch.signals.formats.tables import csv_lines


def cells(records, columns=None):
    """Bare cells come back as numbers, and quoted ones as text."""
    text = "".join(csv_lines(records, columns))
    return list(csv.reader(io.StringIO(text, newline=""), quoting=csv.QUOTE_NONNUMERIC))


def test_numbers_stay_numbers_and_nested_values_are_json():
    record = {"a": -1.5, "b": -3, "c": np.float64(-2), "d": None, "e": -np.inf, "f": "007", "g": {"é": [1, "=1"]}}
    heading, row = cells([record])
    assert heading == list(record)
    assert row[:-1] == [-1.5, -3, -2, "", "", "007"]
    assert json.loads(row[-1]) == record["g"]


def test_columns_may_be_chosen_and_head_an_empty_table():
    assert cells([{"a": 1, "b": 2}], ["b", "c"]) == [["b", "c"], [2, ""]]
    assert cells([], ["b"]) == [["b"]]
    assert cells([]) == []


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("=+-@\t\r\n ,;\"'a1é\uff1d", max_size=6))
def test_text_is_kept_and_never_begins_a_formula(text):
    (heading,), (cell,) = cells([{text: text}])
    assert heading == cell
    assert cell in (text, f"'{text}")
    assert not cell.lstrip().startswith(tuple("=+-@\uff1d"))
    assert cell == text or not text[0].isalnum()
