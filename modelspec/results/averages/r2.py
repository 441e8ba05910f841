"""Bayesian R², of Gelman, Goodrich, Gabry and Vehtari (2019), with the residual variance that the model gives."""

from dataclasses import replace
from functools import partial

import numpy as np

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.inference.posterior import Posterior
from modelspec.messages import Problem, SpecError, counted
from modelspec.predict import model_on_rows
from modelspec.predict.integration import Quadrature
from modelspec.results.averages.averaging import require_values
from modelspec.results.averages.means import weighted_rows
from modelspec.results.averages.quantities import Quantities, expected_outcomes
from modelspec.results.questions.estimates import Estimated, from_draws
from modelspec.results.questions.gaps import coverage
from modelspec.simulate.forward import Forward
from modelspec.simulate.moments import outcome_variance

ADVICE = "Compare fits with `loo`."


def r2(posterior: Posterior) -> Estimated:
    """For each outcome that has rows, given the data's values of the others. A category counts as a 0-or-1 outcome."""
    model = posterior.model
    columns = [column for outcome in model.outcomes if outcome.observed for column in outcome.columns]
    columns = [column for column in columns if model.row_axis(model.dims_of(column))]
    if not columns:
        raise SpecError(Problem("cannot-average", "R² needs an outcome with several rows, and the model has none."))
    quantities = expected_outcomes(model, columns, ADVICE)
    draws = np.hstack([_of_outcome(posterior, replace(quantities, names=(column,))) for column in quantities.names])
    named = " and ".join(quantities.names)
    require_values(draws, f"variance of {named}")
    found = from_draws(posterior, f"R² of {named}", draws, *quantities.labels())
    return replace(found, notes=["The share of the outcome's variance over the fitted rows that its mean explains."])


def _of_outcome(posterior: Posterior, quantities: Quantities) -> Array:
    """(draws, elements)."""
    model, (name,) = posterior.model, quantities.names
    rebound, axis = model_on_rows(model, [name]), quantities.axis(model)
    values = np.moveaxis(model.data[name].values, model.dims_of(name).index(str(axis)), 0)
    counts = ~np.isnan(values).reshape(len(values), -1).all(axis=1)
    if covered := coverage(model, name):
        counts &= np.broadcast_to(ir.known_value(model, covered) != 0, len(values))
    size = int(counts.sum())
    if size < 2:
        raise SpecError(Problem("cannot-average", f"R² needs several rows, and `{name}` has {counted(size, 'value')}."))
    rows = weighted_rows(rebound, axis, (~counts).astype(np.intp), counts / size)  # a second cell takes the other rows
    centre = 0.0 if quantities.categorical & {name} else float(np.nanmean(values))  # so that squares keep their digits
    sums = rows.sums(rows.predictive(posterior), partial(_moments, quantities, centre), [], Quadrature(1))
    mean, square, residual = np.split(sums[:, 0], 3, axis=-1)
    with np.errstate(all="ignore"):
        explained = np.maximum(square - mean**2, 0) * size / (size - 1)
        return explained / (explained + residual)


def _moments(quantities: Quantities, centre: float, forward: Forward) -> Array:
    """Each row's mean less `centre`, the square of that, and its variance, end to end along the last axis."""
    means = quantities.values(forward)
    is_categorical = quantities.names[0] in quantities.categorical
    variances = means * (1 - means) if is_categorical else quantities.values(forward, outcome_variance)
    return np.concatenate(np.broadcast_arrays(means - centre, (means - centre) ** 2, variances), axis=-1)
