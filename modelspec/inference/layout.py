"""The layout of draws: stored as (chain, draw, ...), and pooled for all work that has no use for chains."""

from collections.abc import Mapping

from numpy.typing import NDArray

from modelspec import ir
from modelspec.functions.operations import Array

type ByChain = Mapping[str, Array]


def pool(draws: ByChain) -> ir.Pooled:
    """The draws with the chains end to end, as `ir.Evaluator` takes them."""
    return {name: own.reshape(len(own) * own.shape[1], *own.shape[2:]) for name, own in draws.items()}


def by_chain(pooled: Mapping[str, NDArray], shape: tuple[int, int]) -> dict[str, NDArray]:
    """Split pooled draws into chains. A value that doesn't vary is repeated."""
    total = shape[0] * shape[1]
    return {
        name: (value if len(value) == total else value.repeat(total, axis=0)).reshape(*shape, *value.shape[1:])
        for name, value in pooled.items()
    }
