"""The entry points."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from modelspec.api import options
from modelspec.api.fitted import Fit
from modelspec.api.model import Model, SpecLike, parsed, table_for
from modelspec.api.report import Report
from modelspec.display.progress import Reporter, reporting
from modelspec.display.subject import Subject
from modelspec.frontend import add_spare_columns
from modelspec.inference.methods import check_draws, check_method, fit_posterior
from modelspec.inference.settings import Settings

if TYPE_CHECKING:
    import xarray as xr

    from modelspec.checks.results import Checked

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
) -> Report:
    """The prior predictive check. The data need no outcome column."""
    model = Model(spec, data, weights=weights, dropna=dropna, sheet=sheet).ir
    check_draws(model, options.whole("draws", draws))
    from modelspec.checks.prior import check_prior

    subject = Subject(model, options.seed_or_random(seed))
    checked = check_prior(model, int(draws), subject.seed)
    return Report([*checked.findings, *model.notes], partial(_prior_tree, checked), subject)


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
) -> Fit:
    """Check the prior, find the posterior, and check that.

    With no data at all, the posterior is the prior.
    Failed checks are written to standard error as they are found, unless `progress` is False.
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
    model = Model(spec, data, weights=weights, dropna=dropna, sheet=sheet)
    analysed, prior = model.fittable(), None
    check_draws(analysed, settings.chains * (settings.draws + (settings.tune or 0)))
    with reporting(progress) as reporter:
        if checks:
            from modelspec.checks.prior import check_prior

            analysed = add_spare_columns(analysed, model.table)
            prior = check_prior(analysed, seed=settings.seed)
            reporter.failures(prior.findings)
        settings = replace(settings, progress=reporter.progress, announce=reporter.announce)
        result = Fit(model, fit_posterior(analysed, settings, method, optimize), prior)
        if checks:
            reporter.failures(result.check().findings)
    return result


def suggest(
    spec: SpecLike,
    data: object = None,
    *,
    seed: int = 0,
    weights: str | None = None,
    dropna: bool = False,
    sheet: str | int | None = None,
) -> str:
    """The spec's text with each `?` filled in, so that the prior meets the `expect` lines."""
    from modelspec.elicit import suggest

    return suggest(parsed(spec), table_for(spec, data, sheet), options.seed_or_random(seed), weights, dropna)
