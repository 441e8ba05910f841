"""Time and peak memory of the default fit, checks included, as the rows or the groups grow. Each has its own process.

python -m benchmarks.scale [rows | groups]
"""

import sys
import time
from functools import partial

import numpy as np

import modelspec as ms
from benchmarks.isolated import apart, peak_gigabytes
from benchmarks.models.curve import Curve
from benchmarks.models.regression import Regression

PRIORS = "a[g] ~ Normal(m, t); m, b ~ Normal(0, 1); t ~ Exp(1)"
BY_GROUP = {"Normal": "y ~ Normal(a[g] + b * x, s); s ~ Exp(1)", "Poisson": "y ~ Poisson(exp(a[g] + b * x))"}


def warm_up(rng: np.random.Generator) -> None:
    ms.fit(Curve.spec, Curve(50).data(rng), seed=1, progress=False)


def fit_linear(rows: int) -> None:
    rng, workload = np.random.default_rng(0), Regression("normal", rows, 8, correlation=0.8)
    warm_up(rng)
    data = workload.data(rng)
    start = time.perf_counter()
    fit = ms.fit(workload.spec, data, seed=1, progress=False)
    assert fit.check().ok and "posterior" in fit.idata
    print(f"| {rows:,} | {time.perf_counter() - start:.2f} | {peak_gigabytes():.2f} |", flush=True)


def fit_groups(family: str, groups: int) -> None:
    """Four rows for each group. The fit is then printed."""
    rng, g = np.random.default_rng(0), np.repeat(np.arange(groups), 4)
    warm_up(rng)
    x = rng.normal(size=len(g))
    eta = rng.normal(0, 0.7, groups)[g] + 0.3 * x
    data = {"g": g, "x": x, "y": rng.normal(eta) if family == "Normal" else rng.poisson(np.exp(eta))}
    start = time.perf_counter()
    fit = ms.fit(f"{BY_GROUP[family]}; {PRIORS}", data, seed=1, progress=False)
    fitted = time.perf_counter()
    str(fit)
    seconds = f"{fitted - start:.1f} | {time.perf_counter() - fitted:.1f}"
    gigabytes = fit.idata["posterior"].nbytes / 1e9
    print(f"| {family} | {groups:,} | {seconds} | {gigabytes:.2f} | {peak_gigabytes():.2f} |", flush=True)


if __name__ == "__main__":
    if "groups" not in sys.argv:
        print("| rows | seconds | peak GB |\n|--:|--:|--:|", flush=True)
        for rows in (10_000, 100_000, 1_000_000):
            apart(partial(fit_linear, rows))
    if "rows" not in sys.argv:
        print("\n| outcome | groups | fit, s | print, s | draws, GB | peak GB |\n|---|--:|--:|--:|--:|--:|", flush=True)
        for family, groups in (("Normal", 50_000), ("Poisson", 10_000)):
            apart(partial(fit_groups, family, groups))
