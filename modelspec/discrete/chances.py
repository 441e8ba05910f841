"""The posterior chance of each term of a sum, given the other parameters: a pass back through the elimination.

It is done in logs, so that a term keeps its digits however unlikely it is.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from modelspec import ir
from modelspec.discrete.conditional import by_block
from modelspec.discrete.summing_out import Sum
from modelspec.discrete.unknowns import Index
from modelspec.functions.operations import Array


def log_chances(
    summed: Sum, wanted: Sequence[ir.Ref], pooled: ir.Pooled, draws: int
) -> Iterator[tuple[slice, list[Array], list[Array]]]:
    """For each block of draws, the values of some vectors of the sum, and the log chance that each entry is added.

    `summed` must have been made with no merging of equal terms.
    """
    tables = [step.weights for step in summed.steps]
    for block, values in by_block(summed, [*wanted, *tables], pooled, draws):
        backward = _Backward(summed.model, dict(zip(tables, values[len(wanted) :], strict=True)))
        with np.errstate(all="ignore"):
            backward.run(summed)
        yield block, values[: len(wanted)], [backward.chances[vector.name] for vector in wanted]


def log_sum(logs: Array) -> Array:
    """log(sum(exp(logs))) along the last axis. SciPy's takes five times as long on a short one."""
    top = np.nan_to_num(logs.max(axis=-1), neginf=0)
    with np.errstate(divide="ignore"):
        return top + np.log(np.exp(logs - top[..., None]).sum(axis=-1))


class _Backward:
    """`chances` has an array of (draws, entries) for each named vector."""

    def __init__(self, model: ir.Model, tables: dict[ir.Ref, Array]) -> None:
        self.model, self.tables = model, tables
        self.chances: dict[str, Array] = {}

    def run(self, summed: Sum) -> None:
        self._pass_on(summed.total, np.zeros((1, 1)))
        terms = {own.source.name for groups in summed.terms.values() for own in groups}
        for definition in reversed(self.model.definitions):
            if definition.name in self.chances and definition.name not in terms:
                self._pass_on(definition.value, self.chances[definition.name])

    def _pass_on(self, node: ir.Expr, chances: Array) -> None:
        """`chances` are those of the node's entries, flat."""
        match node:
            case ir.Ref(name):
                self.chances[name] = np.logaddexp(self.chances[name], chances) if name in self.chances else chances
            case ir.Take(base, (ir.Const(places),)):
                size = math.prod(self.model.shape(self.model.dims_of(base.name))) if isinstance(base, ir.Ref) else 0
                self._pass_on(base, _log_sums(chances, places.ravel().astype(np.intp), size or places.size))
            case ir.Apply("add_by_group", (entries, ir.Const(groups), _)):
                self._pass_on(entries, chances[:, groups.astype(np.intp)])
            case ir.Apply("cumsum", (ir.Take(_, (ir.Const(places),)) as matrix,)):
                backwards = chances.reshape(-1, *places.shape)[..., ::-1]
                self._pass_on(matrix, np.logaddexp.accumulate(backwards, axis=-1)[..., ::-1].reshape(len(chances), -1))
            case ir.Apply("logsumexp", (ir.Take(ir.Ref() as table, (ir.Const(places),)),)):
                weights = np.fmax(self.tables[table], -np.inf).reshape(-1, *places.shape)
                shares = np.fmax(weights + (chances - log_sum(weights))[..., None], -np.inf)
                self._pass_on(table, shares.reshape(len(shares), -1))
            case ir.Apply("add" | "sum" | "flatten", operands):
                for operand in operands:
                    self._pass_on(operand, chances)
            case _:
                assert isinstance(node, ir.Const)


def _log_sums(logs: Array, groups: Index, size: int) -> Array:
    """`size` columns, each the log of the sum of the exponentials in its group."""
    order = np.argsort(groups, kind="stable")
    present, starts, counts = np.unique(groups[order], return_index=True, return_counts=True)
    sums, logs = np.full((len(logs), size), -np.inf), logs[:, order]
    if len(present) < len(groups):
        top = np.nan_to_num(np.maximum.reduceat(logs, starts, axis=1), neginf=0)
        logs = top + np.log(np.add.reduceat(np.exp(logs - top.repeat(counts, axis=1)), starts, axis=1))
    sums[:, present] = logs
    return sums
