"""Each kind of statement, against a density worked out by hand."""

from itertools import product

import numpy as np
import pytensor
import pytest
from pymc.initial_point import make_initial_point_expression
from pytensor.compile.mode import Mode
from scipy import special, stats

from modelspec import ir
from modelspec.engine.density import Density
from modelspec.engine.graphs import graph_work
from modelspec.functions.operations import OPERATIONS
from modelspec.ir.row_selection import along_rows
from modelspec.pymc_backend import lower, to_source
from tests.models import model_of
from tests.pymc_backend.densities import assert_density, evaluate, logp_at, run_script, three_ways

NA = np.nan
normal = stats.norm.logpdf


def lean(model):
    with graph_work():
        return lower(model).pymc


def test_a_restriction_adds_no_normalising_term():
    model = model_of("y ~ Normal(0, s); s ~ Normal(m, 2); m ~ Normal(0, 1)", y=[1, 2])
    assert_density(model, normal([1, 2], 0, 0.7).sum() + normal(0.7, -1, 2) + normal(-1), s=0.7, m=-1)


@pytest.mark.parametrize(
    ("prior", "lower", "upper"),
    [
        ("Normal(-30, 1)", 0, 1),
        ("Exponential(0.01)", 0, 1),
        ("Uniform(-5, 0.4)", 0, 0.4),
        ("Normal(0, 1) T[0.9, 7]", 0.9, 1),
        ("Uniform(lo, 9)", 0.5, 1),
        ("Mixture(0.5, Normal(3, 1), Gamma(9, 1))", 0, 1),
        ("custom(-p^2)", 0, 1),
    ],
)
def test_a_restriction_meets_the_priors_own_support(prior, lower, upper):
    model = model_of(f"y ~ Binomial(9, p)\np ~ {prior}", y=[3], lo=0.5)
    ends = Density(lean(model)).constrain(np.array([[-40.0], [40.0]]))["p"]
    np.testing.assert_allclose(ends, [lower, upper], atol=1e-12)
    assert_starts_well(model)


def assert_starts_well(model):
    for pymc_model in three_ways(model):
        with graph_work():
            starts = make_initial_point_expression(
                free_rvs=pymc_model.free_RVs,
                rvs_to_transforms=pymc_model.rvs_to_transforms,
                initval_strategies=pymc_model.rvs_to_initial_values,
                return_transformed=True,
            )
            start = pytensor.function([], starts, mode=Mode("py", "fast_compile").including("ShapeOpt"))()
            assert np.isfinite(evaluate(pymc_model.value_vars, [pymc_model.logp()], start))


@pytest.mark.parametrize(
    ("prior", "lower", "upper"),
    [
        ("Normal(0, 1)", -np.inf, np.inf),
        ("Exponential(1)", 0, np.inf),
        ("Uniform(2, 3)", 2, 3),
        ("Normal(0, 1) T[, -1]", -np.inf, -1),
        ("Normal(0, 1) T[, hi]", -np.inf, -2),
        ("Normal(a, 1)", -np.inf, np.inf),
    ],
)
def test_ordered_parameters_rise_within_their_bounds(prior, lower, upper):
    model = model_of(f"y ~ Normal(sum(v) + a, 1)\nordered[3]: v ~ {prior}\na ~ Normal(0, 1)", y=[1], hi=-2)
    draws = Density(lean(model)).constrain(np.random.default_rng(1).normal(size=(50, 4)))["v"]
    assert (np.diff(draws) > 0).all() and (draws > lower).all() and (draws < upper).all()
    assert_starts_well(model)


def test_a_truncated_prior_is_normalised_for_each_element():
    model = model_of("y ~ Normal(a[g], 1); a[g] ~ Normal(m, 2) T[0, ]; m ~ Flat()", y=[1, 2], g=["u", "v"])
    prior = stats.truncnorm(0.5, np.inf, -1, 2).logpdf([0.3, 2]).sum()
    assert_density(model, normal([1, 2], [0.3, 2]).sum() + prior, a=[0.3, 2], m=-1)


def test_bounds_that_are_parameters():
    model = model_of("y ~ Normal(a, 1); a ~ Normal(0, 1) T[b, b + 1]; b ~ Uniform(-c, c); c ~ HalfFlat()", y=[1])
    assert_density(model, normal(1, 0.5) + stats.truncnorm(0.2, 1.2).logpdf(0.5) - np.log(6), a=0.5, b=0.2, c=3)


