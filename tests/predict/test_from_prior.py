"""Predictions from the prior, after a fit and before one."""

import numpy as np
import pytest

import modelspec as ms

LINE = "y ~ Normal(mu, 2); mu = a + b * (x - mean(x)); a ~ Normal(10, 3); b ~ Normal(1, 0.5)"
DATA = {"x": [1, 2, 3, 6], "y": [-50, -52, -49, -51]}
DRAWS = 4000


def from_prior(when, spec, data, new, **options):
    if when == "before":
        return ms.check(spec, data, seed=1, draws=DRAWS).predict(new, **options)
    return ms.fit(spec, data, seed=1, checks=False, method="quap").predict(new, prior=True, **options)


def assert_moments(draws, mean, sd):
    flat = draws.values.reshape(DRAWS, -1)
    np.testing.assert_allclose((flat.mean(axis=0) - mean) / sd, 0, atol=5 / DRAWS**0.5)
    np.testing.assert_allclose(flat.std(axis=0), sd, rtol=6 / (2 * DRAWS) ** 0.5)


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_line_has_the_priors_moments_about_the_learnt_mean(when):
    prediction = from_prior(when, LINE, DATA, {"x": [3, 23]})
    assert_moments(prediction.draws["mu"], [10, 30], np.sqrt([9, 109]))
    assert_moments(prediction.draws["y"], [10, 30], np.sqrt([13, 113]))
    assert "from the prior" in str(prediction)


def test_a_check_needs_no_outcome_and_draws_new_groups():
    spec = "y ~ Normal(mu, 1); mu = a[g]; a[g] ~ Normal(m, 3); m ~ Normal(5, 4)"
    mu = from_prior("before", spec, {"g": ["A", "B"]}, {"g": ["A", "Z"]}, new_groups=True).draws["mu"]
    assert_moments(mu, 5, 5)
    assert_moments(mu[..., 0] - mu[..., 1], 0, np.sqrt(18))


@pytest.mark.parametrize(("groups", "sd"), [("typical", 4), ("new", 5)])
def test_a_typical_or_new_group_needs_no_label(groups, sd):
    spec = "y ~ Normal(mu, 1); mu = a[g] + x; a[g] ~ Normal(m, 3); m ~ Normal(5, 4)"
    prediction = from_prior("before", spec, {"g": ["A", "B"], "x": [0, 1]}, {"x": [2]}, groups=groups)
    assert_moments(prediction.draws["mu"], 7, sd)


def test_calls_share_their_parameters_so_that_they_can_be_subtracted():
    report = ms.check(LINE, DATA, seed=1, draws=DRAWS)
    low, high = (report.predict({"x": [x]}, seed=x).draws["mu"] for x in (0, 1))
    assert_moments(high - low, 1, 0.5)


def test_only_an_improper_prior_that_bears_on_the_outcome_is_refused():
    with pytest.raises(ms.SpecError, match="`a` has the improper"):
        from_prior("before", LINE.replace("Normal(10, 3)", "Flat()"), DATA, None)
    assert_moments(from_prior("before", f"{LINE}; c ~ Flat()", DATA, {"x": [3]}).draws["mu"], 10, 3)


def test_what_could_be_taken_either_way_is_refused():
    fit = ms.fit("heads ~ Binomial(10, p); p ~ Beta(1, 1)", {"heads": 7})
    with pytest.raises(ms.SpecError, match="prior=True"):
        fit.check().predict()
    with pytest.raises(ms.SpecError, match="True or False"):
        fit.predict(prior={"p": [0.5]})
