"""Every form of a model has its density, Jacobian included, and the first is nearly a standard Normal."""

import numpy as np
import pytest

from modelspec.inference.log_likelihood import pointwise_function
from modelspec.rewrites import compress, forms, joint_form
from modelspec.rewrites.reparameterise import standardising
from tests.rewrites.cases import Reference, assert_same_density, model, random_point

HYPER = "; m, b ~ Normal(0, 2); t ~ HalfNormal(1)"
CENTRED = "; a[g] ~ Normal(m, t)" + HYPER
NOISE = "; s ~ Exponential(1)"
SLOPES = "y ~ Normal(a[g] + b[g] * x, s); c(a, b)[g] ~ multi_normal(c(a0, b0), Rho, t); a0, b0 ~ Normal(0, 2)"
SLOPES += "; Rho ~ LKJCorr(2); t ~ HalfNormal(1)" + NOISE
COMPOSED = "y ~ Normal(m + v[g, 1] + (b + v[g, 2]) * x, s); matrix[g, 2]: v <- compose_noncentered(t, L, u)"
COMPOSED += "; matrix[2, g]: u ~ Normal(0, 1); cholesky_factor_corr[2]: L ~ lkj_corr_cholesky(2)"
COMPOSED += "; vector[2]: t ~ HalfNormal(1); m, b ~ Normal(0, 2)" + NOISE
KERNEL = "; matrix[6, 6]: K <- cov_GPL2(D, t, 1, 0.01)" + HYPER

# Each with what is standardised. In those of EXACT, the effects' conditional posterior is Normal.
EXACT = {
    "intercepts": ("y ~ Normal(a[g] + b * x, s)" + CENTRED + NOISE, {"a"}),
    "a grand intercept": ("y ~ Normal(m + a[g] + b * x, se); a[g] ~ Normal(0, t)" + HYPER, {"a"}),
    "spelt non-centred": ("y ~ Normal(m + u[g] * t + b * x, s); u[g] ~ Normal(0, 1)" + HYPER + NOISE, {"u"}),
    "a group predictor": ("y ~ Normal(a[g], s); a[g] ~ Normal(m + b * town, t)" + HYPER + NOISE, {"a"}),
    "two indexes": ("y ~ Normal(a[g, h] + b * x, s); a[g, h] ~ Normal(m, t)" + HYPER + NOISE, {"a"}),
    "two outcomes": ("y ~ Normal(a[g] + b * x, se); log(size) ~ Normal(2 * a[g], 3)" + CENTRED, {"a"}),
    "correlated": (SLOPES, None),
    "composed": (COMPOSED, {"u"}),
    "a process": ("y ~ Normal(m + b * x + f[g], s); vector[6]: f ~ multi_normal(0, K)" + KERNEL + NOISE, {"f"}),
    "a spline": ("y ~ Normal(m + b * w + spline(x, 7) @ v, s); vector[7]: v ~ Normal(0, t)" + HYPER + NOISE, {"v"}),
}
OTHERS = {
    "student": ("y ~ StudentT(4, a[g] + b * x, 1); a[g] ~ StudentT(3, m, t)" + HYPER, {"a"}),
    "lognormal": ("count ~ Poisson(a[g] * exp(b * x)); a[g] ~ LogNormal(m, t)" + HYPER, {"a"}),
    "binomial": ("hits ~ Binomial(trials, p); logit(p) = a[g] + b * dose" + CENTRED, {"a"}),
    "probit": ("yes ~ Bernoulli(p); probit(p) = a[g] + b * x" + CENTRED, {"a"}),
    "gamma": ("size ~ Gamma(s, s / exp(a[g] + b * x))" + CENTRED + NOISE, {"a"}),
    "ordinal": ("grade ~ OrderedLogistic(a[g] + b * x, c); c ~ Normal(0, 2)" + CENTRED, {"a"}),
    "crossed": ("y ~ Normal(a[g] + c[h] + b * x, 1); c[h] ~ Normal(0, s)" + CENTRED + NOISE, {"a", "c"}),
    "nested": (
        "y ~ Normal(a[g] + b * x, 1); a[g] ~ Normal(c[town], s); c[town] ~ Normal(m, t)" + HYPER + NOISE,
        {"a", "c"},
    ),
    "scalars": ("y ~ Normal(m + c * x + d * w, 1); c, d ~ Normal(b, t)" + HYPER, {"c", "d"}),
    "a scale that could be negative": ("y ~ Normal(a[g], 1); a[g] ~ Normal(m, 3 + t * b)" + HYPER, {"a"}),
    "measurement error": (
        "y ~ Normal(a[g] + b * v[h], 1); w ~ Normal(v[h], se); v[h] ~ Normal(0, s)" + CENTRED + NOISE,
        {"a", "v"},
    ),
    "two latents that read each other": (
        "y ~ Normal(a[g] + b * v[h], 1); w ~ Normal(v[h] + b * a[g], 1); v[h] ~ Normal(0, s)" + CENTRED + NOISE,
        {"a", "v"},
    ),
    "overdispersed": ("count ~ NegativeBinomial(exp(a[g] + b * x), s)" + CENTRED + NOISE, {"a"}),
    "no predictor": ("y ~ Normal(exp(a[g] * x) + b, 9)" + CENTRED, set()),
    "an effect in a prior": ("y ~ Normal(a[g] + c * x, 1); c ~ Normal(a[1] * b, 1)" + CENTRED, set()),
    "far from zero": ("yes ~ Bernoulli(p); logit(p) = a[g] + b * year" + CENTRED, {"a"}),
}
CASES = EXACT | OTHERS


