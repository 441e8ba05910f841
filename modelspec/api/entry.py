"""The entry points."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from modelspec.api import options
from modelspec.api.fitted import Fit
from modelspec.api.model import Model, SpecLike, parsed, table_for
from modelspec.api.report import Report
from modelspec.display.progress import Reporter, reporting
from modelspec.display.subject import Subject
from modelspec.formulas.recognition import HEADING
from modelspec.inference.methods import check_draws, check_method, fit_posterior
from modelspec.inference.settings import Settings
from modelspec.messages import Finding

if TYPE_CHECKING:
    import xarray as xr

    from modelspec.api.revisions import Revisions
    from modelspec.results.checked import Checked

MOST_CHAINS = 1000


def check(
    spec: SpecLike,
    data: object = None,
    *,
    draws: int = 1000,
    seed: int | None = None,
    weights: str | None = None,
    dropna: bool = False,
    sheet: str | int | None = None,
    family: str | None = None,
    link: str | None = None,
    priors: Mapping[str, str] | None = None,
) -> Report:
    """Simulate from the prior, and say what is wrong with what comes out.

    Args:
        spec: The model's text or a regression formula, the path of a `.model` file, or a `Model`.
        data: A pandas, Polars or Arrow table, a mapping of columns, or the path of a file. It needs no outcome.
        draws: How many data sets to simulate.
        seed: The same seed gives the same result. By default it is random.
        weights: A column of frequencies: a row stands for that many identical rows.
        dropna: Leave out the rows with a missing predictor, which are otherwise an error.
        sheet: The name or number of a workbook's sheet.
        family: For a formula, as in `formula`.
        link: Likewise.
        priors: Likewise.

    Example:
        >>> report = ms.check("height ~ Normal(m, 8); m ~ Normal(170, 15); expect height < 272", seed=1)
        >>> report.ok
        True
    """
    read = Model(spec, data, weights=weights, dropna=dropna, sheet=sheet, family=family, link=link, priors=priors)
    read = read._with_outcomes()
    model = read.ir
    check_draws(model, options.whole("draws", draws))
    from modelspec.checks.prior import check_prior

    subject = Subject(model, options.seed_or_random(seed))
    checked = check_prior(model, int(draws), subject.seed)
    revise = partial(_revised_prior, read, int(draws), subject.seed)
    return Report([*checked.findings, *model.notes], partial(_prior_tree, checked), subject, int(draws), revise)


def _revised_prior(model: Model, draws: int, seed: int, findings: Sequence[Finding], data: object) -> "Revisions":
    from modelspec.api.revisions import Revisions, prior_checking

    return Revisions(model.ir, findings, prior_checking(model.ir, table_for(model, data, None), draws, seed))


def _prior_tree(checked: "Checked") -> "xr.DataTree":
    from modelspec.results.data_tree import prior_tree

    return prior_tree(checked)


def fit(
    spec: SpecLike,
    data: object = None,
    *,
    method: str = "auto",
    draws: int = 1000,
    chains: int = 4,
    cores: int | None = None,
    seed: int | None = None,
    checks: bool = True,
    weights: str | None = None,
    dropna: bool = False,
    sheet: str | int | None = None,
    progress: bool | Reporter | None = None,
    optimize: bool = True,
    tune: int | None = None,
    target_accept: float | None = None,
    family: str | None = None,
    link: str | None = None,
    priors: Mapping[str, str] | None = None,
) -> Fit:
    """Check the prior, find the posterior, and check that.

    Failed checks are written to standard error as they are found, and so is the spec that a formula became.
    With no data at all, the posterior is the prior.

    Args:
        spec: The model's text or a regression formula, the path of a `.model` file, or a `Model`.
        data: A pandas, Polars or Arrow table, a mapping of columns, or the path of a file.
        method: `"nuts"`, `"quap"` or `"exact"`. `"auto"` is exact where there is a closed form, and otherwise NUTS.
        draws: The draws in each chain.
        chains: The number of chains.
        cores: The threads that run them; by default one for each core. The draws don't depend on it.
        seed: The same seed gives the same result. By default it is random.
        checks: With `False`, only sample. `Fit.check` still works.
        weights: A column of frequencies: a row stands for that many identical rows.
        dropna: Leave out the rows with a missing predictor, which are otherwise an error.
        sheet: The name or number of a workbook's sheet.
        progress: `None` shows a bar on long runs and `True` always. `False` writes nothing.
        optimize: With `False`, sample the model as written with `pymc.sample`, which compiles it first.
        tune: The tuning draws of NUTS. By default they are chosen for the model.
        target_accept: The share of steps that NUTS aims to accept; likewise.
        family: For a formula, as in `formula`.
        link: Likewise.
        priors: Likewise.

    Example:
        >>> fit = ms.fit("heads ~ Binomial(10, p); p ~ Beta(1, 1)", {"heads": 7})
        >>> fit.method
        'exact'
        >>> round(fit.estimate("p").mean, 3)
        0.667
    """
    check_method(method)
    settings = Settings(
        draws=options.whole("draws", draws),
        tune=None if tune is None else options.whole("tune", tune),
        chains=options.whole("chains", chains, most=MOST_CHAINS),
        cores=None if cores is None else options.whole("cores", cores),
        seed=options.seed_or_random(seed),
        target_accept=None if target_accept is None else options.share("target_accept", target_accept),
    )
    model = Model(spec, data, weights=weights, dropna=dropna, sheet=sheet, family=family, link=link, priors=priors)
    analysed = model.fittable()
    check_draws(analysed, settings.chains * (settings.draws + (settings.tune or 0)))
    with reporting(progress) as reporter:
        if model.text.startswith(HEADING) and isinstance(spec, str) and not spec.startswith(HEADING):
            for line in model.text.splitlines():
                reporter.announce(line)
        settings = replace(settings, progress=reporter.progress, announce=reporter.announce)
        if checks:
            return Fit.checked(model, analysed, settings, reporter, method, optimize)
        return Fit(model, fit_posterior(analysed, settings, method, optimize))


def suggest(
    spec: SpecLike,
    data: object = None,
    *,
    seed: int = 0,
    weights: str | None = None,
    dropna: bool = False,
    sheet: str | int | None = None,
) -> str:
    """The spec's text with each `?` filled in, so that the prior meets the `expect` lines.

    Args:
        spec: The model's text, the path of a `.model` file, or a `Model`.
        data: A pandas, Polars or Arrow table, a mapping of columns, or the path of a file. Its outcomes go unread.
        seed: For the simulations. The same input gives the same text.
        weights: A column of frequencies: a row stands for that many identical rows.
        dropna: Leave out the rows with a missing predictor, which are otherwise an error.
        sheet: The name or number of a workbook's sheet.

    Example:
        >>> text = ms.suggest("y ~ Normal(m, 8); m ~ Normal(?, ?); expect 120 < y < 220")
        >>> "?" in text
        False
    """
    from modelspec.elicit import suggest

    return suggest(parsed(spec), table_for(spec, data, sheet), options.seed_or_random(seed), weights, dropna)
