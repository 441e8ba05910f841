import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import optimize, stats

import modelspec as ms
from modelspec.api.estimate import Estimate
from modelspec.inference.methods import NUTS
from modelspec.inference.posterior import Posterior
from modelspec.results.questions import estimate, probability
from modelspec.tables import as_table
from tests.models import model_of

pytestmark = pytest.mark.filterwarnings("error")

GUESSER = stats.beta(7, 13)
GROUPS = {"y": [1.0, 3, 5, 6], "g": ["oak", "oak", "ash", "ash"]}


def fitted(text, **data):
    return ms.fit(text, data, seed=1, checks=False)


def with_draws(text, draws, **data):
    """A posterior with the given independent draws, and no closed form."""
    values = {name: np.reshape(value, (4, -1, *np.shape(value)[1:])) for name, value in draws.items()}
    return Posterior(model_of(text, **data), NUTS, values, seed=1)


def of_draws(draws):
    return Estimate(estimate(with_draws("y ~ Normal(a, 1); a ~ Flat()", {"a": draws}, y=[0]), "a"))


@pytest.fixture(scope="module")
def guesser():
    return fitted("y ~ Binomial(n, p); p ~ Beta(1, 9); odds = p / (1 - p)", y=6, n=10)


@pytest.fixture(scope="module")
def groups():
    return fitted("y ~ Normal(a[g], 1); a[g] ~ Flat()", **GROUPS)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("p > 0.5", GUESSER.sf(0.5)),
        ("0.5 <= p", GUESSER.sf(0.5)),
        ("!(p < 0.5)", GUESSER.sf(0.5)),
        ("odds > 1", GUESSER.sf(0.5)),
        ("logit(p) > 0", GUESSER.sf(0.5)),
        ("p > 1 - p", GUESSER.sf(0.5)),
        ("1 / p < 2", GUESSER.sf(0.5)),
        ("0.2 < p < 0.4", GUESSER.cdf(0.4) - GUESSER.cdf(0.2)),
        ("p < 0.2 | p > 0.4", GUESSER.cdf(0.2) + GUESSER.sf(0.4)),
        ("abs(p - 0.4) < 1e-6", GUESSER.cdf(0.400001) - GUESSER.cdf(0.399999)),
        ("p * (1 - p) > 0.25 - 1e-8", GUESSER.cdf(0.5001) - GUESSER.cdf(0.4999)),
        ("p > 0.999", GUESSER.sf(0.999)),
        ("p < 1e-20", GUESSER.cdf(1e-20)),
        ("p == 0.5", 0),
        ("p > 1", 0),
        ("p > -1", 1),
        ("y >= 5", stats.betabinom(10, 7, 13).sf(4)),
        ("y / n == 0.3", stats.betabinom(10, 7, 13).pmf(3)),
    ],
)
def test_a_condition_on_one_quantity_is_exact(guesser, condition, expected):
    answer = guesser.prob(condition)
    assert answer.value == pytest.approx(expected, rel=1e-7, abs=0)
    assert answer.analytic
    assert answer.mcse == 0


def test_odds_keep_their_digits_near_certainty(guesser):
    assert guesser.prob("p < 0.999").odds == pytest.approx(1 / GUESSER.sf(0.999))


def test_the_prior_and_the_bayes_factor(guesser):
    answer = guesser.prob("p > 0.5")
    assert answer.prior == pytest.approx(0.5**9)
    assert answer.bayes_factor == pytest.approx(answer.odds * (2**9 - 1))
    assert guesser.prob("y == 0").prior == pytest.approx(stats.betabinom(10, 1, 9).pmf(0))


def test_an_improper_prior_has_no_probability_unless_it_is_beside_the_point():
    fit = fitted("y ~ Poisson(rate); z ~ Bernoulli(p); rate ~ HalfFlat(); p ~ Beta(2, 1)", y=[1, 2], z=[0, 1])
    answer = fit.prob("rate > 1")
    assert (answer.prior, answer.bayes_factor) == (None, None)
    assert "`rate`" in answer.why_no_prior
    assert fit.prob("p > 0.5").prior == pytest.approx(0.75)


def test_the_prior_probability_respects_a_restriction():
    posterior = with_draws("y ~ Normal(0, s); s ~ Normal(0, 1)", {"s": np.linspace(1, 2, 400)}, y=[1])
    assert probability(posterior, "s > 1").prior == pytest.approx(2 * stats.norm.sf(1), abs=0.01)


