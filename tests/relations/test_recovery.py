"""A refit of simulated data recovers what made them.

The values are drawn from the prior, so each lies in its posterior as one more draw would.
"""

import numpy as np
import pytest
from hypothesis import assume, given

import modelspec as ms
from tests.gallery import GALLERY, SPECS
from tests.test_properties import seeded, valid_models

MOST_SDS = 6  # for some hundreds of values, with posteriors that are not quite normal

_rng, ROWS = np.random.default_rng(0), 150
PREDICTORS = {
    "x": _rng.uniform(-1, 1, ROWS),
    "g": _rng.choice(["oak", "ash", "elm"], ROWS),
    "B": _rng.uniform(-1, 1, (ROWS, 2)),
    "d": _rng.integers(2, size=ROWS),
    "k": _rng.integers(6, size=ROWS),
    "r": _rng.integers(1, 4, size=ROWS),
}


def errors_of_a_refit(spec, predictors, seed):
    """The fit, and for each parameter how many posterior sds its furthest element is from the truth."""
    data = ms.Model(spec).simulate(predictors, seed=seed)
    fit = ms.fit(spec, data, seed=seed, checks=False, draws=300, chains=2)
    truth = data.attrs["parameters"]
    errors = {}
    for name in truth.keys() & fit.idata["posterior"].data_vars.keys():
        draws = fit.idata["posterior"][name].values
        true = np.reshape(list(truth[name].values()) if isinstance(truth[name], dict) else truth[name], draws.shape[2:])
        errors[name] = np.max(abs(draws.mean(axis=(0, 1)) - true) / (draws.std(axis=(0, 1)) + 1e-9))
    assert errors
    return fit, errors


@pytest.mark.slow
@pytest.mark.parametrize("name", GALLERY)
def test_the_gallery(name):
    _, errors = errors_of_a_refit(SPECS[name], GALLERY[name][0], seed=2)
    assert max(errors.values()) < MOST_SDS, errors


@pytest.mark.slow
@seeded(15)
@given(valid_models())
def test_generated_models(lines):
    spec = "\n".join(lines)
    assume("custom" not in spec and not (spec.startswith("k") and "1:k" in spec))  # neither can be simulated
    for wide, tame in [
        ("Flat()", "Normal(0, 1)"),
        ("HalfCauchy(1)", "HalfNormal(1)"),
        ("~ Cauchy(0, 1)", "~ Normal(0, 1)"),
    ]:
        spec = spec.replace(wide, tame)
    fit, errors = errors_of_a_refit(spec, PREDICTORS, seed=1)
    assume(all(finding.severity != "fail" for finding in fit.findings))
    assert max(errors.values()) < MOST_SDS, errors
