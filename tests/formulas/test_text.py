"""The text that a formula becomes, and the mistakes that stop it."""

import numpy as np
import pandas as pd
import pytest

import modelspec as ms
from modelspec.formulas.families import FAMILIES
from modelspec.syntax import parse


def lines(formula, frame, **options):
    return [line for line in ms.formula(formula, frame, **options).splitlines() if line and line[0] != "#"]


def test_a_small_model_in_full():
    data = {"y": [101, 125, 140, 118, 136, 160], "x": [1, 2, 3, 1, 2, 3], "arm": list("aaabbb"), "g": list("pqpqpq")}
    assert ms.formula("y ~ x + arm + (1 | g)", data) == (
        "# From the formula: y ~ x + arm + (1 | g)\n"
        "y ~ Normal(mu, sigma)\n"
        "mu = Intercept + b_x * x + b_arm[arm] + r_g[g]\n"
        'b_arm["a"] = 0\n'
        "\n"
        "# Default priors, weak on the scale of y, which has mean 130 and sd 20.\n"
        "# Each is for the effect where the other predictors are at their means.\n"
        "Intercept ~ Normal(130 - 2 * b_x, 40)\n"
        "b_x ~ Normal(0, 50)\n"
        "b_arm[arm] ~ Normal(0, 80)\n"
        'sd_g["Intercept"] ~ HalfStudentT(3, 20)\n'
        "sigma ~ HalfStudentT(3, 20)\n"
        "\n"
        "# Effects whose spread is learnt from the data.\n"
        'r_g[g] ~ Normal(0, sd_g["Intercept"])\n'
    )


