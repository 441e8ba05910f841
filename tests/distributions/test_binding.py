import re

import numpy as np
import pytest

from modelspec import distributions, ir
from modelspec.distributions import FAMILIES, Binding, bind
from modelspec.distributions.names import meaning_of
from modelspec.syntax import parse_expression, to_text
from tests.distributions.examples import FORMS, log_density, typical
from tests.models import model_of


def bound(text, **options):
    return bind(parse_expression(text), **options)


@pytest.mark.parametrize("text", FORMS)
def test_each_form_is_the_distribution_that_it_says(text):
    model, x = model_of(f"y ~ {text}"), typical(FORMS[text])
    plain = model.outcomes[0].cases[0].distribution
    arguments = [ir.known_value(model, argument) for argument in plain.arguments]
    density = distributions.log_density(FAMILIES[plain.family], "lpdf", x, *arguments)
    np.testing.assert_allclose(density, log_density(FORMS[text], x), rtol=1e-9)


def test_every_form_that_converts_has_an_example():
    def key(family, form):
        return family.name, tuple(argument.name for argument in form.arguments)

    tried = {key(binding.family, binding.form) for binding in map(bound, FORMS)}
    for family in FAMILIES.values():
        for form in (*family.forms, *(form for spelling in family.spellings for form in spelling.forms)):
            swapped = key(family, form)[1][-2:] == ("size", "mean") and family.zeros_of  # the own form takes these
            assert key(family, form) in tried or family.rank or swapped


def test_no_two_families_share_a_name_and_no_two_arguments_a_keyword():
    for family in FAMILIES.values():
        spelt = [name for spelling in family.spellings for name in spelling.names.split()]
        for name in (family.name, *family.aliases.split(), *spelt):
            meaning = meaning_of(name)
            assert meaning.family is family
            for form in (*meaning.by_position, *meaning.by_name):
                keywords = [keyword for one in form.arguments for keyword in (one.name, *one.aliases)]
                assert len(set(keywords)) == len(keywords)


@pytest.mark.parametrize(
    ("text", "family", "given"),
    [
        ("log-Normal(a, b)", "LogNormal", "meanlog=a sdlog=b"),
        ("STUDENT_T(3, a, b)", "StudentT", "nu=3 mean=a scale=b"),
        ("Exp(1)", "Exponential", "rate=1"),
        ("Bin(n, q)", "Binomial", "n=n p=q"),
        ("U(0, 1)", "Uniform", "lower=0 upper=1"),
        ("dbinom(prob = q, n)", "Binomial", "n=n p=q"),
        ("N(0, 1)", "Normal", "mean=0 sd=1"),
        ("dnorm(m, s^2)", "Normal", "mean=m sd=s^2"),
        ("Normal(m, sd = s^2)", "Normal", "mean=m sd=s^2"),
        ("Normal(m, 1 + x^2)", "Normal", "mean=m sd=1 + x^2"),
        ("gamma(shape = a, rate = b)", "Gamma", "shape=a rate=b"),
        ("Gamma(a, scale = b)", "Gamma", "shape=a scale=b"),
        ("half_normal(0, s)", "HalfNormal", "sd=s"),
        ("half_cauchy(1, s)", "Cauchy", "location=1 scale=s"),
        ("multi_normal(m, S)", "MvNormal", "mean=m cov=S"),
        ("multi_normal(m, R, s)", "MvNormal", "mean=m corr=R sd=s"),
        ("dmvnorm2(m, s, R)", "MvNormal", "mean=m sd=s corr=R"),
        ("multi_normal_cholesky(m, L)", "MvNormal", "mean=m chol=L"),
        ("lkj_corr_cholesky(2)", "LKJCholesky", "eta=2"),
        ("zi_neg_binomial_2(p, m, f)", "ZeroInflatedNegativeBinomial", "p_zero=p mean=m dispersion=f"),
    ],
)
def test_spellings(text, family, given):
    binding = bound(text)
    pairs = zip(binding.form.arguments, binding.values, strict=True)
    assert (binding.family.name, " ".join(f"{one.name}={to_text(value)}" for one, value in pairs)) == (family, given)


