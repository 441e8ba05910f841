"""The tape against PyMC, for each family of distributions."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest

from modelspec.engine.density import Density
from tests.engine.oracle import assert_matches_pymc

REAL = np.array([-1.5, 0.2, 0.7, 3.0])
POSITIVE = np.array([0.1, 0.9, 2.5, 4.0])
UNIT = np.array([0.05, 0.3, 0.5, 0.9])
COUNTS = np.array([0, 1, 4, 2])

# Each takes a real vector, a positive vector, a positive number and a vector of probabilities.
FAMILIES = {
    "Normal": (lambda r, v, s, p: {"mu": r, "sigma": s}, REAL),
    "HalfNormal": (lambda r, v, s, p: {"sigma": v}, POSITIVE),
    "LogNormal": (lambda r, v, s, p: {"mu": r, "sigma": s}, POSITIVE),
    "StudentT": (lambda r, v, s, p: {"nu": s, "mu": r, "sigma": v}, REAL),
    "HalfStudentT": (lambda r, v, s, p: {"nu": s, "sigma": v}, POSITIVE),
    "Cauchy": (lambda r, v, s, p: {"alpha": r, "beta": s}, REAL),
    "HalfCauchy": (lambda r, v, s, p: {"beta": v}, POSITIVE),
    "Laplace": (lambda r, v, s, p: {"mu": r, "b": s}, REAL),
    "Logistic": (lambda r, v, s, p: {"mu": r, "s": s}, REAL),
    "SkewNormal": (lambda r, v, s, p: {"mu": r, "sigma": 2 + s, "alpha": p}, REAL),
    "ExGaussian": (lambda r, v, s, p: {"mu": r, "sigma": s, "nu": v}, REAL),
    "Exponential": (lambda r, v, s, p: {"lam": v}, POSITIVE),
    "Gamma": (lambda r, v, s, p: {"alpha": s, "beta": v}, POSITIVE),
    "InverseGamma": (lambda r, v, s, p: {"alpha": s, "beta": v}, POSITIVE),
    "Weibull": (lambda r, v, s, p: {"alpha": s, "beta": v}, POSITIVE),
    "Pareto": (lambda r, v, s, p: {"alpha": s, "m": p}, 1 + POSITIVE),
    "Beta": (lambda r, v, s, p: {"alpha": s, "beta": v}, UNIT),
    "Uniform": (lambda r, v, s, p: {"lower": -v, "upper": 1 + s}, UNIT),
    "VonMises": (lambda r, v, s, p: {"mu": r, "kappa": s}, REAL),
    "Bernoulli": (lambda r, v, s, p: {"p": p}, np.array([0, 1, 1, 0])),
    "Binomial": (lambda r, v, s, p: {"n": np.array([3, 1, 4, 9]), "p": p}, COUNTS),
    "BetaBinomial": (lambda r, v, s, p: {"n": 5, "alpha": v, "beta": s}, COUNTS),
    "Poisson": (lambda r, v, s, p: {"mu": v}, COUNTS),
    "NegativeBinomial": (lambda r, v, s, p: {"mu": v, "alpha": s}, COUNTS),
    "Geometric": (lambda r, v, s, p: {"p": p}, 1 + COUNTS),
    "ZeroInflatedPoisson": (lambda r, v, s, p: {"psi": p, "mu": v}, COUNTS),
    "ZeroInflatedBinomial": (lambda r, v, s, p: {"psi": p[0], "n": 5, "p": p}, COUNTS),
    "HurdlePoisson": (lambda r, v, s, p: {"psi": p, "mu": v}, COUNTS),
    "HurdleGamma": (lambda r, v, s, p: {"psi": p, "alpha": s, "beta": v}, COUNTS * 1.5),
}


def arguments(name):
    real = pm.Normal("real", 0.0, 1.0, shape=4)
    number = pm.Exponential("number", 1.0)
    return FAMILIES[name][0](real, pt.exp(real / 2), number, pt.sigmoid(real))


@pytest.mark.parametrize("name", FAMILIES)
def test_density(name):
    with pm.Model() as model:
        getattr(pm, name)("y", **arguments(name), observed=FAMILIES[name][1])
    assert_matches_pymc(model)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Normal", "LogNormal", "Exponential", "Weibull", "Cauchy", "Logistic", "Poisson"])
def test_censoring(name):
    observed = FAMILIES[name][1]
    with pm.Model() as model:
        base = getattr(pm, name).dist(**arguments(name))
        pm.Censored("y", base, lower=observed.min(), upper=observed.max(), observed=observed)
    assert_matches_pymc(model, spread=0.5)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Normal", "Gamma", "StudentT", "Beta", "NegativeBinomial", "InverseGamma"])
def test_truncation(name):
    """PyMC's gradient for a shape is a series that it cuts short, so differences of the value are the reference."""
    observed = FAMILIES[name][1] + (name == "NegativeBinomial")
    with pm.Model() as model:
        base = getattr(pm, name).dist(**arguments(name))
        pm.Truncated("y", base, lower=observed.min(), upper=observed.max(), observed=observed)
    density = Density(model)
    point = np.linspace(-0.5, 0.6, density.size)
    value, gradient = density.value_and_gradient(point)
    assert density.on_tape
    wanted = model.compile_logp(mode="FAST_COMPILE")({"real": point[:4], "number_log__": point[4]})
    assert value == pytest.approx(wanted, rel=1e-10)
    steps = 1e-3 * np.eye(density.size)
    at = {k: density.values_and_gradients(point + k * steps)[0] for k in (-2, -1, 1, 2)}
    np.testing.assert_allclose(gradient, (at[-2] - 8 * at[-1] + 8 * at[1] - at[2]) / 12e-3, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize(
    "likelihood",
    [
        lambda a: pm.Normal("y", 0.0, a, observed=REAL),
        lambda a: pm.Bernoulli("y", a, observed=[0, 1, 1, 1]),
        lambda a: pm.Binomial("y", 4, a * UNIT, observed=COUNTS),
        lambda a: pm.Poisson("y", a + POSITIVE, observed=COUNTS),
        lambda a: pm.Uniform("y", a - 1, a + 1, observed=UNIT),
        lambda a: pm.Gamma("y", a, 1.0, observed=POSITIVE),
        lambda a: pm.MvNormal("y", np.zeros(2), cov=pt.eye(2) + a * (1 - pt.eye(2)), observed=REAL.reshape(2, 2)),
    ],
)
def test_outside_the_support(likelihood):
    with pm.Model() as model:
        likelihood(pm.Normal("a", 0.0, 1.0))
    assert assert_matches_pymc(model, np.array([[-2.0], [-0.3], [0.4], [0.8], [1.7]])) > 0


@pytest.mark.parametrize("jacobian", [True, False])
def test_transforms(jacobian):
    with pm.Model() as model:
        scale = pm.HalfNormal("scale", 2.0)
        pm.Uniform("interval", -1.0, 1 + scale, shape=2)
        pm.Beta("share", 2.0, 3.0)
        pm.Dirichlet("simplex", np.array([1.0, 2.0, 3.0]) * scale, shape=(2, 3))
        pm.Normal("ordered", 0.0, 1.5, shape=4, transform=pm.distributions.transforms.ordered)
        pm.VonMises("angle", 0.0, 2.0)
        pm.TruncatedNormal("cut", 0.0, scale, lower=-1.0)
    assert_matches_pymc(model, jacobian=jacobian)


@pytest.mark.slow
@pytest.mark.parametrize("size", [2, 4])
def test_correlated_effects(size):
    with pm.Model() as model:
        factor = pm.LKJCorr("factor", n=size, eta=2.0)
        scales = pm.Exponential("scales", 1.0, shape=size)
        pm.MvNormal("effects", np.arange(size), chol=scales[:, None] * factor, shape=(5, size))
    assert_matches_pymc(model, spread=0.5)


@pytest.mark.slow
@pytest.mark.parametrize("rows", [6, 700])
def test_mixtures_and_categories(rows):
    rng = np.random.default_rng(1)
    x, y, label = rng.normal(size=rows), rng.normal(size=rows), rng.integers(3, size=rows)
    with pm.Model() as model:
        b = pm.Normal("b", 0.0, 1.0, shape=3)
        weights = pm.Dirichlet("weights", np.ones(3))
        cuts = pm.Normal("cuts", 0.0, 1.0, shape=2, transform=pm.distributions.transforms.ordered)
        parts = [pm.Normal.dist(b[0] * x, 1.0), pm.StudentT.dist(4.0, mu=b[1]), pm.Laplace.dist(b[2], 2.0)]
        pm.Mixture("mixed", weights, parts, observed=y)
        p = pt.special.softmax(pt.stack([b[0] * x, b[1] + b[2] * x, pt.zeros(rows)], axis=-1), axis=-1)
        pm.Categorical("category", p, observed=label)
        pm.Multinomial("counts", 2, p, observed=2 * np.eye(3, dtype=int)[label])
        pm.OrderedLogistic("grade", b[0] * x, cuts, observed=label, compute_p=False)
    assert_matches_pymc(model)


@pytest.mark.parametrize("points", [5, 40])
@pytest.mark.parametrize("latent", [False, True])
def test_gaussian_process(points, latent):
    x = np.linspace(0, 10, points)
    with pm.Model() as model:
        height, rate, noise = (pm.Exponential(name, 1.0) for name in ("height", "rate", "noise"))
        covariance = height * pt.exp(-rate * (x[:, None] - x) ** 2) + noise * np.eye(points)
        if latent:
            f = pt.linalg.cholesky(covariance) @ pm.Normal("z", 0.0, 1.0, shape=points)
            pm.Poisson("y", pt.exp(f), observed=np.arange(points) % 3)
        else:
            pm.MvNormal("y", pm.Normal("mean", 0.0, 1.0) * np.ones(points), covariance, observed=np.sin(x))
    assert_matches_pymc(model)
