import numpy as np
import pytest
from scipy import integrate, stats

from modelspec import distributions
from modelspec.distributions import FAMILIES
from tests.distributions.examples import CORRELATION, MULTIVARIATE, UNIVARIATE, log_density, typical

each_family = pytest.mark.parametrize("name", UNIVARIATE)


def rng():
    return np.random.default_rng(7)


def test_every_family_has_an_example():
    assert {*UNIVARIATE, *MULTIVARIATE, "Flat", "HalfFlat", "LKJCorr", "LKJCholesky"} == set(FAMILIES)


@each_family
def test_density_and_tails_inside_and_outside_the_support(name):
    family, (arguments, reference) = FAMILIES[name], UNIVARIATE[name]
    x = np.concatenate([typical(reference), [-4, 2.5, 12]])
    np.testing.assert_allclose(
        distributions.log_density(family, "lpdf", x, *arguments), log_density(reference, x), 1e-9
    )
    x = np.floor(x) if name == "BetaBinomial" else x
    np.testing.assert_allclose(distributions.cdf(family, x, *arguments), reference.cdf(x), atol=1e-9)
    for kind, expected in (("lcdf", reference.cdf(x)), ("lccdf", reference.sf(x))):
        np.testing.assert_allclose(np.exp(distributions.log_density(family, kind, x, *arguments)), expected, atol=1e-9)


@each_family
def test_quantiles_and_mean(name):
    family, (arguments, reference) = FAMILIES[name], UNIVARIATE[name]
    levels = [0.011, 0.31, 0.77, 0.999]
    np.testing.assert_allclose(distributions.quantile(family, levels, *arguments), reference.ppf(levels), 1e-7)
    expected = 0.5 if name == "VonMises" else reference.mean()  # the mean direction
    np.testing.assert_allclose(distributions.mean(family, *arguments), expected, 1e-7)


@each_family
def test_draws_have_the_right_distribution_and_moments(name):
    family, (arguments, reference) = FAMILIES[name], UNIVARIATE[name]
    draws = distributions.draw(family, rng(), (200, 500), *arguments)
    assert draws.shape == (200, 500) and draws.dtype == float
    assert family.support.holds(draws).all()
    x = typical(reference)
    np.testing.assert_allclose((draws.ravel() <= x[:, None]).mean(axis=1), reference.cdf(x), atol=0.006)
    if np.isfinite(variance := reference.var()):
        squares = (draws - reference.mean()) ** 2
        assert abs(draws.mean() - reference.mean()) < 4 * np.sqrt(variance / draws.size)
        assert abs(squares.mean() - variance) < 4 * squares.std() / np.sqrt(draws.size)


@each_family
def test_an_invalid_argument_spoils_only_its_own_element(name):
    family, (arguments, reference) = FAMILIES[name], UNIVARIATE[name]
    x = typical(reference)[2]
    for place, argument in enumerate(family.arguments):
        for bad in (np.nan, *([argument.range.lower - 1] if np.isfinite(argument.range.lower) else [])):
            mixed = list(arguments)
            mixed[place] = np.stack([arguments[place], np.full_like(arguments[place], bad)])
            assert np.isnan(distributions.draw(family, rng(), (3, 2), *mixed)).tolist() == [[False, True]] * 3
            assert np.isnan(distributions.cdf(family, x, *mixed)).tolist() == [False, True]
            assert np.isnan(distributions.quantile(family, 0.4, *mixed)).tolist() == [False, True]
            np.testing.assert_allclose(
                distributions.log_density(family, "lpdf", x, *mixed), [log_density(reference, x), -np.inf]
            )


@each_family
@pytest.mark.parametrize("extreme", [0.0, 1e-200, 1e30, np.inf])
def test_extreme_arguments_never_raise(name, extreme):
    family, (arguments, _) = FAMILIES[name], UNIVARIATE[name]
    for place in range(len(arguments)):
        changed = [np.full_like(one, extreme) if at == place else one for at, one in enumerate(arguments)]
        assert not (distributions.draw(family, rng(), (20,), *changed) < family.support.lower).any()


