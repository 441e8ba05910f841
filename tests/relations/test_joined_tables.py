"""A question on two tables joined agrees with the questions on each, and the fitted rows with themselves."""

import numpy as np
import pandas as pd
import pytest

import modelspec as ms
from modelspec.api.estimate import Estimate
from modelspec.inference.methods import EXACT
from modelspec.inference.posterior import Posterior
from modelspec.results.questions import estimate, probability
from modelspec.simulate import draw_prior
from modelspec.stats.random_streams import generator
from modelspec.tables import as_table
from tests.gallery import GALLERY, READING_EARLIER_ROWS, SPECS, data_for

SPEC = """y ~ Poisson(mu); log(mu) = a[g] + b * (x - mean(x)); a[g] ~ Normal(0, 1); b ~ Normal(0, 1)
    total = sum(mu * x); count = length(x); left = y - mu"""
ROW_BY_ROW = ["mu", "mu * t", "left", "observed(y) / mu", "mu / max(x)", 'ifelse(g == "oak", mu, t)', "mu > t"]
TOTALS = ["sum(mu * t)", "sum(x)", "length(x)", "total", "count", "sum(left)", "sum(mu > 1)", "log(prod(x))"]


def prior_as_posterior(spec, data, **options):
    """These relations hold for any draws, so there is no need for a fit."""
    model = ms.Model(spec, data, **options).fittable()
    pooled = draw_prior(model, 200, generator(1, "test"))
    values = {one.name: pooled[one.name].reshape(2, 100, *model.shape(one.dims)) for one in model.parameters}
    return Posterior(model, EXACT, values, seed=1)


def rows(count, seed):
    rng = np.random.default_rng(seed)
    columns = {"g": np.resize(["oak", "ash"], count), "x": rng.uniform(1, 2, count), "y": rng.poisson(2, count)}
    return pd.DataFrame(columns | {"t": rng.uniform(0, 2, count), "w": rng.integers(1, 4, count)})


def mean_of(posterior, text, frame):
    return np.atleast_1d(Estimate(estimate(posterior, text, None if frame is None else as_table(frame))).mean)


@pytest.fixture(scope="module", params=[None, "w"])
def posterior(request):
    return prior_as_posterior(SPEC, rows(12, 0), weights=request.param)


@pytest.mark.parametrize("text", ROW_BY_ROW + TOTALS)
def test_joined_tables(posterior, text):
    first, second = rows(1, 1), rows(6, 2)
    each = np.concatenate([mean_of(posterior, text, frame) for frame in (first, second)])
    joined = mean_of(posterior, text, pd.concat([first, second]))
    assert joined == pytest.approx(each.sum() if text in TOTALS else each)


@pytest.mark.parametrize("text", [text for text in TOTALS if " t" not in text] + ["mean(mu * x) / mean(x)"])
def test_the_fitted_rows_passed_again_or_shuffled(posterior, text):
    shuffled = rows(12, 0).sample(frac=1, random_state=np.random.default_rng(3))
    assert mean_of(posterior, text, shuffled) == pytest.approx(mean_of(posterior, text, None))


def test_new_observations_in_joined_tables(posterior):
    first, second = rows(2, 1), rows(3, 2)
    each = [probability(posterior, "y > observed(y)", as_table(frame)) for frame in (first, second)]
    joined = probability(posterior, "y > observed(y)", as_table(pd.concat([first, second])))
    largest_error = np.sqrt(2 * 0.25 / (200 * 25))  # the parameters are the same, and each has 25 new observations
    assert joined.value.tolist() == pytest.approx([*each[0].value, *each[1].value], abs=5 * largest_error)


@pytest.mark.parametrize(
    "name",
    sorted(
        GALLERY.keys() - {"gaussian_process", "map_of_areas", "measurement_error", "mediation", *READING_EARLIER_ROWS}
    ),
)
def test_joined_tables_in_the_gallery(name):
    data = data_for(name).assign(extra=lambda frame: np.arange(len(frame)))
    posterior = prior_as_posterior(SPECS[name], data)
    model = posterior.model
    per_row = [one.name for one in model.definitions if len(one.dims) == 1 and model.row_axis(one.dims)]
    terms = [f"atan(`{term}`)" for term in per_row] + [f"observed(`{model.outcomes[0].name}`) == 0"] * (
        name != "categorical"
    )
    for term in [*terms, "extra"]:
        text = f"sum(({term}) * extra) + length(extra)"
        halves = [mean_of(posterior, text, half) for half in (data.iloc[:3], data.iloc[3:])]
        assert mean_of(posterior, text, data) == pytest.approx(sum(halves))
