"""The lines of a model that say that a residual is within about some scale of zero."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from modelspec import ir
from modelspec.ir.facts.linear_form import LinearReader
from modelspec.ir.facts.linear_terms import Linear, add
from modelspec.ir.facts.parameter_roles import is_location_scale
from modelspec.rewrites.algebra import ref
from modelspec.rewrites.observations import plain_observations

type Source = ir.Parameter | ir.Factor | ir.Case


@dataclass(frozen=True, eq=False)
class Residuals:
    """A line of a location-scale family. `linear` is its value less its location, in the elements that are `kept`.

    One that is `exact` is Normal, and leaves out nothing of its line.
    """

    source: Source
    plain: ir.Plain
    linear: Linear
    kept: np.ndarray
    exact: bool

    @property
    def scale(self) -> ir.Expr:
        return self.plain.arguments[self.plain.record.scale or 0]


def prior_residuals(read: LinearReader, parameters: list[ir.Parameter]) -> Iterator[Residuals]:
    for parameter in parameters:
        yield from _of_line(read, parameter, ref(parameter), parameter.prior)


def factor_residuals(read: LinearReader) -> Iterator[Residuals]:
    for factor in read.model.factors:
        yield from _of_line(read, factor, factor.value, factor.distribution)


def outcome_residuals(read: LinearReader) -> Iterator[Residuals]:
    for line in plain_observations(read.model):
        if is_location_scale(line.plain):
            location = read(line.plain.arguments[line.plain.record.location or 0]).on_rows(line.kept)
            linear = add([Linear(line.values.shape, line.values), location.times(np.asarray(-1.0))])
            if linear.is_finite:
                exact = line.plain.record.is_normal and not line.outcome.imputed
                yield Residuals(line.case, line.plain, linear, line.kept, exact)


def _of_line(read: LinearReader, source: Source, value: ir.Expr, given: ir.Distribution) -> Iterator[Residuals]:
    if isinstance(given, ir.Plain) and is_location_scale(given):
        linear = read(value - given.arguments[given.record.location or 0])
        kept = np.ones(np.broadcast_shapes(linear.shape, *map(read.shape, given.arguments)), bool)
        if linear.is_finite and kept.any():
            yield Residuals(source, given, linear.on_rows(kept), kept, given.record.is_normal)
