"""The elements of the parameters that are summed out, and the values that each can take."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.ir.facts.discrete import counts_from, own_distributions
from modelspec.ir.facts.outcome_rows import observed_rows
from modelspec.ir.facts.value_range import value_range
from modelspec.messages import DataError, Problem, SpecError

type Index = NDArray[np.intp]
type Cuts = Mapping[str, Array]  # for a parameter whose sum is cut short, the last value of each element

MOST_UNCUT = 2000  # values of a count. A longer range is taken to be a stand-in for one with no end.
FIRST_CUT = 40  # values beyond three times the largest count that is seen: enough if a third of a few are found


@dataclass(frozen=True, eq=False)
class Unknown:
    """The elements of `parameter`, in row-major order, take the whole numbers from `lowest` to `highest`.

    They could go on to `end`, which is above `highest` where the sum is cut.
    """

    parameter: ir.Parameter
    lowest: Array
    highest: Array
    end: Array

    @property
    def is_cut(self) -> bool:
        return bool((self.highest < self.end).any())


class Unknowns:
    """The elements of several parameters, numbered end to end. An element's offset is its value less its lowest."""

    def __init__(self, each: Sequence[Unknown]) -> None:
        self.each = list(each)
        sizes = [len(unknown.lowest) for unknown in each]
        self.starts = dict(zip(self.names, np.cumsum([0, *sizes]).tolist(), strict=False))
        self.owners = np.repeat(np.arange(len(each)), sizes)  # for each element, its parameter's place in `each`
        self.lowest = np.concatenate([unknown.lowest for unknown in each])
        self.counts = (np.concatenate([unknown.highest for unknown in each]) - self.lowest + 1).astype(np.intp)
        self.widths = np.array([int((unknown.highest - unknown.lowest).max(initial=0)) + 1 for unknown in each])

    @cached_property
    def names(self) -> list[str]:
        return [unknown.parameter.name for unknown in self.each]

    @property
    def cuts(self) -> dict[str, Array]:
        return {unknown.parameter.name: unknown.highest for unknown in self.each if unknown.is_cut}

    def by_name(self, model: ir.Model, offsets: NDArray) -> ir.Pooled:
        """The draws of each parameter, from the offsets of all elements as (draws, elements)."""
        values = {}
        for unknown in self.each:
            name, shape = unknown.parameter.name, model.shape(unknown.parameter.dims)
            own = offsets[:, self.starts[name] : self.starts[name] + len(unknown.lowest)]
            values[name] = (own + unknown.lowest).reshape(len(offsets), *shape)
        return values


def find_unknowns(
    model: ir.Model, parameters: Sequence[ir.Parameter], cuts: Cuts, within_data: bool = True
) -> Unknowns:
    """A count with no end is cut where `cuts` says, or else at a first guess.

    `within_data`, a number of trials starts from the most successes that were seen.
    """
    found = []
    for parameter in parameters:  # each comes after those that bound it
        lowest, end = _limits(model, parameter)
        if within_data:
            lowest = _within_data(model, parameter, lowest, end)
        highest = end
        if np.isinf(end).any() or (_is_number_of_trials(model, parameter) and (end - lowest).max() > MOST_UNCUT):
            highest = np.clip(cuts.get(parameter.name, _first_cut(model, parameter, lowest)), lowest, end)
        found.append(Unknown(parameter, lowest, highest, end))
        bounded = replace(parameter, lower=lowest.min(initial=math.inf), upper=highest.max(initial=-math.inf))
        model = replace(model, variables={**model.variables, parameter.name: bounded})
    return Unknowns(found)


def on_elements(model: ir.Model, parameter: ir.Parameter, values: Array, extreme: np.ufunc) -> Array:
    """A value for each element, from those of an argument of its own line. A series takes the `extreme` one."""
    if parameter.series:
        values = extreme.reduce(values, axis=None)
    if parameter.imputes:
        column = model.data[parameter.imputes].values
        return np.broadcast_to(values, column.shape)[np.isnan(column)]
    return np.broadcast_to(values, model.shape(parameter.dims)).ravel()