@pytest.mark.parametrize(
    ("call", "reference", "low", "high"),
    [
        ("Normal(a, 2) T[1, 6]", stats.norm(3, 2), 1, 6),
        ("Poisson(a) T[1, ]", stats.poisson(3), 0, np.inf),
        ("Poisson(a) T[2, 5]", stats.poisson(3), 1, 5),
        ("Gamma(a, 2) T[0, 6]", stats.gamma(3, scale=0.5), 0, 6),
        ("Weibull(a, 4) T[1, 6]", stats.weibull_min(3, scale=4), 1, 6),
        ("BetaBinomial(9, a, 2) T[1, ]", stats.betabinom(9, 3, 2), 0, 9),
        ("HalfStudentT(a, 2) T[, 6]", stats.t(3, 0, 2), 0, 6),
    ],
)
def test_truncated_outcomes(call, reference, low, high):
    y = np.array([2, 5])
    density = reference.logpmf(y) if hasattr(reference, "pmf") else reference.logpdf(y)
    model = model_of(f"y ~ {call}\na ~ Flat()", y=y)
    expected = (density - np.log(reference.cdf(high) - reference.cdf(low))).sum()
    for pymc_model in three_ways(model):
        assert logp_at(pymc_model, {"a": 3}) == pytest.approx(expected, rel=1e-9)


def test_truncation_far_out_in_a_tail():
    model = model_of("y ~ Normal(a, 1) T[40, 41]; a ~ Flat()", y=[40.1])
    value, gradient = Density(lean(model)).value_and_gradient(np.zeros(1))
    assert value == pytest.approx(stats.truncnorm(40, 41).logpdf(40.1))
    assert gradient[0] == pytest.approx(40.1 - stats.truncnorm(40, 41).mean())


def test_censoring_on_both_sides():
    model = model_of("y ~ Censored(Normal(a, 2), left = c < 0, right = c > 0); a ~ Flat()", y=[1, 2, 3], c=[-1, 0, 1])
    reference = stats.norm(0.5, 2)
    assert_density(model, reference.logcdf(1) + reference.logpdf(2) + reference.logsf(3), a=0.5)


def test_a_censored_count_is_at_least_what_was_recorded():
    model = model_of("y ~ Censored(Poisson(a), right = c); a ~ HalfFlat()", y=[1, 4, 0], c=[0, 1, 1])
    assert_density(model, stats.poisson.logpmf(1, 2.5) + stats.poisson.logsf(3, 2.5), a=2.5)


def test_mixtures():
    y = np.array([-1, 0.5, 3])
    two = model_of("y ~ Mixture(w, Normal(a, 1), LogNormal(a, 1)); w ~ Flat(); a ~ Flat()", y=y)
    assert_density(two, np.log(0.3 * stats.norm.pdf(y, 1) + 0.7 * stats.lognorm.pdf(y, 1, 0, np.e)).sum(), w=0.3, a=1)
    three = model_of("y ~ Mixture(w, Normal(0, 1), Normal(1, 1), Exponential(2)); w ~ Dirichlet(1)", y=y)
    parts = np.array([stats.norm.pdf(y), stats.norm.pdf(y, 1), stats.expon.pdf(y, scale=0.5)])
    assert_density(three, np.log([0.2, 0.5, 0.3] @ parts).sum() + np.log(2), w=[0.2, 0.5, 0.3])


def test_a_mixture_far_from_every_component():
    model = model_of("y ~ Mixture(0.3, Normal(a, 1), Normal(0, 1)); a ~ Flat()", y=[90])
    assert_density(model, np.log(0.3) + normal(90, 1), a=1)


def test_custom_densities():
    model = model_of("y ~ custom(normal_lpdf(y | a, 2) - normal_lccdf(0 | a, 2)); a ~ custom(-a^2)", y=[1, NA, 3])
    assert_density(model, (normal([1, 3], 0.5, 2) - stats.norm.logsf(0, 0.5, 2)).sum() - 0.25, a=0.5)


def test_a_custom_density_of_a_matrixs_row_counts_once():
    y = np.array([[1, 2, 0], [0, 1, 2]])
    model = model_of("y ~ custom(multinomial_lpmf(y | 3, p)); simplex[3]: p ~ Dirichlet(1)", y=y)
    assert_density(model, stats.multinomial(3, [0.2, 0.5, 0.3]).logpmf(y).sum() + np.log(2), p=[0.2, 0.5, 0.3])


