"""Each family and each form of it, beside an independent answer from SciPy or a closed form."""

import mpmath
import numpy as np
from mpmath import exp, log, loggamma, mpf, pi
from scipy import integrate, special, stats

from modelspec.distributions import FAMILIES
from tests.distributions import exact


class Example:
    """A family's one row, from which all of its tests follow.

    `reference` is a frozen SciPy distribution with the family's own `arguments`. `density` is the textbook's log
    density in mpmath. Each of the `extremes` is a list of values, then sets of arguments at which floating point is apt
    to spoil their density.
    """

    def __init__(self, arguments, reference, density=None, *extremes):
        self.arguments, self.reference, self.density, self.extremes = arguments, reference, density, extremes


class WithZeros:
    """0 with chance `p`, else `base`; for a hurdle, `base` without its zeros."""

    def __init__(self, p, base, hurdle=False):
        self.p, self.base, self.whole = p, base, hasattr(base, "pmf")
        self.lost = base.cdf(0) if hurdle else 0.0
        self.share = (1 - p) / (1 - self.lost)

    def logpmf(self, x):
        other = self.share * (self.base.pmf(x) if self.whole else self.base.pdf(x))
        return np.log(np.where(np.equal(x, 0), self.cdf(0), other))

    def cdf(self, x):
        return np.where(np.less(x, 0), 0, self.p + self.share * (self.base.cdf(x) - self.lost))

    def sf(self, x):
        return np.where(np.less(x, 0), 1, self.share * self.base.sf(x))

    def ppf(self, q):
        return np.where(
            np.less_equal(q, self.cdf(0)), 0, self.base.ppf((np.array(q) - self.p) / self.share + self.lost)
        )

    def mean(self):
        return self.share * self.base.mean()

    def var(self):
        return self.share * self.base.moment(2) - self.mean() ** 2


class WithEnds:
    """0 and 1 with those chances, else `base`."""

    def __init__(self, zero, one, base):
        self.zero, self.one, self.base, self.share = zero, one, base, 1 - zero - one

    def logpmf(self, x):
        return np.log(np.select([np.equal(x, 0), np.equal(x, 1)], [self.zero, self.one], self.share * self.base.pdf(x)))

    def cdf(self, x):
        return self.zero * np.greater_equal(x, 0) + self.share * self.base.cdf(x) + self.one * np.greater_equal(x, 1)

    def sf(self, x):
        return self.zero * np.less(x, 0) + self.share * self.base.sf(x) + self.one * np.less(x, 1)

    def ppf(self, q):
        return self.base.ppf(np.clip((np.array(q) - self.zero) / self.share, 0, 1))

    def mean(self):
        return self.share * self.base.mean() + self.one

    def var(self):
        return self.share * self.base.moment(2) + self.one - self.mean() ** 2


class MultivariateT:
    def __init__(self, nu, mean, scale):
        self.logpdf, self.mean, self.cov = stats.multivariate_t(mean, scale, nu).logpdf, mean, scale * nu / (nu - 2)


class HalfT(stats.rv_continuous):
    def _pdf(self, x, nu):
        return 2 * stats.t.pdf(x, nu)

    def _cdf(self, x, nu):
        return 2 * stats.t.cdf(x, nu) - 1

    def _ppf(self, q, nu):
        return stats.t.ppf((1 + q) / 2, nu)


class Angle(stats.rv_continuous):
    """A von Mises on -pi to pi, wherever its mean is."""

    def _cdf(self, x):
        return stats.vonmises.cdf(x - 0.5, 2) - stats.vonmises.cdf(-np.pi - 0.5, 2)

    def _munp(self, n):
        return integrate.quad(lambda x: x**n * self._pdf(x), -np.pi, np.pi)[0]

    def _pdf(self, x):
        return np.exp(2 * np.cos(x - 0.5)) / (2 * np.pi * special.i0(2))


def table(probabilities):
    return stats.rv_discrete(values=(range(len(probabilities)), probabilities))


