"""An outcome's likelihood, in parts that each cover some rows with one distribution."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.frontend.data.missing import covered_rows
from modelspec.functions.links import LINKS
from modelspec.ir.distributions import has_mass_at_zero
from modelspec.pymc_backend.densities import log_density
from modelspec.pymc_backend.facts import Facts
from modelspec.pymc_backend.row_selection import Rows, rows_where

type Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Part:
    """`value` follows `distribution` where `mask` holds. The mask has the outcome's shape, less the axes of one value.

    `log_slope` is the Jacobian of a transformed outcome.
    """

    distribution: ir.Distribution
    value: ir.Expr
    mask: Mask
    rows: Rows | None
    log_slope: ir.Expr | None = None

    @property
    def kept(self) -> Mask:
        """The mask on the part's rows. Only in a matrix can it have gaps."""
        return self.mask[self.rows.index] if self.rows else self.mask

    def density(self, facts: Facts) -> ir.Expr:
        density = log_density(facts, self.distribution, self.value)
        density = density + self.log_slope if self.log_slope else density
        return density if self.kept.all() else ir.apply("where", ir.const(self.mask), density, 0.0)


def event_rank(outcome: ir.Outcome) -> int:
    return ir.event_rank(outcome.cases[0].distribution)


def part_where(mask: Mask, name: str, distribution: ir.Distribution, value: ir.Expr, slope: ir.Expr | None) -> Part:
    rows = rows_where(mask.reshape(len(mask), -1).any(axis=1), f"{name}_rows") if mask.ndim else None
    return Part(distribution, value, mask, rows, slope)


def parts_of(facts: Facts, outcome: ir.Outcome) -> Iterator[Part]:
    """Rows that no case covers, or whose value is missing and not imputed, are in no part."""
    model = facts.model
    columns = [ir.Ref(column, rank=len(model.dims_of(column))) for column in outcome.columns]
    recorded = columns[0] if len(columns) == 1 else ir.apply("stack", *columns)
    observed = model.observed(outcome)
    present = ~np.isnan(observed) | bool(outcome.imputed)
    complete = present.all(axis=tuple(range(-event_rank(outcome), 0)))
    if complete.ndim > 1 and present.any() and not present.all():  # a gap in a row that is evaluated needs some value
        recorded = ir.apply("where", ir.const(present), recorded, observed[present].min())
    value, slope = recorded - outcome.first_category if outcome.first_category else recorded, None
    if link := LINKS.get(outcome.transform or ""):
        value, slope = link.forward(ir.apply, recorded), link.log_slope and link.log_slope(ir.apply, recorded)
    for case in outcome.cases:
        if is_partly_missing_vector(model, outcome) and covered_rows(model, outcome, case):
            yield Part(*marginal(case.distribution, value, present), np.asarray(True), None)
        elif (mask := np.asarray(covered_rows(model, outcome, case) & complete)).any():
            own_slope = slope and _where_density(case.distribution, value, slope)
            yield part_where(mask, outcome.name, _once_a_row(case.distribution, mask), value, own_slope)


def is_partly_missing_vector(model: ir.Model, outcome: ir.Outcome) -> bool:
    """Whether the whole outcome is one value of a multivariate Normal, with gaps that nothing fills."""
    if len(outcome.dims) != 1 or event_rank(outcome) != 1 or outcome.imputed:
        return False
    is_missing = np.isnan(model.observed(outcome))
    is_plain = all(isinstance(case.distribution, ir.Plain) for case in outcome.cases)
    return is_plain and bool(is_missing.any() and not is_missing.all())


def marginal(normal: ir.Distribution, value: ir.Expr, kept: Mask) -> tuple[ir.Plain, ir.Expr]:
    """The distribution and the value of the `kept` elements of one multivariate Normal vector."""
    assert isinstance(normal, ir.Plain)
    (mean, factor), places = normal.arguments, ir.const(np.flatnonzero(kept))
    root = ir.take(factor, places)
    covariance = ir.apply("matmul", root, ir.apply("transpose", root))
    return ir.Plain(normal.family, (ir.take(mean, places), ir.apply("cholesky", covariance))), ir.take(value, places)


def _where_density(distribution: ir.Distribution, value: ir.Expr, log_slope: ir.Expr) -> ir.Expr:
    """The Jacobian, but 0 in censored rows and at a hurdle's zeros: a probability is the same on every scale."""
    if has_mass_at_zero(distribution):
        log_slope = ir.apply("where", ir.apply("eq", value, 0.0), 0.0, log_slope)
    if isinstance(distribution, ir.Censored):
        for condition in filter(None, (distribution.left, distribution.right)):
            log_slope = ir.apply("where", condition, 0.0, log_slope)
    return log_slope


def _once_a_row(distribution: ir.Distribution, mask: Mask) -> ir.Distribution:
    """A custom density of a whole row of a matrix is shared among that row's elements."""
    match distribution:
        case ir.Custom(ir.Apply("column") as density) if mask.ndim == 2:
            return ir.Custom(density / mask.shape[1])
    return distribution