def test_the_prior_probability_in_a_hierarchy_and_for_new_data():
    spec = "y ~ Normal(a[g], 1); a[g] ~ Normal(m, 1); m ~ Normal(0, 1)"
    posterior = with_draws(spec, {"m": np.zeros(400), "a": np.zeros((400, 2))}, **GROUPS)
    assert probability(posterior, 'a["oak"] > 1').prior == pytest.approx(stats.norm(0, 2**0.5).sf(1), abs=0.01)
    answer = probability(posterior, "y > 1", as_table({"g": ["ash"]}))
    assert answer.value == pytest.approx(stats.norm.sf(1), abs=4 * answer.mcse)
    assert answer.prior == pytest.approx(stats.norm(0, 3**0.5).sf(1), abs=0.01)


@pytest.mark.parametrize(("text", "law"), [("odds", stats.betaprime(7, 13)), ("3 - 2 * p", stats.beta(13, 7, 1, 2))])
def test_a_monotone_function_has_exact_figures(guesser, text, law):
    found = guesser.estimate(text)
    assert found.analytic
    assert (found.mean, found.sd, found.median) == pytest.approx((law.mean(), law.std(), law.median()), rel=1e-9)
    assert found.eti(0.9) == pytest.approx(law.interval(0.9))
    assert found.mode == pytest.approx(optimize.brute(lambda x: -law.pdf(x), [law.interval(0.9)])[0], abs=2e-4)
    ((lower, upper),) = found.hpd(0.9)
    assert law.cdf(upper) - law.cdf(lower) == pytest.approx(0.9)
    assert law.pdf(lower) == pytest.approx(law.pdf(upper), rel=1e-6)


@pytest.mark.parametrize(("failures", "mean", "sd"), [(0, np.inf, np.inf), (1, 6, np.inf), (2, 3, 12**0.5)])
def test_moments_that_do_not_exist_are_infinite(failures, mean, sd):
    odds = fitted("y ~ Binomial(n, p); p ~ Beta(1, 1)", y=5, n=5 + failures).estimate("p / (1 - p)")
    assert (odds.mean, odds.sd) == pytest.approx((mean, sd), rel=1e-3)


def test_other_functions_come_from_the_draws_with_their_error(guesser):
    found = guesser.estimate("(p - 0.35)^2")
    assert not found.analytic
    assert 0 < found.mcse < 0.001
    assert found.mean == pytest.approx(GUESSER.var(), abs=4 * found.mcse)


def test_a_parameter_and_a_new_observation_are_drawn_together(guesser):
    found = guesser.estimate("y - n * p")
    assert found.mean == pytest.approx(0, abs=4 * found.mcse)
    assert found.sd**2 == pytest.approx(10 * GUESSER.expect(lambda p: p * (1 - p)), rel=0.03)


def test_a_u_shaped_posterior_has_a_region_at_each_end():
    found = fitted("y ~ Bernoulli(q); p, q ~ Beta(0.5, 0.5)", y=[1]).estimate("p")
    edge = stats.beta(0.5, 0.5).ppf(0.25)
    np.testing.assert_allclose(found.hpd(0.5), [(0, edge), (1 - edge, 1)], atol=1e-4)
    assert np.isnan(found.mode)


def test_a_function_can_have_two_modes_where_its_argument_has_one():
    regions = fitted("y ~ Normal(a, 3); a ~ Flat()", y=[0]).estimate("inv_logit(a)").hpd(0.5)
    assert len(regions) == 2
    assert regions[0][1] == pytest.approx(1 - regions[1][0], abs=1e-3)


def test_a_contrast_of_normals_is_exact(groups):
    difference = groups.estimate('a["ash"] - a["oak"]')
    assert (difference.mean, difference.sd, difference.analytic) == (pytest.approx(3.5), pytest.approx(1), True)
    assert groups.prob('a["ash"] > a["oak"] + 2').value == pytest.approx(stats.norm.cdf(1.5))
    both = groups.prob('a["ash"] > 5.5 & a["oak"] > 2')
    assert not both.analytic
    assert both.value == pytest.approx(0.25, abs=4 * both.mcse)


