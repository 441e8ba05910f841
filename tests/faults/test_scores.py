"""Scores that were once wrong with no warning, against closed forms and quadrature."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

import modelspec as ms
from modelspec.evaluate.scoring.loo import loo
from modelspec.evaluate.scoring.new_data import score
from modelspec.evaluate.scoring.observations import observations_of
from modelspec.evaluate.scoring.support_edges import at_edges
from modelspec.inference.log_likelihood import pointwise
from modelspec.inference.methods import EXACT
from modelspec.inference.posterior import Posterior
from modelspec.tables import as_table
from tests.models import model_of

normal = stats.norm.logpdf


def fit(spec, data, **options):
    return ms.fit(spec, data, **{"seed": 1, "checks": False, "progress": False, "draws": 250, **options})


def draws(fitted, *names):
    """Each with an axis for the rows."""
    return [fitted.posterior.pooled[name][:, None] for name in names]


def log_mean(terms):
    return logsumexp(terms, axis=0) - np.log(len(terms))


def assert_scores(result, expected, tolerance=0.15):
    """The tolerance is five times the 3% to which a row's density is worked out from 1,000 draws."""
    assert not result.warning
    np.testing.assert_allclose(result.elpd_i, expected, atol=tolerance)
    assert 0 < result.mcse < tolerance * len(expected) / 4


# A transformed outcome that is censored.

TIMES, CODES = np.array([0.2, 0.5, 0.7, 0.9]), np.array([0, 1, 2, 0])


def test_a_censored_row_gets_no_jacobian():
    rng = np.random.default_rng(0)
    times = np.exp(rng.normal(3, 1, 80))
    data = {"t": np.minimum(times, 25), "c": 1 * (times > 25)}
    lines = ["log(t) ~ Censored(Normal(m, s), right = c == 1)", "t ~ Censored(LogNormal(m, s), right = c == 1)"]
    on_logs, as_family = (fit(f"{line}; m ~ Normal(0, 5); s ~ Exp(1)", data).loo() for line in lines)
    assert on_logs.elpd == pytest.approx(as_family.elpd, abs=1)


@pytest.mark.parametrize(
    ("link", "forward", "slope"),
    [
        ("log", np.log(TIMES), 1 / TIMES),
        ("log10", np.log10(TIMES), 1 / (TIMES * np.log(10))),
        ("sqrt", np.sqrt(TIMES), 0.5 / np.sqrt(TIMES)),
        ("logit", np.log(TIMES / (1 - TIMES)), 1 / (TIMES * (1 - TIMES))),
    ],
)
def test_censoring_on_either_side_under_each_transform(link, forward, slope):
    line = f"{link}(t) ~ Censored(Normal(m, 2), right = c == 1, left = c == 2); m ~ Normal(0, 1)"
    law = stats.norm(0.3, 2)
    expected = np.choose(CODES, [law.logpdf(forward) + np.log(slope), law.logsf(forward), law.logcdf(forward)])
    np.testing.assert_allclose(pointwise(model_of(line, t=TIMES, c=CODES), {"m": np.array([0.3])}, "t")[0], expected)


# Measurements of a new row's unknown.


def measured(error, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=30)
    return {"x_obs": x + error * rng.normal(size=30), "y": 1 + 2 * x + rng.normal(size=30)}


@pytest.mark.parametrize("error", [0.6, 0.002])
def test_a_measurement_informs_the_scored_outcome(error):
    spec = f"y ~ Normal(a + b*x[i], 1); x_obs ~ Normal(x[i], {error}); x[i] ~ Normal(0, 1); a, b ~ Normal(0, 5)"
    fitted, new = fit(spec, measured(error, 0)), {"x_obs": np.array([-1.5, 0, 1]), "y": np.array([-1, 0.5, 3.5])}
    (a, b), k = draws(fitted, "a", "b"), 1 / (1 + error**2)
    given = log_mean(normal(new["y"], a + b * k * new["x_obs"], np.sqrt(1 + error**2 * k * b**2)))
    assert_scores(fitted.score(new, outcome="y"), given, 0.25)
    assert_scores(fitted.score(new), given + normal(new["x_obs"], 0, np.sqrt(1 + error**2)), 0.25)
    alone = fitted.score({"y": new["y"]}, outcome="y")
    assert_scores(alone, log_mean(normal(new["y"], a, np.sqrt(1 + b**2))), 0.25)
    assert "taken as given" not in str(alone)


