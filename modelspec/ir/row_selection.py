"""Some of an array's rows, and which operands of an operation run along them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from modelspec.distributions import FAMILIES
from modelspec.functions.operations import OPERATIONS
from modelspec.ir.expressions import Apply, LogDensity

_CARRIER = {"matmul": 0, "matvec": 0, "whiten": 1}  # the operand whose rows are the result's, when it is a matrix


@dataclass(frozen=True, eq=False)
class Rows:
    """Positions along a first axis."""

    index: NDArray[np.intp]
    name: str = "rows"


def rows_where(mask: NDArray[np.bool_], name: str, among: Rows | None = None) -> Rows | None:
    """None stands for every row."""
    if mask.all():
        return among
    return Rows(np.flatnonzero(mask) if among is None else among.index[mask], name)


def along_rows(node: Apply | LogDensity) -> list[bool]:
    """For each operand, whether its first axis is the result's, each row depending on that row alone."""
    ranks = [operand.rank for operand in node.operands]
    if isinstance(node, LogDensity):
        family = FAMILIES[node.family]
        events = [family.rank, *(argument.rank for argument in family.arguments)]
        return [rank - event == node.rank for rank, event in zip(ranks, events, strict=True)]
    if node.operation in _CARRIER and max(ranks) <= 2:
        return [place == _CARRIER[node.operation] and rank == 2 for place, rank in enumerate(ranks)]
    record = OPERATIONS[node.operation]
    own = record.without_tables(ranks)
    separate = max(own) > record.across
    return [separate and rank == max(own) for rank in own] + [False] * record.tables