def test_a_case_never_evaluates_other_rows():
    text = """
        y | k == 1 ~ Normal(m, 1)
        y | k == 2 ~ Poisson(exp(a[g]))
        m = log(b * x) + x
        a[g] ~ Flat(); b ~ Flat()
    """
    model = model_of(text, y=[0.5, 2, 1.5, 7], k=[1, 2, 1, 3], x=[1, NA, 2, -1], g=[1, 2, 1, 1])
    expected = normal([0.5, 1.5], np.log([3, 6]) + np.array([1, 2])).sum() + stats.poisson.logpmf(2, np.e)
    assert_density(model, expected, a=[0, 1], b=3)


def test_rows_are_chosen_after_a_sum_over_all_of_them():
    x = np.array([1.0, 2, 4])
    model = model_of("y ~ Normal(m - mean(m) + cumsum(m), 1); m = b * x; b ~ Flat()", y=[1, NA, 3], x=x)
    assert_density(model, normal([1, 3], (2 * (x - x.mean() + x.cumsum()))[[0, 2]]).sum(), b=2)


def test_ifelse_on_data_evaluates_only_the_chosen_branch():
    model = model_of("y ~ Normal(ifelse(x > 0, sqrt(b * x), b), 1); b ~ Flat()", y=[1, 2, 3], x=[2, -1, 8])
    assert_density(model, normal([1, 2, 3], [2, 2, 4]).sum(), b=2)


def test_every_operation_that_gets_chosen_rows_works_row_by_row():
    square = np.random.default_rng(1).uniform(0.1, 0.9, (1, 4, 4))
    square = square @ square.mT / 4
    for (name, operation), array in product(OPERATIONS.items(), (square[:, 0], square)):
        for count in (1, 2, 3):  # the fewest operands that it takes
            try:
                whole = operation.numpy(*[array] * count)
                node = ir.apply(name, *[ir.const(array[0])] * count)
            except (TypeError, ValueError, IndexError):
                continue
            if any(carried := along_rows(node)) and whole.ndim == node.rank + 1:
                some = [array[:, [2, 0]] if along else array for along in carried]
                np.testing.assert_allclose(operation.numpy(*some), whole[:, [2, 0]], err_msg=name)
            break


def test_gaps_in_a_matrix_outcome_add_nothing():
    y = np.array([[1, NA], [NA, NA], [2, 3]])
    model = model_of("y ~ Gamma(2, r); r ~ HalfFlat()", y=y)
    assert_density(model, stats.gamma(2, scale=0.5).logpdf([1, 2, 3]).sum(), r=2)


def test_imputation():
    model = model_of("y ~ Normal(2 * x, 1); x ~ Normal(m, 1); m ~ Flat()", x=[0, NA, 1], y=[0, 5, NA])
    assert_density(model, normal([0, 5], [0, 3]).sum() + normal([0, 1.5, 1], 0.2).sum(), x_impute=[1.5], m=0.2)


@pytest.mark.parametrize(
    ("link", "forward", "slope"),
    [
        ("log", np.log, lambda y: 1 / y),
        ("log10", np.log10, lambda y: 1 / (y * np.log(10))),
        ("sqrt", np.sqrt, lambda y: 0.5 / np.sqrt(y)),
        ("logit", special.logit, lambda y: 1 / (y * (1 - y))),
    ],
)
def test_a_transformed_outcome_is_scored_on_its_own_scale(link, forward, slope):
    model, y = model_of(f"{link}(y) ~ Normal(a, 2); a ~ Flat()", y=[0.2, NA, 0.7]), np.array([0.2, 0.7])
    assert_density(model, (normal(forward(y), 1, 2) + np.log(slope(y))).sum(), a=1)


def test_joint_outcomes():
    covariance = np.array([[2, 0.5], [0.5, 1]])
    model = model_of(
        "c(u, v) ~ MvNormal(c(a, a * x), S); a ~ Flat()", u=[1, NA, 0], v=[2, NA, 1], x=[3, 4, 5], S=covariance
    )
    assert_density(model, stats.multivariate_normal(cov=covariance).logpdf([[-1, -4], [-2, -9]]).sum(), a=2)


@pytest.mark.parametrize("grades", [[1, 2, 2, 3], [0, 1, 1, 2]])
def test_ordinal_outcomes_in_either_coding(grades):
    assert_density(model_of("y ~ OrderedLogistic(0, cuts); cuts ~ Flat()", y=grades), -4.1704, 1e-4, cuts=[-1, 1])


