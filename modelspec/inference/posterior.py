"""What a fit holds, whatever the method."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.messages import Finding

type Method = Literal["nuts", "quap", "exact"]


@dataclass(frozen=True, eq=False)
class Posterior:
    """`model` is as written, and `values` has each of its parameters as (chain, draw, ...).

    `analytic` is the closed form or the Gaussian approximation, where the method gives one.
    """

    model: ir.Model
    method: Method
    values: Mapping[str, NDArray[np.float64]]
    seed: int
    stats: Mapping[str, NDArray] = field(default_factory=dict)
    notes: tuple[Finding, ...] = ()
    analytic: Any = None

    @property
    def chains_and_draws(self) -> tuple[int, int]:
        return next(iter(self.values.values())).shape[:2]

    @property
    def pooled(self) -> dict[str, NDArray[np.float64]]:
        """The draws with the chains end to end, as `ir.Evaluator` takes them."""
        return {name: one.reshape(len(one) * one.shape[1], *one.shape[2:]) for name, one in self.values.items()}