@pytest.mark.slow
def test_a_count_measures_a_rate_and_a_missing_one_says_nothing():
    spec = "y ~ Poisson(c * rate[i]); seen ~ Poisson(rate[i]); rate[i] ~ Gamma(shape=2, rate=0.2); c ~ Exp(1)"
    fitted = fit(spec, {"seen": [3, 12, 20, 7, 9], "y": [5, 25, 38, 15, 20]})
    result = fitted.score({"seen": [2, 30, np.nan], "y": [6, 55, 20]}, outcome="y")
    (c,), shape, rate = draws(fitted, "c"), np.array([4, 32, 2]), np.array([1.2, 1.2, 0.2])
    assert_scores(result, log_mean(stats.nbinom.logpmf([6, 55, 20], shape, rate / (rate + c))), 0.25)


# New groups whose rows are far narrower than the spread between groups.

GROUPS = np.repeat(np.arange(8), 3)
LEVELS = 10 * stats.norm.ppf((np.arange(8) + 0.5) / 8)
NEW = {"g": [20, 20, 21, 22], "y": np.array([-14, -14.01, 3, 22])}


def grouped(sd):
    return {"g": GROUPS, "y": LEVELS[GROUPS] + sd * np.tile([-1, 0, 1], 8)}


@pytest.mark.parametrize("sd", [0.01, 1e-5])
def test_a_new_group_with_narrow_rows(sd):
    spec = f"y ~ Normal(a[g], s); a[g] ~ Normal(m, t); m ~ Normal(0, 10); t ~ Exp(0.1); s ~ Exp({1 / sd})"
    fitted = fit(spec, grouped(sd))
    m, t, s = draws(fitted, "m", "t", "s")
    assert_scores(fitted.score(NEW, new_groups=True), log_mean(normal(NEW["y"], m, np.hypot(s, t))))


def test_groups_with_narrow_rows_are_left_out():
    data = grouped(0.01)
    result = fit("y ~ Normal(a[g], 0.01); a[g] ~ Normal(m, 10); m ~ Normal(0, 10)", data).kfold(2, by="g")
    kept = result.folds.values != result.folds.values[:, None]
    variance = 1 / (0.01 + 4 / 100)
    assert_scores(result, normal(data["y"], variance * (kept @ data["y"]) / 300, np.sqrt(variance + 100)), 0.25)


def score_of_prior(lines, new, **data):
    """The new groups' hierarchy has no unknowns, so any draws will do for those of a fit."""
    model = model_of(lines, {"g": [0, 1], "h": [0, 1], "x": [0.5, 1], "y": [1, 2], **data})
    values = {parameter.name: np.ones((4, 250, *model.shape(parameter.dims))) for parameter in model.parameters}
    return score(Posterior(model, EXACT, values, 1), as_table(new), None, True, None)


NARROW = {
    "StudentT(3, a[g], 0.001)": normal(NEW["y"], 0, 10),
    "Laplace(a[g], 0.001)": normal(NEW["y"], 0, 10),
    "SkewNormal(a[g], 0.001, 4)": normal(NEW["y"], 0, 10),
    "Uniform(a[g] - 0.001, a[g] + 0.001)": normal(NEW["y"], 0, 10),
    "Normal(a[g], 0.001) T[a[g], ]": normal(NEW["y"], 0, 10),
    "Mixture(c(0.2, 0.5, 0.3), Normal(a[g] - 4, 0.001), Normal(a[g], 0.001), Normal(a[g] + 4, 0.001))": logsumexp(
        normal(NEW["y"], [[-4], [0], [4]], 10), axis=0, b=[[0.2], [0.5], [0.3]]
    ),
    "Normal(abs(a[g]) - 15, 0.001)": normal(NEW["y"] + 15, 0, 10) + np.log(2),
}


@pytest.mark.parametrize("family", NARROW)
def test_narrow_rows_of_any_family(family):
    assert_scores(score_of_prior(f"y ~ {family}; a[g] ~ Normal(0, 10)", NEW), NARROW[family])


@pytest.mark.slow
def test_large_counts_in_a_new_group():
    y = np.array([0, 3, 2000, 5_000_000])
    result = score_of_prior("y ~ Poisson(rate[g]); rate[g] ~ Gamma(shape=0.5, rate=1e-6)", {"g": [5, 6, 7, 7], "y": y})
    assert_scores(result, stats.nbinom.logpmf(y, 0.5, 1e-6 / (1 + 1e-6)))


