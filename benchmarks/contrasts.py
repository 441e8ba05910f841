"""An average contrast in a logistic regression, against Bambi's `interpret`. Prints one table.

    uv run --with bambi --with psutil python -m benchmarks.contrasts [--rows 1000 100000] [--draws 1000]

Two continuous covariates make every row distinct. Each tool runs in a process of its own, on the same draws of a fit
to 1,000 rows, and its first call is not timed. Bambi holds rows by draws several times over, so it is stopped if it
passes `MOST_GIGABYTES`; it needs about 5 GB for 100,000 rows and 1,000 draws.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection

import numpy as np
import pandas as pd
import psutil

SPEC = "y ~ Bernoulli(p); logit(p) = a + b * t + c * x + d * z; a, b, c, d ~ Normal(0, 2.5)"
NAMES_IN_BAMBI = {"a": "Intercept", "b": "t", "c": "x", "d": "z"}
FITTED_ROWS, CHAINS = 1000, 4
MOST_GIGABYTES, MOST_SECONDS = 8, 70
ENOUGH_SECONDS = 1  # a quicker call is repeated, and its best time kept

type Contrast = Callable[[pd.DataFrame], Callable[[], float]]


def table(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(rows)
    t, x, z = rng.integers(2, size=rows), rng.normal(size=rows), rng.normal(size=rows)
    return pd.DataFrame({"t": t, "x": x, "z": z, "y": 1 * (rng.logistic(size=rows) < t + x - z / 2)})


def with_modelspec(path: str) -> Contrast:
    import modelspec as ms

    fit = ms.load(path)
    return lambda data: lambda: float(fit.contrast("t", data=data).mean)


def with_bambi(path: str) -> Contrast:
    """`comparisons` averages over a model's own rows, so the model is built on them, outside the timing."""
    import bambi
    import xarray as xr

    posterior = xr.open_datatree(path)["posterior"].to_dataset()[list(NAMES_IN_BAMBI)].rename(NAMES_IN_BAMBI).load()

    def prepared(data: pd.DataFrame) -> Callable[[], float]:
        model = bambi.Model("y ~ t + x + z", data, family="bernoulli")
        model.build()
        observed = xr.Dataset({"y": ("__obs__", data["y"])}, {"__obs__": np.arange(len(data))})
        idata = xr.DataTree.from_dict({"posterior": posterior, "observed_data": observed})

        def contrast() -> float:
            found = bambi.interpret.comparisons(model, idata, contrast={"t": [0, 1]}, average_by="all")
            return float(found.summary["estimate"].iloc[0])

        return contrast

    return prepared


def save_fit(path: str, draws: int) -> None:
    import modelspec as ms

    ms.fit(SPEC, table(FITTED_ROWS), draws=draws // CHAINS, chains=CHAINS, seed=1, checks=False).save(path)


def work(tool: Callable[[str], Contrast], path: str, sizes: list[int], results: Connection) -> None:
    warnings.simplefilter("ignore")
    contrast = tool(path)
    contrast(table(100))()
    for rows in sizes:
        call, times = contrast(table(rows)), []
        while sum(times) < ENOUGH_SECONDS:
            start = time.perf_counter()
            value = call()
            times.append(time.perf_counter() - start)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        results.send((rows, min(times), peak / 1e9, value))


def measured(tool: Callable[[str], Contrast], path: str, sizes: list[int]) -> dict[int, tuple[float, float, float]]:
    """Seconds, peak gigabytes and the answer, for the sizes that finished within the limits."""
    context = multiprocessing.get_context("spawn")
    received, sent = context.Pipe(duplex=False)
    child = context.Process(target=work, args=(tool, path, sizes, sent))
    child.start()
    watched, deadline = psutil.Process(child.pid), time.monotonic() + MOST_SECONDS
    while child.is_alive():
        if watched.memory_info().rss > MOST_GIGABYTES * 1e9 or time.monotonic() > deadline:
            print(f"{tool.__name__} was stopped, at {MOST_GIGABYTES} GB or {MOST_SECONDS} s.", file=sys.stderr)
            child.kill()
        child.join(0.05)
    found = {}
    while received.poll():
        rows, *figures = received.recv()
        found[rows] = tuple(figures)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 100_000])
    parser.add_argument("--draws", type=int, default=1000)
    options = parser.parse_args()
    sizes = sorted(options.rows)
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/fit.nc"
        fitting = multiprocessing.get_context("spawn").Process(target=save_fit, args=(path, options.draws))
        fitting.start()  # apart, since a child's peak memory starts from its parent's
        fitting.join()
        ours, theirs = (measured(tool, path, sizes) for tool in (with_modelspec, with_bambi))
    print("| rows | modelspec, s | Bambi, s | ratio | modelspec, GB | Bambi, GB | gap in the answers |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    for rows in sizes:
        (seconds, peak, value), (slower, larger, other) = (found.get(rows, (np.nan,) * 3) for found in (ours, theirs))
        figures = f"{seconds:.4f} | {slower:.2f} | {slower / seconds:.1f} | {peak:.2f} | {larger:.2f}"
        print(f"| {rows:,} | {figures} | {abs(value - other):.0e} |")


if __name__ == "__main__":
    main()
