"""Times one tool on one model, in a process of its own. Each run prints a line as it starts and one as it ends."""

import json
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.models import WORKLOADS
from benchmarks.models.curve import Curve
from benchmarks.models.regression import Regression
from benchmarks.tools import CHAINS, DRAWS, PEERS, Draws, with_modelspec


def lowest_ess(draws: Draws) -> float:
    """The lowest bulk ESS of the reported quantities that vary, capped at the number of draws."""
    from arviz_stats.base import array_stats

    reported = [value for name, value in draws.items() if not name.startswith("z") and not name.endswith("__")]
    values = np.concatenate([np.reshape(value, (CHAINS, DRAWS, -1)) for value in reported], axis=-1)
    values = values[..., values.std(axis=(0, 1)) > 1e-12]
    return float(min(array_stats.ess(values, chain_axis=0, draw_axis=1, method="bulk").min(), CHAINS * DRAWS))


def main(tool: str, name: str, form: str, seeds: list[int]) -> None:
    warnings.simplefilter("ignore")
    workload = WORKLOADS[name][0]
    data = workload.data(np.random.default_rng(0))
    if tool == "modelspec":  # loaded by fitting another model: this one is new to it
        run, other = with_modelspec, Regression("normal", 50, 1) if isinstance(workload, Curve) else Curve(50)
        run(other, other.data(np.random.default_rng(0)), "plain", 0)
    else:
        run = PEERS[tool]
        if tool == "bambi" and workload.bambi(data, form) is None:
            return
        if tool != "cmdstan":  # warm: it has compiled this very model
            run(workload, data, form, 0, draws=4, tune=4)
    if tool == "modelspec":
        from numba.core.event import install_recorder

        with install_recorder("numba:compile") as compiling:
            report(partial(run, workload, data, form), seeds)
        if compiling.buffer:  # as happens once after installing, for all models
            print("compiled", flush=True)
    else:
        report(partial(run, workload, data, form), seeds)


def report(fit: Callable[[int], Draws], seeds: list[int]) -> None:
    """Time a fit with each seed, and print the lines that `benchmarks.speed` reads."""
    for seed in seeds:
        print("start", flush=True)
        start = time.perf_counter()
        draws = fit(seed)
        seconds = time.perf_counter() - start
        print("done", flush=True)
        print("result", json.dumps([seconds, lowest_ess(draws)]), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3], [int(seed) for seed in sys.argv[4:]])