SEVERAL = {"g": [5, 5, 6, 6], "h": [7, 8, 7, 8], "x": np.array([-1, 0.3, 1, 2]), "y": np.array([4, -9, 15, 1])}
X = SEVERAL["x"]


@pytest.mark.parametrize(
    ("lines", "variance"),
    [
        ("mu = a[g] + b[h]; a[g] ~ Normal(0, 10); b[h] ~ Normal(0, 5)", 125 + 0 * X),
        ("mu = a[g]; a[g] ~ Normal(10 * z[g], 5); z[g] ~ Normal(0, 1)", 125 + 0 * X),
        ("mu = a[g] + b[g]*x; c(a, b)[g] ~ MvNormal(c(0, 0), S)", 100 - 80 * X + 25 * X**2),
        ("mu = a[g] + e[i]; a[g] ~ Normal(0, 10); e[i] ~ Normal(0, 1)", 101 + 0 * X),
    ],
)
def test_several_new_effects_in_a_row(lines, variance):
    result = score_of_prior(f"y ~ Normal(mu, 0.001); {lines}", SEVERAL, S=np.array([[100, -40], [-40, 25]]))
    assert_scores(result, normal(SEVERAL["y"], 0, np.sqrt(variance)))


def test_new_effects_that_multiply():
    lines = "y ~ Normal(a[g] * exp(b[g]), 0.001); a[g] ~ Normal(0, 10); b[g] ~ Normal(0, 0.4)"
    scales = 10 * np.exp(0.4 * stats.norm.ppf(np.arange(0.5, 2000) / 2000))[:, None]
    assert_scores(score_of_prior(lines, SEVERAL), log_mean(normal(SEVERAL["y"], 0, scales)))


def test_two_outcomes_pin_down_two_correlated_effects():
    lines = "y ~ Normal(a[g], 0.001); x ~ Normal(b[g], 0.001); c(a, b)[g] ~ MvNormal(c(0, 0), S)"
    covariance = np.array([[100, -40], [-40, 25]])
    expected = stats.multivariate_normal(cov=covariance).logpdf(np.c_[SEVERAL["y"], X])
    assert_scores(score_of_prior(lines, SEVERAL, S=covariance), expected)


@pytest.mark.slow
def test_the_monte_carlo_error_is_the_spread_over_seeds():
    fitted = fit("y ~ Normal(a[g], 8); a[g] ~ Normal(0, 10)", grouped(8))
    results = [fitted.score(NEW, new_groups=True, seed=seed) for seed in range(40)]
    spread = np.std([result.elpd for result in results], ddof=1)
    assert 0.55 < np.mean([result.mcse for result in results]) / spread < 2
    assert "Monte Carlo error" in str(results[0])


def test_a_score_that_rests_on_a_few_draws_warns():
    result = fit("y ~ Normal(m, 1); m ~ Normal(0, 10)", {"y": [0.1, -0.2]}).score({"y": [0, 60]})
    assert result.warning and "row 2" in result.notes[-1].message


# A row that sets an end of the support.

BELOW = np.linspace(0.2, 4.8, 19)
PARETO = "y ~ Uniform(0, theta); theta ~ Pareto(0.1, 1)"


def uniform_left_out(y):
    """Under `PARETO`, theta is Pareto(the largest of the rest, 1 + their number)."""
    rest = np.array([np.delete(y, row).max() for row in range(len(y))])
    return np.log(len(y) / (len(y) + 1)) + len(y) * np.log(rest) - (len(y) + 1) * np.log(np.maximum(y, rest))


def test_the_largest_value_under_a_uniform_is_refitted():
    y = np.append(BELOW, 7)
    result = fit(PARETO, {"y": y}, draws=1000).loo()
    assert uniform_left_out(y).sum() == pytest.approx(-47.4, abs=0.05)
    assert result.elpd == pytest.approx(-47.4, abs=0.8)
    assert "row 20: scored by refitting" in " ".join(str(result).split())


def test_a_tie_for_the_largest_value_needs_no_refit():
    y = np.append(BELOW, [7, 7])
    result = fit(PARETO, {"y": y}).loo()
    assert result.elpd == pytest.approx(uniform_left_out(y).sum(), abs=0.4)
    assert "refitting" not in str(result)


