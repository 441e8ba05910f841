"""Where a default prior applies: to a coefficient's effect at the centre of the data, not at the predictors' zero.

With `mu = a + b * x`, the prior is on `a + b * mean(x)`. The same holds one level up: with `x * z` it is on the slope
of `x` at the mean of `z`, and with `x + I(x^2)` on the slope near the mean of `x`. So a predictor's origin, such as
the year 0, changes no prediction.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from modelspec.formulas.design import Block, Factors, aliased
from modelspec.formulas.wording import rounded
from modelspec.functions.operations import Array
from modelspec.messages import listing

NEGLIGIBLE = 0.3  # a shift of fewer sds than this is left out, so that a centred predictor leaves no trace
SPLIT_FROM = 1  # sds from 0; nearer than this, one prior for all the slopes is at least 70% as wide as a centred one
ROUNDING_ERROR = 1e-13  # what is left of a column that its lower terms explain, as a share of its size


@dataclass(frozen=True)
class Share:
    """`weight` times the coefficients of `block`, with the factors `varying` at their label and the rest at their
    reference.
    """

    weight: float
    block: Block
    varying: Factors


@dataclass(frozen=True, eq=False)
class Centring:
    """For each block, its numbers less what lower terms explain; and what higher terms add to its effect there."""

    residuals: dict[Block, Array]
    shares: dict[Block, list[Share]]


def size_of(values: Array) -> float:
    """The root mean square."""
    largest = float(abs(values).max())
    return largest and largest * float(np.sqrt(np.mean((values / largest) ** 2)))


def centre(blocks: Sequence[Block], rows: int) -> Centring:
    alike: dict[frozenset[str], list[Block]] = {}  # by their product of numbers, the constant first
    for block in sorted(blocks, key=lambda block: len(block.numbers)):
        alike.setdefault(block.product, []).append(block)
    centring = Centring({}, {block: [] for block in blocks})
    done: list[tuple[list[Block], Array]] = []
    for same in alike.values():
        values = same[0].values(rows)
        lower = [(others, residual) for others, residual in done if _is_lower(others[0], same[0])]
        weights, residual = _regression(same[0], values, lower)
        done.append((same, residual))
        for block in same:
            can_move = all(any(block.factor_set <= other.factor_set for other in others) for others, _ in lower)
            centring.residuals[block] = residual if can_move else values
            for (others, _), weight in zip(lower, weights, strict=True):
                if can_move and weight:
                    _hand_down(centring, block, weight, others)
    return centring


def split_slopes(block: Block, blocks: Sequence[Block]) -> tuple[Block, Block] | None:
    """Slopes by label whose labels share an intercept, as the reference's slope and the differences from it.

    With `x:g` alone and `x` far from 0, the slopes may be large together, but a small difference between two of them
    already moves the lines far apart. No one prior for all of them says both.
    """
    if block.spanned or not block.numbers or any(part.steps for part in block.numbers):
        return None
    constants = [block.factor_set & other.factor_set for other in blocks if not other.numbers]
    if not constants or block.factor_set in constants:
        return None
    values = block.values(len(block.numbers[0].values))
    if abs(values.mean()) <= SPLIT_FROM * size_of(values - values.mean()):
        return None
    shared = max(constants, key=len)
    base = replace(block, factors=tuple(factor for factor in block.factors if factor.text in shared))
    return base, replace(block, spanned=(shared,))


def _is_lower(lower: Block, higher: Block) -> bool:
    """Whether `lower` reads only columns that `higher` does. A monotonic effect has no known mean to centre on."""
    reads = [frozenset().union(*(part.reads for part in block.numbers)) for block in (lower, higher)]
    monotonic = [{part.text for part in block.numbers if part.steps} for block in (lower, higher)]
    return reads[0] <= reads[1] and monotonic[0] == monotonic[1]


def _regression(block: Block, values: Array, lower: list[tuple[list[Block], Array]]) -> tuple[list[float], Array]:
    """Round weights for the lower terms' residuals, and what they leave of `values`."""
    if not values.any():
        raise aliased(block, "it is 0 in every row")
    if not lower:
        return [], values
    sizes = np.array([size_of(residual) for _, residual in lower])
    columns = np.column_stack([residual for _, residual in lower]) / sizes
    exact = np.linalg.lstsq(columns, values)[0]
    left = size_of(values - columns @ exact)
    if left <= ROUNDING_ERROR * size_of(values):
        raise aliased(block, f"it follows from {listing([others[0].text for others, _ in lower])}")
    weights = [
        rounded(weight / size, left / size) if abs(weight) > NEGLIGIBLE * left else 0.0
        for weight, size in zip(exact, sizes, strict=True)
    ]
    return weights, values - columns @ (weights * sizes)


def _hand_down(centring: Centring, block: Block, weight: float, lower: list[Block]) -> None:
    """Split `weight` times the block's coefficients among the `lower` blocks, as treatment coding splits a table."""
    left: Counter[Factors] = Counter({block.factor_set: 1})
    for target in lower:
        taken: Counter[Factors] = Counter()
        for varying, times in left.items():
            taken[varying & target.factor_set] += times
        left.subtract(taken)
        centring.shares[target] += [
            Share(weight * times, block, varying)
            for varying, times in taken.items()
            if times and not block.is_zero_at(varying)
        ]
