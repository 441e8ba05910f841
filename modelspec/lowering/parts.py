"""An outcome's likelihood, in parts that each cover some rows with one distribution."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.library import FAMILIES, LINKS
from modelspec.lowering.densities import log_density
from modelspec.lowering.facts import Facts
from modelspec.lowering.rows import Rows, rows_where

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
    """How many of the outcome's last axes belong to one value."""
    distribution = outcome.cases[0].distribution
    if isinstance(distribution, ir.Custom):
        return max(len(outcome.dims) - max(distribution.density.rank, 1), 0)
    return max((FAMILIES[plain.family].rank for plain in ir.families_of(distribution)), default=0)


def batch_shape(model: ir.Model, outcome: ir.Outcome) -> tuple[int, ...]:
    return model.shape(outcome.dims[: len(outcome.dims) - event_rank(outcome)])


def covered(facts: Facts, outcome: ir.Outcome, case: ir.Case) -> Mask:
    shape = batch_shape(facts.model, outcome)
    if case.where is None:
        return np.ones(shape, dtype=bool)
    holds = np.nan_to_num(facts.value(case.where)) != 0
    return np.broadcast_to(holds.reshape(holds.shape + (1,) * (len(shape) - holds.ndim)), shape)


def part_where(mask: Mask, name: str, distribution: ir.Distribution, value: ir.Expr, slope: ir.Expr | None) -> Part:
    rows = rows_where(mask.reshape(len(mask), -1).any(axis=1), f"{name}_rows") if mask.ndim else None
    return Part(distribution, value, mask, rows, slope)


def parts_of(facts: Facts, outcome: ir.Outcome) -> Iterator[Part]:
    """Rows that no case covers, or whose value is missing and not imputed, are in no part."""
    rank = len(outcome.dims) - (len(outcome.columns) > 1)
    columns = [ir.Ref(column, rank=rank) for column in outcome.columns]
    recorded = columns[0] if len(columns) == 1 else ir.apply("stack", *columns)
    present = (
        np.ones(facts.model.shape(outcome.dims), dtype=bool) if outcome.imputed else ~np.isnan(facts.value(recorded))
    )
    complete = present.all(axis=tuple(range(-event_rank(outcome), 0)))
    if recorded.rank > 1 and present.any() and not present.all():  # a gap in a row that is evaluated needs some value
        recorded = ir.apply("where", ir.const(present), recorded, facts.value(recorded)[present].min())
    value, slope = _transformed(outcome, recorded)
    for case in outcome.cases:
        inside = covered(facts, outcome, case)
        if (mask := np.asarray(inside & complete)).any():
            yield part_where(mask, outcome.name, case.distribution, value, slope)
        if isinstance(case.distribution, ir.Plain) and case.distribution.family == "MvNormal":
            for pattern in np.unique(present[inside & ~complete & present.any(axis=-1)], axis=0):
                seen = ir.const(np.flatnonzero(pattern))
                value_seen, slope_seen = _transformed(outcome, _entries(recorded, seen))
                mask = np.asarray(inside & (present == pattern).all(axis=-1))
                yield part_where(mask, outcome.name, _marginal(case.distribution, pattern), value_seen, slope_seen)


def _transformed(outcome: ir.Outcome, recorded: ir.Expr) -> tuple[ir.Expr, ir.Expr | None]:
    if outcome.transform is None:
        return recorded - outcome.first_category if outcome.first_category else recorded, None
    link = LINKS[outcome.transform]
    assert link.log_slope
    slope = link.log_slope(ir.apply, recorded)
    return link.forward(ir.apply, recorded), ir.apply("sum", slope) if event_rank(outcome) else slope


def _entries(vectors: ir.Expr, places: ir.Expr) -> ir.Expr:
    if vectors.rank == 1:
        return ir.take(vectors, places)
    return ir.apply("transpose", ir.take(ir.apply("transpose", vectors), places))


def _marginal(normal: ir.Plain, seen: Mask) -> ir.Plain:
    """The MvNormal of the elements that were seen."""
    mean, factor = normal.arguments
    choice = np.eye(len(seen))[seen]
    spread = mean + ir.const(np.zeros(len(seen)))
    mean = (
        ir.apply("matvec", ir.const(choice), spread)
        if spread.rank == 1
        else ir.apply("matmul", spread, ir.const(choice.T))
    )
    rows = ir.apply("matmul", ir.const(choice), factor)
    return ir.Plain("MvNormal", (mean, ir.apply("cholesky", ir.apply("matmul", rows, ir.apply("transpose", rows)))))
