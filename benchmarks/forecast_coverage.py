"""How often 89% forecast intervals cover what came next, over series that NumPy simulates.

    python benchmarks/forecast_coverage.py [--series 1000] [--seed 1]

The series are fitted in panels. Each panel's parameters are drawn from the spec's priors, and are unknown to the fit.
"""

import argparse
import math
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import modelspec as ms

HORIZONS = (1, 12)
FITTED = 20  # steps of each series: so few that the parameters' uncertainty matters
IN_PANEL = 50  # series

AUTOREGRESSION = """
y ~ Normal(a[id] + rho[id] * y[id, t - 1], sigma[id])
a[id] ~ Normal(0, 1)
rho[id] ~ Uniform(0, 0.95)
sigma[id] ~ LogNormal(0, 0.3)
"""
TREND = """
y ~ Normal(level[id, t] + season[id, t], sigma)
level[id, t] ~ Normal(level[id, t - 1] + slope[id, t - 1], tau_level)
slope[id, t] ~ Normal(slope[id, t - 1], tau_slope)
season[id, t] ~ Normal(-season[id, t - 1] - season[id, t - 2] - season[id, t - 3], tau_season)
level[id, first] ~ Normal(0, 3)
slope[id, first] ~ Normal(0, 0.5)
season[id, first : first + 2] ~ Normal(0, 1)
sigma ~ LogNormal(-0.5, 0.3)
tau_level ~ LogNormal(-1, 0.3)
tau_slope ~ LogNormal(-2.5, 0.3)
tau_season ~ LogNormal(-2, 0.3)
"""


def autoregressions(rng: np.random.Generator, length: int) -> NDArray:
    """(time, series), each with its own parameters."""
    a, rho, sigma = rng.normal(0, 1, IN_PANEL), rng.uniform(0, 0.95, IN_PANEL), rng.lognormal(0, 0.3, IN_PANEL)
    y = rng.normal(0, 1, (length, IN_PANEL))
    for t in range(1, length):
        y[t] = rng.normal(a + rho * y[t - 1], sigma)
    return y


def trends(rng: np.random.Generator, length: int) -> NDArray:
    """(time, series): local linear trends with a quarterly pattern, which share their four scales."""
    sigma, tau_level, tau_slope, tau_season = rng.lognormal([-0.5, -1, -2.5, -2], 0.3)
    level, slope, season = (rng.normal(0, sd, (length, IN_PANEL)) for sd in (3, 0.5, 1))
    for t in range(1, length):
        level[t] = rng.normal(level[t - 1] + slope[t - 1], tau_level)
        slope[t] = rng.normal(slope[t - 1], tau_slope)
        if t >= 3:
            season[t] = rng.normal(-season[t - 3 : t].sum(axis=0), tau_season)
    return rng.normal(level + season, sigma)


MODELS = {"autoregression": (AUTOREGRESSION, autoregressions), "trend and season": (TREND, trends)}


def covered(spec: str, simulate: Callable[[np.random.Generator, int], NDArray], series: int, seed: int) -> NDArray:
    """(series, horizon): whether the interval held the value."""
    rng, steps, found = np.random.default_rng(seed), max(HORIZONS), []
    for _ in range(math.ceil(series / IN_PANEL)):
        y = simulate(rng, FITTED + steps).T
        units, times = np.indices((IN_PANEL, FITTED)).reshape(2, -1) + 1
        data = pd.DataFrame({"id": units, "t": times, "y": y[:, :FITTED].ravel()})
        fit = ms.fit(spec, data, chains=2, draws=400, seed=int(rng.integers(2**31)), checks=False, progress=False)
        summary = fit.forecast(steps).summary()
        lower, upper = (summary[f"y_eti89_{end}"].to_numpy().reshape(IN_PANEL, steps) for end in ("lb", "ub"))
        found.append((lower <= y[:, FITTED:]) & (y[:, FITTED:] <= upper))
    return np.concatenate(found)[:, np.subtract(HORIZONS, 1)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    for name, (spec, simulate) in MODELS.items():
        hits = covered(spec, simulate, arguments.series, arguments.seed)
        by_panel = hits.reshape(-1, IN_PANEL, len(HORIZONS)).mean(axis=1)  # its series can err together
        for horizon, shares in zip(HORIZONS, by_panel.T, strict=True):
            share, error = shares.mean(), shares.std(ddof=1) / math.sqrt(len(shares))
            print(
                f"{name}, {horizon} ahead: {share:.1%} of {len(hits):,} series (standard error {error:.1%})", flush=True
            )


if __name__ == "__main__":
    main()
