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
from modelspec.checks.sampler import can_be_trusted
from modelspec.evaluate.executors import run_all, stop_if_abandoned
from modelspec.evaluate.scoring.averages import Average, average
from modelspec.evaluate.scoring.integration import predictive_density
from modelspec.evaluate.scoring.joint_rows import marginal_line
from modelspec.evaluate.scoring.new_effects import unread_effects
from modelspec.evaluate.scoring.observations import Index, Observations
from modelspec.evaluate.scoring.stepping import by_steps, can_step
from modelspec.evaluate.scoring.terms import ScoredTerms
from modelspec.inference.methods import fit_posterior, method_for_refits
from modelspec.inference.posterior import Posterior
from modelspec.inference.settings import Settings
from modelspec.ir import Pooled
from modelspec.messages import Finding, ModelspecError
from modelspec.stats.random_streams import generator

KEPT = "rows that are kept"  # no name in a spec
FEWEST_WITHOUT_STEPS = 25  # draws that carry a density, whose log is then good to 0.2
MOST_IN_STEPS = 3  # observations of a fold, since each takes several more fits


@dataclass(frozen=True)
class Refit:
    """The predictive density of each observation that was left out, and whether the draws can be trusted."""

    density: Average
    sound: bool


def refit_without(
    posterior: Posterior, observations: Observations, folds: Sequence[Index], seed: int, executor: Executor | None
) -> list[Refit]:
    """One fit for each fold, which holds ascending positions among the observations."""
    chains, draws = posterior.chains_and_draws
    seeds = generator(seed, "refits").integers(2**32, size=len(folds)).tolist()
    settings = Settings(draws=draws, chains=chains, cores=1, progress=stop_if_abandoned)
    work = partial(_refit, observations, method_for_refits(posterior.method), settings)
    return run_all(work, zip(folds, seeds, strict=True), executor)


def unsound(verdicts: Sequence[bool]) -> list[Finding]:
    """A warning, unless the draws of every refit can be trusted."""
    count = verdicts.count(False)
    message = f"The sampler had trouble in {count} of {len(verdicts)} refits, so the score is less sure than it looks."
    return [Finding("score-refit-trouble", "warning", message)] if count else []


def _refit(observations: Observations, method: str, settings: Settings, job: tuple[Index, int]) -> Refit:
    fold, seed = job
    verdicts: list[bool] = []

    def fit(model: ir.Model) -> Pooled:
        try:
            posterior = fit_posterior(model, replace(settings, seed=seed + len(verdicts)), method)
        except ModelspecError as error:
            rows = observations.rows_named(fold)
            problems = [replace(one, message=f"With {rows} left out: {one.message}") for one in error.problems]
            raise type(error)(problems, error.source) from None
        verdicts.append(can_be_trusted(posterior))
        return posterior.pooled

    rest = _without(observations, fold)
    pooled = fit(rest)
    if any(map(observations.is_split, observations.outcomes)):
        return Refit(average(ScoredTerms(observations, fold, left_out_together=True)(pooled)), all(verdicts))
    rng = generator(seed, "new effects")
    density = predictive_density(observations, pooled, fold, partial(unread_effects, rest, pooled), rng)
    far = np.flatnonzero(density.effective_draws < FEWEST_WITHOUT_STEPS)
    if len(far) <= MOST_IN_STEPS and can_step(observations):
        for at in far:
            others = np.delete(fold, at)
            stepped = by_steps(observations, fold[at], pooled, lambda moved, gone=others: fit(_without(moved, gone)))  # type: ignore[misc]
            if stepped is not None:
                density[np.array([at])] = stepped
    return Refit(density, all(verdicts))


def _without(observations: Observations, fold: Index) -> ir.Model:
    model, dims = observations.model, observations.dims
    if not len(fold):
        return model
    data, variables, factors = dict(model.data), dict(model.variables), list(model.factors)
    for outcome, scored in zip(observations.outcomes, observations.masks, strict=True):
        kept = np.ones(scored.shape)
        kept.flat[observations.cells[fold]] = 0
        kept[~scored] = 1  # an imputed value keeps its density
        where: ir.Expr = ir.const(0.0)
        if observations.is_split(outcome):
            factors.append(marginal_line(model, outcome, kept != 0))
        else:
            name = f"{outcome.name}: {KEPT}"
            data[name], where = ir.Values(name, kept, dims), ir.Data(name, rank=len(dims))
        cases = [replace(case, where=where if case.where is None else case.where * where) for case in outcome.cases]
        variables[outcome.name] = replace(outcome, cases=tuple(cases))
    return replace(model, data=data, variables=variables, factors=tuple(factors))
