"""Every family at extreme arguments, in every reader of a density, against mpmath."""

import mpmath
import numpy as np
import pytest
from scipy import stats

from modelspec import distributions
from modelspec.distributions import FAMILIES
from modelspec.engine.density import Density
from modelspec.engine.graphs import graph_work
from modelspec.inference.log_likelihood import pointwise
from modelspec.pymc_backend import lower
from tests.distributions import exact
from tests.distributions.examples import EXAMPLES, EXTREMES, has_unknowns, written
from tests.models import model_of
from tests.pymc_backend.densities import logp_at, three_ways

CLOSE = {"rtol": 1e-9, "atol": 1e-6}
ROUNDED_TO_ZERO_BY_PYMC = ("Logistic", "SkewNormal", "OrderedLogistic", "OrderedProbit")  # far out in their tails
CASES = [pytest.param(name, values, sets, id=name) for name, values, *sets in EXTREMES]


def with_free_arguments(name, values, arguments, suffix=""):
    """A model in which each argument but a number of trials is a parameter, and the point that gives `arguments`."""
    family, texts, priors, point = FAMILIES[name], [], [], {}
    for place, (record, value) in enumerate(zip(family.arguments, arguments, strict=True)):
        texts.append(f"{value:.0f}" if record.range.whole else f"0 + a{place}")
        if not record.range.whole:
            priors.append(f"{f'vector[{len(value)}]: ' if record.rank else ''}a{place} ~ Flat()")
            point[f"a{place}"] = np.array(value, dtype=float)
    call = f"custom({name}_{suffix}(y | {written(name, texts)}))" if suffix else f"{name}({written(name, texts)})"
    y = np.array(values, dtype=float) + (family.categories is not None)
    return model_of("\n".join([f"y ~ {call}", *priors]), y=y), point


def one_draw(point):
    return {name: value[None] for name, value in point.items()}


def test_every_family_is_tried():
    elsewhere = {"Flat", "HalfFlat", "MvNormal", "MvStudentT", "LKJCorr", "LKJCholesky"}
    assert {name for name, *_ in EXTREMES} | elsewhere == set(FAMILIES)


@pytest.mark.parametrize(("name", "values", "sets"), CASES)
def test_in_numpy(name, values, sets):
    for arguments in sets:
        found = distributions.log_density(FAMILIES[name], "lpdf", values, *arguments)
        np.testing.assert_allclose(
            found, exact.log_densities(EXAMPLES[name].density, values, arguments), **CLOSE, err_msg=str(arguments)
        )


@pytest.mark.parametrize(("name", "values", "sets"), [case for case in CASES if has_unknowns(case.id)])
def test_on_the_tape_with_gradients(name, values, sets):
    tapes = {}
    for arguments in sets:
        model, point = with_free_arguments(name, values, arguments)
        if model.spec.source not in tapes:
            with graph_work():
                tapes[model.spec.source] = Density(lower(model).pymc)
        density = tapes[model.spec.source]
        assert density.on_tape, density.lacks
        value, gradient = density.value_and_gradient(
            np.concatenate([np.ravel(point[one.name]) for one in model.parameters])
        )
        expected = sum(exact.log_densities(EXAMPLES[name].density, values, arguments))
        np.testing.assert_allclose(value, expected, **CLOSE, err_msg=str(arguments))
        if any(value.ndim for value in point.values()):
            continue
        # Along the log of a positive argument, as the sampler moves. An error counts against the largest slope.
        places = [int(parameter.name[1:]) for parameter in model.parameters]
        units = np.array([arguments[at] if FAMILIES[name].arguments[at].range.lower == 0 else 1 for at in places])
        slopes = np.array([exact.slope(EXAMPLES[name].density, values, arguments, at) for at in places]) * units
        rounding = 1e-15 * (abs(expected) + (arguments[0] if FAMILIES[name].arguments[0].range.whole else 0))
        allowed = 1e-6 * (1 + abs(slopes).max()) + rounding  # of the density itself, and once for each trial
        np.testing.assert_allclose(gradient * units, slopes, atol=allowed, err_msg=str(arguments))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "values", "sets"), CASES)
