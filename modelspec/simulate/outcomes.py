"""New observations of the outcomes, and their means, in the user's coding and on their own scale."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from modelspec import distributions, ir
from modelspec.functions.operations import Array
from modelspec.ir import Pooled
from modelspec.ir.facts.ties import leading_axis
from modelspec.messages import SpecError
from modelspec.simulate.blocks import count_draws, in_blocks, widest
from modelspec.simulate.causal_order import with_joint_lines_split
from modelspec.simulate.errors import CannotSimulate, drawing
from modelspec.simulate.freezing import freeze
from modelspec.simulate.frozen import Frozen, FrozenFamily, Mask, given_the_rest
from modelspec.simulate.own_scale import own_scale
from modelspec.simulate.past import in_order_of_drawing, stepped_with, with_simulated_past
from modelspec.simulate.stepping import Stepper


def simulate_outcomes(
    model: ir.Model, pooled: Mapping[str, Array], rng: Generator, chain: bool = True, draws: int | None = None
) -> Pooled:
    """One new observation of each outcome for each draw. Rows that no line covers are NaN.

    With `chain`, a line reads the simulated values of other outcomes, and columns in `pooled` are kept.
    Without, it reads them as observed or imputed. `draws` is needed only where there are no parameters.
    """
    try:
        model = with_simulated_past(with_joint_lines_split(model)) if chain else model
    except SpecError as error:
        raise CannotSimulate(
            "the columns of a joint line read each other in a circle", error.problems[0].span
        ) from None

    def simulate(block: Pooled, count: int) -> Pooled:
        evaluator, found = ir.Evaluator(model, block), {}
        stepped: Pooled = {}
        for outcome in in_order_of_drawing(model, block):
            if all(column in block for column in outcome.columns):
                columns = {column: block[column] for column in outcome.columns}
            elif outcome.columns[0] in stepped or (members := stepped_with(model, outcome, block)):
                if outcome.columns[0] not in stepped:
                    stepped |= Stepper(evaluator, members, count, rng, {}).run()
                columns = on_covered_rows(outcome, evaluator, stepped)
            else:
                columns = draw_outcome(outcome, evaluator, count, rng)
            if chain or not outcome.observed:
                evaluator.values.update(with_uncovered_rows(outcome, evaluator, columns))
            found.update(columns)
        return found

    given = {name: value for name, value in pooled.items() if chain or not isinstance(model.owners[name], ir.Outcome)}
    return in_blocks(given, draws or count_draws(pooled), widest(model, model.variables), simulate)


def draw_outcome(
    outcome: ir.Outcome, evaluator: ir.Evaluator, draws: int, rng: Generator, fill: bool = False
) -> Pooled:
    """With `fill`, the missing parts of a joint Normal value are drawn given the parts that were observed."""
    shape = (draws, *evaluator.model.shape(outcome.dims))

    def draw(frozen: Frozen) -> Array:
        value = frozen.draw(rng, shape)
        return own_scale(outcome, _filled(evaluator.model, outcome, frozen, value) if fill else value)

    return by_case(outcome, evaluator, draw)


def _filled(model: ir.Model, outcome: ir.Outcome, frozen: Frozen, value: Array) -> Array:
    if not (frozen.rank and outcome.observed):
        return value
    missing = np.isnan(given := model.observed(outcome))
    return given_the_rest(frozen, value, given[None]) if missing.any() and not missing.all() else value


def outcome_mean(outcome: ir.Outcome, evaluator: ir.Evaluator, fill: bool = False) -> Pooled:
    """The mean of a new observation in each draw; NaN where it has none."""

    def mean(frozen: Frozen) -> Array:
        if outcome.transform is None:
            return own_scale(
                outcome, _filled(evaluator.model, outcome, frozen, frozen.mean()) if fill else frozen.mean()
            )
        logged = {"log": 1.0, "log10": np.log(10)}.get(outcome.transform)
        if logged and isinstance(frozen, FrozenFamily) and frozen.family.is_normal:
            return own_scale(outcome, frozen.arguments[0] + logged * frozen.arguments[1] ** 2 / 2)
        if frozen.rank or (logged and isinstance(frozen, FrozenFamily) and frozen.family.heavy_tailed):
            return np.full((1,) * (len(outcome.dims) + 1), np.nan)
        return frozen.expected(partial(own_scale, outcome), len(outcome.dims) + 1)

    return by_case(outcome, evaluator, mean)


def outcome_quantile(outcome: ir.Outcome, evaluator: ir.Evaluator, share: Array, wanted: Mask | None = None) -> Pooled:
    """For an outcome of one column. Only the cells that are `wanted` are worked out, and the rest are NaN."""

    def quantile(frozen: Frozen) -> Array:
        if wanted is None or wanted.all():
            return own_scale(outcome, frozen.quantile(share))
        values = np.full(wanted.shape, np.nan)
        values[wanted] = frozen.at(wanted).quantile(np.broadcast_to(share, wanted.shape)[wanted])
        return own_scale(outcome, values)

    return by_case(outcome, evaluator, quantile)


def by_case(outcome: ir.Outcome, evaluator: ir.Evaluator, compute: Callable[[Frozen], Array]) -> Pooled:
    """`compute` of each line's distribution, in the rows that it covers, split into the outcome's columns."""
    return several_by_case(outcome, evaluator, lambda frozen: [compute(frozen)])[0]


def several_by_case(
    outcome: ir.Outcome, evaluator: ir.Evaluator, compute: Callable[[Frozen], list[Array]]
) -> list[Pooled]:
    """As `by_case`, for several values that are worked out together."""
    found = []
    for case in outcome.cases:
        with drawing(outcome.name, case.span):
            found.append(compute(freeze(case.distribution, evaluator, len(outcome.dims))))
    return [_joined(outcome, evaluator, values) for values in zip(*found, strict=True)]


def _joined(outcome: ir.Outcome, evaluator: ir.Evaluator, values: Sequence[Array]) -> Pooled:
    joined = np.full((1,) * (len(outcome.dims) + 1), np.nan)
    for case, value in zip(outcome.cases, values, strict=True):
        joined = value if case.where is None else np.where(_rows_of(case, evaluator, value.ndim), value, joined)
    shape = (len(joined), *evaluator.model.shape(outcome.dims))
    joined = joined if joined.shape == shape else np.broadcast_to(joined, shape)
    if outcome.columns == (outcome.name,):
        return {outcome.name: joined}
    return {column: joined[..., position] for position, column in enumerate(outcome.columns)}


def with_uncovered_rows(outcome: ir.Outcome, evaluator: ir.Evaluator, columns: Pooled) -> Pooled:
    """Rows that no line covers keep the values in the data, for other lines to read."""
    data = evaluator.model.data
    if any(case.where is None for case in outcome.cases) or not all(column in data for column in columns):
        return columns
    return {
        column: np.where(_covered(outcome, evaluator, value.ndim), value, data[column].values)
        for column, value in columns.items()
    }


def on_covered_rows(outcome: ir.Outcome, evaluator: ir.Evaluator, values: Pooled) -> Pooled:
    """The outcome's columns among `values`, with NaN in the rows that no line covers."""
    return {
        column: np.where(_covered(outcome, evaluator, values[column].ndim), values[column], np.nan)
        for column in outcome.columns
    }


