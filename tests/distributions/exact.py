"""Every family's textbook log density in mpmath, and arguments at which floating point is apt to spoil it."""

import mpmath
from mpmath import exp, log, loggamma, mpf, pi

DIGITS = 120


def log_beta(a, b):
    return loggamma(a) + loggamma(b) - loggamma(a + b)


def log_choose(n, k):
    return loggamma(n + 1) - loggamma(k + 1) - loggamma(n - k + 1)


def normal(x, m, s):
    return -(((x - m) / s) ** 2) / 2 - log(s) - log(2 * pi) / 2


def student_t(x, nu, m, s):
    return -log_beta(nu / 2, mpf(0.5)) - log(nu) / 2 - log(s) - (nu + 1) / 2 * log(1 + ((x - m) / s) ** 2 / nu)


def gamma(x, a, rate):
    return a * log(rate) + (a - 1) * log(x) - rate * x - loggamma(a)


def log_normal(x, m, s):
    return normal(log(x), m, s) - log(x)


def poisson(k, rate):
    return k * log(rate) - rate - loggamma(k + 1)


def binomial(k, n, p):
    return log_choose(n, k) + k * log(p) + (n - k) * log(1 - p)


def negative_binomial(k, m, phi):
    return log_choose(k + phi - 1, k) + phi * log(phi / (m + phi)) + k * log(m / (m + phi))


def ex_gaussian(x, m, s, rate):
    return log(rate) + rate * (m - x) + (rate * s) ** 2 / 2 + log(mpmath.ncdf((x - m) / s - rate * s))


def inflated(base):
    return lambda k, z, *rest: log(z * (k == 0) + (1 - z) * exp(base(k, *rest)))


def hurdle(base, whole):
    def density(x, z, *rest):
        if x == 0:
            return log(z)
        return log(1 - z) + base(x, *rest) - (log(1 - exp(base(mpf(0), *rest))) if whole else 0)

    return density


def ordinal(cdf):
    def density(k, eta, cuts):
        low, high = (end - eta for end in [-mpmath.inf, *cuts, mpmath.inf][int(k) : int(k) + 2])
        return log(cdf(-low) - cdf(-high) if low > 0 else cdf(high) - cdf(low))

    return density


def dirichlet(x, alpha):
    return sum((a - 1) * log(p) - loggamma(a) for p, a in zip(x, alpha, strict=True)) + loggamma(sum(alpha))


def multinomial(x, n, p):
    return loggamma(n + 1) + sum(k * log(q) - loggamma(k + 1) for k, q in zip(x, p, strict=True))


def lkj(r, eta):
    """Of a 2 x 2 matrix whose correlation is r."""
    return (eta - 1) * log(1 - r * r) - log_beta(eta, mpf(0.5))


