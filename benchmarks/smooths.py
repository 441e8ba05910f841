"""A curve through many points: `GP` and `Smooth` against PyMC's HSGP with nutpie. Prints two tables.

python -m benchmarks.smooths [--points 5000] [--form non-centred]
"""

import argparse
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from benchmarks.tools import CORES, Draws, nutpie_trace
from benchmarks.worker import lowest_ess

RANGE = (0, 10)
NOISE = 0.3
HELD_OUT = 250
SPECS = {
    "GP": "f(x) ~ GP(size, length); length ~ InverseGamma(3, 5)",
    "Smooth": "f(x) ~ Smooth(size)",
}
SHARED = "y ~ Normal(a + f(x), sigma); a ~ Normal(0, 2); size ~ HalfNormal(2); sigma ~ Exponential(1)"
LENGTHS = (0.7, 2.5)  # hold the posterior's, so the peer gets the small basis that PyMC recommends for them


@dataclass(frozen=True)
class Curve:
    """One fit's time, the lowest ESS of its single numbers, and its mean at the held-out points."""

    seconds: float
    ess: float
    held_out: np.ndarray


def truth(x: np.ndarray) -> np.ndarray:
    return np.sin(x) + 0.5 * np.sin(2.3 * x)


def sample_of(points: int, seed: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(seed)
    x = rng.uniform(*RANGE, points)
    return {"x": x, "y": rng.normal(truth(x), NOISE)}


def ess_of(draws: Draws) -> float:
    return lowest_ess({name: value for name, value in draws.items() if value.ndim == 2})


def with_modelspec(prior: str, data: dict[str, np.ndarray], new: np.ndarray) -> Curve:
    """Its time includes the curve's draws at every fitted point."""
    import modelspec as ms

    start = time.perf_counter()
    fit = ms.fit(f"{SHARED}; {SPECS[prior]}", data, cores=CORES, seed=1, checks=False, progress=False)
    draws = {name: value.to_numpy() for name, value in fit.idata["posterior"].data_vars.items()}
    seconds = time.perf_counter() - start
    return Curve(seconds, ess_of(draws), fit.predict({"x": new}).summary()["y_mean"].to_numpy())


def with_hsgp(form: str, data: dict[str, np.ndarray], new: np.ndarray, **options: int) -> Curve:
    """Nutpie's low-rank adaptation suits the correlated weights. It is spared storing the curve's draws."""
    import pymc as pm

    start = time.perf_counter()
    size, boundary = pm.gp.hsgp_approx.approx_hsgp_hyperparams(list(RANGE), list(LENGTHS), "expquad")
    with pm.Model() as model:
        covariance = pm.HalfNormal("size", 2) ** 2 * pm.gp.cov.ExpQuad(1, pm.InverseGamma("length", 3, 5))
        process = pm.gp.HSGP(m=[size], c=boundary, cov_func=covariance)
        basis, scales = process.prior_linearized(np.concatenate([data["x"], new])[:, None])
        fitted, held_out = np.split(basis.eval(mode="FAST_COMPILE"), [len(data["x"])])
        if form == "centred":
            weights = pm.Normal("weights", 0, scales, shape=size)
        else:
            weights = pm.Deterministic("weights", scales * pm.Normal("z", shape=size))
        pm.Normal("y", pm.Normal("a", 0, 2) + fitted @ weights, pm.Exponential("sigma", 1), observed=data["y"])
    trace = nutpie_trace(model, 1, "low_rank", **options)
    seconds = time.perf_counter() - start
    draws = {name: value.to_numpy() for name, value in trace["posterior"].data_vars.items()}
    mean = draws["a"].mean() + held_out @ draws["weights"].mean(axis=(0, 1))
    return Curve(seconds, np.nan if options.get("draws") else ess_of(draws), mean)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=5000)
    parser.add_argument("--form", choices=["centred", "non-centred"], default="centred", help="of the peer's weights")
    options = parser.parse_args()
    points = options.points
    warnings.simplefilter("ignore")
    data, new = sample_of(points, seed=0), sample_of(HELD_OUT, seed=1)
    tools: dict[str, Callable[..., Curve]] = {name: partial(with_modelspec, name) for name in SPECS}
    tools["Smooth"](sample_of(50, seed=2), new["x"])  # loaded by fitting another model
    curves = {name: tool(data, new["x"]) for name, tool in tools.items()}
    with_hsgp(options.form, data, new["x"], draws=4, tune=4)  # warm: it has compiled this very model
    curves["HSGP"] = with_hsgp(options.form, data, new["x"])

    print(f"{points:,} points, {CORES} cores\n")
    print("| model | seconds | ESS | ms for an effective draw | speed-up | held-out RMSE | RMSE from the true curve |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, curve in curves.items():
        cost, peer = curve.seconds / curve.ess, curves["HSGP"].seconds / curves["HSGP"].ess
        errors = [np.sqrt(np.mean((curve.held_out - wanted) ** 2)) for wanted in (new["y"], truth(new["x"]))]
        speed = f"{curve.seconds:.2f} | {curve.ess:.0f} | {1000 * cost:.2f} | {peer / cost:.1f}x"
        print(f"| {name} | {speed} | {errors[0]:.4f} | {errors[1]:.4f} |", flush=True)

    print(f"\n| seconds | {points // 4:,} points | {points:,} | {4 * points:,} |\n|---|--:|--:|--:|")
    for name, tool in tools.items():
        fewer, more = (tool(sample_of(count, seed=0), new["x"][:1]).seconds for count in (points // 4, 4 * points))
        print(f"| {name} | {fewer:.2f} | {curves[name].seconds:.2f} | {more:.2f} |", flush=True)


if __name__ == "__main__":
    main()