@pytest.mark.parametrize(
    ("formula", "options", "wanted"),
    [
        ("flag ~ x", {}, "flag ~ Bernoulli(p)"),
        ("flag ~ x", {"family": "binomial", "link": "probit"}, "probit(p) = Intercept + b_x * x"),
        ("a ~ x", {}, 'a_is_yes = (a == "yes")'),
        ("a['no'] ~ x", {}, 'a_no = a == "no"'),
        ("I(flag + 1) ~ x", {}, "flag_1_is_2 = ((flag + 1) == 2)"),
        ("factor(flag) ~ x", {}, "flag ~ Bernoulli(p)"),
        ("factor(freq) ~ x", {}, "freq ~ Categorical(softmax(0, mu_2, mu_3))"),
        ("ordered(freq) ~ x", {}, "freq ~ OrderedLogistic(eta, cutpoints)"),
        ("grade ~ x", {}, "grade ~ OrderedLogistic(eta, cutpoints)"),
        ("freq ~ x", {"family": "cumulative", "link": "probit"}, "freq ~ OrderedProbit(eta, cutpoints)"),
        ("b ~ x", {}, "b ~ Categorical(softmax(0, mu_elm, mu_oak))"),
        ("b ~ x", {}, "mu_oak = mu_oak_Intercept + b_mu_oak_x * x"),
        ("y ∼ exp(x)", {"family": "normal"}, "mu = Intercept + b_exp_x * exp(x)"),
        ("year ~ x", {}, "year ~ Normal(mu, sigma)"),
        ("log(positive) ~ x", {}, "log(positive) ~ Normal(mu, sigma)"),
        ("positive / z ~ x", {}, "positive_z = positive / z"),
        ("positive ~ x", {"link": "log"}, "log(mu) = Intercept + b_x * x"),
        ("hits | trials(n) ~ x", {}, "hits ~ Binomial(n, p)"),
        ("p(hits, 20) ~ x", {}, "hits ~ Binomial(20, p)"),
        ("cbind(hits, n - hits) ~ x", {}, "hits ~ Binomial(n, p)"),
        ("cbind(hits, count) ~ x", {}, "hits ~ Binomial(hits + count, p)"),
        ("y | cens(flag) ~ x", {}, "y ~ Censored(Normal(mu, sigma), right = flag == 1)"),
        ("y | cens(a == 'no') ~ x", {}, 'y ~ Censored(Normal(mu, sigma), right = a == "no")'),
        (
            "y | cens(freq - 2) ~ x",
            {},
            "y ~ Censored(Normal(mu, sigma), left = (freq - 2) == -1, right = (freq - 2) == 1)",
        ),
        ("y | trunc(lb = -9) ~ x", {}, "y ~ Normal(mu, sigma) T[-9, ]"),
        ("y | trunc(ub = z + 9) + weights(freq) ~ x", {}, "y | weights(freq) ~ Normal(mu, sigma) T[, z + 9]"),
        ("y ~ x", {"weights": "freq"}, "y | weights(freq) ~ Normal(mu, sigma)"),
        ("y | se(z) ~ (1 | g)", {}, "y ~ Normal(mu, z)"),
        ("y | se(z, sigma = TRUE) ~ 1", {}, "y ~ Normal(mu, sqrt(z^2 + sigma^2))"),
        ("y ~ x\nsigma ~ a", {}, "log(sigma) = sigma_Intercept + b_sigma_a[a]"),
        ("bf(y ~ x, sigma ~ (1 | g))", {}, "log(sigma) = sigma_Intercept + r_sigma_g[g]"),
        ("count ~ x; zi ~ z", {"family": "zero_inflated_poisson"}, "logit(zi) = zi_Intercept + b_zi_z * z"),
        ("y ~ x +  # why not\n  z\n  + w", {}, "mu = Intercept + b_x * x + b_z * z + b_w * w"),
        ("y ~ 0 + Intercept + x:z", {}, "mu = Intercept + b_x_z * x * z"),
        ("y ~ mo(grade)", {}, "mu = Intercept + b_mo_grade * 3 * sum(c(0, simo_grade)[1:grade])"),
        ("y ~ (year | g)", {}, 'vector[c("Intercept_at_year_2010", "year")]: r_g[g] ~ MvNormal(0, cor_g, sd_g)'),
        ("y ~ (year | g)", {"priors": {"sd": "Exp(1)"}}, 'sd_g["Intercept"] ~ Exp(1)'),
        ("y ~ year:b", {}, "b_year_b[b] = base_year_b + change_year_b[b]"),
        ("y ~ year:b", {"priors": {"year:b": "Normal(0, 1)"}}, "b_year_b[b] ~ Normal(0, 1)"),
        ("y ~ (x || g)", {}, 'vector[c("Intercept", "x")]: r_g[g] ~ Normal(0, sd_g)'),
        ("y ~ (a | g)", {}, 'vector[c("Intercept", "a_yes")]: r_g[g] ~ MvNormal(0, cor_g, sd_g)'),
    ],
)
def test_lines(formula, options, wanted, frame):
    assert wanted in lines(formula, frame, **options)
    model = ms.Model(formula, frame, **options)
    assert model.fittable().outcomes[0].observed
    assert parse(model.latex()).statements == model.spec.statements


@pytest.mark.parametrize(
    ("term", "wanted"),
    [
        ("s(x)", ["mu = Intercept + s_x(x)", "s_x(x) ~ Smooth(sds_x)"]),
        ("s(x, by = b, k = 6)", ["mu = Intercept + s_x_b[b](x)", "s_x_b[b](x) ~ Smooth(sds_x_b, k = 6)"]),
        ("s(log(z), by = w)", ["log_z = log(z)", "mu = Intercept + s_log_z_w(log_z) * w"]),
        ("gp(year)", ["gp_year(year) ~ GP(sdgp_year, lscale_year)", "lscale_year ~ InverseGamma(3, 10)"]),
        ('gp(x, z, kernel = "matern32")', ['gp_x_z(x, z) ~ GP(sdgp_x_z, c(lscale_x, lscale_z), kernel = "matern32")']),
    ],
)
def test_unknown_functions(term, wanted, frame):
    assert set(wanted) <= set(lines(f"y ~ {term}", frame))