DENSITIES = {
    "Normal": normal,
    "StudentT": student_t,
    "Cauchy": lambda x, m, s: student_t(x, mpf(1), m, s),
    "Laplace": lambda x, m, s: -abs(x - m) / s - log(2 * s),
    "Logistic": lambda x, m, s: -2 * log(2 * mpmath.cosh((x - m) / s / 2)) - log(s),
    "SkewNormal": lambda x, m, s, a: normal(x, m, s) + log(2 * mpmath.ncdf(a * (x - m) / s)),
    "ExGaussian": ex_gaussian,
    "GeneralizedNormal": lambda x, m, s, b: log(b / (2 * s)) - loggamma(1 / b) - abs((x - m) / s) ** b,
    "HalfNormal": lambda x, s: normal(x, 0, s) + log(2),
    "HalfStudentT": lambda x, nu, s: student_t(x, nu, 0, s) + log(2),
    "HalfCauchy": lambda x, s: student_t(x, mpf(1), 0, s) + log(2),
    "LogNormal": log_normal,
    "Exponential": lambda x, rate: log(rate) - rate * x,
    "Gamma": gamma,
    "InverseGamma": lambda x, a, s: gamma(1 / x, a, s) - 2 * log(x),
    "ChiSquared": lambda x, df: gamma(x, df / 2, mpf(0.5)),
    "Weibull": lambda x, k, s: log(k / s) + (k - 1) * log(x / s) - (x / s) ** k,
    "Pareto": lambda x, m, a: log(a / x) + a * log(m / x),
    "GeneralizedPareto": lambda x, u, s, xi: -log(s) - (1 + 1 / xi) * log(1 + xi * (x - u) / s),
    "Beta": lambda x, a, b: (a - 1) * log(x) + (b - 1) * log(1 - x) - log_beta(a, b),
    "Uniform": lambda x, lower, upper: -log(upper - lower),
    "VonMises": lambda x, m, kappa: kappa * mpmath.cos(x - m) - log(2 * pi * mpmath.besseli(0, kappa)),
    "Bernoulli": lambda k, p: binomial(k, 1, p),
    "Binomial": binomial,
    "BetaBinomial": lambda k, n, a, b: log_choose(n, k) + log_beta(k + a, n - k + b) - log_beta(a, b),
    "Poisson": poisson,
    "NegativeBinomial": negative_binomial,
    "Geometric": lambda k, p: log(p) + (k - 1) * log(1 - p),
    "ZeroInflatedPoisson": inflated(poisson),
    "ZeroInflatedBinomial": inflated(binomial),
    "ZeroInflatedNegativeBinomial": inflated(negative_binomial),
    "HurdlePoisson": hurdle(poisson, True),
    "HurdleNegativeBinomial": hurdle(negative_binomial, True),
    "HurdleGamma": hurdle(gamma, False),
    "HurdleLogNormal": hurdle(log_normal, False),
    "OrderedLogistic": ordinal(lambda z: 1 / (1 + exp(-z))),
    "OrderedProbit": ordinal(mpmath.ncdf),
    "Categorical": lambda k, p: log(p[int(k)]),
    "Dirichlet": dirichlet,
    "Multinomial": multinomial,
}

NEAR_ONE = [1 - 1e-8, 1.0, 1 + 2e-8]
STEP = 2.0**-27

