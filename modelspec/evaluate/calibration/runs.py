"""One run: data from one draw of the prior, a fit to them, and the rank of that draw in the fit."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from modelspec import ir
from modelspec.checks.sampler import can_be_trusted
from modelspec.evaluate.executors import stop_if_abandoned
from modelspec.frontend.data.validation import check_data
from modelspec.functions.operations import Array
from modelspec.inference.labelled_draws import shown_values
from modelspec.inference.methods import fit_posterior
from modelspec.inference.settings import Settings
from modelspec.ir import Pooled
from modelspec.ir.editing import with_simulated_data
from modelspec.messages import ModelspecError
from modelspec.simulate import simulate_outcomes
from modelspec.simulate.causal_order import with_simulated_causes
from modelspec.simulate.outcomes import impossible_values
from modelspec.simulate.recording import as_recorded
from modelspec.stats.random_streams import generator

DRAWS_RANKED = 99  # spread through the chains, so that they are close to independent


@dataclass(frozen=True)
class Design:
    """Data come from `source`, and `fitted` is fitted to them. Both have the parameters `names`."""

    source: ir.Model
    fitted: ir.Model
    names: tuple[str, ...]
    method: str
    settings: Settings


@dataclass(frozen=True)
class CalibrationRun:
    """Each true value's rank, as a share between 0 and 1; or the `failure` that left no fit."""

    ranks: Mapping[str, Array] | None = None
    sound: bool = False
    failure: str = ""


def run(design: Design, job: tuple[Pooled, int]) -> CalibrationRun:
    """The job is one draw of the source's prior, and a seed."""
    (prior, seed), source = job, with_simulated_causes(design.source)
    rng = generator(seed, "calibration")
    outcomes = simulate_outcomes(source, prior, rng, draws=1)
    for outcome in source.outcomes:
        if impossible_values(outcome, ir.Evaluator(source, prior | outcomes)).any():
            return CalibrationRun(failure=f"`{outcome.name}` had impossible arguments.")
    simulated = {name: value[0] for name, value in outcomes.items()}
    model = with_simulated_data(design.fitted, simulated | as_recorded(source, simulated))
    settings = replace(design.settings, seed=seed, progress=stop_if_abandoned)
    try:
        check_data(model)
        posterior = fit_posterior(model, settings, design.method)
    except ModelspecError as error:
        return CalibrationRun(failure=error.problems[0].message)
    total = settings.chains * settings.draws
    kept = np.linspace(0, total - 1, min(DRAWS_RANKED, total)).astype(np.intp)
    draws = shown_values(model, {name: value[kept] for name, value in posterior.pooled.items()})
    truth = shown_values(source, prior)
    ranks = {name: _rank(draws[name], truth[name], rng) for name in design.names}
    return CalibrationRun(ranks, can_be_trusted(posterior))


def _rank(draws: Array, truth: Array, rng: np.random.Generator) -> Array:
    """Spread at random over its step and over ties, so that it is exactly uniform for a fit that is right."""
    below, ties = (draws < truth).sum(axis=0), (draws == truth).sum(axis=0)
    return np.asarray((below + (ties + 1) * rng.random(np.shape(below))) / (len(draws) + 1))