OUTCOMES = {
    "real": "y", "logged": "positive", "positive": "positive", "count": "count", "binary": "flag",
    "trials": "hits | trials(n)", "share": "share", "ordinal": "grade", "categorical": "b",
}  # fmt: skip


def objections(report):
    return [finding.message for finding in report.findings if finding.severity in ("fail", "warning")]


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)
def test_every_familys_default_priors_pass_the_prior_check(family, frame):
    outcome = "amount" if family.name in ("hurdle_gamma", "hurdle_lognormal") else OUTCOMES[family.kind]
    report = ms.check(f"{outcome} ~ year * a + x + (x | g)", frame, family=family.name, draws=400, seed=1)
    assert objections(report) == []


@pytest.mark.parametrize("right", ["1", "0 + z", "0 + b", "(x + z + w + year + a + b)^2", "x + (x | g) + (1 | k)"])
def test_the_priors_keep_an_outcome_clear_of_zero_on_its_side(right, frame):
    heights = frame.assign(y=frame.z - frame.z.mean() + 3.1 * frame.z.std())
    assert objections(ms.check(f"y ~ {right}", heights.assign(z=frame.positive**0.2), draws=2000, seed=1)) == []


def test_given_priors_take_the_place_of_defaults(frame):
    priors = {
        "k": "normal(0,1)", "z:x": "Cauchy(0, 2)", "b": "Normal(0, 3)", "Intercept": "Flat()", "sigma": "Exp(4)",
        "sd_g[x]": "Exp(5)", "sd": "Exp(6)", "cor_g": "LKJCorr(7)", "b_w": "Normal(0, 8) T[0, ]",
    }  # fmt: skip
    found = lines("y ~ C(k) + x * z + w + (x | g)", frame.drop(columns="b"), priors=priors)
    assert {
        "b_k[k] ~ normal(0, 1)", "b_x_z ~ Cauchy(0, 2)", "b_x ~ Normal(0, 3)", "b_z ~ Normal(0, 3)",
        "Intercept ~ Flat()", "sigma ~ Exp(4)", 'sd_g["x"] ~ Exp(5)', 'sd_g["Intercept"] ~ Exp(6)',
        "cor_g ~ LKJCorr(7)", "b_w ~ Normal(0, 8) T[0, ]",
    } <= set(found)  # fmt: skip


def test_numerals_given_as_strings_are_labels(frame, tmp_path):
    strings = frame.astype({"k": str, "x": str})
    assert "mu = Intercept + b_k[k]" in lines("y ~ k", strings)
    assert "mu = Intercept + b_k[k]" in lines("y ~ k", {"y": list(frame.y), "k": list(strings.k)})
    assert "mu = Intercept + s_z_k[k](z)" in lines("y ~ s(z, by = k)", strings)
    assert "mu = Intercept + b_k * k + b_x * x" in lines("y ~ I(k) + I(x)", strings)
    assert ms.Model("y ~ k", strings).ir.variables["b_k"].dims == ms.Model("y ~ C(k)", frame).ir.variables["b_k"].dims
    with pytest.raises(ms.SpecError, match=r"`I\(x\)` for numbers"):
        ms.formula("y ~ x", strings)
    strings.to_csv(tmp_path / "data.csv", index=False)  # which has no types
    assert "mu = Intercept + b_k * k" in lines("y ~ k", tmp_path / "data.csv")


def test_a_column_called_b_is_no_class_of_priors(frame):
    found = lines("y ~ x + b", frame, priors={"b": "Normal(0, 77)"})
    assert [line for line in found if "77" in line] == ["b_b[b] ~ Normal(0, 77)"]


