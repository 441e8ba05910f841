"""Every family through the lowering: against SciPy, and the engine's tape against PyMC."""

import numpy as np
import pytest

from modelspec import distributions, ir
from modelspec.distributions import FAMILIES
from modelspec.engine.density import Density
from modelspec.engine.graphs import graph_work
from modelspec.inference.log_likelihood import pointwise
from modelspec.pymc_backend import lower
from modelspec.simulate.freezing import distribution_log_density
from tests.distributions.examples import (
    CORRELATION,
    COVARIANCE,
    MEANS,
    MULTIVARIATE,
    SCALES,
    UNIVARIATE,
    has_unknowns,
    log_density,
    typical,
    written,
)
from tests.engine.oracle import assert_matches_pymc
from tests.models import model_of
from tests.pymc_backend.densities import assert_density, logp_at, three_ways

EVERYDAY = ("Normal", "Gamma", "Binomial", "ZeroInflatedPoisson", "OrderedLogistic")
WITH_UNKNOWNS = list(filter(has_unknowns, UNIVARIATE))


def family_cases(names):
    return [name if name in EVERYDAY else pytest.param(name, marks=pytest.mark.slow) for name in names]


def with_unknowns(name, linked=False):
    """The call with each argument a free parameter, or a link of one, and the point that gives the example's values.

    `0 + a` keeps the parameter from being restricted, so that invalid arguments can be reached.
    """
    texts, priors, point = [], [], {}
    for place, (argument, value) in enumerate(zip(FAMILIES[name].arguments, UNIVARIATE[name][0], strict=True)):
        if argument.range.whole:
            texts.append(str(value))
            continue
        parameter, form = f"a{place}", "0 + {}"
        if linked and argument.range.structure == "simplex":
            form, value = "softmax({})", np.log(value)
        elif linked and argument.range.upper == 1:
            form, value = "inv_logit({})", np.log(value / (1 - value))
        elif linked and argument.range.lower == 0:
            form, value = "exp({})", np.log(value)
        texts.append(form.format(parameter))
        priors.append(f"{f'vector[{len(value)}]: ' if argument.rank else ''}{parameter} ~ Flat()")
        point[parameter] = np.array(value)
    return written(name, texts), "\n".join(priors), point


def as_outcome(name, linked):
    arguments, priors, point = with_unknowns(name, linked)
    y = typical(UNIVARIATE[name][1])
    return model_of(f"y ~ {name}({arguments})\n{priors}", y=y), y, point


def one_draw(point):
    return {name: value[None] for name, value in point.items()}