def test_huge_rates_give_huge_counts():
    assert distributions.draw(FAMILIES["Poisson"], rng(), (2,), [1e30, np.inf]).tolist() == [1e30, np.inf]
    assert (distributions.draw(FAMILIES["NegativeBinomial"], rng(), (9,), 1e30, 2) > 1e25).all()
    assert set(distributions.draw(FAMILIES["HurdleNegativeBinomial"], rng(), (99,), 0.5, 1e-12, 0.1)) == {0, 1}


def test_far_tails_keep_their_digits():
    assert distributions.log_density(FAMILIES["Normal"], "lccdf", 50, 0, 1) == pytest.approx(stats.norm.logsf(50))
    assert distributions.log_density(FAMILIES["Exponential"], "lccdf", 1000, 2) == -2000
    assert distributions.log_density(FAMILIES["OrderedLogistic"], "lpdf", 1, -900, [0, 1]) == pytest.approx(
        -900 + np.log1p(-np.exp(-1))
    )


@pytest.mark.parametrize("name", [name for name in UNIVARIATE if FAMILIES[name].scale is not None])
def test_location_and_scale_roles(name):
    family, (arguments, reference) = FAMILIES[name], UNIVARIATE[name]
    standard, location = list(arguments), 0
    standard[family.scale] = 1
    if family.location is not None:
        location, standard[family.location] = arguments[family.location], 0
    z = distributions.quantile(family, 0.3, *standard)
    assert location + arguments[family.scale] * z == pytest.approx(reference.ppf(0.3))


@pytest.mark.parametrize("name", MULTIVARIATE)
def test_vector_families(name):
    family, (arguments, reference) = FAMILIES[name], MULTIVARIATE[name]
    draws = distributions.draw(family, rng(), (100, 600, 3), *(np.array(one)[None, None] for one in arguments)).reshape(
        -1, 3
    )
    expected = [log_density(reference, one) for one in draws[:5]]
    np.testing.assert_allclose(distributions.log_density(family, "lpdf", draws[:5], *arguments), expected)
    mean, covariance = (one() if callable(one) else one for one in (reference.mean, reference.cov))
    scales = np.sqrt(np.diag(covariance))
    np.testing.assert_allclose(distributions.mean(family, *arguments), mean)
    np.testing.assert_allclose((draws.mean(axis=0) - mean) / scales, 0, atol=0.02)
    np.testing.assert_allclose((np.cov(draws.T) - covariance) / np.outer(scales, scales), 0, atol=0.03)


def test_a_dirichlet_with_tiny_weights_still_sums_to_one():
    np.testing.assert_allclose(distributions.draw(FAMILIES["Dirichlet"], rng(), (500, 3), [1e-4] * 3).sum(axis=1), 1)


@pytest.mark.parametrize("size", [2, 4])
def test_each_lkj_correlation_is_a_stretched_beta(size):
    draws = distributions.draw(FAMILIES["LKJCorr"], rng(), (20_000, size, size), 2.5)
    marginal = stats.beta(1.5 + size / 2, 1.5 + size / 2, loc=-1, scale=2)
    np.testing.assert_allclose(np.diagonal(draws, axis1=1, axis2=2), 1)
    for row, column in zip(*np.tril_indices(size, -1), strict=True):
        assert stats.kstest(draws[:, row, column], marginal.cdf).statistic < 0.015


def test_lkj_densities_are_normalised():
    def density(r):
        return np.exp(distributions.log_density(FAMILIES["LKJCorr"], "lpdf", [[1, r], [r, 1]], 2.5))

    assert integrate.quad(density, -1, 1)[0] == pytest.approx(1)
    uniform = distributions.log_density(FAMILIES["LKJCorr"], "lpdf", CORRELATION, 1)
    assert uniform == pytest.approx(-np.log(np.pi**2 / 2))  # the volume of the 3 x 3 correlation matrices
    factor = np.linalg.cholesky(CORRELATION)
    assert distributions.log_density(FAMILIES["LKJCholesky"], "lpdf", factor, 1) == pytest.approx(
        uniform + np.log(factor[1, 1])
    )


def test_flat_densities():
    assert distributions.log_density(FAMILIES["Flat"], "lpdf", [-3, 3]).tolist() == [0, 0]
    assert distributions.log_density(FAMILIES["HalfFlat"], "lpdf", [-3, 3]).tolist() == [-np.inf, 0]
