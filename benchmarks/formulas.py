"""Time for each effective draw, from formula to posterior, against warm Bambi with nutpie. Prints one table.

python -m benchmarks.formulas [REGRESSION ...] [--seeds 3] [--bambi-python PYTHON]

Each tool has its own default priors. The effective draws are the fewest of any quantity that it reports.
"""

import argparse
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import pandas as pd

from benchmarks.regressions import REGRESSIONS, Regression
from benchmarks.speed import median, runs_of
from benchmarks.tools import CORES, Draws, arrays, with_bambi
from benchmarks.worker import report

LONGEST_RUN = 3600  # seconds


def with_formula(regression: Regression, frame: pd.DataFrame, seed: int) -> Draws:
    import modelspec as ms

    options = {"cores": CORES, "seed": seed, "checks": False, "progress": False}
    return arrays(ms.fit(regression.formula, frame, family=regression.family, **options).idata)


def work(tool: str, name: str, data_file: str, seeds: list[int]) -> None:
    """Bambi has compiled this very model before it is timed. modelspec has fitted another."""
    warnings.simplefilter("ignore")
    regression, frame = REGRESSIONS[name], pd.read_parquet(data_file)
    if tool == "bambi":
        fit = partial(with_bambi, regression, regression.for_bambi(frame), "plain")
        fit(0, draws=4, tune=4)
    else:
        other = REGRESSIONS["ships" if name == "cbpp" else "cbpp"]
        with_formula(other, other.frame(), 0)
        fit = partial(with_formula, regression, frame)
    report(fit, seeds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("regressions", nargs="*", choices=list(REGRESSIONS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--bambi-python", default=sys.executable, help="an interpreter that has Bambi and nutpie")
    options = parser.parse_args()
    seeds = [str(seed) for seed in range(1, options.seeds + 1)]
    print(
        f"{CORES} cores\n\n| regression | seconds | ESS | Bambi's seconds | ESS | speed-up |\n|---|--:|--:|--:|--:|--:|"
    )
    ratios = []
    for name in options.regressions or REGRESSIONS:
        with tempfile.TemporaryDirectory() as folder:
            data_file = Path(folder, "data.parquet")
            REGRESSIONS[name].frame().to_parquet(data_file)
            worker = ["-m", "benchmarks.formulas", "--work", name, str(data_file)]
            commands = [[sys.executable, *worker, "modelspec", seed] for seed in seeds]  # each meets the model anew
            ours = median([run for command in commands for run in runs_of(command, "modelspec", LONGEST_RUN)])
            theirs = median(runs_of([options.bambi_python, *worker, "bambi", *seeds], "bambi", LONGEST_RUN))
        ratios.append(theirs.cost / ours.cost)
        cells = f"{ours.seconds:.3f} | {ours.ess:.0f} | {theirs.seconds:.2f} | {theirs.ess:.0f} | {ratios[-1]:.1f}x"
        print(f"| {name} | {cells} |", flush=True)
    print(f"\nGeometric mean: {geometric_mean(ratios):.1f}x")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--work"]:
        work(sys.argv[4], sys.argv[2], sys.argv[3], [int(seed) for seed in sys.argv[5:]])
    else:
        main()
