"""The same model on some of its rows."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from modelspec.ir.model import Axis, Model


def take_rows(model: Model, axis: str, index: NDArray[np.intp]) -> Model:
    """Labels and learnt constants stay as they are. What will be evaluated must not tie `axis`."""
    kept = _kept(model, axis, index)
    axes = {name: replace(model.axes[name], labels=model.axes[name].labels[rows]) for name, rows in kept.items()}
    data = {
        name: replace(column, values=column.values.take(index, column.dims.index(axis)))
        for name, column in model.data.items()
        if axis in column.dims
    }
    spare = {
        name: replace(column, values=column.values[index]) if axis in column.dims else column
        for name, column in model.spare.items()
    }
    clock = model.clock
    if clock and clock.rows == axis:
        clock = replace(clock, steps=clock.steps[index], units=clock.units[index])
    return replace(model, axes={**model.axes, **axes}, data={**model.data, **data}, spare=spare, clock=clock)


def on_model_rows(model: Model, values: NDArray[np.float64], rows: Axis) -> NDArray[np.float64]:
    """A column of the user's table along the model's `rows`. It is missing in those that stand for absent times."""
    return np.append(values, np.full(model.clock.added if model.clock else 0, np.nan))[rows.labels - 1]


def take_draws(model: Model, axis: str, index: NDArray[np.intp], values: Mapping[str, NDArray]) -> dict[str, NDArray]:
    """Pooled draws of `model`'s variables, cut down to go with `take_rows(model, axis, index)`."""
    kept, taken = _kept(model, axis, index), dict(values)
    for name in values:
        for position, dim in enumerate(model.dims_of(name), start=1):
            if dim in kept:
                taken[name] = taken[name].take(kept[dim], position)
    return taken


def _kept(model: Model, axis: str, index: NDArray[np.intp]) -> dict[str, NDArray[np.intp]]:
    """The positions that stay, on the row axis and on the axes of imputed values."""
    kept = {axis: index}
    for parameter in model.parameters:
        if parameter.imputes and axis in model.data[parameter.imputes].dims:
            missing = np.isnan(model.data[parameter.imputes].values)
            kept[parameter.dims[0]] = (np.cumsum(missing) - 1)[index[missing[index]]]
    return kept
