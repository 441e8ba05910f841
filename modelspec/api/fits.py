"""The entry points that read or make whole fits."""

import os
from concurrent.futures import Executor

from modelspec.api import options
from modelspec.api.fitted import Fit
from modelspec.api.model import Model, SpecLike
from modelspec.api.report import Report
from modelspec.display.progress import Reporter, reporting
from modelspec.display.subject import Subject
from modelspec.inference.methods import check_draws, check_method
from modelspec.inference.settings import Settings

MOST_RUNS = 100_000


def load(path: str | os.PathLike[str]) -> Fit:
    """The fit that `Fit.save` wrote, in this release or an earlier one. No code from the file is run.

    Args:
        path: The file.

    Example:
        >>> fit = ms.fit("heads ~ Binomial(10, p); p ~ Beta(1, 1)", {"heads": 7})
        >>> fit.save("coin.nc")
        >>> ms.load("coin.nc").method
        'exact'
    """
    from modelspec.results import storage

    return Fit.restored(storage.load(path))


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
    """Simulation-based calibration: fit the model to data from its own prior, and see if it finds the truth.

    Args:
        spec: The model's text, the path of a `.model` file, or a `Model`.
        data: A pandas, Polars or Arrow table, a mapping of columns, or the path of a file. It gives the predictors.
        runs: How many data sets to simulate and fit.
        executor: A `concurrent.futures` executor for the refits. By default, a thread for each core.
        seed: The same seed gives the same result. By default it is random.
        simulate_from: Another spec to draw the data from, to see what a wrong model does.
        method: How each data set is fitted, as in `fit`.
        draws: The draws in each of a fit's two chains.
        weights: A column of frequencies: a row stands for that many identical rows.
        dropna: Leave out the rows with a missing predictor, which are otherwise an error.
        progress: `None` shows a bar on long runs and `True` always. `False` writes nothing.

    Example:
        >>> spec = "calls ~ Poisson(hours * rate); rate ~ Gamma(2, 1)"
        >>> report = ms.calibrate(spec, {"hours": [1, 2, 4]}, runs=20, seed=1)
        >>> report.idata["ranks"]["rate"].size
        20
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
        found = calibrate(source.ir_in_full, model.ir, runs, method, settings, executor, reporter.progress)
    return Report(found.findings, found.tree, Subject(model.ir, seed, ranks=found.by_element))