@pytest.mark.slow
@pytest.mark.parametrize(("text", "standardised"), CASES.values(), ids=CASES)
def test_the_first_form_has_the_same_density(text, standardised):
    written = model(text)
    first = next(forms(written))
    assert first.standardised == standardised if standardised is not None else first.standardised
    assert_same_density(written, compress(first.model))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["student", "correlated", "a process", "no predictor"])
def test_the_other_forms_have_the_same_density(name):
    written = model(CASES[name][0])
    _, *others = forms(written)
    assert any(form.non_centred for form in others)
    for form in others:
        assert_same_density(written, form.model)


@pytest.mark.parametrize(
    "name",
    ["a spline", *(pytest.param(name, marks=pytest.mark.slow) for name in ("crossed", "nested", "measurement error"))],
)
def test_the_joint_form_has_the_same_density(name):
    written, rng = model(CASES[name][0]), np.random.default_rng(3)
    points = [random_point(written, rng) for _ in range(12)]
    draws = {key: np.concatenate([point[key] for point in points]) for key in points[0]}
    form = joint_form(written, draws, pointwise_function)
    assert form.sparse
    assert_same_density(written, form.model)


@pytest.fixture
def any_size(monkeypatch):
    monkeypatch.setattr(standardising, "FEWEST_SET_ASIDE", 1)


@pytest.mark.parametrize("text", [text for text, _ in EXACT.values()], ids=EXACT)
def test_normal_effects_become_standard_whatever_the_rest(text, any_size):
    written, rng = model(text), np.random.default_rng(2)
    form = next(forms(written))
    point = random_point(form.model, rng)
    conditional = Reference(form.model)(point) - Reference(form.sampled)(point)
    assert conditional == pytest.approx(-(point[form.independent] ** 2).sum() / 2, abs=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "y ~ Normal(a[g] + b * x, 1); a[g] ~ StudentT(3, m, t)" + HYPER,
        "y ~ StudentT(3, a[g] + b * x, 1)" + CENTRED,
        "y ~ Normal(a[g], exp(b * x))" + CENTRED,
        "y ~ Normal(a[g] + b * x, exp(a[1]))" + CENTRED,
        "y ~ Normal(a[g], s); w ~ Normal(a[g], exp(b))" + CENTRED + NOISE,
        "y ~ Normal(a[g], s); yes ~ Bernoulli(inv_logit(b * tanh(a[g])))" + CENTRED + NOISE,
        "y | x > 0 ~ Normal(a[g], 1); y | x <= 0 ~ Normal(a[g] + b, 1) T[-9, ]" + CENTRED,
        "y ~ Normal(a[g] + b * x, 1); gap = a[1] - a[2]; gap ~ Normal(0, 1)" + CENTRED,
        "gappy ~ Normal(a[g], 1); w ~ Normal(b * gappy, 1)" + CENTRED,
        "y ~ Normal(a[g] + 0.01 * a[h] + b * x, 1)" + CENTRED,
        "y ~ Normal(a[g] + b * x, 1) T[-9, ]" + CENTRED,
    ],
)
def test_effects_that_are_not_quite_normal_are_left_to_the_sampler(text, any_size):
    assert next(forms(model(text))).independent is None


def test_many_groups_are_standardised_even_with_a_known_scale():
    written = model("y ~ Normal(m + a[g] + b * x, t); a[g] ~ Normal(0, 2)" + HYPER, rows=900, groups=300)
    form = next(forms(written))
    assert {parameter.name for parameter in form.sampled.parameters} == {"m", "b", "t"}
    assert_same_density(written, compress(form.model))


def test_a_negative_scale_still_has_no_density():
    rewritten = next(forms(model(OTHERS["a scale that could be negative"][0]))).model
    point = random_point(rewritten, np.random.default_rng(0)) | {"t": np.array([2.0]), "b": np.array([-2.0])}
    assert Reference(rewritten)(point) == -np.inf


@pytest.mark.parametrize(("rows", "non_centred"), [(30, {"a"}), (600, set())])
def test_without_a_predictor_the_rows_for_each_group_decide(rows, non_centred):
    assert next(forms(model(OTHERS["no predictor"][0], rows=rows))).non_centred == non_centred


def test_a_restricted_effect_stays_as_written():
    written = model("y ~ Normal(m + b * x, a[g]); a[g] ~ Normal(1, t)" + HYPER)
    assert [form.model.parameters for form in forms(written)] == [written.parameters]


@pytest.mark.parametrize(
    "text",
    [
        "y ~ Normal(a + b * year, 1); a, b ~ Normal(0, 1e6)",
        "y ~ Normal(a[g] + b[g] * year, 1); a[g] ~ Normal(0, 1e6); b[g] ~ Normal(0, 1)",
        "yes ~ Bernoulli(inv_logit(X @ b)); vector[3]: b ~ Normal(0, 100)",
    ],
)
def test_intercepts_move_to_the_mean_of_a_distant_predictor(text):
    written = model(text)
    rewritten = next(forms(written)).model
    assert_same_density(written, rewritten)
    assert Reference(rewritten)(random_point(rewritten, np.random.default_rng(0))) > -2000
