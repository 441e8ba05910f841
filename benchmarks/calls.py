"""Every public call and command, on a small and a large table. Prints one table.

python -m benchmarks.calls
"""

import tempfile
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import modelspec as ms
from benchmarks.latency import whole
from benchmarks.tasks import Timed

SIZES = (300, 100_000)
SPEC = """
    score ~ Normal(mu, sigma)
    mu = a[school] + b * hours
    a[school] ~ Normal(abar, tau)
    abar ~ Normal(50, 10)
    b ~ Normal(0, 2)
    tau, sigma ~ Exp(0.2)
    expect 0 < score < 100
"""


def table(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(rows)
    school, hours = rng.integers(20, size=rows), rng.normal(size=rows)
    score = rng.normal(rng.normal(50, 5, 20)[school] + 2 * hours, 6)
    return pd.DataFrame({"school": [f"s{number}" for number in school], "hours": hours, "score": score})


def python_calls(data: pd.DataFrame, folder: Path) -> dict[str, Timed]:
    model = ms.Model(SPEC, data)
    fit = cache(lambda: ms.fit(SPEC, data, seed=1, progress=False))
    other = ms.fit(SPEC.replace("b ~ Normal(0, 2)", "b ~ Normal(0, 1)"), data, seed=1, checks=False)
    return {
        "Model": lambda: ms.Model(SPEC, data),
        "to_pymc": model.to_pymc,
        "code": model.code,
        "latex": model.latex,
        "simulate": lambda: model.simulate(seed=1),
        "check": lambda: ms.check(SPEC, data, seed=1),
        "suggest": lambda: ms.suggest(SPEC.replace("Normal(50, 10)", "Normal(?, ?)"), data),
        "fit": fit,
        "idata": lambda: fit().idata,
        "summary": lambda: fit().summary(),
        "estimate": lambda: fit().estimate("b / sigma").hpd(0.9),
        "prob": lambda: fit().prob("b > 2").bayes_factor,
        "shrinkage": lambda: fit().shrinkage(),
        "predict, summary": lambda: fit().predict(data, seed=1).summary(),
        "loo": lambda: fit().loo(),
        "score": lambda: fit().score(data),
        "kfold": lambda: fit().kfold(),
        "compare": lambda: ms.compare({"wide": fit(), "narrow": other}),
        "calibrate, 20 runs": lambda: ms.calibrate(SPEC, data, runs=20, seed=1),
        "plot": lambda: fit().plot("forest"),
        "to_html": lambda: fit().check().to_html(folder / "report.html"),
        "save": lambda: (fit().save(folder / "a.nc"), other.save(folder / "b.nc")),
        "load": lambda: ms.load(folder / "a.nc"),
    }


def timings(rows: int) -> Iterator[tuple[str, float]]:
    with tempfile.TemporaryDirectory() as name:
        folder, data = Path(name), table(rows)
        for call, run in python_calls(data, folder).items():
            start = time.perf_counter()
            run()
            yield call, time.perf_counter() - start
        data.to_csv(folder / "data.csv", index=False)
        (folder / "spec.model").write_text(SPEC)
        (folder / "open.model").write_text(SPEC.replace("Normal(50, 10)", "Normal(?, ?)"))
        commands = "check spec.model data.csv;suggest open.model data.csv;code spec.model data.csv"
        commands += ";fit spec.model data.csv;predict a.nc data.csv;compare a.nc b.nc"
        for command, *files in map(str.split, commands.split(";")):
            yield f"modelspec {command}", whole("-m", "modelspec", command, *(str(folder / one) for one in files))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for run in python_calls(table(100), Path(folder)).values():
            run()  # so that no import is timed
    small, large = (dict(timings(rows)) for rows in SIZES)
    print(f"| call | {SIZES[0]} rows, s | {SIZES[1]:,} rows, s |\n|---|--:|--:|")
    for call in small:
        print(f"| {call} | {small[call]:.3f} | {large[call]:.2f} |")


if __name__ == "__main__":
    main()
