"""How much of each posterior mean is owed to the prior: mean = weight x prior mean + (1 - weight) x data estimate."""

import numpy as np
import pandas as pd

from modelspec import ir
from modelspec.distributions.conjugacy import Kernel
from modelspec.functions.operations import Array
from modelspec.inference.conjugate.conjugacy import Update, conjugate_updates
from modelspec.inference.labelled_draws import element_names, unwrapped
from modelspec.inference.posterior import Posterior
from modelspec.ir.facts.parameter_roles import has_flat_prior
from modelspec.results.questions.before_data import prior_for
from modelspec.simulate import CannotSimulate

COLUMNS = ["prior_mean", "data_estimate", "posterior_mean", "weight"]
HEAVY_TAIL = 0.05  # a prior has no variance to speak of if one draw in thousands makes up this share of it
UNINFORMED = 0.9  # above this weight, an estimate from the data alone would be mostly Monte Carlo noise


def shrinkage(posterior: Posterior) -> pd.DataFrame:
    """A row for each element of each parameter. `method` says how its figures were found.

    They are "exact" for a conjugate model. Otherwise the weight is the "variance ratio", posterior over prior, which
    is exact only where both are normal. A prior with no variance has a weight of 0, and what can't be told is NaN.
    """
    model = posterior.model
    names = [one.name for one in model.users_parameters]
    if updates := conjugate_updates(model):
        evaluator = ir.Evaluator(model, {name: _conjugate(update) for name, update in updates.items()})
        figures = [evaluator.variable(name).reshape(len(COLUMNS), -1) for name in names]
    else:
        figures = [_from_variances(posterior, name) for name in names]
    table = pd.DataFrame(np.hstack(figures).T, [row for name in names for row in element_names(model, name)], COLUMNS)
    return table.assign(method="exact" if updates else "variance ratio")


def _conjugate(update: Update) -> Array:
    """The weight is the prior's share of the trials, of the exposure, or of the precision."""
    prior, counts_both = update.prior, update.prior.kernel is Kernel.BETA
    before, added = prior.second + counts_both * prior.first, update.second + counts_both * update.first
    with np.errstate(divide="ignore", invalid="ignore"):
        prior_mean = np.where(prior.is_proper, prior.origin + prior.first / before, np.nan)
        data_estimate = update.origin + update.first / added
        return np.stack([prior_mean, data_estimate, update.posterior.distribution.mean, before / (before + added)])


def _from_variances(posterior: Posterior, name: str) -> Array:
    mean, variance, _ = _moments(posterior, name)
    try:
        prior_mean, prior_variance, heavy = _moments(prior_for(posterior, name), name)
    except CannotSimulate:
        unknown, variable = np.full_like(mean, np.nan), posterior.model.variables[name]
        flat = isinstance(variable, ir.Parameter) and has_flat_prior(posterior.model, variable)
        return np.stack([unknown, mean, mean, np.zeros_like(mean)] if flat else [unknown, unknown, mean, unknown])
    with np.errstate(all="ignore"):
        fixed = prior_variance <= (1e-14 * prior_mean) ** 2
        weight = np.select([fixed, heavy], [np.nan, 0], np.minimum(variance / prior_variance, 1))
        estimate = np.where(heavy, mean, (mean - weight * prior_mean) / (1 - weight))
    prior_mean = np.where(heavy & ~fixed, np.nan, prior_mean)
    return np.stack([prior_mean, np.where(weight <= UNINFORMED, estimate, np.nan), mean, weight])


def _moments(posterior: Posterior, name: str) -> tuple[Array, Array, np.ndarray]:
    """Each element's mean and variance, and whether its tails are too heavy for them to mean anything."""
    is_angle = name in ir.circles_of(posterior.model)
    if posterior.analytic and not is_angle and (distribution := posterior.analytic.marginals.get(name)):
        return (
            np.ravel(distribution.mean),
            np.ravel(distribution.sd) ** 2,
            np.zeros(np.size(distribution.mean), dtype=bool),
        )
    draws = unwrapped(posterior.model, name, ir.Evaluator(posterior.model, posterior.pooled).variable(name))
    draws = draws.reshape(len(draws), -1)
    with np.errstate(all="ignore"):
        squares = (draws - draws.mean(axis=0)) ** 2
        return draws.mean(axis=0), squares.mean(axis=0), ~(squares.max(axis=0) <= HEAVY_TAIL * squares.sum(axis=0))
