"""Fitting again with some observations left out.

Their terms are dropped from the likelihood and nothing else changes, so the parameters, labels and learnt constants
are those of the whole fit. A group that loses all its rows is left with what its hierarchy says of it.
"""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from modelspec import ir
from modelspec.engine.settings import Settings
from modelspec.library.operations import Array
from modelspec.messages import Finding, ModelspecError, rows_named
from modelspec.workflow.checks.sampler import can_be_trusted
from modelspec.workflow.executors import run_all, stop_if_abandoned
from modelspec.workflow.fitting import fit_posterior
from modelspec.workflow.posterior import Posterior, generator
from modelspec.workflow.scoring.observations import Index, Observations
from modelspec.workflow.scoring.terms import log_predictive

KEPT = "rows that are kept"  # no name in a spec


@dataclass(frozen=True)
class Refit:
    """The log predictive density of each observation that was left out, and whether the draws can be trusted."""

    elpd_i: Array
    sound: bool


def refit_without(
    posterior: Posterior, observations: Observations, folds: Sequence[Index], seed: int, executor: Executor | None
) -> list[Refit]:
    """One fit for each fold, which holds ascending positions among the observations."""
    chains, draws = posterior.chains_and_draws
    seeds = generator(seed, "refits").integers(2**32, size=len(folds)).tolist()
    settings = Settings(draws=draws, chains=chains, cores=1, progress=stop_if_abandoned)
    work = partial(_refit, observations, "quap" if posterior.method == "quap" else "auto", settings)
    return run_all(work, zip(folds, seeds, strict=True), executor)


def unsound(refits: Sequence[Refit]) -> list[Finding]:
    count = sum(not refit.sound for refit in refits)
    message = f"The sampler had trouble in {count} of {len(refits)} refits, so the score is less sure than it looks."
    return [Finding("score-refit-trouble", "warning", message)] if count else []


def _refit(observations: Observations, method: str, settings: Settings, job: tuple[Index, int]) -> Refit:
    fold, seed = job
    try:
        posterior = fit_posterior(_without(observations, fold), replace(settings, seed=seed), method)
    except ModelspecError as error:
        rows = rows_named(np.unique(observations.row_numbers[fold]).tolist())
        problems = [replace(one, message=f"With {rows} left out: {one.message}") for one in error.problems]
        raise type(error)(problems, error.source) from None
    sound = can_be_trusted(posterior)
    return Refit(log_predictive(observations, posterior.pooled, fold), sound)


def _without(observations: Observations, fold: Index) -> ir.Model:
    model, dims = observations.model, observations.dims
    data, variables = dict(model.data), dict(model.variables)
    for outcome, scored in zip(observations.outcomes, observations.masks, strict=True):
        kept = np.ones(scored.shape)
        kept.flat[observations.cells[fold]] = 0
        kept[~scored] = 1  # an imputed value keeps its density
        name = f"{outcome.name}: {KEPT}"
        data[name], where = ir.Values(name, kept, dims), ir.Data(name, rank=len(dims))
        cases = [replace(case, where=where if case.where is None else case.where * where) for case in outcome.cases]
        variables[outcome.name] = replace(outcome, cases=tuple(cases))
    return replace(model, data=data, variables=variables)