def ordinal(cdf, eta, cutpoints):
    return table(np.diff([0, *cdf(np.array(cutpoints) - eta), 1]))


def gamma(shape, rate):
    return stats.gamma(shape, scale=1 / rate)


def negative_binomial(mean, dispersion):
    return stats.nbinom(dispersion, dispersion / (mean + dispersion))


def log_density(reference, x):
    with np.errstate(divide="ignore"):
        return reference.logpmf(x) if hasattr(reference, "logpmf") else reference.logpdf(x)


def written(name, values):
    """The text of a family's own arguments, which are named where they must be."""
    family = FAMILIES[name]
    if family.readings:
        values = [f"{argument.name} = {value}" for argument, value in zip(family.arguments, values, strict=True)]
    return ", ".join(map(str, values))


def has_unknowns(name):
    """Whether any of the family's arguments can be a parameter."""
    return not all(argument.range.whole for argument in FAMILIES[name].arguments)


def typical(reference):
    return np.asarray(reference.ppf([0.03, 0.3, 0.62, 0.9, 0.99]), dtype=float)


half_t = HalfT(a=0)
CUTS = [-1.0, 0.2, 1.5]
CHANCES = [0.2, 0.5, 0.3]

NEAR_ONE = [1 - 1e-8, 1.0, 1 + 2e-8]
STEP = 2.0**-27
COVARIANCE = np.array([[4.0, 0.6, -1.0], [0.6, 1.0, 0.2], [-1.0, 0.2, 2.25]])
SCALES = np.sqrt(np.diag(COVARIANCE))
CORRELATION = COVARIANCE / np.outer(SCALES, SCALES)
MEANS = [1.0, -2.0, 0.5]

