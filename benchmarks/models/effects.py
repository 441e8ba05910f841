"""A vector of Normal group effects, in either form, for each peer."""

from typing import Any

import numpy as np


def in_pymc(name: str, mean: Any, sd: Any, size: int, form: str) -> Any:
    import pymc as pm

    if form == "centred":
        return pm.Normal(name, mean, sd, shape=size)
    return pm.Deterministic(name, mean + sd * pm.Normal(f"z_{name}", shape=size))


def by_row_in_pymc(name: str, mean: Any, sd: Any, labels: Any, form: str) -> Any:
    """Each row's effect, with an element for each label that occurs."""
    distinct, positions = np.unique(labels, return_inverse=True)
    return in_pymc(name, mean, sd, len(distinct), form)[positions]


def in_numpyro(name: str, mean: Any, sd: Any, size: int, form: str) -> Any:
    from numpyro import deterministic, sample
    from numpyro.distributions import Normal

    if form == "centred":
        return sample(name, Normal(mean, sd).expand([size]))
    return deterministic(name, mean + sd * sample(f"z_{name}", Normal().expand([size])))


def in_stan(name: str, mean: str, sd: str, size: int, form: str) -> str:
    """The declaration. The statement is `name ~ normal(mean, sd)` in both forms."""
    scaling = f"<offset={mean}, multiplier={sd}>" if form == "noncentred" else ""
    return f"vector{scaling}[{size}] {name};"


def in_bambi() -> Any:
    """With mean 0 and an Exponential(1) prior on the sd."""
    from bambi import Prior

    return Prior("Normal", mu=0, sigma=Prior("Exponential", lam=1))
