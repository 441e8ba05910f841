"""The entry points that read, rank or make whole fits."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import TYPE_CHECKING

from modelspec.api import options
from modelspec.api.fitted import Fit
from modelspec.api.model import Model, SpecLike
from modelspec.api.report import Report
from modelspec.display.progress import Reporter, reporting
from modelspec.display.subject import Subject
from modelspec.inference.methods import check_draws, check_method
from modelspec.inference.settings import Settings
from modelspec.messages import Problem, SpecError

if TYPE_CHECKING:
    import pandas as pd

MOST_RUNS = 100_000


def load(path: str | os.PathLike[str]) -> Fit:
    """The fit that `Fit.save` wrote."""
    from modelspec.results import storage

    return Fit.restored(storage.load(path))


def compare(
    fits: Mapping[str, Fit],
    *,
    outcome: str | Sequence[str] | None = None,
    k: int | None = None,
    by: object = None,
    seed: int = 0,
    executor: Executor | None = None,
) -> "pd.DataFrame":
    """The fits from best to worst by PSIS-LOO, with differences and stacking weights; with `k` or `by`, by k-fold."""
    if not isinstance(fits, Mapping) or len(fits) < 2 or not all(isinstance(fit, Fit) for fit in fits.values()):
        fix = 'Write `ms.compare({"simple": fit1, "full": fit2})`.'
        raise SpecError(Problem("bad-option", "A comparison needs two or more fits, each with a name.", fix=fix))
    from modelspec.evaluate.scoring.comparison import compare_by_folds, compare_by_loo

    posteriors = {name: fit.posterior for name, fit in fits.items()}
    if k is None and by is None:
        return compare_by_loo(posteriors, outcome, executor)
    tables, k = {name: fit.model.table for name, fit in fits.items()}, options.whole("k", 10 if k is None else k, 2)
    return compare_by_folds(posteriors, outcome, executor, tables, k, by, options.seed_or_random(seed))


def calibrate(
    spec: SpecLike,
    data: object = None,
    *,
    runs: int = 200,
    executor: Executor | None = None,
    seed: int | None = None,
    simulate_from: SpecLike | None = None,
    method: str = "auto",
    draws: int = 1000,
    weights: str | None = None,
    dropna: bool = False,
    progress: bool | Reporter | None = None,
) -> Report:
    """Simulation-based calibration: fit the model to `runs` data sets from its own prior, or from `simulate_from`.

    `data` gives the predictors. Each fit has two chains of `draws`.
    """
    check_method(method)
    runs, seed = options.whole("runs", runs, most=MOST_RUNS), options.seed_or_random(seed)
    settings = Settings(draws=options.whole("draws", draws), chains=2, cores=1, seed=seed)
    model = Model(spec, data, weights=weights, dropna=dropna)
    source = model
    if simulate_from is not None:
        source = Model(simulate_from, model.table, weights=model.weights, dropna=model.dropna)
    check_draws(model.ir, settings.chains * settings.draws)
    from modelspec.evaluate.calibration import calibrate

    with reporting(progress) as reporter:
        found = calibrate(source.ir, model.ir, runs, method, settings, executor, reporter.progress)
    return Report(found.findings, found.tree, Subject(model.ir, seed, ranks=found.by_element))
