"""The labels that a column's stored values stand for.

A column with `levels` stores positions in them. One without stores its own numbers, which are then its labels.
"""

import numpy as np
from numpy.typing import NDArray

from modelspec.ir.model import Model
from modelspec.tables import Label

type Levels = tuple[Label, ...] | None


def label_of(levels: Levels, value: float) -> Label:
    """The label that a stored value stands for. A code beyond the levels has none, and stays a number."""
    if levels and value < len(levels):
        return levels[int(value)]
    number = float(value)
    return int(number) if number.is_integer() else number


def label_text(levels: Levels, value: float) -> str:
    """A stored value's label, as a message shows it."""
    if np.isnan(value):
        return "missing"
    return str(label_of(levels, value)) if levels else f"{value:.15g}"


def in_users_coding(model: Model, name: str, values: NDArray) -> NDArray:
    """Values of the column `name` with labels in place of their codes; None where one is missing."""
    levels = model.data[name].levels if name in model.data else None
    if levels is None:
        return values
    missing = np.isnan(values)
    table = np.array([*levels, None], dtype=object) if missing.any() else np.array(levels)
    return table[np.where(missing, -1, values).astype(np.intp)]
