"""Specs that must be read as their writers mean them, or refused."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import special

import modelspec as ms
from modelspec import ir
from modelspec.frontend import analyse
from modelspec.results.storage.format1 import reworded
from modelspec.syntax import parse
from modelspec.tables import as_table

UNEVEN = np.array([0] * 40 + [1, 2, 3, 4])
GROUPED = {"g": UNEVEN, "u": UNEVEN, "x": np.arange(44.0), "y": 1.0 + UNEVEN}
LEVELS = np.arange(5.0)


def value_of(name, spec, data, parameters=None, **options):
    model = ms.Model(spec, data, **options).ir
    return ir.Evaluator(model, {key: np.array([one]) for key, one in (parameters or {}).items()}).variable(name)[0]


def fit(spec, data, **options):
    return ms.fit(spec, data, **{"seed": 1, "checks": False, "progress": False, **options})


def test_a_groups_predictor_is_centred_over_the_groups():
    spec = "y ~ Normal(a[g], 0.1); a[g] ~ Normal(m + b*(u - mean(u)), 0.1); m, b ~ Normal(0, 10)"
    assert fit(spec, GROUPED).summary()["mean"]["m"] == pytest.approx(3, abs=0.02)  # over the rows it is 1.23


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("u - mean(u)", LEVELS - 2),
        (r"u - \bar{u}", LEVELS - 2),
        ("u - median(u)", LEVELS - 2),
        ("u / sum(u)", LEVELS / 10),
        ("u / var(u)", LEVELS / 2.5),
        ("standardize(u)", (LEVELS - 2) / np.sqrt(2.5)),
        ("u - mean(u^2)", LEVELS - 6),
        ("u - mean(twice)", LEVELS - 4),
        ("a[g] - mean(a[g])", LEVELS - 2),
        ("a[g] * u / sum(a[g] * u)", LEVELS**2 / 30),
        ("u - mean(x)", LEVELS - 21.5),  # `x` varies within a group, so it has only its rows
        ("u - mean(u, pooled = TRUE)", LEVELS - 10 / 44),
        ("centred", LEVELS - 2),
        ("u - centre", LEVELS - 2),
    ],
)
def test_summaries_in_a_groups_line_count_each_group_once(formula, expected):
    definitions = "twice = 2*u; centred = u - mean(u); half = mean(u) / 2; centre = 2*half"
    spec = f"y ~ Normal(a[g], 1); a[g] ~ Normal(0, 1); {definitions}; v[g] = {formula}"
    np.testing.assert_allclose(value_of("v", spec, GROUPED, {"a": LEVELS}), expected)


@pytest.mark.parametrize(
    "lines",
    [
        "a[g] ~ Normal(m + b*(u - mean(u)), 0.01)",
        "c = m + b*(u - mean(u)); a[g] ~ Normal(c, 0.01)",
        "z = standardize(u); a[g] ~ Normal(m + b*z*sqrt(2.5), 0.01)",
    ],
)
def test_undoing_a_groups_centring_gives_the_intercept(lines):
    found = fit(f"y ~ Normal(a[g], 0.01); {lines}; m, b ~ Normal(0, 10); a0 = m - b*mean(u)", GROUPED, method="quap")
    assert found.summary()["mean"][["m", "a0"]].tolist() == pytest.approx([3, 1], abs=0.005)
    assert found.estimate("m + b*(4 - mean(u))").mean == pytest.approx(5, abs=0.005)
    assert found.estimate("sd(u)").mean == pytest.approx(np.sqrt(2.5))
    assert found.estimate("mean(u, pooled = TRUE)").mean == pytest.approx(10 / 44)
    assert found.estimate("sum(u)").mean == pytest.approx(10)


@pytest.mark.parametrize("lines", ["c = u - mean(u); v[g] = c", r"c = \bar{u}; v[g] = u - c"])
def test_a_definition_in_a_file_of_format_1_stays_over_the_rows(lines):
    table = as_table(GROUPED)
    spec = reworded(parse(f"y ~ Normal(b*v[g], 1); b ~ Normal(0, 1); {lines}"), table)
    np.testing.assert_allclose(ir.Evaluator(analyse(spec, table)).variable("v")[0], LEVELS - 10 / 44)


def test_a_summary_that_two_kinds_of_group_disagree_on_is_refused_elsewhere():
    data = {"g": [1, 2, 3, 4], "h": [1, 1, 1, 2], "u": [0, 0, 0, 4], "y": np.zeros(4)}
    spec = "y ~ Normal(a[g] + c[h], 1); a[g] ~ Normal(mean(u), 1); c[h] ~ Normal(mean(u), 1)"
    ms.Model(spec, data)
    with pytest.raises(ms.SpecError, match="could be either"):
        ms.Model(f"{spec}; centre = mean(u)", data)


def test_group_sizes_do_not_move_a_groups_knots_or_centre():
    spec = "y ~ Normal(v[g], 1); v[g] = spline(u, 6) @ w + mean(u); w ~ Normal(0, 1)"
    once = {"g": range(9), "u": np.arange(9.0) ** 2, "y": np.zeros(9), "n": [3, 1, 2, 1, 4, 1, 1, 1, 1]}
    parameters = {"w": np.array([1.0, -2, 3, 0, 5, -1])}
    expected = value_of("v", spec, once, parameters)
    np.testing.assert_allclose(value_of("v", spec, once, parameters, weights="n"), expected)


def test_a_summary_under_two_indexes_counts_each_pair_once():
    data = {"g": list("aaaabb"), "h": [1, 1, 1, 2, 1, 2], "u": [1, 1, 1, 2, 3, 6], "y": np.zeros(6)}
    found = value_of("v", "y ~ Normal(b*v[g, h], 1); b ~ Normal(0, 1); v[g, h] = scale(u)", data)
    np.testing.assert_allclose(found, (np.array([[1, 2], [3, 6]]) - 3) / np.std([1, 2, 3, 6], ddof=1))


X = np.array([[1.0, 100], [2, 400], [4, 200], [9, 700], [4, 100]])
MATRIX = {"X": X, "u": X[:, 0], "v": X[:, 1], "y": [0.1, 0.9, 0.2, 2.5, -0.3]}
SCALED = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)


@pytest.mark.parametrize("matrix", ["X", "cbind(u, v)", "c(u, v)", "X[i, ]", "k * X"])
def test_a_matrix_is_scaled_column_by_column(matrix):
    spec = f"y ~ Normal(mu, k); mu <- scale({matrix}) %*% b; b ~ Normal(0, 1); k ~ Exp(1)"
    np.testing.assert_allclose(value_of("mu", spec, MATRIX, {"b": [2.0, -3], "k": 7.0}), SCALED @ [2, -3])


def test_new_rows_are_scaled_by_the_fitted_columns():
    fitted = fit("y ~ Normal(mu, 1); mu <- scale(X) %*% b; b ~ Normal(0, 1)", MATRIX, draws=20)
    np.testing.assert_allclose(fitted.predict({"X": X[:3]}).draws["mu"], fitted.predict().draws["mu"][..., :3])


def test_a_groups_matrix_is_scaled_by_column_over_the_groups():
    rows = [0, 0, 0, 1, 2, 3, 4, 4]
    data = {"g": rows, "X": X[rows], "y": np.zeros(8)}
    spec = "y ~ Normal(a[g], 1); a[g] = scale(X) @ b; b ~ Normal(0, 1)"
    np.testing.assert_allclose(value_of("a", spec, data, {"b": [2.0, -3]}), SCALED @ [2, -3])


def test_a_constant_column_of_a_matrix_is_named():
    with pytest.raises(ms.SpecError, match=r"Column 2 of `cbind\(u, 0 \* v\)` never varies"):
        ms.Model("y ~ Normal(scale(cbind(u, 0*v)) @ b, 1); b ~ Normal(0, 1)", MATRIX)


def problem_in(spec, data=None):
    with pytest.raises((ms.SpecError, ms.DataError)) as raised:
        ms.Model(spec, data or {"y": [0, 1, 2], "x": [1, 2, 4]})
    return raised.value.problems[0]


def with_priors(distribution):
    names = set(re.findall(r"\b(?!y\b)[a-z][\w.]*(?=[,)])", distribution))
    return "; ".join([f"y ~ {distribution}", *(f"{name} ~ Beta(2, 2)" for name in sorted(names))])


ONES = {"y": [1, 1]}


@pytest.mark.parametrize(
    ("call", "meant", "placed"),
    [
        ("ZeroInflatedPoisson(psi, mu)", "psi = psi, rate = mu", "p_zero = psi, rate = mu"),
        ("ExGaussian(mu, sigma, tau)", "tau = tau", "rate = tau"),
        ("HurdleGamma(psi_1, a, b)", "psi = psi_1", "p_zero = psi_1"),
        ("dzipois(psi, lambda)", "psi = psi", "p_zero = psi"),
        ("Exponential(mu)", "mean = mu", "rate = mu"),
        ("dexp(mean_wait)", "mean = mean_wait", "rate = mean_wait"),
        ("Gamma(shape, scale)", "shape = shape, scale = scale", "rate = scale"),
        ("Gamma(k, theta)", "shape = k, scale = theta", "rate = theta"),
        ("Gamma(mu, sigma)", "mean = mu, sd = sigma", "shape = mu"),
        ("Normal(m, precision)", "precision = precision", "sd = precision"),
        ("Normal(m, sigma2)", "var = sigma2", "sd = sigma2"),
        ("NegativeBinomial(r, p)", "size = r, p = p", "dispersion = p"),
        ("StudentT(mu, sigma, nu)", "mean = mu, scale = sigma, nu = nu", "nu = mu"),
        ("Weibull(k, rate)", "scale = 1 / rate", "scale = rate"),
        ("StudentT(nu, m, variance)", "scale = sqrt(variance)", "scale = variance"),
        ("Weibull(scale, shape)", "scale = scale, shape = shape", "shape = scale"),
        ("Mixture(w, Exponential(mu), Exponential(2))", "mean = mu", "rate = mu"),
        ("custom(exponential_lpdf(y | mu))", "mean = mu", "rate = mu"),
    ],
)
def test_an_argument_whose_name_says_another_reading_is_refused(call, meant, placed):
    problem = problem_in(with_priors(call), ONES)
    first, second = re.findall(r"`(.*?)`", problem.fix)
    assert problem.code == "ambiguous-distribution" and meant in first and placed in second
    for offered in (first, second):
        ms.Model(with_priors(offered), ONES)


@pytest.mark.parametrize(
    "call",
    [
        "Normal(m, tau)",
        "LogNormal(mu, tau)",
        "HalfNormal(tau)",
        "Exponential(tau)",
        "Exponential(theta)",
        "Exponential(1 / mu)",
        "Exponential(mu_inv)",
        "Exponential(mean_rate)",
        "Gamma(alpha, beta)",
        "dgamma(a, theta)",
        "dgamma2(mu, sigma)",
        "Poisson(mu)",
        "dzipois(p, lambda)",
        "ZeroInflatedPoisson(1 - psi, mu)",
        "Weibull(k, lambda)",
        "NegativeBinomial(mu, alpha)",
        "dnbinom(r, p)",
        "ExGaussian(mu, sigma, lambda)",
        "StudentT(nu, mu, sigma)",
        "Mixture(w, Normal(mu1, sigma1), Normal(mu2, sigma2))",
        "Normal(m, s); z ~ Beta(p, q)",
        "Normal(b, a)",
    ],
)
def test_usual_idioms_stay(call):
    assert ms.Model(with_priors(call), ONES).ir.outcomes


GAMES = {"home": list("ABDABD"), "away": list("BCACDC"), "y": [1, 0, 1, 0, 1, 0]}
LEAGUE = "y ~ Bernoulli(p); logit(p) = s[home] - s[away]; "


@pytest.mark.parametrize(
    "prior",
    [
        "s[home] ~ Normal(0, 1)",
        "vector[home]: s ~ Normal(0, 1)",
        "s[home] ~ Normal(m[home], 1); m[home] ~ Normal(0, 1)",
        "s[home] = 2 * z[home]; z[home] ~ Normal(0, 1)",
        "s = 2 * z; z[home] ~ Normal(0, 1)",
    ],
)
@pytest.mark.parametrize("teams", ["ABCD", [2, 5, 7, 11]])
def test_a_parameter_has_the_labels_of_every_column_that_indexes_it(prior, teams):
    games = {name: [dict(zip("ABCD", teams, strict=True)).get(one, one) for one in GAMES[name]] for name in GAMES}
    model = ms.Model(LEAGUE + prior, games).ir
    assert model.axes["home"].labels.tolist() == list(teams)
    assert [f": {teams[2]}." in note.message for note in model.notes if note.code == "shared-labels"] == [True]
    strengths = np.array([1.0, 2, 4, 8])
    found = value_of("p", LEAGUE + prior, games, {"z": strengths / 2} if "z" in prior else {"s": strengths})
    np.testing.assert_allclose(special.logit(found), [-1, -2, 7, -3, -6, 4])


def test_a_team_that_never_plays_at_home_is_fitted_saved_and_predicted(tmp_path):
    games = {**GAMES, "home": pd.Categorical(GAMES["home"], list("DCBA")), "y": [1.0, -2, 3, -4, 0, -1]}
    spec = "y ~ Normal(mu, 1); mu = s[home] - s[away]; s[home] ~ Normal(m[home], 1); m[home] = 0 * (home == 'A')"
    fit(spec, games, draws=4000).save(tmp_path / "fit.nc")
    loaded = ms.load(tmp_path / "fit.nc")
    design = np.array(
        [[(t == h) - (t == a) for t in "DCBA"] for h, a in zip(GAMES["home"], GAMES["away"], strict=True)]
    )
    means = np.linalg.solve(design.T @ design + np.eye(4), design.T @ games["y"])
    assert loaded.summary()["mean"].filter(like="s[").tolist() == pytest.approx(means, abs=0.05)
    predicted = loaded.predict({"home": ["C"], "away": ["D"]}).draws["mu"].mean()
    assert predicted == pytest.approx(means[1] - means[0], abs=0.05)
    visited = loaded.predict({"home": ["C"], "away": ["new"]}, new_groups=True).draws["mu"].mean()
    assert visited == pytest.approx(means[1], abs=0.07)


def test_a_vector_in_the_data_has_an_entry_for_each_shared_label():
    model = ms.Model(LEAGUE + "s[home] ~ Normal(budget, 1)", {**GAMES, "budget": [3, 1, 4, 1]}).ir
    assert model.shape(model.dims_of("s")) == (4,)


def test_a_prior_for_the_wrong_index_is_still_refused():
    data = {"y": [1, 2, 3, 4], "plot": [1, 2, 3, 4], "site": [1, 1, 2, 2]}
    assert problem_in("y ~ Normal(a[plot], 1); a[site] ~ Normal(0, 1)", data).code == "unknown-label"


def test_a_derived_quantity_adds_no_labels():
    model = ms.Model("y ~ Normal(s[home], 1); s[home] ~ Normal(0, 1); other = s[away]", GAMES).ir
    assert model.axes["home"].labels.tolist() == list("ABD")


@pytest.mark.parametrize("index", ["x", "y - 1"])
def test_an_index_of_another_kind_is_refused_with_advice_for_fitting(index):
    data = {"y": [0, 1, 2], "x": [0.5, 1.5, 2.5], "g": [0, 1, 2]}
    problem = problem_in(f"y ~ Normal(a[g] - a[{index}], 1); a[g] ~ Normal(0, 1)", data)
    assert problem.code == "unknown-label" and "new_groups" not in problem.fix


@pytest.mark.parametrize(
    "name",
    ["dmvnormNC", "dtnorm", "dzinbinom", "dllogis", "TruncatedNormal", "InverseWishart", "LogCauchy", "Frechet",
     "MvLaplace", "ZeroInflatedBeta", "NegativeBinomial1", "NegativeMultinomial", "Binormal", "dinvweibull"],
)  # fmt: skip
def test_another_distribution_is_never_suggested(name):
    assert "Did you mean" not in problem_in(f"y ~ {name}(m, 1); m ~ Normal(0, 1)").fix


@pytest.mark.parametrize(
    "name",
    ["lag", "lead", "diff", "erfc", "asinh", "choose", "digamma", "cumprod", "rowMeans", "softmin", "cov", "mad",
     "frechet_lpdf"],
)  # fmt: skip
def test_another_function_is_never_suggested(name):
    fix = problem_in(f"y ~ Normal(b * {name}(x), 1); b ~ Normal(0, 1)").fix
    assert "Did you mean" not in fix and "`log" not in fix


@pytest.mark.parametrize(
    ("call", "guess"),
    [
        ("Poison(1)", "Poisson"),
        ("Nromal(0, 1)", "Normal"),
        ("Normall(0, 1)", "Normal"),
        ("Guassian(0, 1)", "Gaussian"),
        ("Bernoully(0.5)", "Bernoulli"),
        ("dnrom(0, 1)", "dnorm"),
        ("dpoisson(1)", "Poisson"),
        ("Poisson(epx(x))", "exp"),
        ("Poisson(Log(x))", "log"),
        ("Normal(standerdize(x), 1)", "standardize"),
        ("Normal(0, sgima = 1)", "sigma"),
    ],
)
def test_a_slip_still_gets_its_suggestion(call, guess):
    assert problem_in(f"y ~ {call}").fix.startswith(f"Did you mean `{guess}`?")


@pytest.mark.parametrize("shape", ["cov_matrix", "cholesky_factor_cov", "unit_vector", "positive_ordered"])
def test_another_shape_is_never_suggested(shape):
    assert not problem_in(f"{shape}[3]: v ~ Normal(0, 1)").fix.startswith("Write `")


def test_the_advice_for_a_non_centred_template_and_for_a_lag_works():
    spec = "y ~ Normal(a[g] + b[g]*x, 1); c(a, b)[g] ~ dmvnormNC(sigma, Rho); sigma ~ Exp(1); Rho ~ LKJ(2)"
    advised = re.findall(r"`(.*?)`", problem_in(spec, GROUPED).fix)
    assert ms.Model(spec.replace(*advised), GROUPED).ir.parameters
    data = pd.DataFrame({"x": [1.0, 2, 4], "y": [0, 1, 2]})
    lag = re.search(r"`(.*?)`", problem_in("y ~ Normal(b * lag(x), 1); b ~ Normal(0, 1)").fix)[1]
    assert value_of("v", f"y ~ Normal(v, 1); v = {lag}", data)[1:].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("call", "arguments"),
    [("dgamma(scale=4, 2)", [2, 0.25]), ("Gamma(scale=4, 2)", [2, 0.25]), ("dnbinom(mu=3, 2)", [3, 2]),
     ("Normal(var=4, 1)", [1, 2]), ("Normal(pow(x=2, 3), ifelse(yes=5, 1, 7))", [8, 5])],
)  # fmt: skip
def test_named_arguments_are_matched_first_as_in_r(call, arguments):
    distribution = ms.Model(f"y ~ {call}", ONES).ir.outcomes[0].cases[0].distribution
    assert [argument.value for argument in distribution.arguments] == arguments


def test_an_unnamed_argument_that_could_follow_a_named_one_is_refused():
    assert problem_in("y ~ Gamma(mean=2, 3)", ONES).code == "argument-names"


@pytest.mark.parametrize("picked", ["mu[x > -100]", "mu[x > 20]", "mu[every]", "a[u > -1]", "mu[x > -1 & u > -1]"])
def test_a_test_is_no_position(picked):
    spec = f"y ~ Normal(mu, 1); mu = a[g] + x; a[g] ~ Normal(0, 1); every = x > -1; average = mean({picked})"
    with pytest.raises(ms.SpecError, match="can't pick the elements that pass"):
        ms.Model(spec, GROUPED)


def test_a_test_picks_among_the_labels_0_and_1():
    spec = "y ~ Normal(a[late], 1); a[late] ~ Normal(0, 1); v = a[x > 0]"
    data = {"late": [0, 1, 1], "x": [1, -1, 1], "y": np.zeros(3)}
    assert value_of("v", spec, data, {"a": [5, 7]}).tolist() == [7, 5, 7]


@pytest.mark.parametrize(
    ("line", "meaning"),
    [
        ("BetaBinomial(9, p, k); p ~ Beta(1, 1)", "a probability"),
        ("ZeroInflatedPoisson(psi, k); psi ~ Beta(1, 1)", "the share that is not an extra zero"),
        ("Normal(k, var); var ~ Exp(1)", "a variance"),
    ],
)
def test_a_refusal_says_what_a_telling_name_means(line, meaning):
    with pytest.raises(ms.SpecError, match=f"suggests {meaning}"):
        ms.Model(f"y ~ {line}; k ~ Exp(1)", {"y": [1, 2]})


def test_a_pasted_call_with_dummy_data_is_told_how_to_sample_its_prior():
    with pytest.raises(ms.SpecError, match="leave `data=` out"):
        ms.fit("ulam(alist(v ~ normal(0,3), x ~ normal(0,exp(v))), data=list(N=1), chains=4)", None)