def test_several_values_come_back_under_their_labels(groups):
    found = groups.estimate("a")
    assert found.mean.to_dict() == {"ash": 5.5, "oak": 2}
    assert found.eti(0.5)[1]["oak"] == pytest.approx(stats.norm(2, 0.5**0.5).ppf(0.75))
    assert len(found.hpd()["ash"]) == 1
    assert found.mse(2)["ash"] == pytest.approx(0.5 + 3.5**2)
    assert groups.prob("a > 2").value["oak"] == pytest.approx(0.5)
    assert list(groups.prob("y > 2").value.index) == [1, 2, 3, 4]
    assert "ash" in repr(found)


def test_new_data_choose_the_rows(groups):
    assert groups.prob("y > 3", {"g": ["oak"]}).value == pytest.approx(stats.norm(2, 1.5**0.5).sf(3))
    means = groups.estimate("y", pd.DataFrame({"g": ["ash", "oak", "ash"]})).mean
    assert means.tolist() == pytest.approx([5.5, 2, 5.5])
    with pytest.raises(ms.DataError, match="elm"):
        groups.prob("y > 3", {"g": ["elm"]})
    with pytest.raises(ms.DataError, match="`g`"):
        groups.prob("y > 3", {"h": ["oak"]})


@pytest.mark.parametrize(
    ("text", "new", "law"),
    [
        ("y ~ Poisson(r * t); r ~ Gamma(1, 1)", {"t": [10]}, stats.nbinom(6, 4 / 14)),
        ("y ~ Binomial(t + 5, 1 - r); r ~ Beta(1, 1)", {"t": [0]}, stats.betabinom(5, 6, 9)),
        ("y ~ Exponential(r); r ~ Gamma(3, 1)", None, stats.lomax(5, scale=6)),
        ("y ~ Censored(Exponential(r), right = t == 2); r ~ Gamma(3, 1)", None, stats.lomax(4, scale=6)),
        ("y ~ Gamma(2, r); r ~ Gamma(3, 1)", None, stats.betaprime(2, 7, scale=6)),
        ("y ~ LogNormal(r, 1); r ~ Flat()", None, stats.lognorm(1.5**0.5, scale=6**0.5)),
        ("log(y) ~ Normal(r, 1); r ~ Flat()", None, stats.lognorm(1.5**0.5, scale=6**0.5)),
    ],
)
def test_the_next_observation_has_its_exact_distribution(text, new, law):
    fit = fitted(text, y=[2, 3], t=[1, 2])
    found = fit.estimate("y", new)
    assert (found.mean, found.sd, *found.eti(0.8)) == pytest.approx((law.mean(), law.std(), *law.interval(0.8)))
    assert fit.prob("y > 4", new).value == pytest.approx(law.sf(4))


def test_a_count_has_a_region_of_whole_numbers():
    found = fitted("y ~ Poisson(r); r ~ Gamma(1, 1)", y=[9, 12, 8]).estimate("y")
    ((lower, upper),), law = found.hpd(0.9), stats.nbinom(30, 0.8)
    assert law.cdf(upper) - law.cdf(lower - 1) >= 0.9
    assert min(law.pmf([lower, upper])) > max(law.pmf([lower - 1, upper + 1]))
    assert found.mode == 7


def test_an_outcome_is_new_only_where_the_question_names_it():
    fit = fitted("y ~ Normal(b * x, 1); x ~ Normal(m, 1); left = y - b * x; b, m ~ Flat()", x=[1, 2], y=[1, 2])
    assert fit.estimate("y").mean.tolist() == pytest.approx([1, 2])  # at the observed x
    assert fit.estimate("left").sd.tolist() == pytest.approx([0.2**0.5, 0.8**0.5])  # of the observed y
    both = fit.estimate("y - x")
    assert both.sd == pytest.approx((1 + 0.2 * (1.5 + 1.5**2)) ** 0.5, rel=0.03)


def test_a_statistic_of_a_new_data_set_reads_every_row():
    fit = fitted("y ~ Poisson(r); r ~ Gamma(1, 1)", y=[9, 12, 8])
    total = fit.estimate("sum(y)")
    assert total.mean == pytest.approx(3 * 7.5, abs=4 * total.mcse)
    assert fit.estimate("y - mean(y)").mean.abs().max() < 0.1


@pytest.mark.parametrize(
    "law", [stats.norm(), stats.expon(), stats.t(2), stats.lognorm(1.5), stats.uniform(), stats.poisson(60)]
)
def test_draws_with_one_mode_give_one_interval(law):
    for seed in range(10):
        draws = law.rvs(4000, random_state=np.random.default_rng(seed)) * 1.0
        assert of_draws(draws).hpd(0.89) == [tuple(array_stats.hdi(draws, 0.89))]