@pytest.mark.slow
@pytest.mark.parametrize(("family", "cdf"), [("OrderedLogistic", special.expit), ("OrderedProbit", special.ndtr)])
def test_cutpoints_for_each_group(family, cdf):
    model = model_of(f"y ~ {family}(0.5, cuts[g]); ordered[2]: cuts[g] ~ Flat()", y=[1, 2, 3, 2], g=[1, 2, 2, 1])
    chances = [cdf(-1.5), cdf(1.5) - cdf(-0.5), 1 - cdf(1.5), cdf(0.5) - cdf(-1.5)]
    assert_density(model, np.log(chances).sum(), cuts=[[-1, 1], [0, 2]])


def test_scores_for_each_row():
    model = model_of("y ~ Categorical(softmax(0, b * x, -b)); b ~ Flat()", y=[1, 2, NA, 3], x=[1, 2, 3, 4])
    logs = special.log_softmax([[0, 2, -2], [0, 4, -2], [0, 8, -2]], axis=1)
    assert_density(model, logs.trace(), b=2)


@pytest.mark.parametrize(
    ("call", "y", "expected", "slope"),
    [
        ("Bernoulli(inv_logit(a))", 0, -800, -1),
        ("Binomial(3, inv_logit(-a))", 3, -2400, -3),
        ("Bernoulli(Phi(a))", 0, stats.norm.logsf(800), -800.00125),
        ("Poisson(exp(-a))", 1, -800, -1),
        ("NegativeBinomial(exp(-a), 1)", 1, -800, -1),
        ("ZeroInflatedPoisson(inv_logit(a), 1)", 1, -801, -1),
        ("OrderedLogistic(a, c(0, 1))", 1, -800, -1),
        ("Categorical(softmax(0, a))", 1, -800, -1),
    ],
)
def test_links_stay_finite_far_out(call, y, expected, slope):
    value, gradient = Density(lean(model_of(f"y ~ {call}; a ~ Flat()", y=[y]))).value_and_gradient(np.array([800.0]))
    np.testing.assert_allclose([value, *gradient], [expected, slope], rtol=1e-6)


def test_a_beta_binomial_by_its_mean():
    model = model_of("y ~ dbetabinom(n, inv_logit(a), t); a ~ Flat(); t ~ HalfFlat()", y=[0, 3], n=[4, 3])
    assert_density(model, stats.betabinom([4, 3], 2, 6).logpmf([0, 3]).sum(), a=special.logit(0.25), t=8)


def test_an_exposure_joins_the_log_of_the_rate():
    model = model_of("y ~ Poisson(t * exp(a)); a ~ Flat()", y=[0, 2], t=[0.5, 3])
    assert_density(model, stats.poisson.logpmf([0, 2], np.exp(0.3) * np.array([0.5, 3])).sum(), a=0.3)


def test_no_exposure_and_no_events():
    model = model_of("y ~ Poisson(t * exp(a)); a ~ Flat()", y=[0, 2], t=[0, 3])
    value, gradient = Density(lean(model)).value_and_gradient(np.zeros(1))
    np.testing.assert_allclose([value, *gradient], [stats.poisson.logpmf(2, 3), -1])


def test_a_line_on_a_definition_adds_its_density():
    model = model_of("y ~ Normal(d, 1); d = a - 1; d ~ Normal(0, 3); a ~ Normal(0, 2)", y=[1])
    assert_density(model, normal(1, 1) + normal(1, 0, 3) + normal(2, 0, 2), a=2)


@pytest.mark.slow
def test_a_sum_of_2000_terms():
    model = model_of(f"y ~ Normal({' + '.join(['b * x', 'b'] * 1000)}, 100); b ~ Flat()", y=[1, 2], x=[1, 2])
    with graph_work():
        pymc_models = lean(model), run_script(to_source(model))
    for pymc_model in pymc_models:
        assert Density(pymc_model).value_and_gradient([0.1])[0] == pytest.approx(normal([1, 2], [200, 300], 100).sum())


@pytest.mark.slow
def test_a_chain_of_2000_definitions():
    text = "\n".join(
        ["y ~ Normal(m2000, 1); m0 = a * x; a ~ Flat()", *(f"m{k + 1} = m{k} + 0.001" for k in range(2000))]
    )
    model = model_of(text, y=[1, NA, 2], x=[1, 2, 3])
    with graph_work():
        pymc_models = lean(model), run_script(to_source(model))
    for pymc_model in pymc_models:
        assert Density(pymc_model).value_and_gradient(np.ones(1))[0] == pytest.approx(normal([1, 2], [3, 5]).sum())
