"""Questions that once had wrong answers."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import special, stats

import modelspec as ms
from modelspec.api.estimate import Estimate
from modelspec.inference.methods import NUTS
from modelspec.inference.posterior import Posterior
from modelspec.results.questions import estimate, probability
from tests.models import model_of

pytestmark = pytest.mark.filterwarnings("error")

POLL = {"g": ["A", "B"], "N": [100, 100], "y": [20, 60]}
CENSUS = {"g": ["A", "B"], "N": [9000, 1000]}
SHARES = np.array([21, 61]) / 102  # the posterior means under flat priors
CENSUS_SHARE = SHARES @ [0.9, 0.1]
POLLS = {
    "plain": """y ~ Binomial(N, p); p = q[g]; q[g] ~ Beta(1, 1)
        overall = sum(p*N)/sum(N); average = mean(p*N)/mean(N)""",
    "alist": """alist(y ~ dbinom(N, p), p <- q[g], q[g] ~ dbeta(1, 1),
        overall <- sum(p*N)/sum(N), average <- mean(p*N)/mean(N))""",
    "latex": r"""\begin{align} y &\sim \mathrm{Binomial}(N, p) \\ p &= q[g] \\ q[g] &\sim \mathrm{Beta}(1, 1) \\
        \mathrm{overall} &= \frac{\operatorname{sum}(p \cdot N)}{\operatorname{sum}(N)} \\
        \mathrm{average} &= \frac{\operatorname{mean}(p \cdot N)}{\bar{N}} \end{align}""",
}


def fitted(text, data, **options):
    return ms.fit(text, data, seed=1, checks=False, **options)


def with_draws(text, draws, **data):
    """A posterior in which each parameter has the given value or values, with no closed form."""
    values = {name: np.resize(np.asarray(value, float), (4, 100)) for name, value in draws.items()}
    return Posterior(model_of(text, **data), NUTS, values, seed=1)


def table(**columns):
    return ms.tables.as_table(columns)


def assert_mean(found, expected):
    assert np.all(abs(np.asarray(found.mean) - expected) <= 5 * np.asarray(found.mcse) + 1e-9)
    assert np.all(np.asarray(found.mcse) <= 0.02 * np.abs(expected) + 1e-9)


@pytest.fixture(scope="module")
def poll():
    more = """
        share = p*N/sum(N); size = sum(N); per_row = sum(p)/length(y); successes = sum(y)
        left = y - N*p; part = p/sum(p)"""
    return fitted(POLLS["plain"] + more, POLL)


# Sums run over the rows asked about.


@pytest.mark.parametrize("spelling", POLLS)
def test_a_post_stratified_share(spelling):
    fit = fitted(POLLS[spelling], POLL)
    for text in ("sum(p*N)/sum(N)", "overall", r"\frac{\operatorname{sum}(p \cdot N)}{\operatorname{sum}(N)}"):
        assert_mean(fit.estimate(text, CENSUS), CENSUS_SHARE)
        assert_mean(fit.estimate(text), SHARES.mean())
    for text in ("mean(p*N)/mean(N)", "average", "mean(p*N/mean(N))"):
        with pytest.raises(ms.SpecError, match=r"(?s)is 100, as learnt.*sum\(p \* n\) / sum\(n\)"):
            fit.estimate(text, CENSUS)
        assert_mean(fit.estimate(text), SHARES.mean())
        assert_mean(fit.estimate(text, {"g": ["B", "A"], "N": [100, 100]}), SHARES.mean())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sum(N)", 60),
        ("prod(N)", 6000),
        ("length(N)", 3),
        ('sum(g == "A")', 2),
        ("sum(p)/length(p)", SHARES[[0, 0, 1]].mean()),
        ("sum(y)/length(y)", SHARES @ [30, 30] / 3),
        ("dot_product(p, N)/sum(N)", SHARES.mean()),
        ("per_row", SHARES[[0, 0, 1]].mean()),
        ("size", 60),
        ("sum(p*N)/size", SHARES.mean()),
        ("share", SHARES[[0, 0, 1]] * [10, 20, 30] / 60),
        ("sum(part)", 1),
    ],
)
def test_every_sum_runs_over_the_new_rows(poll, text, expected):
    assert_mean(poll.estimate(text, {"g": ["A", "A", "B"], "N": [10, 20, 30]}), expected)


def test_a_prediction_sums_over_all_its_rows(poll):
    sizes = np.arange(1, 301)
    found = poll.predict({"g": ["A"] * 300, "N": sizes})
    means = found.draws.mean(["chain", "draw"])
    assert means["share"].values == pytest.approx(means["p"].values * sizes / sizes.sum())
    assert means["part"].values == pytest.approx([1 / 300] * 300)


def test_a_prediction_leaves_out_what_mixes_rows():
    fit = fitted("y ~ Poisson(l*x); l ~ Exp(1); ratio = l*x/sum(x)*mean(x)", {"x": [1, 3], "y": [2, 7]})
    found = fit.predict({"x": [4, 5]})
    assert "ratio" not in found.draws
    assert any("`ratio` is left out" in note.message for note in found.notes)


def test_a_sum_that_the_model_depends_on_stays_as_fitted():
    fit = fitted("y ~ Poisson(mu); mu = l*x/total; total = sum(x); l ~ Exp(1)", {"x": [1, 3], "y": [2, 7]})
    assert_mean(fit.estimate("sum(mu)", {"x": [4, 4]}), 2 * 5)


def test_a_defined_sum_of_the_outcome_is_of_its_given_values(poll):
    assert_mean(poll.estimate("sum(y) - successes", {**CENSUS, "y": [5, 6]}), 10_000 * CENSUS_SHARE - 11)
    assert_mean(poll.estimate("sum(y) - successes/2"), 100 * SHARES.sum() - 40)


def test_a_single_value_that_becomes_a_column_is_not_summed_as_fitted():
    fit = fitted("y ~ Binomial(n, p); p ~ Beta(1, 1)", {"y": 2, "n": 8})
    with pytest.raises(ms.SpecError, match="`n` was a single value"):
        fit.estimate("p*n/sum(n)", {"n": [10, 30]})
    assert_mean(fit.estimate("p*m/sum(m)", {"m": [10, 30]}), np.array([0.25, 0.75]) * 0.3)


def test_a_printed_answer_shows_what_was_learnt(poll):
    found = poll.estimate("p * N / max(N)", CENSUS)
    assert found.mean.tolist() == pytest.approx(SHARES * [90, 10])
    assert found.learnt == {"max(N)": 100}
    assert repr(found).endswith("`max(N)` is 100, as learnt from the fitted data.")
    assert "`mean(N)` is 100" in repr(poll.prob("average > 0.4"))
    assert poll.estimate("sd(observed(y)) + median(N)").learnt == {"sd(observed(y))": 800**0.5, "median(N)": 100}


# Given values.


@pytest.fixture(scope="module")
def lifetimes():
    return with_draws("time ~ Weibull(k, s); k, s ~ Exp(1)", {"k": 2, "s": 400}, time=[100, 300, 800])


def test_given_times_are_not_dropped(lifetimes):
    times = np.array([30, 365, 1000])
    survival = np.exp(-((times / 400) ** 2))
    with pytest.raises(ms.DataError, match=r"observed\(time\)"):
        Estimate(estimate(lifetimes, "exp(-(time/s)^k)", table(time=times)))
    assert_mean(Estimate(estimate(lifetimes, "exp(-(observed(time)/s)^k)", table(time=times))), survival)
    assert_mean(
        Estimate(estimate(lifetimes, r"\exp(-(\mathrm{observed}(\mathrm{time})/s)^k)", table(time=times))), survival
    )
    assert_mean(Estimate(estimate(lifetimes, "exp(-(t/s)^k)", table(t=times))), survival)
    for found in (
        probability(lifetimes, "time > observed(time)", table(time=times)),
        probability(lifetimes, "time > t", table(t=times)),
    ):
        assert np.all(abs(found.value - survival) < 5 * found.mcse)


def test_given_outcomes_are_not_dropped_beside_a_predictor(poll):
    with pytest.raises(ms.DataError, match=r"observed\(y\)"):
        poll.estimate("y / N", {"y": [1, 2, 3], "g": "A", "N": 10})
    assert "`observed(y)` is the given value" in repr(poll.estimate("y / N", POLL))


def test_a_residual_reads_the_given_outcome(poll):
    assert poll.estimate("left", {"g": ["B"], "N": [10], "y": [9]}).mean == pytest.approx(9 - 10 * SHARES[1])


@pytest.mark.parametrize(
    ("text", "data", "expected"),
    [
        ("sum(p*people)/sum(people)", {"g": ["A", "B"], "people": [9, 1]}, CENSUS_SHARE),
        ("sum(p*people)/sum(people)", {"g": ["A", "B"], "people": 5}, SHARES.mean()),
        ("mean(p*people)/mean(people)", {"g": ["A", "B"], "people": [9, 1]}, CENSUS_SHARE),
        (r"q[A] * median(t) / \bar{t}", {"t": [1, 2, 9]}, SHARES[0] / 2),
        ('sum(p*(sex == "F"))', {"g": ["A", "B"], "sex": ["M", "F"]}, SHARES[1]),
        ("q[g] - q[rival]", {"g": ["A", "B"], "rival": ["B", "A"]}, SHARES - SHARES[::-1]),
        ("X @ c(q[A], q[B])", {"X": np.array([[1, 0], [1, 1], [0, 2]])}, [SHARES[0], SHARES.sum(), 2 * SHARES[1]]),
    ],
)
def test_any_column_of_the_table_can_be_read(poll, text, data, expected):
    assert_mean(poll.estimate(text, data), expected)


@pytest.mark.parametrize(
    ("text", "data", "message"),
    [
        ("q[A]", CENSUS, "reads no column"),
        ("mean(N)", CENSUS, r"`mean\(N\)` was learnt"),
        ("p * peeple", {"g": ["A"], "people": [1]}, "Did you mean `people`"),
        ("N[1] * p", CENSUS, "picks rows by position"),
        ("observed(p)", CENSUS, "no observed value"),
        ("observed(y)", CENSUS, "no column `y`"),
        ("sum(p * people)", {"g": ["A", "B"], "people": [1, None]}, "`people` is missing in row 2"),
    ],
)
def test_a_table_that_does_not_suit_the_question(poll, text, data, message):
    with pytest.raises(ms.ModelspecError, match=message):
        poll.estimate(text, data)


# Weights.


def test_sums_count_the_weights():
    data = {"y": [1, 2, 3], "x": [1, 2, 3], "w": [10, 10, 10]}
    fit = fitted("y ~ Poisson(l*x); l ~ Exp(1)", data, weights="w")
    for rows in (None, data):
        total = fit.estimate("sum(y)", rows)
        assert_mean(total, 60)
        assert total.sd == pytest.approx((60 + 60**2 / 61) ** 0.5, rel=0.06)
    other = {"x": [1, 5, 9], "w": [3, 1, 0]}
    for text, expected in {"length(x)": 4, "prod(x)": 5, "mean(l*x)": 2, "l*x": [1, 5, 9]}.items():
        assert_mean(fit.estimate(text, other), expected)
    assert_mean(fit.estimate("sum(l*x)", {"x": [1, 5]}), 6)
    with pytest.raises(ms.SpecError, match="holds the weights"):
        fit.estimate("sum(w*l*x)", other)
    with pytest.raises(ms.DataError, match="`w` is -1 in row 2"):
        fit.estimate("sum(l*x)", {"x": [1, 2], "w": [1, -1]})


def test_weights_alone_say_how_many_rows_there_are():
    fit = fitted("y ~ Poisson(l); l ~ Exp(1)", {"y": [0, 2], "w": [5, 4]}, weights="w")
    assert_mean(fit.estimate("sum(y)", {"w": [15, 5]}), 20 * 0.9)


def test_rows_that_are_alike_are_all_in_a_defined_sum():
    fit = fitted("y ~ Poisson(mu); mu = l*x; l ~ Exp(1); total = sum(mu)", {"y": [1, 2, 3, 4], "x": [2] * 4})
    assert_mean(fit.estimate("mu / total"), 0.25)


# Rows that no line covers.


@pytest.fixture(scope="module")
def partly_covered():
    spec = "z | x > 0 ~ Normal(m, 1); z | x == 0 ~ Normal(0, 1); m ~ Normal(0, 1)"
    return fitted(spec, {"z": [1, 2, 0, 5], "x": [1, 1, 0, -1]})


@pytest.mark.parametrize("condition", ["z > 0", "!(z > 0)", "!z", "(z > 0) == 0", "ifelse(z > 0, 1, 2) == 2"])
def test_a_row_that_no_line_covers_has_no_probability(partly_covered, condition):
    assert np.isnan(partly_covered.prob(condition, {"x": [-1]}).value)
    assert partly_covered.prob(condition, {"x": [-1, 0]}).value.isna().tolist() == [True, False]
    assert partly_covered.prob(condition).value.isna().tolist() == [False, False, False, True]
    assert np.isnan(partly_covered.estimate(condition, {"x": [-1]}).mean)


def test_a_count_does_not_pass_over_what_has_no_value(partly_covered):
    with pytest.raises(ms.SpecError, match="No line for `z`"):
        partly_covered.estimate("sum(z > 0)", {"x": [-1, 0]})
    assert_mean(partly_covered.estimate("sum(ifelse(x < 0, 0, z > 0))", {"x": [-1, 0]}), 0.5)
    with pytest.raises(ms.SpecError, match="no value in"):
        partly_covered.prob("!(log(m - 1) > 0)")


# Prior probabilities.


@pytest.mark.parametrize(
    ("prior", "condition", "expected"),
    [
        ("b ~ Cauchy(0, 1000)", "abs(b) < 0.1", 2 * np.arctan(1e-4) / np.pi),
        ("b ~ StudentT(3, 0, 1)", "b > 1000", stats.t(3).sf(1000)),
        ("b ~ HalfCauchy(1000)", "b^2 < 0.01", 2 * np.arctan(1e-4) / np.pi),
        ("b ~ Uniform(-1e6, 1e6)", "0 < b < 0.1", 5e-8),
        ("b ~ LogNormal(5, 1)", "b < 0.1", stats.norm.cdf(np.log(0.1) - 5)),
        ("b ~ Mixture(0.5, Normal(0, 1e4), Normal(0, 1e5))", "abs(b) < 0.1", 1.1e-5 * stats.norm.pdf(0)),
    ],
)
def test_a_rare_prior_event_has_its_exact_probability(prior, condition, expected):
    posterior = with_draws(f"y ~ Normal(b*x, s); s ~ Exp(1); {prior}", {"b": [0.05, 2000], "s": 1}, y=[1, 2], x=[0, 1])
    found = probability(posterior, condition)
    assert (found.prior, found.prior_mcse) == (pytest.approx(expected, rel=1e-6), 0)
    assert found.bayes_factor == pytest.approx((1 - expected) / expected, rel=1e-6)


def test_the_prior_of_each_element_and_of_a_restricted_parameter():
    values = {"a": np.ones((4, 10, 2)), "s": np.ones((4, 10))}
    model = model_of("y ~ Normal(a[g], s); a[g] ~ Cauchy(0, u); s ~ Cauchy(0, 1000)", y=[1, 2], g=[1, 2], u=[1, 1e4])
    posterior = Posterior(model, NUTS, values, seed=1)
    assert probability(posterior, "abs(a) < 1").prior.tolist() == pytest.approx([0.5, 2 * np.arctan(1e-4) / np.pi])
    assert probability(posterior, "s < 0.1").prior == pytest.approx(2 * np.arctan(1e-4) / np.pi)


def test_no_draw_is_never_a_probability_of_nought():
    posterior = with_draws("y ~ Normal(a + b, 1); a, b ~ Cauchy(0, 1000)", {"a": [0, 9], "b": 0}, y=[1, 2])
    rare = probability(posterior, "abs(a + b) < 0.5")
    assert rare.prior == pytest.approx(2 * np.arctan(0.5 / 2000) / np.pi, abs=5 * rare.prior_mcse)
    assert rare.prior_mcse < 0.12 * rare.prior
    for condition in ("abs(a + b) < 1e-7", "abs(a + b) > 1e-7"):
        unseen = probability(posterior, condition)
        assert (unseen.prior, unseen.bayes_factor) == (None, None)
        assert "fewer than 10" in unseen.why_no_prior
    assert probability(posterior, "a > -1").bayes_factor is None


# Moments that rest on far tails. The posterior of `l` is Gamma(12, 6).


@pytest.fixture(scope="module")
def counts():
    return fitted("y ~ Poisson(l); l ~ Gamma(shape=2, rate=1)", {"y": [1, 4, 2, 0, 3]})


def of_exp(factor):
    """E exp(factor * l)."""
    return (6 / (6 - factor)) ** 12 if factor < 6 else np.inf


def of_power(power):
    """E l^power."""
    return np.exp(special.gammaln(12 + power) - special.gammaln(12)) / 6**power if power > -12 else np.inf


@pytest.mark.parametrize(
    ("text", "mean", "square"),
    [
        ("10^y", np.inf, np.inf),
        ("-(7^y)", -np.inf, np.inf),
        ("6.5^y", of_exp(5.5), np.inf),
        ("2.6^y", of_exp(1.6), of_exp(2.6**2 - 1)),
        ("2^y", of_exp(1), of_exp(3)),
        ("exp(5.8*l)", 30.0**12, np.inf),
        ("-exp(l)^5.99", -of_exp(5.99), np.inf),
        ("exp(6*l)", np.inf, np.inf),
        ("exp(2.9*l)", of_exp(2.9), of_exp(5.8)),
        ("exp(l)", of_exp(1), of_exp(2)),
        ("exp(0.001*l^2)", np.inf, np.inf),
        ("exp(1e-12/l)", np.inf, np.inf),
        ("l^-11.9", of_power(-11.9), np.inf),
        ("l^-5.95", of_power(-5.95), of_power(-11.9)),
        ("l^-12", np.inf, np.inf),
    ],
)
def test_an_exact_moment_follows_the_tail_to_its_end(counts, text, mean, square):
    found = counts.estimate(text)
    assert found.analytic
    sd = np.sqrt(square - mean**2) if np.isfinite(square) else np.inf
    assert (found.mean, found.sd) == pytest.approx((mean, sd), rel=1e-6)


def test_a_very_rare_count_has_its_probability(counts):
    found = counts.prob("y > 200")
    expected = stats.nbinom(12, 6 / 7).sf(200), stats.nbinom(2, 0.5).sf(200)
    assert (found.value, found.prior) == pytest.approx(expected, rel=1e-6, abs=0)
    assert np.isnan(counts.estimate("(-10)^y").mean)


def test_a_wide_lognormal_has_its_moments():
    found = fitted("y ~ Normal(a, 1); a ~ Flat()", {"y": [0]}).estimate("exp(15*a)")
    assert (found.mean, found.sd) == pytest.approx((np.exp(112.5), np.exp(225)), rel=1e-6)


# Large means with small errors.


@pytest.mark.parametrize("prior_sd", [1, 1e-5])
def test_an_exact_mean_keeps_its_digits(prior_sd):
    centre = 9192631770
    y = centre + np.random.default_rng(1).normal(1e-5, 0.001, 20_000)
    fit = fitted(f"y ~ Normal(m, 0.001); m ~ Normal({centre}, {prior_sd})", {"y": y})
    precision = len(y) * 1e6 + prior_sd**-2
    shift, sd = (y - centre).sum() * 1e6 / precision, precision**-0.5
    assert fit.estimate("m").mean == float(centre + Fraction(shift))  # the nearest float
    found = fit.estimate(f"m - {centre}")
    assert (found.mean, found.median) == pytest.approx((shift, shift), abs=sd / 1000)
    assert fit.prob(f"m > {centre}").value == pytest.approx(stats.norm.cdf(shift / sd), rel=1e-6)
    assert fit.shrinkage()["data_estimate"].item() - centre == pytest.approx((y - centre).mean(), abs=np.spacing(y[0]))


def test_a_difference_of_large_means_keeps_its_digits():
    noise = np.random.default_rng(2).normal(0, 0.001, 20_000)
    y, group = 1e10 + noise, np.arange(20_000) % 2 + 1
    found = fitted("y ~ Normal(m[g], 0.001); m[g] ~ Flat()", {"y": y, "g": group}).estimate("m[2] - m[1]")
    assert found.mean == pytest.approx((y[1::2] - y[::2]).mean(), abs=found.sd / 1000)