EXAMPLES = {
    "Normal": Example((1.0, 2.0), stats.norm(1, 2), exact.normal, ([-1e-99, 3e-100], (0, 1e-100), (1e100, 1e100))),
    "StudentT": Example(
        (7.0, 1.0, 2.0),
        stats.t(7, 1, 2),
        exact.student_t,
        ([-3, 0.4, 30], *((nu, 0.5, 2) for nu in (1e-12, 3, 1999, 2001, 1e6, 1e9, 1e16, 1e100))),
    ),
    "Cauchy": Example(
        (1.0, 2.0),
        stats.cauchy(1, 2),
        lambda x, m, s: exact.student_t(x, mpf(1), m, s),
        ([-1e100, 0.4], (0, 1), (1, 1e-30)),
    ),
    "Laplace": Example(
        (1.0, 2.0),
        stats.laplace(1, 2),
        lambda x, m, s: -abs(x - m) / s - log(2 * s),
        ([-1e100, 0.4], (0, 1), (1, 1e-30)),
    ),
    "Logistic": Example(
        (1.0, 2.0),
        stats.logistic(1, 2),
        lambda x, m, s: -2 * log(2 * mpmath.cosh((x - m) / s / 2)) - log(s),
        ([-2000, 0.4, 2000], (0, 1), (1, 1e30)),
    ),
    "SkewNormal": Example(
        (1.0, 2.0, -1.5),
        stats.skewnorm(-1.5, 1, 2),
        lambda x, m, s, a: exact.normal(x, m, s) + log(2 * mpmath.ncdf(a * (x - m) / s)),
        ([0.3, 2], (0, 1, 1e16), (0, 1, 1e-16), (0, 1, -100)),
    ),
    "ExGaussian": Example(
        (1.0, 2.0, 0.4),
        stats.exponnorm(1.25, 1, 2),
        exact.ex_gaussian,
        ([0.2, 1, 4], *((0, 1, rate) for rate in (1e-16, 1, 30, 1e5, 1e9, 1e16)), (0, 1e-12, 2)),
    ),
    "GeneralizedNormal": Example(
        (1.0, 2.0, 1.5),
        stats.gennorm(1.5, 1, 2),
        lambda x, m, s, b: log(b / (2 * s)) - loggamma(1 / b) - abs((x - m) / s) ** b,
        ([-0.5, 0.9], (0, 1, 1e16), (0, 1, 1e-3)),
    ),
    "HalfNormal": Example(
        (2.0,), stats.halfnorm(0, 2), lambda x, s: exact.normal(x, 0, s) + log(2), ([0, 3e-100], (1e-100,), (1e100,))
    ),
    "HalfStudentT": Example(
        (7.0, 2.0),
        half_t(7, scale=2),
        lambda x, nu, s: exact.student_t(x, nu, 0, s) + log(2),
        ([0, 0.4, 30], (1e-12, 2), (1e9, 2), (1e16, 2)),
    ),
    "HalfCauchy": Example(
        (2.0,),
        stats.halfcauchy(0, 2),
        lambda x, s: exact.student_t(x, mpf(1), 0, s) + log(2),
        ([0, 1e100], (1,), (1e-30,)),
    ),
    "LogNormal": Example(
        (1.0, 0.4), stats.lognorm(0.4, scale=np.e), exact.log_normal, (NEAR_ONE, (0, 1e-8), (-600, 1e30))
    ),
    "Exponential": Example(
        (4.0,), stats.expon(scale=0.25), lambda x, rate: log(rate) - rate * x, ([0, 2], (1e-100,), (1e100,))
    ),
    "Gamma": Example(
        (3.0, 2.0),
        gamma(3, 2),
        exact.gamma,
        (NEAR_ONE, (3, 2), (999, 1001), (1e9, 1e9), (1e16, 1e16), (1e-16, 1e-16)),
        ([1e-200, 1e-20, 5], (1e-3, 1), (1e16, 1)),
    ),
    "InverseGamma": Example(
        (9.0, 2.0),
        stats.invgamma(9, scale=2),
        lambda x, a, s: exact.gamma(1 / x, a, s) - 2 * log(x),
        (NEAR_ONE, (3, 2), (1e16, 1e16), (1e-16, 1e-16)),
    ),
    "ChiSquared": Example(
        (5.0,),
        stats.chi2(5),
        lambda x, df: exact.gamma(x, df / 2, mpf(0.5)),
        ([1e16 - 1e8, 1e16 + 3e8], (1e16,), (1e-16,)),
    ),
    "Weibull": Example(
        (1.5, 2.0),
        stats.weibull_min(1.5, scale=2),
        lambda x, k, s: log(k / s) + (k - 1) * log(x / s) - (x / s) ** k,
        (NEAR_ONE, (1e8, 1), (1e-16, 1)),
    ),
    "Pareto": Example(
        (2.0, 9.0),
        stats.pareto(9, scale=2),
        lambda x, m, a: log(a / x) + a * log(m / x),
        ([1 + 1e-8, 1 + 3e-8], (1, 1e8), (1e-100, 1e-16)),
    ),
    "GeneralizedPareto": Example(
        (1.0, 2.0, -0.2),
        stats.genpareto(-0.2, 1, 2),
        lambda x, u, s, xi: -log(s) - (1 + 1 / xi) * log(1 + xi * (x - u) / s),
        ([0.1, 5], (0, 1, 1e-16), (0, 1, -1e-9), (0, 1, 1e-5), (0, 1, 1e16)),
    ),
    "Beta": Example(
        (2.0, 5.0),
        stats.beta(2, 5),
        lambda x, a, b: (a - 1) * log(x) + (b - 1) * log(1 - x) - exact.log_beta(a, b),
        ([0.25 - 1e-8, 0.25], (2, 5), (1e9, 3e9), (1e15, 3e15), (1e-16, 1e-16)),
        ([1e-16, 4e-16], (2, 1e16), (1e-3, 1e16)),
    ),
    "Uniform": Example(
        (-1.0, 3.0),
        stats.uniform(-1, 4),
        lambda x, lower, upper: -log(upper - lower),
        ([0, 1e-101], (-1e-100, 1e-100), (-1e100, 1e100)),
    ),
    "VonMises": Example(
        (0.5, 2.0),
        Angle(a=-np.pi, b=np.pi)(),
        lambda x, m, kappa: kappa * mpmath.cos(x - m) - log(2 * pi * mpmath.besseli(0, kappa)),
        ([-1e-8, 2e-8], (0, 1e-16), (0, 599), (0, 601), (0, 1e9), (0, 1e16)),
    ),
    "Bernoulli": Example(
        (0.35,), stats.bernoulli(0.35), lambda k, p: exact.binomial(k, 1, p), ([0, 1], (1e-100,), (1 - 2.0**-50,))
    ),
    "Binomial": Example(
        (9.0, 0.35),
        stats.binom(9, 0.35),
        exact.binomial,
        ([0, 2, 9], (1e15, 3e-15), (9, 1e-100)),
        ([2.5e14 - 1e7, 2.5e14], (1e15, 0.25)),
    ),
    "BetaBinomial": Example(
        (9.0, 2.0, 5.0),
        stats.betabinom(9, 2, 5),
        lambda k, n, a, b: exact.log_choose(n, k) + exact.log_beta(k + a, n - k + b) - exact.log_beta(a, b),
        ([0, 3, 20], *((20, size, 3 * size) for size in (1e-16, 2, 500, 1e6, 1e9, 1e16, 1e100))),
        ([0, 3, 20], (1e15, 2, 1e15), (1e15, 1e16, 3e30)),
    ),
    "Poisson": Example(
        (3.5,), stats.poisson(3.5), exact.poisson, ([0, 3], (1e-100,), (1e100,)), ([0, 1e15 - 3e7, 1e15], (1e15,))
    ),
    "NegativeBinomial": Example(
        (6.0, 2.0),
        negative_binomial(6, 2),
        exact.negative_binomial,
        ([0, 3, 40], *((5, phi) for phi in (1e-16, 2, 1001, 1e6, 1e9, 1e16, 1e100)), (1e16, 2)),
        ([1e6 - 2000, 1e6], (1e6, 1e11), (1e6, 1e16)),
        ([0, 1e15 - 3e7, 1e15], (1e15, 2), (1e15, 1e15), (1e15, 1e40)),
    ),
    "Geometric": Example(
        (0.35,), stats.geom(0.35), lambda k, p: log(p) + (k - 1) * log(1 - p), ([1, 3e15], (1e-15,), (0.5,))
    ),
    "ZeroInflatedPoisson": Example(
        (0.2, 2.0), WithZeros(0.2, stats.poisson(2)), exact.inflated(exact.poisson), ([0, 1e15], (1e-100, 1e15))
    ),
    "ZeroInflatedBinomial": Example(
        (0.2, 9.0, 0.35),
        WithZeros(0.2, stats.binom(9, 0.35)),
        exact.inflated(exact.binomial),
        ([0, 2], (0.2, 1e15, 3e-15)),
    ),
    "ZeroInflatedNegativeBinomial": Example(
        (0.2, 6.0, 2.0),
        WithZeros(0.2, negative_binomial(6, 2)),
        exact.inflated(exact.negative_binomial),
        ([0, 3], (0.2, 5, 1e16), (1e-100, 5, 1e-16)),
    ),
    "HurdlePoisson": Example(
        (0.2, 0.7),
        WithZeros(0.2, stats.poisson(0.7), hurdle=True),
        exact.hurdle(exact.poisson, True),
        ([0, 1, 3], (0.2, 1e-16), (0.2, 1e16)),
    ),
    "HurdleNegativeBinomial": Example(
        (0.2, 6.0, 0.8),
        WithZeros(0.2, negative_binomial(6, 0.8), hurdle=True),
        exact.hurdle(exact.negative_binomial, True),
        ([0, 1, 3], (0.2, 5, 1e16), (0.2, 5, 1e-16), (0.2, 1e-16, 2), (0.2, 1e-16, 1e16)),
    ),
    "HurdleGamma": Example(
        (0.2, 3.0, 2.0),
        WithZeros(0.2, gamma(3, 2)),
        exact.hurdle(exact.gamma, False),
        ([0, *NEAR_ONE], (0.2, 1e16, 1e16), (1e-100, 1e-16, 1)),
    ),
    "HurdleLogNormal": Example(
        (0.2, 1.0, 0.4),
        WithZeros(0.2, stats.lognorm(0.4, scale=np.e)),
        exact.hurdle(exact.log_normal, False),
        ([0, *NEAR_ONE], (0.2, 0, 1e-8)),
    ),
    "OrderedLogistic": Example(
        (0.3, CUTS),
        ordinal(special.expit, 0.3, CUTS),
        exact.ordinal(lambda z: 1 / (1 + exp(-z))),
        ([0, 1, 2], (900, [0, 1]), (-900, [0, 1]), (0, [0, 1e-7])),
    ),
    "OrderedProbit": Example(
        (0.3, CUTS),
        ordinal(special.ndtr, 0.3, CUTS),
        exact.ordinal(mpmath.ncdf),
        ([0, 1, 2], (900, [0, 1]), (-900, [0, 1]), (0, [0, 1e-7])),
    ),
    "Categorical": Example((CHANCES,), table(CHANCES), lambda k, p: log(p[int(k)]), ([0, 1], ([1e-100, 1],))),
    "Gumbel": Example(
        (1.0, 2.0),
        stats.gumbel_r(1, 2),
        lambda x, m, s: -(x - m) / s - exp(-(x - m) / s) - log(s),
        ([-30, 0.4, 2000], (0, 1), (1, 1e30)),
    ),
    "AsymmetricLaplace": Example(
        (1.0, 2.0, 0.2),
        stats.laplace_asymmetric(0.5, 1, 5),
        lambda x, m, s, q: log(q * (1 - q) / s) - (x - m) / s * (q - (x < m)),
        ([-2000, 0.4, 1e30], (0, 1, 0.3), (1, 1e-30, 0.999)),
    ),
    "LogLogistic": Example(
        (9.0, 2.0),
        stats.fisk(9, scale=2),
        lambda x, k, s: log(k / x * (x / s) ** k / (1 + (x / s) ** k) ** 2),
        ([1e-100, *NEAR_ONE, 1e100], (2, 1), (1e8, 1), (1e-16, 3)),
    ),
    "Gompertz": Example(
        (0.25, 0.1),
        stats.gompertz(0.4, scale=4),
        lambda x, a, b: log(b) + a * x - b / a * mpmath.expm1(a * x),
        ([0, 0.4, 90], (1e-16, 2), (0.1, 1e-5), (3, 1e-100)),
    ),
    "InverseGaussian": Example(
        (2.0, 5.0),
        stats.invgauss(0.4, scale=5),
        lambda x, m, k: log(k / (2 * pi * x**3)) / 2 - k * (x - m) ** 2 / (2 * m * m * x),
        (NEAR_ONE, (1, 1e16), (1e16, 2), (2, 1e-16)),
    ),
    "ShiftedLogNormal": Example(
        (1.0, 0.4, 0.5),
        stats.lognorm(0.4, 0.5, np.e),
        lambda x, m, s, shift: exact.log_normal(x - shift, m, s),
        ([1 + 1e-12, 2, 1e100], (0, 1, 1), (-600, 1e30, -3)),
    ),
    "ZeroOneInflatedBeta": Example(
        (0.25, 8.0, 0.4, 0.375),
        WithEnds(0.25, 0.15, stats.beta(2, 6)),
        lambda x, m, phi, z, c: exact.with_ends(x, m, phi, z * (1 - c), 1 - z, z * c),
        ([0, 0.25 - 1e-8, 0.25, 1], (0.25, 4e15, 0.2, 0.5), (0.5, 1e-16, 1e-100, 1e-100)),
    ),
    "OrderedBeta": Example(
        (0.25, 8.0, [-2.0, 0.5]),
        WithEnds(special.expit(np.log(3) - 2), special.expit(-np.log(3) - 0.5), stats.beta(2, 6)),
        exact.ordered_beta,
        ([0, 0.25, 1], (0.25, 4e15, [-1, 1]), (1e-100, 2, [0, 1e-7]), (0.5, 2, [-90, 90])),
    ),
    "DiscreteUniform": Example(
        (-2.0, 6.0),
        stats.randint(-2, 7),
        lambda k, lower, upper: -log(upper - lower + 1),
        ([0, 3], (-1e15, 1e15), (0, 3)),
    ),
    "MvNormal": Example((MEANS, np.linalg.cholesky(COVARIANCE)), stats.multivariate_normal(MEANS, COVARIANCE)),
    "Multinomial": Example(
        (8.0, CHANCES),
        stats.multinomial(8, CHANCES),
        exact.multinomial,
        ([[0, 5e14, 5e14], [2, 5e14 - 2e7 - 2, 5e14 + 2e7]], (1e15, [2.0**-50, 0.5, 0.5 - 2.0**-50])),
    ),
    "Dirichlet": Example(
        ([2.0, 0.7, 4.0],),
        stats.dirichlet([2, 0.7, 4]),
        exact.dirichlet,
        ([[0.25, 0.25, 0.5], [0.25 - STEP, 0.25 + STEP, 0.5]], ([1e15, 1e15, 2e15],), ([1e-16, 1, 2],)),
    ),
    "MvStudentT": Example((12.0, MEANS, np.linalg.cholesky(COVARIANCE)), MultivariateT(12, MEANS, COVARIANCE)),
    "DirichletMultinomial": Example(
        (8.0, [2.0, 0.7, 4.0]),
        stats.dirichlet_multinomial([2, 0.7, 4], 8),
        exact.dirichlet_multinomial,
        ([[0, 3, 17], [20, 0, 0]], (20, [1e15, 1e15, 2e15]), (20, [1e-16, 1, 2])),
        ([[2, 5e14 - 2, 5e14]], (1e15, [1, 2, 3])),
    ),
}