def impossible_values(outcome: ir.Outcome, evaluator: ir.Evaluator) -> Mask:
    """Where a line covers the row but gave no draw, in the outcome's first column."""
    missing = np.isnan(evaluator.variable(outcome.columns[0]))
    return missing & _covered(outcome, evaluator, missing.ndim) if missing.any() else missing


def is_whole(model: ir.Model, name: str) -> bool:
    owner = model.owners.get(name)
    cases = owner.cases if isinstance(owner, ir.Outcome) else ()
    families = [distributions.FAMILIES[plain.family] for case in cases for plain in ir.families_of(case.distribution)]
    return bool(families) and all(family.support.whole for family in families)


def as_counts(model: ir.Model, name: str, values: Array) -> NDArray:
    """A count, or given data that are whole, as integers; unless some values are missing or too large for them."""
    whole = is_whole(model, name) if name in model.owners else np.all(values == np.round(values))
    return values.astype(np.int64) if whole and max(values.max(), -values.min()) < 2**53 else values


def share_met(model: ir.Model, expectation: ir.Expectation, pooled: Mapping[str, Array]) -> float:
    """The share of draws, and of rows or elements, that meet an `expect` line. `pooled` includes the outcomes."""
    evaluator = ir.Evaluator(model, pooled)
    met = evaluator(expectation.condition) != 0
    counts = np.ones(met.shape, bool)
    axis, rank = leading_axis(model, expectation.condition), expectation.condition.rank
    for name in model.ancestors(expectation.condition):
        owner, dims = model.owners.get(name), model.dims_of(name)
        if isinstance(owner, ir.Outcome) and len(dims) == rank and (not dims or dims[0] == axis):
            counts = counts & _covered(owner, evaluator, met.ndim)
    return float(np.broadcast_to(met, counts.shape)[counts].mean()) if counts.any() else 1.0


def _rows_of(case: ir.Case, evaluator: ir.Evaluator, ndim: int) -> Mask:
    holds = np.ones(1, bool) if case.where is None else evaluator(case.where) != 0
    return holds.reshape(holds.shape + (1,) * (ndim - holds.ndim))


def _covered(outcome: ir.Outcome, evaluator: ir.Evaluator, ndim: int) -> Mask:
    return reduce(np.logical_or, (_rows_of(case, evaluator, ndim) for case in outcome.cases))
