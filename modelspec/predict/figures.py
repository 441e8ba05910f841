"""The columns of a prediction's summary, for one block of rows."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.distributions.circles import Circle
from modelspec.functions.operations import Array
from modelspec.ir import Pooled
from modelspec.ir.labels import in_users_coding
from modelspec.simulate.forward import Forward
from modelspec.simulate.moments import category_chances, category_labels
from modelspec.simulate.outcomes import impossible_values, outcome_mean
from modelspec.stats.intervals import equal_tailed_of_draws

type Columns = dict[str, NDArray]


def block_values(names: list[str], forward: Forward) -> Pooled:
    """The draws of `names`. For an outcome also its mean, each category's chance, and where it is impossible."""
    model = forward.model
    found: Columns = forward.get(names)
    for outcome in [one for one in model.outcomes if one.columns[0] in names]:
        chances = category_chances(outcome, forward.evaluator)
        found |= {f"chance {code}\0{outcome.name}": chance for code, chance in enumerate(chances)}
        found[f"impossible\0{outcome.columns[0]}"] = impossible = impossible_values(outcome, forward.evaluator)
        if chances and not impossible.any():
            terms = [code * chance for code, chance in enumerate(chances, outcome.first_category)]
            means = {outcome.name: np.asarray(sum(terms))}
        else:
            means = outcome_mean(outcome, forward.evaluator, fill=True)
        found |= {f"mean\0{name}": value for name, value in means.items()}
    return found


def block_figures(
    model: ir.Model, axis: str | None, names: list[str], block: Pooled, ci_prob: float
) -> tuple[Columns, Columns]:
    """The figures by column name, and for each outcome the rows in which some draws are impossible."""
    figures: Columns = {}
    impossible: Columns = {}
    for name in names:
        owner, elements = model.owners[name], partial(_elements, model, axis, name)
        circle = ir.circles_of(model).get(name)
        if not isinstance(owner, ir.Outcome):
            for label, values in elements(block[name]):
                figures |= _of_mean(label, values, ci_prob, circle)
            continue
        categories = category_labels(model, owner)
        # An ordered family has cutpoints, which are one fewer than its categories.
        unordered = bool(categories) and ir.families_of(owner.cases[0].distribution)[0].record.categories == 0
        labelled = name in model.data and model.data[name].levels is not None
        for (label, means), (_, values) in zip(elements(block[f"mean\0{name}"]), elements(block[name]), strict=True):
            if circle:
                figures |= _of_angle(label, means, values, ci_prob, circle)
                continue
            if not (unordered or labelled):
                figures |= _of_mean(label, means, ci_prob) | {f"{label}_sd": _sd(values)}
            if not unordered:
                ends = _interval(label, values, ci_prob, between=not categories)
                figures |= {column: in_users_coding(model, name, end) for column, end in ends.items()}
        for code, category in enumerate(categories):
            for label, chances in elements(block[f"chance {code}\0{name}"]):
                figures |= _of_mean(f"P({label}={category})", chances, ci_prob)
        if (found := block.get(f"impossible\0{name}")) is not None:
            in_any_draw = found.any(axis=0, keepdims=True)
            impossible[name] = np.any([rows[:, 0] for _, rows in elements(in_any_draw)], axis=0)
    return figures, impossible


def _elements(model: ir.Model, axis: str | None, name: str, values: NDArray) -> Iterator[tuple[str, NDArray]]:
    """Each element of a row, by name, as (rows, draws)."""
    dims = model.dims_of(name)
    by_row = np.moveaxis(values, (dims.index(axis) + 1, 0), (0, -1)) if axis else np.moveaxis(values, 0, -1)[None]
    others = [model.axes[dim].labels.tolist() for dim in dims if dim != axis]
    for cell, labels in zip(np.ndindex(by_row.shape[1:-1]), product(*others), strict=True):
        label = f"{name}[{', '.join(map(str, labels))}]" if labels else name
        yield label, by_row[(slice(None), *cell)]


@np.errstate(all="ignore")
def _of_mean(label: str, values: Array, ci_prob: float, circle: Circle | None = None) -> Columns:
    if circle:
        return {f"{label}_mean": circle.mean(values), **_interval(f"{label}_mean", circle.unwrapped(values), ci_prob)}
    return {f"{label}_mean": values.mean(axis=1), **_interval(f"{label}_mean", values, ci_prob)}


@np.errstate(all="ignore")
def _of_angle(label: str, means: Array, values: Array, ci_prob: float, circle: Circle) -> Columns:
    """Both intervals lie round the same mean direction."""
    figures = _of_mean(label, means, ci_prob, circle)
    around = circle.nearest(values, figures[f"{label}_mean"][:, None])
    return figures | {f"{label}_sd": circle.sd(values)} | _interval(label, around, ci_prob)


@np.errstate(all="ignore")
def _sd(values: Array) -> Array:
    return values.std(axis=1, ddof=min(1, values.shape[1] - 1))


def _interval(label: str, values: Array, ci_prob: float, between: bool = True) -> Columns:
    lower, upper = equal_tailed_of_draws(values, ci_prob, between)
    return {f"{label}_eti{100 * ci_prob:g}_lb": lower, f"{label}_eti{100 * ci_prob:g}_ub": upper}
