"""Log densities that keep their digits when a shape or a count is huge.

The textbook formulas subtract log-gamma functions of size `n log n`, and so lose about `1e-16 * n log n`. These
follow Loader's saddle-point form (2000): what cancels is gathered into a deviance, which is small where the density
is not. As with links, `f` applies a named operation, so one formula serves NumPy and the IR.
"""

import math
from collections.abc import Callable
from typing import Any

type Apply = Callable[..., Any]

LARGE = 1e7  # up to this size, the textbook formulas lose under 1e-7
AT_LIMIT = 1e9  # from this shape on, a tail is that of the family's limit, to about as many digits as are kept
HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)

_STIRLING_FROM = 1e3  # the next term of Stirling's series is 3e-12 here, as is the rounding of lgamma
_ASYMPTOTE_FROM = 3e4  # beyond it erfcx is within 1e-9 of its asymptote, and its slope loses digits
_BESSEL_UP_TO = 600.0  # I0 overflows soon after, and the next term of its asymptotic series is 3e-10 here


def _deviance(f: Apply, ratio: Any, excess: Any) -> Any:
    """ratio - 1 - log(ratio). `excess` is ratio - 1, from a formula that keeps its digits if there is one."""
    near_one = f("log1p", f("maximum", excess, -0.5))
    return f("abs", excess - f("where", f("gt", excess, -0.5), near_one, f("log", ratio)))  # sums stay outside `abs`


def _gamma_peak(f: Apply, shape: Any) -> Any:
    """log(shape^shape exp(-shape) / Gamma(shape))"""
    capped = f("minimum", shape, _STIRLING_FROM)
    stirling_error = f("lgamma", capped) - (capped - 0.5) * f("log", capped) + capped - HALF_LOG_2PI
    return 0.5 * f("log", shape) - HALF_LOG_2PI - stirling_error * (capped / shape)  # the error falls as 1 / shape


def _gamma_kernel(f: Apply, shape: Any, at: Any) -> Any:
    """log(at^shape exp(-at) / Gamma(shape))"""
    ratio = at / shape
    return _gamma_peak(f, shape) - shape * _deviance(f, ratio, ratio - 1)


def gamma(f: Apply, x: Any, shape: Any, rate: Any) -> Any:
    return _gamma_kernel(f, shape, rate * x) - f("log", x)


def inverse_gamma(f: Apply, x: Any, shape: Any, scale: Any) -> Any:
    return _gamma_kernel(f, shape, scale / x) - f("log", x)


def beta(f: Apply, x: Any, a: Any, b: Any) -> Any:
    total = f("add", a, b)
    kernels = _gamma_kernel(f, a, total * x) + _gamma_kernel(f, b, total * (1 - x))
    return kernels - _gamma_peak(f, total) - (f("log", x) + f("log1p", -x))


def dirichlet(f: Apply, x: Any, alpha: Any) -> Any:
    total = f("sum", alpha)
    return f("sum", _gamma_kernel(f, alpha, f("column", total) * x) - f("log", x)) - _gamma_peak(f, total)


def poisson(f: Apply, k: Any, rate: Any) -> Any:
    """A count of 0 is worked out as 1 at a rate above 1, so that nothing is infinite, and then set aside."""
    is_zero = f("eq", k, 0.0)
    counted = _gamma_kernel(f, k + is_zero, rate + is_zero) - f("log", k + is_zero)
    return (1 - is_zero) * counted - is_zero * rate


def binomial(f: Apply, k: Any, n: Any, p: Any) -> Any:
    """Two Poisson counts, given their sum."""
    return poisson(f, k, n * p) + poisson(f, n - k, n * (1 - p)) - poisson(f, n, n)


def multinomial(f: Apply, k: Any, n: Any, p: Any) -> Any:
    density = f("sum", poisson(f, k, f("column", n) * p)) - poisson(f, n, n)
    return f("where", f("eq", f("sum", k), n), density, -math.inf)


def geometric(f: Apply, k: Any, p: Any) -> Any:
    return f("log", p) + (k - 1) * f("log1p", -p * f("gt", k, 1.0))


def negative_binomial(f: Apply, k: Any, mean: Any, dispersion: Any) -> Any:
    """For any dispersion, and counts that are not huge."""
    ways = f("log_rising", dispersion, k) - k * f("log", dispersion) - f("lgamma", k + 1)
    return ways + f("xlogy", k, mean) - (k + dispersion) * f("log1p", mean / dispersion)