def test_names_and_labels_stay_text(frame):
    labels = np.array(['") \nx ~ Normal(0, 1) #', "back\\slash`", "μ"])
    data = pd.DataFrame(
        {"mu": frame.y, "Body mass (g)": frame.x, "sigma": labels[frame.freq - 1], "μg ~ \\frac": frame.g, "b_sigma": 1}
    )
    model = ms.Model("mu ~ `Body mass (g)` + sigma + (sigma | `μg ~ \\frac`)", data).ir
    assert {variable.name for variable in model.shown} == {
        "Intercept", "b_Body_mass_g", "b_sigma_2", "sigma_2", "r_μg_frac", "sd_μg_frac", "cor_μg_frac",
    }  # fmt: skip
    assert model.axes[model.dims_of("b_sigma_2")[0]].labels.tolist() == sorted(labels)


def test_nothing_is_evaluated(frame, tmp_path):
    marker = tmp_path / "ran"
    for term in (f"open('{marker}', 'w')", f"I(open('{marker}', 'w'))", f"{{open('{marker}', 'w')}}"):
        with pytest.raises(ms.SpecError):
            ms.formula(f"y ~ x + {term}", frame)
    assert not marker.exists()


@pytest.mark.parametrize(
    ("formula", "options", "code", "named"),
    [
        ("y ~ x + bs(z, df = 5)", {}, "unsupported-term", "bs(z, df = 5)"),
        ("y ~ x + np.log(z)", {}, "python-habit", "log"),
        ("y ~ s(x):a", {}, "unsupported-term", "s(x)"),
        ("y ~ s(x, bs = 'cc')", {}, "unsupported-term", "`bs`"),
        ("y ~ (1 | mm(g, b))", {}, "unsupported-term", "mm(g, b)"),
        ("y ~ (1 | p | g)", {}, "unsupported-term", "1 | p | g"),
        ("y ~ C(b, Sum)", {}, "unsupported-term", "Sum"),
        ("y ~ mo(b)", {}, "unsupported-term", "mo(b)"),
        ("y ~ 2 * x", {}, "unsupported-term", "`2`"),
        ("y | mi() ~ x", {}, "unsupported-term", "mi()"),
        ("Surv(positive, flag) ~ x", {}, "unsupported-term", "Surv"),
        ("count | se(z) ~ x", {"family": "poisson"}, "unsupported-term", "`se`"),
        ("y ~ x + x^2", {}, "bad-formula", "I(x^2)"),
        ("y ~ x + y", {}, "bad-formula", "both sides"),
        ("y ~ x %*% z", {}, "unsupported-term", "`%*%`"),
        ("y ~ poly(x, z, degree = 2)", {}, "unsupported-term", "poly(x, z, degree = 2)"),
        ("y ~ z + (x > 3)", {}, "bad-formula", "I(x > 3)"),
        ("factor(freq) ~ x", {"family": "poisson"}, "labels-as-number", "`factor`"),
        ("ordered(freq + 1) ~ x", {}, "outside-support", "2, 3 and 4"),
        ("y ~ x +", {}, "bad-formula", "`+`"),
        ("y ~ x | g", {}, "bad-formula", "brackets"),
        ("y ~ log(z) + x | sqrt(z)", {}, "bad-formula", "brackets"),
        ("y ~ (x + z", {}, "bad-formula", "formula"),
        ("y ~ x + z + I(x - 2 * z)", {}, "aliased-term", "`I(x - 2 * z)` is aliased"),
        ("y ~ x + n", {}, "aliased-term", "`n` is aliased"),
        ("y ~ b + freq", {}, "aliased-term", "`freq` is aliased: it follows from the intercept and `b`"),
        ("y ~ C(k) + k", {}, "aliased-term", "`k` is aliased"),
        ("y ~ b * C(freq)", {}, "aliased-term", "`b:C(freq)` is aliased"),
        ("y ~ grade:g", {}, "aliased-term", "no row has `grade`"),
        ("y ~ g + (1 | g)", {}, "aliased-term", "the term `g`"),
        ("y ~ (1 | g) + (x | g)", {}, "aliased-term", "`Intercept` by `g`"),
        ("y ~ year + (year || g)", {}, "far-from-zero", "I(year - 20"),
        ("y ~ xx + z", {}, "unknown-name", "`xx`"),
        ("yy ~ x + (1 | g)", {}, "unknown-name", "`yy`"),
        ("y ~ x + log(amount)", {}, "infinite-value", "row 1"),
        ("count ~ x", {}, "needs-family", '"poisson" or "negbinomial"'),
        ("count ~ x", {"family": "poison"}, "unknown-family", "`poison`"),
        ("count ~ x", {"family": "poisson", "link": "logit"}, "unknown-link", "`logit`"),
        ("hits ~ x", {"family": "binomial"}, "needs-trials", "trials(n)"),
        ("y ~ x", {"family": "gamma"}, "outside-support", "gamma"),
        ("k ~ x", {"family": "categorical"}, "outside-support", "4, 6, 8"),
        ("y | cens(flag + 1) ~ x", {}, "outside-support", "has 2"),
        ("y ~ x; z ~ x", {}, "unknown-argument", "`z`"),
        ("y ~ x", {"priors": {"z": "Normal(0, 1)"}}, "unknown-prior", "`z`"),
        ("y ~ x", {"priors": {"x": "Normal(0, 1)", "b_x": "Normal(0, 2)"}}, "unknown-prior", "`x`"),
        ("y ~ x", {"priors": {"x": "Normal(0, 1); q = 2"}}, "bad-prior", "`x`"),
        ("y ~ x", {"priors": {"x": 1}}, "bad-option", "priors"),
        ("y | weights(z) ~ x", {}, "bad-weights", "`z`"),
        ("y | weights(freq) ~ x", {"weights": "k"}, "bad-weights", "`k`"),
        ("y ~ Normal(m, 1); m ~ Normal(0, 1)", {"family": "poisson"}, "bad-formula", "family"),
        ("y ~ (" + " + ".join(f"I(x + {k})" for k in range(30)) + ")^9", {}, "too-large", "2,000"),
    ],
)
def test_mistakes_are_named(formula, options, code, named, frame):
    with pytest.raises(ms.ModelspecError) as caught:
        ms.Model(formula, frame, **options)
    assert [problem.code for problem in caught.value.problems] == [code]
    assert named in str(caught.value)


