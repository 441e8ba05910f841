"""A column that a differential equation reads, such as a dose, taken from the fit for each label of a new table."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.ir.facts.paths import states_of
from modelspec.tables import Column


def columns_of_labels(model: ir.Model, has: Callable[[str], bool], read: Callable[[str], Column]) -> dict[str, NDArray]:
    """By header, each such column that the table lacks and that its labels settle. It `has` and can `read` others."""
    inputs = [argument for states in states_of(model).values() for argument in states[0][1].arguments[1:]]
    if not inputs:
        return {}
    indexes = [axis.column or "" for axis in model.axes.values() if axis.kind == "labels"]
    labels = [name for name in indexes if name in model.data and has(name)]
    added = {}
    for name in sorted(model.ancestors(*inputs) & model.inputs.columns.keys()):
        column = model.data[name]
        if has(name) or len(column.dims) != 1 or column.levels or name in model.owners:
            continue
        for label in labels:
            fitted, asked = model.data[label], read(label).values
            if fitted.dims == column.dims:
                by_label = dict(zip(fitted.values.tolist(), column.values.tolist(), strict=True))
                look_up = np.vectorize(lambda code, known=by_label: known.get(code, np.nan), otypes=[float])
                if np.array_equal(look_up(fitted.values), column.values) and not np.isnan(look_up(asked)).any():
                    added[model.inputs.columns[name].name] = look_up(asked)
    return added
