"""Running the posterior checks, each on as many rows and draws as it needs."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from modelspec import ir
from modelspec.checks.posterior.idioms import with_idioms_read
from modelspec.checks.posterior.influence import influential_rows
from modelspec.checks.posterior.leave_out import DRAWS, LeftOut
from modelspec.checks.posterior.parameters import parameter_findings
from modelspec.checks.posterior.patterns import FEWEST_ROWS
from modelspec.checks.posterior.predictive import LEVEL_OF_EACH, judge
from modelspec.checks.posterior.residuals import residuals_of
from modelspec.checks.posterior.series import series_of, why_unchecked
from modelspec.checks.subsets import (
    MOST_CELLS,
    MOST_ROWS,
    has_custom,
    on_fewer_rows,
    sampled_rows,
    thinned,
    without_custom,
)
from modelspec.checks.unsolved import unsolved_near_posterior
from modelspec.functions.operations import Array
from modelspec.inference.posterior import Posterior
from modelspec.ir import Pooled
from modelspec.ir.facts.parameter_roles import ParameterRoles
from modelspec.messages import Finding
from modelspec.results.checked import Checked
from modelspec.simulate import CannotSimulate, simulate_outcomes
from modelspec.simulate.blocks import count_draws, widest
from modelspec.stats.random_streams import generator

RESIDUAL_ROWS = 10_000
RESIDUAL_CELLS, RESIDUAL_DRAWS = 60_000, (30, 200)
PARAMETER_DRAWS = 2000
FEWEST_DRAWS = 100


@np.errstate(all="ignore")
def check_posterior(posterior: Posterior) -> Checked:
    if not posterior.model.data:  # the draws are from the prior
        return Checked((), posterior.model, {})
    model, pooled, seed = with_idioms_read(posterior.model), posterior.pooled, posterior.seed
    wide, wide_draws = on_fewer_rows(model, pooled, RESIDUAL_ROWS, seed)
    narrow, narrow_draws = on_fewer_rows(wide, wide_draws, MOST_ROWS, seed)
    every_draw = narrow is model and _fits_in_memory(narrow, narrow_draws)
    replicates = _Replicates(narrow, thinned(narrow_draws, DRAWS), seed)
    kept = _Replicates(narrow, narrow_draws, seed) if every_draw else replicates
    if (draws := count_draws(pooled)) < FEWEST_DRAWS:
        message = f"The posterior was not checked: that takes {FEWEST_DRAWS} draws, not {draws}."
        return Checked((Finding("posterior-skipped", "note", message),), narrow, {"posterior_predictive": kept})
    outcomes = [outcome for outcome in wide.outcomes if outcome.observed]
    level = LEVEL_OF_EACH / max(1, sum(len([*series_of(wide, outcome)]) for outcome in outcomes))
    count = np.clip(RESIDUAL_CELLS // widest(wide, wide.variables), *RESIDUAL_DRAWS)
    evaluator = ir.Evaluator(wide, thinned(wide_draws, int(count)))
    roles, findings = ParameterRoles(model), list[Finding]()
    for outcome in outcomes:
        left_out = LeftOut(roles, narrow, outcome, narrow_draws)
        findings += _outcome_findings(outcome, evaluator, left_out, replicates, level, seed)
    observations = sum(model.data[outcome.columns[0]].values.size for outcome in outcomes)
    of_parameters = parameter_findings(roles, thinned(pooled, PARAMETER_DRAWS), observations)
    findings = _joined(findings, of_parameters, observations)
    findings += unsolved_near_posterior(posterior, narrow, narrow_draws)
    if rows := sampled_rows(model, narrow):
        message = (
            f"Calibration and influence were checked on {rows}, and residuals on {sampled_rows(model, wide) or 'all'}."
        )
        findings.append(Finding("posterior-subsample", "note", message))
    return Checked(tuple(findings), narrow, {"posterior_predictive": kept})


def _joined(of_outcomes: list[Finding], of_parameters: list[Finding], observations: int) -> list[Finding]:
    """A prior that holds a parameter back leaves an offset or a trend, and makes a lone value look like an outlier."""
    causes = ("posterior-prior-conflict", "posterior-at-bound")
    effects = ["posterior-offset", "posterior-trend", "posterior-calibration"]
    effects += ["posterior-outliers", "posterior-predictive"] if observations < FEWEST_ROWS else []
    if any(one.code in causes and one.severity == "warning" for one in of_parameters):
        of_outcomes = [one for one in of_outcomes if one.code not in effects]
    return [*of_outcomes, *of_parameters]


def _fits_in_memory(model: ir.Model, pooled: Pooled) -> bool:
    return count_draws(pooled) * sum(math.prod(model.shape(outcome.dims)) for outcome in model.outcomes) <= MOST_CELLS


class _Replicates(Mapping[str, Array]):
    """Simulated outcomes, made when first read. The checks need far fewer draws of them than `.idata` holds."""

    def __init__(self, model: ir.Model, pooled: Pooled, seed: int) -> None:
        self.model, self.pooled, self.seed = model, pooled, seed

    @cached_property
    def _values(self) -> Pooled:
        return _replicates(self.model, self.pooled, self.seed)

    def __getitem__(self, column: str) -> Array:
        return self._values[column]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


@np.errstate(all="ignore")
def _replicates(model: ir.Model, pooled: Pooled, seed: int) -> Pooled:
    """None are made where rows that can't be sampled make them too many."""
    if not _fits_in_memory(model, pooled):
        return {}
    try:
        found = simulate_outcomes(without_custom(model), pooled, generator(seed, "posterior_predictive"), chain=False)
    except CannotSimulate:
        return {}
    return {column: found[column] for one in model.outcomes if not has_custom(one) for column in one.columns}


def _outcome_findings(
    outcome: ir.Outcome, evaluator: ir.Evaluator, left_out: LeftOut, replicates: _Replicates, level: float, seed: int
) -> Iterator[Finding]:
    model, rng, told = evaluator.model, generator(seed, f"residuals of {outcome.name}"), []
    reason, residuals = why_unchecked(model, outcome), None
    pairs = [] if reason else zip(series_of(model, outcome), series_of(left_out.model, outcome), strict=True)
    for series, fewer in pairs:
        residuals = residuals_of(series, evaluator, rng) if series.cells.size else None
        if residuals is None:
            reason = "the draws give it no distribution in the rows that were observed"
            continue
        pit = left_out.pit(fewer, replicates[series.column], rng) if series.column in replicates else None
        pit = ndtr(residuals.scores[-1]) if pit is None else pit  # at one draw it is uniform too, under a sound model
        findings, rows = judge(residuals, left_out, pit, level)
        told += rows
        yield from findings
    if reason:
        message = f"`{outcome.name}` was not checked against the model's predictions, because {reason}."
        yield Finding("posterior-skipped", "note", message, outcome.span.line)
    yield from influential_rows(left_out, residuals, told)
