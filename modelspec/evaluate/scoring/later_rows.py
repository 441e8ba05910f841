"""The density of rows that come after the fitted ones."""

import numpy as np

from modelspec import ir
from modelspec.evaluate.scoring.averages import average
from modelspec.evaluate.scoring.observations import Choice, Observations, observations_of
from modelspec.evaluate.scoring.terms import ScoredTerms
from modelspec.functions.operations import Array
from modelspec.predict import NewTable, SomeDraws
from modelspec.predict.later_times import Forecast, later_rows
from modelspec.tables import Table

ENOUGH_DRAWS = 400  # that carry a density, whose log is then good to 0.05
MOST_PATHS = 16  # from each draw


def later_terms(draws: SomeDraws, table: Table, choice: Choice) -> tuple[Observations, Array]:
    """The table's observations, numbered on from the fitted rows, and their log densities as (draws, observations).

    A lag reads the table's outcomes where it has them. What it lacks, and any latent series, is simulated on from
    each draw. The density is averaged over more such paths while only a few come near an observation.
    """
    assert draws.model.clock is not None
    columns = observations_of(draws.model, choice).columns
    later = later_rows(NewTable(draws.model, table), columns, scored=True)
    model, first = later.as_given, len(draws.model.clock.steps)
    outcomes = observations_of(model, columns).outcomes
    assert model.clock is not None
    observations = Observations(model, outcomes, only_rows=model.axes[model.clock.rows].labels[first:])
    if not len(observations):
        return observations, np.empty((0, 0))
    terms_of, forecast = ScoredTerms(observations, np.arange(len(observations))), Forecast(draws, later, None)
    if has_same_unknowns(draws.model, model):
        return observations, terms_of(terms_of.cut(draws.pooled))
    total, paths = np.array(-np.inf), 0
    while True:
        paths += 1
        total = np.logaddexp(total, np.fmax(terms_of(terms_of.cut(forecast.parameters(paths))), -np.inf))
        if paths == MOST_PATHS or average(total).effective_draws.min() >= min(ENOUGH_DRAWS, len(total) / 2):
            return observations, total - np.log(paths)


def has_same_unknowns(earlier: ir.Model, later: ir.Model) -> bool:
    """Whether draws for a model also serve it on more rows."""
    ours, theirs = ({own.name: model.shape(own.dims) for own in model.parameters} for model in (earlier, later))
    return ours == theirs