def test_in_the_log_likelihood_the_pymc_model_and_the_script(name, values, sets):
    for arguments in sets:
        model, point = with_free_arguments(name, values, arguments)
        expected = exact.log_densities(EXAMPLES[name].density, values, arguments)
        np.testing.assert_allclose(pointwise(model, one_draw(point), "y")[0], expected, **CLOSE, err_msg=str(arguments))
        if name in ROUNDED_TO_ZERO_BY_PYMC and min(expected) < np.log(1e-15):
            continue
        found = [logp_at(pymc_model, point) for pymc_model in three_ways(model)]
        np.testing.assert_allclose(found, sum(expected), **CLOSE, err_msg=str(arguments))


@pytest.mark.parametrize("eta", [1e-3, 1e9, 1e16])
def test_lkj(eta):
    r = 2.0**-27
    factor = np.array([[1, 0], [0, 1.0]])
    with mpmath.workdps(exact.DIGITS):
        expected = float(exact.lkj(mpmath.mpf(0), mpmath.mpf(eta)))
    for name in ("LKJCorr", "LKJCholesky"):
        assert distributions.log_density(FAMILIES[name], "lpdf", factor, eta) == pytest.approx(expected, abs=1e-6)
    model = model_of("y ~ MvNormal(m, R, s); R ~ LKJCorr(0 + eta); eta ~ Flat()", y=[[r, 0]], m=[0, 0], s=[1, 1])
    with graph_work():
        lean = lower(model).pymc
    found = logp_at(lean, {"R_cholesky": factor, "eta": eta})
    assert found == pytest.approx(expected + 2 * stats.norm.logpdf(0), abs=1e-6)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_multivariate_normal(scale):
    found = distributions.log_density(FAMILIES["MvNormal"], "lpdf", [scale, 0], [0, 0], scale * np.eye(2))
    assert found == pytest.approx(sum(exact.log_densities(exact.normal, [scale, 0], (0, scale))))


def test_a_multivariate_t_with_a_huge_nu_is_normal():
    found = distributions.log_density(FAMILIES["MvStudentT"], "lpdf", [1, -2], 1e16, [0, 0], np.eye(2))
    assert found == pytest.approx(stats.norm.logpdf([1, -2]).sum(), abs=1e-9)


LIMITS = [
    ("InverseGaussian", (1, 1e16), stats.norm(1, 1e-8), [1 - 2e-8, 1 + 3e-8]),
    ("Gompertz", (1e-16, 0.5), stats.expon(0, 2), [0.5, 80]),
    ("Gumbel", (0, 1), stats.expon(), [39, 41, 2000]),
    ("StudentT", (1e16, 1, 2), stats.norm(1, 2), [-7, 1, 1.5, 9]),
    ("StudentT", (1e40, 1, 2), stats.norm(1, 2), [-7, 1.5]),
    ("StudentT", (1, 0, 1), stats.cauchy(), [-1e20, 3, 1e20]),
    ("Cauchy", (0, 1), stats.cauchy(), [-1e20, 3, 1e20]),
    ("HalfStudentT", (1e16, 2), stats.halfnorm(0, 2), [0.5, 8]),
    ("ExGaussian", (1, 2, 1e16), stats.norm(1, 2), [-7, 1.5, 9]),
    ("GeneralizedPareto", (0, 2, 1e-16), stats.expon(0, 2), [0.5, 80]),
    ("NegativeBinomial", (5, 1e16), stats.poisson(5), [0, 4, 20]),
    ("NegativeBinomial", (50, 1e40), stats.poisson(50), [10, 60]),
    ("HurdleNegativeBinomial", (0, 50, 1e16), stats.poisson(50), [30, 60]),
    ("Binomial", (1e15, 5e-15), stats.poisson(5), [0, 4, 20]),
    ("BetaBinomial", (20, 1e16, 3e16), stats.binom(20, 0.25), [0, 4, 18]),
]


@pytest.mark.parametrize("kind", ["lcdf", "lccdf"])
@pytest.mark.parametrize(("name", "arguments", "limit", "values"), LIMITS, ids=[case[0] for case in LIMITS])
def test_tails_tend_to_those_of_the_limit(name, arguments, limit, values, kind):
    expected = limit.logcdf(values) if kind == "lcdf" else limit.logsf(values)
    np.testing.assert_allclose(distributions.log_density(FAMILIES[name], kind, values, *arguments), expected, atol=1e-5)
    model, point = with_free_arguments(name, values, arguments, kind)
    np.testing.assert_allclose(pointwise(model, one_draw(point), "y")[0], expected, atol=1e-5)