@pytest.mark.parametrize(
    ("line", "rows"),
    [
        ("y ~ Uniform(low, high)", [0, 19]),
        ("y ~ Pareto(low, 1)", [0]),
        ("y ~ Normal(5, 4) T[, high]", [19]),
        ("log(y) ~ Uniform(-3, log(high))", [19]),
        ("y ~ custom(log(y < high) - log(high))", [19]),
        ("y ~ Normal(low, high)", []),
    ],
)
def test_each_way_to_write_an_end_is_found(line, rows):
    priors = "; ".join(f"{name} ~ Exp(1)" for name in ("low", "high") if name in line)
    model, gaps = model_of(f"{line}; {priors}", y=np.append(BELOW, 7)), np.linspace(1e-4, 0.1, 200)
    assert at_edges(observations_of(model), {"low": 0.2 - gaps, "high": 7 + gaps}).tolist() == rows


# Too few draws.


@pytest.mark.parametrize("options", [{"draws": 5}, {"draws": 20}, {"draws": 20, "chains": 1}])
def test_loo_asks_for_more_draws(options):
    fitted = fit("y ~ Normal(m, 1); m ~ Normal(0, 10)", {"y": BELOW}, **options)
    for call in (fitted.loo, lambda: ms.compare({"first": fitted, "second": fitted})):
        with pytest.raises(ms.SpecError, match="more draws"):
            call()


def test_weights_that_tie_are_still_judged():
    """The likelihood takes two values, and without its first row the fit would be quite another."""
    posterior = fit("y ~ Normal(m, 1); m ~ Normal(0, 10)", {"y": [4, 2]}).posterior
    m = np.where(np.arange(1000) % 200, 4.0, 0.0).reshape(4, 250)
    result = loo(replace(posterior, values={"m": m}))
    assert result.warning and (result.pareto_k.values > 0.7).tolist() == [True, False]


# One joint Normal over the rows.

PLACES = np.arange(12)
KERNEL = np.exp(-abs(PLACES[:, None] - PLACES) / 3)
FIELD = np.sin(PLACES / 2) + 0.4 * np.cos(3 * PLACES)


def given_the_rest(covariance, y, left_out):
    kept = ~left_out & ~np.isnan(y)
    gain = np.linalg.solve(covariance[kept][:, kept], covariance[kept][:, left_out]).T
    variance = np.diag(covariance[left_out][:, left_out] - gain @ covariance[kept][:, left_out])
    return normal(y[left_out], gain @ y[kept], np.sqrt(variance))


@pytest.mark.parametrize("missing", [[], [4]])
def test_a_joint_normal_is_scored_row_by_row(missing):
    y = np.where(np.isin(PLACES, missing), np.nan, FIELD)
    fitted = fit("y ~ multi_normal(m, K); m ~ Normal(0, 1)", {"y": y, "K": KERNEL})
    rows = np.flatnonzero(~np.isnan(y))
    expected = [given_the_rest(KERNEL + 1, y, row == PLACES)[0] for row in rows]
    np.testing.assert_allclose(fitted.loo().elpd_i, expected, atol=0.15)
    folded = fitted.kfold(2)
    for fold in (1, 2):
        left_out = np.isin(PLACES, rows[folded.folds == fold])
        found = folded.elpd_i[folded.folds == fold]
        np.testing.assert_allclose(found, given_the_rest(KERNEL + 1, y, left_out), atol=0.15)


@pytest.mark.slow
def test_a_joint_normal_compares_with_independent_rows():
    data, prior = {"y": FIELD, "K": KERNEL}, "; m ~ Normal(0, 1); s ~ Exp(1)"
    fits = {"joint": fit("y ~ MvNormal(m, s^2 * K)" + prior, data), "apart": fit("y ~ Normal(m, s)" + prior, data)}
    assert ms.compare(fits).loc["joint", "elpd"] == pytest.approx(fits["joint"].loo(refit=True).elpd)


def test_one_missing_row_does_not_drop_a_joint_normal():
    model = model_of("y ~ MvNormal(m, K); m ~ Normal(0, 1)", y=np.where(PLACES == 4, np.nan, FIELD), K=KERNEL)
    kept = PLACES != 4
    expected = stats.multivariate_normal(np.full(11, 0.3), KERNEL[kept][:, kept]).logpdf(FIELD[kept])
    np.testing.assert_allclose(pointwise(model, {"m": np.array([0.3])}, "y"), [expected])
