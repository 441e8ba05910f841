"""Functions that a lowered model needs beyond PyMC's. A script copies them, so they use only `np`, `pm` and `pt`."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt


def given_density(value: Any, density: Any, *arguments: Any) -> Any:
    """The log density of a `CustomDist` that is handed it as its first argument."""
    return density


def between(name: str, lower: Any, upper: Any, ordered: bool = False, **sizes: Any) -> Any:
    """A variable with a flat density between bounds that vary. One of them may be None."""

    def bounds(rng: Any, size: Any, low: Any, high: Any) -> Any:
        return None if lower is None else low, None if upper is None else high

    def start(variable: Any, *inputs: Any) -> Any:
        return transform.backward(pt.zeros(variable.shape), *variable.owner.inputs)

    transform = pm.distributions.transforms.Interval(bounds_fn=bounds)
    if ordered:
        order = pm.distributions.transforms.Ordered(ascending=lower is not None)
        transform = pm.distributions.transforms.Chain([transform, order])
    return pm.CustomDist(
        name,
        -np.inf if lower is None else lower,
        np.inf if upper is None else upper,
        logp=lambda value, *_: pt.zeros_like(value),
        support_point=start,
        default_transform=transform,
        **sizes,
    )
