"""Drawing series one time after another, for all draws and units at once: for simulations and for forecasts."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from modelspec import distributions, ir
from modelspec.functions.operations import Array
from modelspec.ir import Pooled
from modelspec.ir.facts.generating import uncensored
from modelspec.ir.facts.lagged_rows import argument_ranks
from modelspec.ir.facts.outcome_rows import covered_rows
from modelspec.ir.facts.parameter_roles import is_location_scale
from modelspec.ir.facts.recursions import opened
from modelspec.ir.facts.series import latent_series
from modelspec.simulate.errors import CannotSimulate, drawing
from modelspec.simulate.freezing import freeze
from modelspec.simulate.own_scale import own_scale
from modelspec.simulate.step_values import AtStep, Index, StepValues


@dataclass(frozen=True, eq=False)
class _Line:
    """Gives the elements `index` of the states `names` their values. They are in the order of their `steps`."""

    names: tuple[str, ...]
    index: Index
    steps: NDArray[np.intp]
    values: AtStep
    reads: list[tuple[str, Index]]


class Stepper:
    """Draws the variables `members`, which read each other's past. `evaluator` has all else that they read.

    Elements that have a number in `partial` keep it, as do an outcome's rows that no line covers.
    """

    def __init__(
        self,
        evaluator: ir.Evaluator,
        members: Collection[str],
        draws: int,
        rng: Generator,
        partial: Mapping[str, Array],
    ) -> None:
        model = evaluator.model
        assert model.clock is not None
        self.model, self.clock, self.draws, self.rng, self.partial = model, model.clock, draws, rng, partial
        self.variables = [variable for name, variable in model.variables.items() if name in members]
        self.recursive = {name: formula for name, formula in opened(model).items() if name in members}
        self.states: Pooled = {}
        formulas = {}
        for variable in self.variables:
            if isinstance(variable, ir.Definition) and variable.name not in self.recursive:
                formulas[variable.name] = variable.value
            else:
                for name in variable.columns if isinstance(variable, ir.Outcome) else (variable.name,):
                    self.states[name] = self._starting_state(name)
        self.values = StepValues(evaluator, self.states, formulas)

    @np.errstate(all="ignore")
    def run(self) -> Pooled:
        """The whole of each series and outcome column."""
        lines = self._in_order([line for variable in self.variables for line in self._lines(variable)])
        every_step = np.unique(np.concatenate([np.empty(0, np.intp), *(line.steps for line in lines)]))
        starts = [[*np.searchsorted(line.steps, every_step).tolist(), len(line.steps)] for line in lines]
        for number in range(len(every_step)):
            for line, own in zip(lines, starts, strict=True):
                if own[number] < own[number + 1]:
                    stretch = slice(own[number], own[number + 1])
                    cells: tuple[Any, ...] = (slice(None), *(at[stretch] for at in line.index))
                    values = line.values(stretch)
                    for place, name in enumerate(line.names):
                        self.states[name][cells] = values[..., place] if len(line.names) > 1 else values
        return {name: state for name, state in self.states.items() if name not in self.recursive}

    def _starting_state(self, name: str) -> Array:
        """The draws of one element lie side by side, since a step reads and writes them together."""
        state = np.moveaxis(np.empty((*self.model.shape(self.model.dims_of(name)), self.draws)), -1, 0)
        state[:] = self.partial.get(name, self.model.data[name].values if name in self.model.data else np.nan)
        return state

    def _steps_of(self, name: str, index: Index) -> NDArray[np.intp]:
        dims = self.model.dims_of(name)
        if self.clock.axis in dims[: len(index)]:
            return index[dims.index(self.clock.axis)]
        return np.where(index[0] < 0, -1, self.clock.steps[index[0]])

    def _lines(self, variable: ir.Variable) -> list[_Line]:
        model, name = self.model, variable.name
        if isinstance(variable, ir.Definition):
            if name not in self.recursive:
                return []
            formula, rows = self.recursive[name], (np.arange(len(self.clock.steps)),)
            return [self._line((name,), rows, lambda index: self.values.broadcast(formula, index, 1))]
        if isinstance(variable, ir.Outcome):
            parts = [(case, (np.flatnonzero(covered_rows(model, variable, case)),)) for case in variable.cases]
            return [self._of_outcome(variable, case, rows) for case, rows in parts]
        if not variable.series:
            raise CannotSimulate(f"the prior of `{name}` reads a series that reads it", variable.span)
        (series,) = [series for series in latent_series(model) if series.parameter.name == name]
        return [self._of_series(variable, line.factor, line.cells) for line in series.lines]

    def _of_outcome(self, outcome: ir.Outcome, case: ir.Case, rows: Index) -> _Line:
        def sampler(index: Index) -> AtStep:
            with drawing(outcome.name, case.span):
                draw = self._sampler(uncensored(case.distribution), index, self.model.shape(outcome.dims[1:]))
            return lambda stretch: own_scale(outcome, draw(stretch))

        return self._line(outcome.columns, rows, sampler)

    def _of_series(self, parameter: ir.Parameter, factor: ir.Factor, cells: Index) -> _Line:
        """The factor's arguments run along its own list of cells."""
        shape = self.model.shape(parameter.dims)
        listed = np.zeros(shape[: len(cells)], np.intp)
        listed[cells] = np.arange(len(cells[0]))
        first = int(not isinstance(factor.value, ir.Take))  # categories count from 1

        def sampler(index: Index) -> AtStep:
            with drawing(parameter.name, factor.span):
                draw = self._sampler(factor.distribution, (listed[index],), shape[len(cells) :])
            return (lambda stretch: draw(stretch) + first) if first else draw

        return self._line((parameter.name,), cells, sampler)

    def _line(self, names: tuple[str, ...], index: Index, values_at: Callable[[Index], AtStep]) -> _Line:
        if names[0] in self.partial:
            is_open = np.isnan(self.partial[names[0]][0][index])
            index = tuple(at[is_open.any(axis=tuple(range(1, is_open.ndim)))] for at in index)
        order = np.argsort(self._steps_of(names[0], index), kind="stable")
        index, self.values.reads = tuple(at[order] for at in index), []
        return _Line(names, index, self._steps_of(names[0], index), values_at(index), self.values.reads)

    def _sampler(self, distribution: ir.Distribution, index: Index, inner: tuple[int, ...]) -> AtStep:
        """Draws for a stretch of the elements `index`, each of which has the shape `inner`."""
        rank = 1 + len(inner)
        own_ranks = argument_ranks(distribution)
        parts = {
            part: self.values.broadcast(part, index, rank - ir.event_rank(distribution) + own_ranks.get(part, 0))
            for part in ir.expressions_of(distribution)
        }

        def draw(stretch: slice) -> Array:
            def value_of(part: ir.Expr) -> Array:
                return parts[part](stretch) if part in parts else self.values.evaluator(part)

            shape = (self.draws, stretch.stop - stretch.start, *inner)
            return freeze(distribution, value_of, rank).draw(self.rng, shape)

        if isinstance(distribution, ir.Custom):
            freeze(distribution, self.values.evaluator, rank)  # it refuses
        if isinstance(distribution, ir.Plain) and is_location_scale(distribution):
            return self._shifted_noise(distribution, parts, (self.draws, len(index[0]), *inner)) or draw
        return draw

    def _shifted_noise(self, plain: ir.Plain, parts: Mapping[ir.Expr, AtStep], shape: tuple[int, ...]) -> AtStep | None:
        """Where only the location and the scale depend on the past, all the noise is drawn at once."""
        family, rank = plain.record, len(shape) - 1
        assert family.location is not None and family.scale is not None
        arguments = []
        for place, part in enumerate(plain.arguments):
            if place == family.location:
                arguments.append(np.zeros(1))
            elif not self.values.is_stepped(part):
                arguments.append(ir.raise_rank(parts[part](slice(None)), rank))
            elif place == family.scale:
                arguments.append(np.ones(1))
            else:
                return None
        noise = distributions.draw(family, self.rng, shape, *arguments)
        location, scale = parts[plain.arguments[family.location]], parts[plain.arguments[family.scale]]
        if not self.values.is_stepped(plain.arguments[family.scale]):
            return lambda stretch: ir.raise_rank(location(stretch), rank) + noise[:, stretch]

        def scaled(stretch: slice) -> Array:
            width = ir.raise_rank(scale(stretch), rank)
            return ir.raise_rank(location(stretch), rank) + np.where(width < 0, np.nan, width) * noise[:, stretch]

        return scaled

    def _in_order(self, lines: list[_Line]) -> list[_Line]:
        """Each line after those whose values it reads at the same time."""
        graph: dict[_Line, list[_Line]] = {line: [] for line in lines}
        for line in lines:
            for name, index in line.reads:
                read = self._steps_of(name, index) if index else np.array(np.inf)
                if np.any(read > line.steps):
                    raise CannotSimulate(f"a line that reads `{name}` at a later time", self.model.owners[name].span)
                same = line.steps[read == line.steps]
                writers = [other for other in lines if name in other.names and other is not line]
                graph[line] += [other for other in writers if np.isin(same, other.steps).any()]
        try:
            return list(TopologicalSorter(graph).static_order())
        except CycleError:
            raise CannotSimulate("series that read each other at the same time", self.variables[0].span) from None