def negative_binomial_of_huge_counts(f: Apply, k: Any, mean: Any, dispersion: Any) -> Any:
    """A Poisson count at the rate that is likeliest given `k`, and the chance of that rate."""
    ratio = (dispersion + k) / (dispersion + mean)
    peaks = _gamma_peak(f, dispersion) - _gamma_peak(f, dispersion + k)
    return poisson(f, k, mean * ratio) + peaks - dispersion * _deviance(f, ratio, (k - mean) / (dispersion + mean))


def beta_binomial(f: Apply, k: Any, n: Any, a: Any, b: Any) -> Any:
    """For any shapes, and a number of trials that is not huge."""
    ways = f("lgamma", n + 1) - f("lgamma", k + 1) - f("lgamma", n - k + 1)
    return f("log_rising", a, k) + f("log_rising", b, n - k) - f("log_rising", f("add", a, b), n) + ways


def beta_binomial_of_huge_counts(f: Apply, k: Any, n: Any, a: Any, b: Any) -> Any:
    """Two negative binomial counts, given their sum."""
    total, part = f("add", a, b), negative_binomial_of_huge_counts
    return part(f, k, n * (a / total), a) + part(f, n - k, n * (b / total), b) - part(f, n, n, total)


def dirichlet_multinomial(f: Apply, k: Any, n: Any, alpha: Any) -> Any:
    """For any weights, and a number of trials that is not huge."""
    each = f("log_rising", alpha, k) - f("lgamma", k + 1)
    density = f("sum", each) - f("log_rising", f("sum", alpha), n) + f("lgamma", n + 1)
    return f("where", f("eq", f("sum", k), n), density, -math.inf)


def dirichlet_multinomial_of_huge_counts(f: Apply, k: Any, n: Any, alpha: Any) -> Any:
    """Negative binomial counts, given their sum."""
    total, part = f("sum", alpha), negative_binomial_of_huge_counts
    density = f("sum", part(f, k, f("column", n / total) * alpha, alpha)) - part(f, n, n, total)
    return f("where", f("eq", f("sum", k), n), density, -math.inf)


def multivariate_t(f: Apply, squared_distance: Any, size: int, nu: Any) -> Any:
    """Less the log of the factor's determinant."""
    peak = f("log_rising", nu / 2, size / 2) - size / 2 * f("log", nu * math.pi)
    return peak - (nu + size) / 2 * f("log1p", squared_distance / nu)


def student_t(f: Apply, x: Any, nu: Any, location: Any, scale: Any) -> Any:
    z = (x - location) / scale
    peak = f("log_rising", nu / 2, 0.5) - 0.5 * f("log", nu * math.pi) - f("log", scale)
    return peak - (nu + 1) / 2 * f("log1p", z * z / nu)


def von_mises(f: Apply, x: Any, mean: Any, concentration: Any) -> Any:
    small, large = f("minimum", concentration, _BESSEL_UP_TO), f("maximum", concentration, _BESSEL_UP_TO)
    by_bessel = small - f("log", 2 * math.pi * f("i0", small))
    by_series = 0.5 * f("log", large) - HALF_LOG_2PI - (1 + 0.5 / large) / (8 * large)
    peak = f("where", f("lt", concentration, _BESSEL_UP_TO), by_bessel, by_series)
    return peak - 2 * concentration * f("sin", (x - mean) / 2) ** 2


def log_delay(f: Apply, x: Any, mean: Any, sd: Any, rate: Any) -> Any:
    """For an ExGaussian, the log of the chance that the normal part is below x while the sum is above it."""
    z = (x - mean) / sd
    depth = (rate * sd - z) * 0.5**0.5  # how far into the normal's lower tail
    deep = f("maximum", depth, 0.0)
    beyond = f("maximum", deep / _ASYMPTOTE_FROM, 1.0)
    mostly_normal = f("log", f("erfcx", deep / beyond) / (2 * beyond)) - z * z / 2
    mostly_delay = rate * (mean - x) + (rate * sd) ** 2 / 2 + f("log1p", -0.5 * f("erfc", f("maximum", -depth, 0.0)))
    return f("where", f("gt", depth, 0.0), mostly_normal, mostly_delay)


def ex_gaussian(f: Apply, x: Any, mean: Any, sd: Any, rate: Any) -> Any:
    return f("log", rate) + log_delay(f, x, mean, sd, rate)
