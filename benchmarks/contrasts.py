"""An average contrast in a logistic regression, against Bambi's `interpret`. Prints one table.

    uv run --with bambi --with psutil python -m benchmarks.contrasts [--rows 1000 100000] [--draws 1000]

Two continuous covariates make every row distinct. Each tool runs in a process of its own, on the same draws of a fit
to 1,000 rows, and its first call is not timed. Bambi needs about 5 GB for 100,000 rows and 1,000 draws.
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.isolated import Call, apart, measured, print_heading, print_rows

SPEC = "y ~ Bernoulli(p); logit(p) = a + b * t + c * x + d * z; a, b, c, d ~ Normal(0, 2.5)"
NAMES_IN_BAMBI = {"a": "Intercept", "b": "t", "c": "x", "d": "z"}
FITTED_ROWS, CHAINS = 1000, 4


def table(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(rows)
    t, x, z = rng.integers(2, size=rows), rng.normal(size=rows), rng.normal(size=rows)
    return pd.DataFrame({"t": t, "x": x, "z": z, "y": 1 * (rng.logistic(size=rows) < t + x - z / 2)})


def with_modelspec(path: str) -> Callable[[int], Call]:
    import modelspec as ms

    fit = ms.load(path)

    def prepared(rows: int) -> Call:
        data = table(rows)
        return lambda: float(fit.contrast("t", data=data).mean)

    return prepared


def with_bambi(path: str) -> Callable[[int], Call]:
    """`comparisons` averages over a model's own rows, so the model is built on them, outside the timing."""
    import bambi
    import xarray as xr

    posterior = xr.open_datatree(path)["posterior"].to_dataset()[list(NAMES_IN_BAMBI)].rename(NAMES_IN_BAMBI).load()

    def prepared(rows: int) -> Call:
        data = table(rows)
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 100_000])
    parser.add_argument("--draws", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/fit.nc"
        apart(partial(save_fit, path, options.draws))
        found = [measured(partial(tool, path), sorted(options.rows)) for tool in (with_modelspec, with_bambi)]
    print_heading()
    print_rows(*found)


if __name__ == "__main__":
    main()
