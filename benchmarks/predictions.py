"""A prediction's summary, against Bambi's `predict` and the same figures from NumPy. Prints one table.

    uv run --with bambi --with psutil python -m benchmarks.predictions [--rows 10000 100000] [--draws 1000]

Two continuous predictors make every row distinct. Each tool runs in a process of its own, on the same draws of a fit
to 1,000 rows, and its first call is not timed. The answer that is compared is the first row's mean.
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.isolated import Call, apart, measured, print_heading, print_rows

SPECS = {
    "gaussian": "y ~ Normal(Intercept + b * x + c * z, sigma); Intercept, b, c ~ Normal(0, 2); sigma ~ Exp(1)",
    "bernoulli": "y ~ Bernoulli(p); logit(p) = Intercept + b * x + c * z; Intercept, b, c ~ Normal(0, 2)",
    "cumulative": "y ~ OrderedLogistic(b * x + c * z, threshold); b, c ~ Normal(0, 2); threshold ~ Normal(0, 1.5)",
}
CUTS, ENDS = [-1.5, -0.4, 0.5, 1.6], [0.055, 0.945]
FITTED_ROWS, CHAINS = 1000, 4


def table(family: str, rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(rows)
    x, z = rng.normal(size=(2, rows))
    latent = rng.logistic(x - z / 2)
    outcomes = {"gaussian": latent, "bernoulli": 1 * (latent > 0), "cumulative": np.searchsorted(CUTS, latent)}
    return pd.DataFrame({"x": x, "z": z, "y": outcomes[family]})


def save_fit(family: str, path: str, draws: int) -> None:
    import modelspec as ms

    data = table(family, FITTED_ROWS)
    ms.fit(SPECS[family], data, draws=draws // CHAINS, chains=CHAINS, seed=1, checks=False).save(path)


def with_modelspec(family: str, path: str) -> Callable[[int], Call]:
    import modelspec as ms

    fit = ms.load(path)

    def prepared(rows: int) -> Call:
        data = table(family, rows).drop(columns="y")
        return lambda: float(fit.predict(data).summary()["y_mean"].iloc[0])

    return prepared


def with_bambi(family: str, path: str) -> Callable[[int], Call]:
    import bambi
    import xarray as xr

    posterior = xr.open_datatree(path)["posterior"].to_dataset().drop_vars("p", errors="ignore")
    posterior, fitted = posterior.rename(b="x", c="z").load(), table(family, FITTED_ROWS)
    if family == "cumulative":
        posterior = posterior.rename({posterior["threshold"].dims[-1]: "threshold_dim"})
        fitted["y"] = pd.Categorical(fitted["y"], ordered=True)
    model = bambi.Model("y ~ x + z", fitted, family=family, center_predictors=False)
    model.build()

    def summary(data: pd.DataFrame) -> float:
        idata = xr.DataTree.from_dict({"posterior": posterior})
        predicted = model.predict(idata, kind="response", data=data, inplace=False)
        means = predicted["posterior"]["mu" if family == "gaussian" else "p"].to_numpy()
        values = predicted["posterior_predictive"]["y"].to_numpy()
        figures = []
        if family == "cumulative":
            figures += [means.mean(axis=(0, 1)), np.quantile(means, ENDS, axis=(0, 1))]
            means = means @ np.arange(len(CUTS) + 1)
        figures += [np.quantile(means, ENDS, axis=(0, 1)), np.quantile(values, ENDS, axis=(0, 1))]
        figures += [values.std(axis=(0, 1)), means.mean(axis=(0, 1))]
        return float(figures[-1][0])

    return lambda rows: partial(summary, table(family, rows).drop(columns="y"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--draws", type=int, default=1000)
    options = parser.parse_args()
    print_heading()
    for family in SPECS:
        with tempfile.TemporaryDirectory() as folder:
            path, sizes = f"{folder}/fit.nc", sorted(options.rows)
            apart(partial(save_fit, family, path, options.draws))
            found = [measured(partial(tool, family, path), sizes) for tool in (with_modelspec, with_bambi)]
        print_rows(*found, label=f"{family}, ")


if __name__ == "__main__":
    main()