def assert_tape_matches_pymc(model, points):
    """PyMC's classes on the tape against PyMC itself, and the lean model against those."""
    with graph_work():
        lean, idiomatic = Density(lower(model).pymc), lower(model, deterministics=True).pymc
    assert lean.on_tape, lean.lacks
    assert_matches_pymc(idiomatic, points := np.array(points))
    (values, gradients), (expected, slopes) = (one.values_and_gradients(points) for one in (lean, Density(idiomatic)))
    np.testing.assert_allclose(values, expected, rtol=1e-9)
    np.testing.assert_allclose(gradients[expected > -np.inf], slopes[expected > -np.inf], rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("linked", [False, True])
@pytest.mark.parametrize("name", UNIVARIATE)
def test_pointwise_density(name, linked):
    model, y, point = as_outcome(name, linked)
    np.testing.assert_allclose(pointwise(model, one_draw(point), "y")[0], log_density(UNIVARIATE[name][1], y), 1e-9)


@pytest.mark.parametrize("name", family_cases(WITH_UNKNOWNS))
def test_density_as_an_outcome(name):
    model, y, point = as_outcome(name, linked=True)
    assert_density(model, log_density(UNIVARIATE[name][1], y).sum(), **point)


@pytest.mark.parametrize("linked", [False, True])
@pytest.mark.parametrize("name", family_cases(WITH_UNKNOWNS))
def test_tape_matches_pymc_with_valid_and_invalid_arguments(name, linked):
    model, _, point = as_outcome(name, linked)
    centre = np.concatenate([np.ravel(point[parameter.name]) for parameter in model.parameters])
    flipped = [] if linked else list(centre * (1 - 2 * np.eye(len(centre))))
    assert_tape_matches_pymc(model, [centre, *flipped, *([centre + 0.1] if linked else [centre * 4])])


CONTINUOUS = [name for name in UNIVARIATE if FAMILIES[name].is_continuous]


@pytest.mark.parametrize("name", family_cases(CONTINUOUS))
def test_as_a_prior_and_outside_the_support(name):
    arguments, reference = UNIVARIATE[name]
    call = f"{name}({written(name, arguments)})"
    x = typical(reference)[2]
    prior = model_of(f"y ~ Normal(x, 1)\nx ~ {call}", y=[x])
    assert_density(prior, reference.logpdf(x) - np.log(2 * np.pi) / 2, x=x)
    assert_tape_matches_pymc(prior, [np.array([-0.4])])
    outside = [value for value in (-4.0, 12.0) if reference.pdf(value) == 0]
    unbounded = model_of(f"y ~ Normal(x, 1)\nx ~ Flat()\nz = 0 + x\nz ~ {call}", y=[x])
    assert_tape_matches_pymc(unbounded, [np.array([value]) for value in (x, *outside)])


@pytest.mark.parametrize("kind", ["lcdf", "lccdf"])
@pytest.mark.parametrize("name", WITH_UNKNOWNS)
def test_tails_and_their_gradients(name, kind):
    family, (arguments, priors, point), reference = (
        FAMILIES[name],
        with_unknowns(name, linked=True),
        UNIVARIATE[name][1],
    )
    y = np.concatenate([typical(reference), [-4, 12]])
    shown = "y + 1" if family.categories is not None else "y"
    model = model_of(f"y ~ custom({name}_{kind}({shown} | {arguments}))\n{priors}", y=y)
    expected = reference.cdf(y) if kind == "lcdf" else reference.sf(y)
    np.testing.assert_allclose(np.exp(pointwise(model, one_draw(point), "y")[0]), expected, atol=1e-9)

    model = model_of(model.spec.source, y=y[expected > 1e-6])
    with graph_work():
        density = Density(lower(model).pymc)
    centre = np.concatenate([np.ravel(point[parameter.name]) for parameter in model.parameters])
    values = [density.value_and_gradient(centre + step)[0] for step in np.kron(np.eye(len(centre)), [[1e-6], [-1e-6]])]
    np.testing.assert_allclose(density.value_and_gradient(centre)[1], -np.diff(values)[::2] / 2e-6, 1e-5, 1e-6)


def assert_truncated_density(name, y, least, most, log_mass):
    """The sampler's density and its gradient, and the density that simulation uses."""
    arguments, priors, point = with_unknowns(name, linked=True)
    model = model_of(f"y ~ {name}({arguments}) T[{least}, {most}]\n{priors}", y=y)
    expected = log_density(UNIVARIATE[name][1], y) - log_mass
    evaluator = ir.Evaluator(model, one_draw(point))
    simulated = distribution_log_density(model.outcomes[0].cases[0].distribution, evaluator, y[None])
    np.testing.assert_allclose(simulated[0], expected, rtol=1e-7)

    with graph_work():
        density = Density(lower(model).pymc)
    centre = np.concatenate([np.ravel(point[parameter.name]) for parameter in model.parameters])
    value, gradient = density.value_and_gradient(centre)
    np.testing.assert_allclose(value, expected.sum(), rtol=1e-7)
    values = [density.value_and_gradient(centre + step)[0] for step in np.kron(np.eye(len(centre)), [[1e-5], [-1e-5]])]
    np.testing.assert_allclose(gradient, -np.diff(values)[::2] / 2e-5, 1e-4, 1e-5)


@pytest.mark.parametrize("name", family_cases(name for name in WITH_UNKNOWNS if FAMILIES[name].categories is None))
def test_truncated_at_both_ends(name):
    reference = UNIVARIATE[name][1]
    y = typical(reference)[1:4]
    mass = reference.cdf(y[-1]) - reference.cdf(y[0] - 1e-12)
    assert_truncated_density(name, y, y[0], y[-1], np.log(mass))


@pytest.mark.parametrize(
    ("name", "least", "most"), [("Poisson", 40, 45), ("Gamma", 30, 32), ("StudentT", 2000, 3000), ("Laplace", 99, 101)]
)
def test_truncated_to_a_range_far_in_the_upper_tail(name, least, most):
    reference = UNIVARIATE[name][1]
    mass = reference.sf(least - 1e-12) - reference.sf(most)
    assert mass < 1e-16
    assert_truncated_density(name, np.array([least, most], float), least, most, np.log(mass))


@pytest.mark.parametrize(("call", "least"), [("Poisson(exp(a))", 3), ("Gamma(2, exp(a))", 0.1), ("Laplace(a, 1)", -1)])
def test_a_distant_upper_bound_changes_neither_the_density_nor_its_gradient(call, least):
    found = []
    for most in (5000, ""):
        with graph_work():
            lean = lower(model_of(f"y ~ {call} T[{least}, {most}]\na ~ Flat()", y=[3, 4])).pymc
        found.append(np.hstack(logp_at(lean, {"a": 0.3}, gradient=True)))
    np.testing.assert_allclose(*found, rtol=1e-9, equal_nan=False)


@pytest.mark.parametrize(
    "call",
    [
        "MvNormal(m, S)",
        "MvNormal(m, R, s)",
        "dmvnorm2(m, s, R)",
        "MvNormal(m, chol = cholesky(S))",
        "multi_normal_cholesky(m, cholesky(R), s)",
    ],
)
def test_multivariate_normal_forms(call):
    reference = MULTIVARIATE["MvNormal"][1]
    y = reference.rvs(4, random_state=np.random.default_rng(1))
    model = model_of(f"y ~ {call}\nvector[3]: m ~ Flat()", y=y, S=COVARIANCE, R=CORRELATION, s=SCALES)
    assert_density(model, reference.logpdf(y).sum(), m=MEANS)


@pytest.mark.slow
@pytest.mark.parametrize("call", ["Multinomial(8, p)", "Multinomial(8, logit_p = log(p))"])
def test_multinomial_and_dirichlet(call):
    counts, dirichlet = MULTIVARIATE["Multinomial"][1], MULTIVARIATE["Dirichlet"][1]
    y = counts.rvs(4, random_state=np.random.default_rng(1))
    model = model_of(f"y ~ {call}\nsimplex[3]: p ~ Dirichlet(c(2, 0.7, 4))", y=y)
    assert_density(model, counts.logpmf(y).sum() + dirichlet.logpdf(counts.p), p=counts.p)
    assert_tape_matches_pymc(model, [np.array([0.3, -0.5])])


def test_lkj_prior_and_its_transform():
    y = MULTIVARIATE["MvNormal"][1].rvs(4, random_state=np.random.default_rng(1))
    model = model_of("y ~ MvNormal(m, R, s)\nR ~ LKJCorr(2.5)", y=y, m=MEANS, s=SCALES)
    factor = np.linalg.cholesky(CORRELATION)
    expected = MULTIVARIATE["MvNormal"][1].logpdf(y).sum() + distributions.log_density(
        FAMILIES["LKJCholesky"], "lpdf", factor, 2.5
    )
    lean, idiomatic, script = three_ways(model)
    for pymc_model in (lean, idiomatic, script):
        assert logp_at(pymc_model, {"R_cholesky": factor}) == pytest.approx(expected, rel=1e-10)
    assert_matches_pymc(lean, 2)
    (value, gradient), (found, slopes) = (Density(one).value_and_gradient(np.full(3, 0.4)) for one in (idiomatic, lean))
    np.testing.assert_allclose([found, *np.sort(slopes)], [value, *np.sort(gradient)], rtol=1e-8)  # in another order