@pytest.mark.parametrize(
    "text",
    [
        "N(0, 100)",
        "Normal(mu, s^2)",
        "normal(mu, s^2 / n)",
        "Normal(0, s^2 + t^2)",
        "LogNormal(0, 2^2)",
        "StudentT(3, 0, s^2)",
        "half_normal(1, s^2)",
        "gamma(a, b)",
        "gamma(a, scale = b)",
        "beta_binomial(n, a, b)",
        "betabinomial(n, a, b)",
        "neg_binomial(a, b)",
        "NegBin(r, p)",
    ],
)
def test_an_ambiguous_call_offers_two_spellings_that_work(text):
    problem = bound(text)
    offers = [bound(offer) for offer in re.findall("`(.*?)`", problem.fix)]
    assert problem.code == "ambiguous-distribution"
    assert [type(offer) for offer in offers] == [Binding, Binding] and offers[0] != offers[1]


@pytest.mark.parametrize(
    ("text", "names"),
    [("gamma(a, b)", "shape rate"), ("beta_binomial(n, a, b)", "n a b"), ("normal(m, s^2)", "mean sd")],
)
def test_a_density_function_has_stans_meaning(text, names):
    assert [argument.name for argument in bound(text, stan=True).form.arguments] == names.split()


@pytest.mark.parametrize(
    ("text", "code", "advice"),
    [
        ("Normal(0)", "argument-count", "`Normal(mean, sd)`"),
        ("dnorm(0, 1, 2)", "argument-count", "`dnorm(mean, sd)`"),
        ("Normal(a, 0,5)", "argument-count", "with a point"),
        ("Binomial(p)", "argument-count", "`Bernoulli(p)`"),
        ("Categorical(0.2, 0.8)", "argument-count", "one vector"),
        ("logistic(x)", "argument-count", "write `=`"),
        ('Normal("a", 0, 1)', "argument-count", "left of `~`"),
        ("Normal(0, sigm = 1)", "unknown-argument", "`sigma`"),
        ("Normal(0, 1, shape = 3)", "unknown-argument", "vector[3]"),
        ("Normal(0, 1, observed = y)", "unknown-argument", "Leave it out"),
        ("Normal(0, 1, lower = 0)", "unknown-argument", "T[0, ]"),
        ("Uniform(loc = 0, scale = 2)", "unknown-argument", "loc + scale"),
        ("HalfNormal(loc = 1, scale = 2)", "unknown-argument", "HalfNormal("),
        ("LogNormal(mean = 1, sd = 2)", "unknown-argument", "meanlog"),
        ("StudentT(3, 0, sd = 2)", "unknown-argument", "scale"),
        ("Exponential(beta = 2)", "unknown-argument", "`rate = ...`"),
        ("Weibull(alpha = 1, beta = 2)", "unknown-argument", "`shape = ...`"),
        ("Normal(sd = 1, sd = 2)", "argument-twice", "Keep one"),
        ("Gamma(1.8, mode = 1)", "argument-names", "Gamma(mean = ..., mode = ...)"),
        ("Gamma(mean = 2, 3)", "argument-names", "Name each"),
        ("Beta(0.3, sd = 0.1)", "argument-names", "Beta(mean = ..., sd = ...)"),
        ("dgamma2(6, rate = 2)", "argument-names", "Name each"),
        ("dbin(p, n)", "bugs-distribution", "Binomial(n, p)"),
        ("dcat(p)", "bugs-distribution", "precision = tau"),
        ("dt(mu, tau, k)", "bugs-distribution", "1 / sqrt(tau)"),
        ("Nromal(0, 1)", "unknown-distribution", "`Normal`"),
    ],
)
def test_mistakes_say_what_to_type(text, code, advice):
    problem = bound(text)
    assert problem.code == code and advice in problem.fix