@pytest.mark.parametrize(
    "text", ["m ~ 2 * x + z", "m ~ x + z", "positive ~ exp(z)", "y ~ Normal(m, 1); m ~ x + z", "y ~ dnorm(x, 1)"]
)
def test_a_valid_spec_stays_a_spec(text, frame):
    assert ms.Model(text, frame).text == text


def test_a_misspelt_distribution_is_not_taken_for_a_term(frame):
    for text in ("y ~ Nromal(x, 1)", "y ~ nromal(x, 1)"):
        with pytest.raises(ms.SpecError, match="Normal"):
            ms.Model(text, frame)


def test_weights_stay_with_the_text(frame):
    text = ms.formula("y | weights(freq) ~ x", frame)
    assert ms.Model(text, frame).ir.shape(["row"]) == (frame.freq.sum(),)
    repeated = ms.formula("y ~ x", frame.loc[frame.index.repeat(frame.freq)])
    assert text.splitlines()[2:] == repeated.splitlines()[2:]


@pytest.mark.parametrize("outcome", ["a", "I(y > 0)"])
def test_a_missing_outcome_is_not_counted_as_a_no(outcome, frame):
    gappy = frame.assign(a=frame.a.where(frame.index > 4), y=frame.y.where(frame.index > 4))
    model = ms.Model(f"{outcome} ~ x", gappy, dropna=True).ir
    assert np.isfinite(model.observed(model.outcomes[0])).sum() == 115


def test_the_reference_is_a_label_that_is_fitted(frame):
    gappy = frame.assign(x=frame.x.where(frame.b != "ash"))
    assert 'b_b["elm"] = 0' in ms.Model("y ~ x + b", gappy, dropna=True).text