# For each family: values, and then the sets of arguments at which they are tried.
EXTREMES = [
    ("Normal", [-1e-99, 3e-100], (0, 1e-100), (1e100, 1e100)),
    ("StudentT", [-3, 0.4, 30], *((nu, 0.5, 2) for nu in (1e-12, 3, 1999, 2001, 1e6, 1e9, 1e16, 1e100))),
    ("Cauchy", [-1e100, 0.4], (0, 1), (1, 1e-30)),
    ("Laplace", [-1e100, 0.4], (0, 1), (1, 1e-30)),
    ("Logistic", [-2000, 0.4, 2000], (0, 1), (1, 1e30)),
    ("SkewNormal", [0.3, 2], (0, 1, 1e16), (0, 1, 1e-16), (0, 1, -100)),
    ("ExGaussian", [0.2, 1, 4], *((0, 1, rate) for rate in (1e-16, 1, 30, 1e5, 1e9, 1e16)), (0, 1e-12, 2)),
    ("GeneralizedNormal", [-0.5, 0.9], (0, 1, 1e16), (0, 1, 1e-3)),
    ("HalfNormal", [0, 3e-100], (1e-100,), (1e100,)),
    ("HalfStudentT", [0, 0.4, 30], (1e-12, 2), (1e9, 2), (1e16, 2)),
    ("HalfCauchy", [0, 1e100], (1,), (1e-30,)),
    ("LogNormal", NEAR_ONE, (0, 1e-8), (-600, 1e30)),
    ("Exponential", [0, 2], (1e-100,), (1e100,)),
    ("Gamma", NEAR_ONE, (3, 2), (999, 1001), (1e9, 1e9), (1e16, 1e16), (1e-16, 1e-16)),
    ("Gamma", [1e-200, 1e-20, 5], (1e-3, 1), (1e16, 1)),
    ("InverseGamma", NEAR_ONE, (3, 2), (1e16, 1e16), (1e-16, 1e-16)),
    ("ChiSquared", [1e16 - 1e8, 1e16 + 3e8], (1e16,), (1e-16,)),
    ("Weibull", NEAR_ONE, (1e8, 1), (1e-16, 1)),
    ("Pareto", [1 + 1e-8, 1 + 3e-8], (1, 1e8), (1e-100, 1e-16)),
    ("GeneralizedPareto", [0.1, 5], (0, 1, 1e-16), (0, 1, -1e-9), (0, 1, 1e-5), (0, 1, 1e16)),
    ("Beta", [0.25 - 1e-8, 0.25], (2, 5), (1e9, 3e9), (1e15, 3e15), (1e-16, 1e-16)),
    ("Beta", [1e-16, 4e-16], (2, 1e16), (1e-3, 1e16)),
    ("Uniform", [0, 1e-101], (-1e-100, 1e-100), (-1e100, 1e100)),
    ("VonMises", [-1e-8, 2e-8], (0, 1e-16), (0, 599), (0, 601), (0, 1e9), (0, 1e16)),
    ("Bernoulli", [0, 1], (1e-100,), (1 - 2.0**-50,)),
    ("Binomial", [0, 2, 9], (1e15, 3e-15), (9, 1e-100)),
    ("Binomial", [2.5e14 - 1e7, 2.5e14], (1e15, 0.25)),
    ("BetaBinomial", [0, 3, 20], *((20, size, 3 * size) for size in (1e-16, 2, 500, 1e6, 1e9, 1e16, 1e100))),
    ("BetaBinomial", [0, 3, 20], (1e15, 2, 1e15), (1e15, 1e16, 3e30)),
    ("Poisson", [0, 3], (1e-100,), (1e100,)),
    ("Poisson", [0, 1e15 - 3e7, 1e15], (1e15,)),
    ("NegativeBinomial", [0, 3, 40], *((5, phi) for phi in (1e-16, 2, 1001, 1e6, 1e9, 1e16, 1e100)), (1e16, 2)),
    ("NegativeBinomial", [1e6 - 2000, 1e6], (1e6, 1e11), (1e6, 1e16)),
    ("NegativeBinomial", [0, 1e15 - 3e7, 1e15], (1e15, 2), (1e15, 1e15), (1e15, 1e40)),
    ("Geometric", [1, 3e15], (1e-15,), (0.5,)),
    ("ZeroInflatedPoisson", [0, 1e15], (1e-100, 1e15)),
    ("ZeroInflatedBinomial", [0, 2], (0.2, 1e15, 3e-15)),
    ("ZeroInflatedNegativeBinomial", [0, 3], (0.2, 5, 1e16), (1e-100, 5, 1e-16)),
    ("HurdlePoisson", [0, 1, 3], (0.2, 1e-16), (0.2, 1e16)),
    ("HurdleNegativeBinomial", [0, 1, 3], (0.2, 5, 1e16), (0.2, 5, 1e-16), (0.2, 1e-16, 2), (0.2, 1e-16, 1e16)),
    ("HurdleGamma", [0, *NEAR_ONE], (0.2, 1e16, 1e16), (1e-100, 1e-16, 1)),
    ("HurdleLogNormal", [0, *NEAR_ONE], (0.2, 0, 1e-8)),
    ("OrderedLogistic", [0, 1, 2], (900, [0, 1]), (-900, [0, 1]), (0, [0, 1e-7])),
    ("OrderedProbit", [0, 1, 2], (900, [0, 1]), (-900, [0, 1]), (0, [0, 1e-7])),
    ("Categorical", [0, 1], ([1e-100, 1],)),
    ("Dirichlet", [[0.25, 0.25, 0.5], [0.25 - STEP, 0.25 + STEP, 0.5]], ([1e15, 1e15, 2e15],), ([1e-16, 1, 2],)),
    ("Multinomial", [[0, 5e14, 5e14], [2, 5e14 - 2e7 - 2, 5e14 + 2e7]], (1e15, [2.0**-50, 0.5, 0.5 - 2.0**-50])),
]


def precise(value):
    return [precise(element) for element in value] if isinstance(value, list) else mpf(value)


@mpmath.workdps(DIGITS)
def log_densities(name, values, arguments):
    return [float(DENSITIES[name](precise(value), *map(precise, arguments))) for value in values]


@mpmath.workdps(DIGITS + 100)
def slope(name, values, arguments, place):
    """Of the sum of the log densities, along the argument at `place`."""

    def total(moved):
        changed = [moved if at == place else precise(argument) for at, argument in enumerate(arguments)]
        return sum(DENSITIES[name](precise(value), *changed) for value in values)

    at = mpf(arguments[place])
    step = (abs(at) or mpf(1e-100)) * mpf(10) ** -40
    return float((total(at + step) - total(at - step)) / (2 * step))