def test_draws_at_a_boundary_reach_it():
    found = of_draws(stats.expon.rvs(size=4000, random_state=np.random.default_rng(1)))
    assert found.hpd(0.89)[0] == (pytest.approx(0, abs=0.005), pytest.approx(2.207, abs=0.15))
    assert found.mode == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize(("distance", "narrow"), [(6, 1), (1000, 0.01)])
def test_draws_with_two_modes_give_two_intervals(distance, narrow):
    rng = np.random.default_rng(2)
    draws = np.where(rng.random(4000) < 0.7, rng.normal(0, 1, 4000), rng.normal(distance, narrow, 4000))
    found = of_draws(draws)
    first, second = found.hpd(0.89)
    assert first[0] < -1 < 1 < first[1] < 2.2
    assert distance - 4 * narrow < second[0] < distance < second[1] < distance + 4 * narrow
    assert sum(((draws >= low) & (draws <= high)).mean() for low, high in (first, second)) == pytest.approx(0.89, 0.01)
    assert found.mode == pytest.approx(0 if narrow == 1 else distance, abs=0.3)


def test_the_error_of_a_probability_allows_for_slow_mixing():
    rng = np.random.default_rng(0)
    posterior = with_draws("y ~ Normal(a, 1); a ~ Flat()", {"a": rng.normal(size=200).repeat(20)}, y=[0])
    assert probability(posterior, "a > 0").mcse == pytest.approx((0.25 / 200) ** 0.5, rel=0.25)
    never = probability(posterior, "a > 10")
    assert (never.value, never.mcse) == (0, 1 / 4000)
    assert "never met" in repr(never)


def test_answers_read_well(guesser):
    assert repr(guesser.prob("p > 0.5")) == "P(p > 0.5) = 0.08353, odds 0.09115 (exact)"
    assert repr(guesser.prob("p < 0.8")).startswith("P(p < 0.8) = 0.99999349, ")
    assert repr(guesser.estimate("p")) == "p: mean 0.35, sd 0.1041, 89% equal-tailed interval 0.1913 to 0.5247 (exact)"


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.prob("p"), "not a condition"),
        (lambda fit: fit.prob("od > 1"), "Did you mean `odds`"),
        (lambda fit: fit.prob(0.5), "must be text"),
        (lambda fit: fit.prob("log(p - 0.3) > -2"), r"no value in 3\d.*% of the draws"),
        (lambda fit: fit.estimate("sqrt(p - 0.3)"), "no value in"),
        (lambda fit: fit.estimate("p").eti(95), "prob=0.95"),
        (lambda fit: fit.estimate("p").hpd(0), "above 0"),
    ],
)
def test_a_bad_question_gets_a_plain_error(guesser, ask, message):
    with pytest.raises(ms.SpecError, match=message):
        ask(guesser)


def test_new_data_that_would_go_unused_are_an_error(guesser):
    with pytest.raises(ms.DataError, match="`n`"):
        guesser.prob("y > 1", {"trials": 3})


@pytest.mark.parametrize("text", ["n", "exp(1000 * p)", "exp(5000 * p)", "1 / (p > 0.3)", "max(p, 0.35)", "log(y)"])
def test_constants_atoms_and_overflows_cause_no_warning(guesser, text):
    found = guesser.estimate(text)
    lower, upper = found.eti()
    assert lower <= found.median <= upper
    assert any(start <= found.median <= end for start, end in found.hpd())
    assert not np.isnan(found.mode)


def test_a_new_value_of_an_imputed_column():
    spec = "y ~ Normal(x, 1); x ~ Normal(m, 1); m ~ Normal(0, 1)"
    posterior = with_draws(spec, {"m": np.full(400, 2.0), "x_impute": np.zeros((400, 1))}, x=[1, np.nan], y=[1, 2])
    assert Estimate(estimate(posterior, "x")).mean == pytest.approx(2, abs=0.05)


def test_too_many_values_are_refused():
    fit = fitted("y ~ Poisson(r * t); r ~ Gamma(1, 1)", y=np.ones(20_000), t=np.arange(1, 20_001))
    with pytest.raises(ms.SpecError, match="rows of interest"):
        fit.prob("y > 1")
    assert fit.prob("y > 1", {"t": [5]}).analytic
