"""Links, and the transforms of an outcome.

Each function takes `f`, which applies a named operation, so it serves the IR, NumPy and PyTensor alike.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from modelspec.functions.operations import OPERATIONS
from modelspec.functions.ranges import POSITIVE, PROPORTION, REAL, Range

type Formula = Callable[[Callable[..., Any], Any], Any]


@dataclass(frozen=True)
class Link:
    """Only one with a `log_slope`, the log of the derivative of `forward`, can transform an outcome."""

    forward: Formula
    inverse: Formula
    domain: Range
    log_slope: Formula | None = None


def in_numpy(operation: str, *operands: Any) -> Any:
    """`f` for NumPy arrays."""
    return OPERATIONS[operation].numpy(*operands)


_LOGIT = Link(
    lambda f, p: f("logit", p), lambda f, x: f("inv_logit", x), PROPORTION, lambda f, p: -f("log", p) - f("log1p", -p)
)

LINKS: dict[str, Link] = {
    "log": Link(lambda f, y: f("log", y), lambda f, x: f("exp", x), POSITIVE, lambda f, y: -f("log", y)),
    "log10": Link(
        lambda f, y: f("log10", y),
        lambda f, x: f("exp", x * math.log(10)),
        POSITIVE,
        lambda f, y: -f("log", y * math.log(10)),
    ),
    "sqrt": Link(
        lambda f, y: f("sqrt", y),
        lambda f, x: f("maximum", x, 0.0) ** 2,
        Range("0 or more", 0),
        lambda f, y: -f("log", 2 * f("sqrt", y)),
    ),
    "logit": _LOGIT,
    "logodds": _LOGIT,
    "probit": Link(lambda f, p: f("normal_quantile", p), lambda f, x: f("normal_cdf", x), PROPORTION),
    "cloglog": Link(lambda f, p: f("log", -f("log1p", -p)), lambda f, x: -f("expm1", -f("exp", x)), PROPORTION),
    "exp": Link(lambda f, y: f("exp", y), lambda f, x: f("log", x), REAL),
}
