"""What a lowered model needs beyond PyMC's own parts. A script copies them, so they use only `np`, `pm` and `pt`."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt


class StartingAt(pm.distributions.transforms.Transform):
    """The same as `inner` on its range. A value outside it is treated as `start`."""

    def __init__(self, inner: Any, start: Any) -> None:
        self.inner, self.start = inner, start
        self.name, self.ndim_supp = inner.name, inner.ndim_supp

    def forward(self, value: Any, *inputs: Any) -> Any:
        usual = self.inner.forward(value, *inputs)
        mended = self.inner.forward(pt.as_tensor(self.start), *inputs)
        return pt.switch(pt.all(pt.lt(pt.abs(usual), float("inf"))), usual, mended)

    def backward(self, value: Any, *inputs: Any) -> Any:
        return self.inner.backward(value, *inputs)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return self.inner.log_jac_det(value, *inputs)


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