def _limits(model: ir.Model, parameter: ir.Parameter) -> tuple[Array, Array]:
    least, most = _limits_under_any(model, parameter, own_distributions(model, parameter))
    first = sum(outcome.first_category for outcome in model.outcomes if outcome.imputed == parameter.name)
    lowest = np.ceil(np.maximum(least + first, parameter.lower))
    end = np.floor(np.minimum(most + first, parameter.upper))
    if np.isinf(lowest).any():
        message = f"`{parameter.name}` is discrete and has no lowest value, so it can't be summed out."
        raise SpecError(Problem("cannot-sum", message, parameter.span, "Give it a lower bound."), model.spec.source)
    return lowest, end


def _within_data(model: ir.Model, parameter: ir.Parameter, lowest: Array, end: Array) -> Array:
    lowest = lowest.copy()
    for elements, successes in _successes(model, parameter):
        np.maximum.at(lowest, elements, successes)
    if (lowest > end).any():
        at = np.argmax(lowest > end)
        message = f"`{parameter.name}` must be at least {lowest[at]:g}, but its prior stops at {end[at]:g}."
        raise DataError(Problem("outside-support", message, parameter.span, "Widen the prior."), model.spec.source)
    return lowest


def _limits_under_any(
    model: ir.Model, parameter: ir.Parameter, distributions: Sequence[ir.Distribution]
) -> tuple[Array, Array]:
    ends = np.array([_limits_under(model, parameter, distribution) for distribution in distributions], float)
    return ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)


def _limits_under(model: ir.Model, parameter: ir.Parameter, distribution: ir.Distribution) -> tuple[Array, Array]:
    if isinstance(distribution, ir.Mixture):
        return _limits_under_any(model, parameter, distribution.components)
    lowers, uppers = ir.limits_of(distribution)
    if isinstance(distribution, ir.Plain) and distribution.record.categories is not None:
        uppers = [ir.const(ir.last_size(model, distribution.arguments[-1]) - distribution.record.categories - 1)]

    first = counts_from(distribution) if parameter.series else 0

    def extreme(bound: ir.Expr, side: str) -> Array:
        value = ir.known_value(model, bound) if model.is_known(bound) else getattr(value_range(model, bound), side)
        return first + on_elements(model, parameter, value, np.fmin if side == "lower" else np.fmax)

    least = np.max([extreme(bound, "lower") for bound in (*lowers, ir.const(-np.inf))], axis=0)
    most = np.min([extreme(bound, "upper") for bound in (*uppers, ir.const(np.inf))], axis=0)
    return np.asarray(least, float), np.asarray(most, float)


def _successes(model: ir.Model, parameter: ir.Parameter) -> Iterator[tuple[Index, Array]]:
    """Elements that are the upper end of an observed value, as a Binomial's trials are, and those values."""
    shape = model.shape(parameter.dims)
    numbered = ir.Evaluator(model, {parameter.name: np.arange(math.prod(shape), dtype=float).reshape(1, *shape)})
    for outcome in model.outcomes:
        for case in outcome.cases if outcome.observed and not outcome.transform else ():
            plain = case.distribution
            if not isinstance(plain, ir.Plain) or plain.record.upper is None or plain.record.rank:
                continue
            if is_elements_of(model, trials := plain.arguments[plain.record.upper], parameter.name):
                rows = observed_rows(model, outcome, case)
                elements = np.broadcast_to(numbered(trials)[0], rows.shape)[rows]
                yield elements.astype(np.intp), np.ceil(model.observed(outcome)[rows])


def is_elements_of(model: ir.Model, expression: ir.Expr, name: str) -> bool:
    """Whether an expression is the parameter `name`, or elements of it that the data pick."""
    node = model.resolved(expression)
    while isinstance(node, ir.Take) and all(map(model.is_known, node.positions)):
        node = model.resolved(node.base)
    return isinstance(node, ir.Ref) and node.name == name


def _is_number_of_trials(model: ir.Model, parameter: ir.Parameter) -> bool:
    return any(True for _ in _successes(model, parameter))


def _first_cut(model: ir.Model, parameter: ir.Parameter, lowest: Array) -> Array:
    seen = np.nanmax(model.data[parameter.imputes].values, initial=0) if parameter.imputes else 0
    return np.full(lowest.shape, 3 * max(seen, lowest.max()) + FIRST_CUT)
