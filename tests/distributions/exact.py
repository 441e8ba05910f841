"""Textbook log densities in mpmath, which the rows of `examples` share."""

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


def with_ends(x, m, phi, zero, between, one):
    if x in (0, 1):
        return log(one if x else zero)
    a, b = m * phi, (1 - m) * phi
    return log(between) + (a - 1) * log(x) + (b - 1) * log(1 - x) - log_beta(a, b)


def ordered_beta(x, m, phi, cuts):
    category = ordinal(lambda z: 1 / (1 + exp(-z)))
    return with_ends(x, m, phi, *(exp(category(k, log(m / (1 - m)), cuts)) for k in range(3)))


def dirichlet_multinomial(x, n, alpha):
    each = (loggamma(k + a) - loggamma(a) - loggamma(k + 1) for k, a in zip(x, alpha, strict=True))
    return loggamma(n + 1) + loggamma(sum(alpha)) - loggamma(n + sum(alpha)) + sum(each)


def precise(value):
    return [precise(element) for element in value] if isinstance(value, list) else mpf(value)


@mpmath.workdps(DIGITS)
def log_densities(density, values, arguments):
    return [float(density(precise(value), *map(precise, arguments))) for value in values]


@mpmath.workdps(DIGITS + 100)
def slope(density, values, arguments, place):
    """Of the sum of the log densities, along the argument at `place`."""

    def total(moved):
        changed = [moved if at == place else precise(argument) for at, argument in enumerate(arguments)]
        return sum(density(precise(value), *changed) for value in values)

    at = mpf(arguments[place])
    step = (abs(at) or mpf(1e-100)) * mpf(10) ** -40
    return float((total(at + step) - total(at - step)) / (2 * step))
