"""How a family's arguments hold a linear predictor, and which of its rows can be added up.

A link only guides a change of variables, so what it says of a row's information can be rough. It must not be biased,
so a family whose mean isn't given by its predictor has none.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from modelspec.functions.operations import Array


@dataclass(frozen=True)
class IdentityLink:
    """The predictor is the family's `location`, and a row's information goes as 1 / `scale`^2."""


@dataclass(frozen=True)
class LogLink:
    """The mean is the product of the arguments to these `powers`, up to what doesn't vary much.

    `information(mean, steps)` is each row's, where `steps` is value / mean - 1. If the rows are `dispersed`, it is
    known only up to a factor.
    """

    powers: tuple[int, ...]
    information: Callable[[Array, Array], Array] = lambda mean, steps: np.ones_like(mean)
    dispersed: bool = False


@dataclass(frozen=True)
class BinomialLink:
    """The argument after any number of trials is a chance, by logit or probit. If the rows are `dispersed`, it is
    that chance times a concentration."""

    has_trials: bool = False
    dispersed: bool = False


@dataclass(frozen=True)
class CumulativeLink:
    """The arguments are the predictor and the cutpoints."""

    probit: bool


type Link = IdentityLink | LogLink | BinomialLink | CumulativeLink


@dataclass(frozen=True)
class Pooling:
    """The counts of rows that share a chance or a rate add up to one count of the family called `total`.

    A row's `size` is its number of trials, the argument before the chance, or a known factor of its rate.
    `log_constant(size, count)` is the part of its log density that the chance or rate has no share in.
    """

    total: str
    size: Literal["trials", "exposure"]
    log_constant: Callable[[Array, Array], Array]
