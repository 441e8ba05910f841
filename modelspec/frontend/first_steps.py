"""A model with a clock, read again on its early rows alone."""

from dataclasses import replace

from modelspec import ir
from modelspec.frontend.driver import analyse
from modelspec.messages import ModelspecError
from modelspec.tables import Column, Table

MOST_SIMULATED_STEPS = 1000  # each is a turn of a Python loop, which a prior check makes again for each trial


def columns_of(model: ir.Model) -> dict[str, Column]:
    """The columns on the model's own rows, with the clock among them. Analysing them gives the model again."""
    assert model.clock is not None
    columns = {}
    for name in dict.fromkeys([*model.inputs.columns, model.clock.name]):
        if own := model.data.get(name):
            given = model.inputs.columns.get(name, Column(name, own.values))
            columns[name] = replace(given, values=own.values, levels=own.levels)
    return columns


def on_first_steps(model: ir.Model, count: int = MOST_SIMULATED_STEPS) -> ir.Model:
    """The model on the rows of its first `count` times, with what was learnt from all of them.

    It is the model itself where that has no more, or where its lines name something that those rows lack.
    """
    clock = model.clock
    if clock is None or model.axes[clock.axis].size <= count:
        return model
    columns, is_early = columns_of(model), clock.steps < count
    for name, column in columns.items():
        if model.dims_of(name)[:1] == (clock.rows,):
            columns[name] = replace(column, values=column.values[is_early])
    try:
        table = Table(columns.items())
        return analyse(model.spec, table, dropna=model.inputs.dropna, learnt=model.inputs.learnt, checks=False)
    except ModelspecError:
        return model
