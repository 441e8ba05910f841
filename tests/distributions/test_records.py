"""What a record says of its family, against the family's independent reference."""

import numpy as np
import pytest
from scipy import stats

from modelspec import distributions
from modelspec.distributions import FAMILIES, glm
from modelspec.distributions.conjugacy import Kernel
from tests.distributions.examples import UNIVARIATE, log_density, typical


def having(field):
    return [name for name in UNIVARIATE if getattr(FAMILIES[name], field)]


def log_kernel(kernel, first, second, x):
    """Up to a constant. A Normal's `x` is measured from its origin."""
    if kernel is Kernel.BETA:
        return (first - 1) * np.log(x) + (second - 1) * np.log1p(-x)
    if kernel is Kernel.GAMMA:
        return (first - 1) * np.log(x) - second * x
    return first * x - second * x**2 / 2


@pytest.mark.parametrize("name", [name for name in UNIVARIATE if FAMILIES[name].location is not None])
def test_symmetry_is_declared_just_where_it_holds(name):
    family, (arguments, reference) = FAMILIES[name], UNIVARIATE[name]
    centre, gaps = arguments[family.location], np.array([0.3, 2.0])
    assert family.symmetric == np.allclose(reference.cdf(centre - gaps), reference.sf(centre + gaps))


@pytest.mark.parametrize("name", having("is_normal_on"))
def test_a_normal_on_some_scale(name):
    arguments, reference = UNIVARIATE[name]
    x = typical(reference)
    moved = np.log(x) if FAMILIES[name].is_normal_on == "log" else x
    np.testing.assert_allclose(stats.norm(*arguments).cdf(moved), reference.cdf(x))


@pytest.mark.parametrize("name", having("as_prior"))
def test_a_conjugate_prior_is_its_kernel(name):
    family, (arguments, reference) = FAMILIES[name], UNIVARIATE[name]
    x, origin = typical(reference), 0 if family.location is None else arguments[family.location]
    kernel = log_kernel(family.as_prior.kernel, *family.as_prior.numbers(*arguments), x - origin)
    np.testing.assert_allclose(np.diff(kernel), np.diff(reference.logpdf(x)))


@pytest.mark.parametrize("name", having("as_likelihood"))
def test_a_conjugate_update_multiplies_the_kernel_by_the_likelihood(name):
    family, (arguments, reference) = FAMILIES[name], UNIVARIATE[name]
    likelihood, y, unknown = family.as_likelihood, typical(reference)[3], np.array([0.2, 0.5, 0.9])
    before, after = arguments[: likelihood.unknown], arguments[likelihood.unknown + 1 :]
    first, second = likelihood.update(y, 1.0, 0.0, *before, *after)
    prior = log_kernel(likelihood.kernel, 1, 1, unknown)
    added = log_kernel(likelihood.kernel, 1 + first, 1 + second, unknown) - prior
    expected = distributions.log_density(family, "lpdf", y, *before, unknown, *after)
    np.testing.assert_allclose(np.diff(added), np.diff(expected))


@pytest.mark.parametrize("name", [name for name in UNIVARIATE if isinstance(FAMILIES[name].link, glm.LogLink)])
def test_a_log_link_gives_the_mean(name):
    arguments, reference = UNIVARIATE[name]
    assert np.prod(np.power(arguments, FAMILIES[name].link.powers)) == pytest.approx(reference.mean())


@pytest.mark.parametrize("name", having("pooling"))
def test_pooled_rows_have_the_likelihood_of_the_rows(name):
    pooling, ((*trials, chance), reference) = FAMILIES[name].pooling, UNIVARIATE[name]
    counts = typical(reference)
    sizes = np.full(len(counts), np.prod(trials))
    arguments = (sizes.sum(), chance) if pooling.size == "trials" else (sizes.sum() * chance,)
    pooled = distributions.log_density(FAMILIES[pooling.total], "lpdf", counts.sum(), *arguments)
    constant = pooling.log_constant(sizes, counts).sum() - pooling.log_constant(sizes.sum(), counts.sum())
    assert pooled + constant == pytest.approx(log_density(reference, counts).sum())


def test_a_betas_upper_tail_keeps_its_digits_near_zero():
    found = distributions.log_density(FAMILIES["Beta"], "lccdf", 1e-20, 0.001, 2.0)
    assert np.exp(found) == pytest.approx(1 - 1.001 * 1e-20**0.001)
