"""Stored values back to the user's labels."""

import numpy as np
import pytest

from modelspec.ir.labels import label_of, label_text


@pytest.mark.parametrize(
    ("levels", "value", "label", "text"),
    [
        (("ash", "oak"), 1.0, "oak", "oak"),
        ((10, 20), 0.0, 10, "10"),
        (("ash", "oak"), 2.0, 2, "2"),
        (None, 20240301.0, 20240301, "20240301"),
        (None, 0.1, 0.1, "0.1"),
    ],
)
def test_a_stored_value_stands_for_its_label(levels, value, label, text):
    found = label_of(levels, np.float64(value))
    assert (found, type(found), label_text(levels, value)) == (label, type(label), text)


@pytest.mark.parametrize("levels", [None, ("ash", "oak")])
def test_a_gap_has_no_label(levels):
    assert np.isnan(label_of(levels, np.nan))
    assert label_text(levels, np.nan) == "missing"