UNIVARIATE = {name: (row.arguments, row.reference) for name, row in EXAMPLES.items() if not FAMILIES[name].rank}
MULTIVARIATE = {name: (row.arguments, row.reference) for name, row in EXAMPLES.items() if FAMILIES[name].rank}
EXTREMES = [(name, *group) for name, row in EXAMPLES.items() for group in row.extremes]

_HALF = special.logit(0.35)
_BASES = {
    "Normal(1, var = 4)": stats.norm(1, 2),
    "Normal(mu = 1, tau = 0.25)": stats.norm(1, 2),
    "dnorm(sd = 2, mean = 1)": stats.norm(1, 2),
    "dnorm(1)": stats.norm(1, 1),
    "N(1, var = 4)": stats.norm(1, 2),
    "std_normal()": stats.norm(),
    "dt(4)": stats.t(4),
    "dstudent(mu = 1)": stats.t(2, 1),
    "dlaplace(1, lambda = 2)": stats.laplace(1, 2),
    "ExGaussian(1, 2, tau = 2.5)": stats.exponnorm(1.25, 1, 2),
    "HalfNormal(var = 4)": stats.halfnorm(0, 2),
    "HalfNormal(precision = 0.25)": stats.halfnorm(0, 2),
    "dlnorm(mean = 1, sd = 0.4)": stats.lognorm(0.4, scale=np.e),
    "Exponential(mean = 4)": stats.expon(scale=4),
    "dexp(4)": stats.expon(scale=0.25),
    "dgamma(3, 2)": gamma(3, 2),
    "dgamma2(6, 2)": stats.gamma(3, scale=2),
    "InverseGamma(mean = 1, sd = 0.5)": stats.invgamma(6, scale=5),
    "Weibull(alpha = 1.5, sigma = 2)": stats.weibull_min(1.5, scale=2),
    "dgpareto(1, 0.1, 2)": stats.genpareto(0.1, 1, 2),
    "dbeta2(0.25, 8)": stats.beta(2, 6),
    "Beta(mean = 0.3, sd = 0.1)": stats.beta(6, 14),
    "Beta(mean = 0.3, var = 0.01)": stats.beta(6, 14),
    "Beta(mode = 0.25, concentration = 6)": stats.beta(2, 4),
    f"bernoulli_logit({_HALF})": stats.bernoulli(0.35),
    f"binomial_logit(9, {_HALF})": stats.binom(9, 0.35),
    "dbetabinom(9, 0.25, 8)": stats.betabinom(9, 2, 6),
    "dbetabinom(9, shape1 = 2, shape2 = 6)": stats.betabinom(9, 2, 6),
    "poisson_log(1)": stats.poisson(np.e),
    "dgampois(6, scale = 2)": negative_binomial(6, 2),
    "neg_binomial_2_log(1, 2)": negative_binomial(np.e, 2),
    "dnbinom(3, 0.35)": stats.nbinom(3, 0.35),
    "dgeom(0.35)": stats.geom(0.35, loc=-1),
    "dzipois(lambda = 2, p = 0.2)": WithZeros(0.2, stats.poisson(2)),
    "dzagamma2(0.2, 6, 2)": WithZeros(0.2, stats.gamma(3, scale=2)),
    "AsymmetricLaplace(mu = 1, b = 2, kappa = 0.5)": stats.laplace_asymmetric(0.5, 1, 0.5),
    "AsymmetricLaplace(mu = 1, b = 2, q = 0.2)": stats.laplace_asymmetric(0.5, 1, 0.5),
    "Gompertz(c = 0.4, scale = 4)": stats.gompertz(0.4, scale=4),
    "ZOIB(p_zero = 0.2, p_one = 0.1, mu = 0.25, phi = 8)": WithEnds(0.2, 0.1, stats.beta(2, 6)),
    "categorical_logit(c(0, 1, 2))": table(special.softmax([0, 1, 2])),
}
# Forms that a zero-inflated or hurdle family takes too.
_SHARED = {
    "Poisson": {"rate = 2": stats.poisson(2), "log_rate = 1": stats.poisson(np.e)},
    "Binomial": {"n = 9, prob = 0.35": stats.binom(9, 0.35), f"n = 9, logit_p = {_HALF}": stats.binom(9, 0.35)},
    "NegativeBinomial": {
        "mu = 6, alpha = 2": negative_binomial(6, 2),
        "r = 3, prob = 0.35": stats.nbinom(3, 0.35),
        "mean = 6, var = 24": negative_binomial(6, 2),
        "shape = 2, rate = 0.5": negative_binomial(4, 2),
    },
    "Gamma": {
        "alpha = 3, beta = 2": gamma(3, 2),
        "shape = 3, scale = 2": gamma(3, 0.5),
        "shape = 3, mean = 6": gamma(3, 0.5),
        "mean = 6, sd = 3": gamma(4, 2 / 3),
        "mean = 6, var = 9": gamma(4, 2 / 3),
        "mean = 1.8, mode = 1": gamma(2.25, 1.25),
        "mode = 1.5, sd = 1": gamma(4, 2),
        "mean = 6, scale = 2": gamma(3, 0.5),
    },
    "LogNormal": {
        "mu = 1, sigma = 0.5": stats.lognorm(0.5, scale=np.e),
        "meanlog = 1, varlog = 0.25": stats.lognorm(0.5, scale=np.e),
        "meanlog = 1, precision = 4": stats.lognorm(0.5, scale=np.e),
    },
}


def _forms():
    yield from _BASES.items()
    yield "dnbinom(2, mu = 6)", negative_binomial(6, 2)
    for base, forms in _SHARED.items():
        for place, (written, reference) in enumerate(forms.items()):
            yield f"{base}({written})", reference
            for kind in ("ZeroInflated", "Hurdle"):
                if kind + base in UNIVARIATE:
                    zeros = WithZeros(0.2, reference, hurdle=kind == "Hurdle")
                    yield f"{kind}{base}({'p_zero = 0.2' if place else 'psi = 0.8'}, {written})", zeros


FORMS = dict(_forms())
