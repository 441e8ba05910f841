"""A model's recursions, and the lines that they were made from."""

import numpy as np

from modelspec.ir.expressions import Expr, Lag, Ref, const
from modelspec.ir.model import Model
from modelspec.ir.recursions.node import Past, Recursion


def recursions_of(model: Model) -> dict[str, Recursion]:
    """Each recursion, by the name of the hidden definition that holds its states."""
    return {line.name: line.value for line in model.definitions if isinstance(line.value, Recursion)}


def noise_in_recursions(model: Model) -> dict[str, str]:
    """The parameters with an element for each time that a recursion accumulates, each with a state that it feeds."""
    if model.clock is None:
        return {}
    along_time = {model.clock.axis, model.clock.rows}
    noise = [
        parameter.name for parameter in model.parameters if along_time & {*parameter.dims} and not parameter.series
    ]
    return {
        name: recursion.names[0]
        for recursion in recursions_of(model).values()
        for name in sorted(model.ancestors(recursion).intersection(noise))
    }


def opened(model: Model) -> dict[str, Expr]:
    """The formula of each state of a recursion, in which the past is a `Lag` of a state's name."""
    formulas = {}
    for recursion in recursions_of(model).values():
        lags = {past: _as_lag(recursion, past) for past in recursion.pasts}
        for name, formula in zip(recursion.names, recursion.formulas, strict=True):
            formulas[name] = recursion.written_out(formula, lags.__getitem__)
    return formulas


def _as_lag(recursion: Recursion, past: Past) -> Lag:
    rows = recursion.earlier(past.steps)
    positions = const(np.where(rows < 0, np.nan, rows))
    return Lag(Ref(recursion.names[past.state], rank=1), (positions,), steps=past.steps, rank=1)
