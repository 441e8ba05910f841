"""Each family and each form of it, beside an independent answer from SciPy or a closed form."""

import numpy as np
from scipy import integrate, special, stats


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


def typical(reference):
    return np.asarray(reference.ppf([0.03, 0.3, 0.62, 0.9, 0.99]), dtype=float)


half_t = HalfT(a=0)
CUTS = [-1.0, 0.2, 1.5]
CHANCES = [0.2, 0.5, 0.3]

# The family's own arguments, and the reference.
UNIVARIATE = {
    "Normal": ((1.0, 2.0), stats.norm(1, 2)),
    "StudentT": ((7.0, 1.0, 2.0), stats.t(7, 1, 2)),
    "Cauchy": ((1.0, 2.0), stats.cauchy(1, 2)),
    "Laplace": ((1.0, 2.0), stats.laplace(1, 2)),
    "Logistic": ((1.0, 2.0), stats.logistic(1, 2)),
    "SkewNormal": ((1.0, 2.0, -1.5), stats.skewnorm(-1.5, 1, 2)),
    "ExGaussian": ((1.0, 2.0, 0.4), stats.exponnorm(1.25, 1, 2)),
    "GeneralizedNormal": ((1.0, 2.0, 1.5), stats.gennorm(1.5, 1, 2)),
    "HalfNormal": ((2.0,), stats.halfnorm(0, 2)),
    "HalfStudentT": ((7.0, 2.0), half_t(7, scale=2)),
    "HalfCauchy": ((2.0,), stats.halfcauchy(0, 2)),
    "LogNormal": ((1.0, 0.4), stats.lognorm(0.4, scale=np.e)),
    "Exponential": ((4.0,), stats.expon(scale=0.25)),
    "Gamma": ((3.0, 2.0), gamma(3, 2)),
    "InverseGamma": ((9.0, 2.0), stats.invgamma(9, scale=2)),
    "ChiSquared": ((5.0,), stats.chi2(5)),
    "Weibull": ((1.5, 2.0), stats.weibull_min(1.5, scale=2)),
    "Pareto": ((2.0, 9.0), stats.pareto(9, scale=2)),
    "GeneralizedPareto": ((1.0, 2.0, -0.2), stats.genpareto(-0.2, 1, 2)),
    "Beta": ((2.0, 5.0), stats.beta(2, 5)),
    "Uniform": ((-1.0, 3.0), stats.uniform(-1, 4)),
    "VonMises": ((0.5, 2.0), Angle(a=-np.pi, b=np.pi)()),
    "Bernoulli": ((0.35,), stats.bernoulli(0.35)),
    "Binomial": ((9.0, 0.35), stats.binom(9, 0.35)),
    "BetaBinomial": ((9.0, 2.0, 5.0), stats.betabinom(9, 2, 5)),
    "Poisson": ((3.5,), stats.poisson(3.5)),
    "NegativeBinomial": ((6.0, 2.0), negative_binomial(6, 2)),
    "Geometric": ((0.35,), stats.geom(0.35)),
    "ZeroInflatedPoisson": ((0.2, 2.0), WithZeros(0.2, stats.poisson(2))),
    "ZeroInflatedBinomial": ((0.2, 9.0, 0.35), WithZeros(0.2, stats.binom(9, 0.35))),
    "ZeroInflatedNegativeBinomial": ((0.2, 6.0, 2.0), WithZeros(0.2, negative_binomial(6, 2))),
    "HurdlePoisson": ((0.2, 0.7), WithZeros(0.2, stats.poisson(0.7), hurdle=True)),
    "HurdleNegativeBinomial": ((0.2, 6.0, 0.8), WithZeros(0.2, negative_binomial(6, 0.8), hurdle=True)),
    "HurdleGamma": ((0.2, 3.0, 2.0), WithZeros(0.2, gamma(3, 2))),
    "HurdleLogNormal": ((0.2, 1.0, 0.4), WithZeros(0.2, stats.lognorm(0.4, scale=np.e))),
    "OrderedLogistic": ((0.3, CUTS), ordinal(special.expit, 0.3, CUTS)),
    "OrderedProbit": ((0.3, CUTS), ordinal(special.ndtr, 0.3, CUTS)),
    "Categorical": ((CHANCES,), table(CHANCES)),
}

COVARIANCE = np.array([[4.0, 0.6, -1.0], [0.6, 1.0, 0.2], [-1.0, 0.2, 2.25]])
SCALES = np.sqrt(np.diag(COVARIANCE))
CORRELATION = COVARIANCE / np.outer(SCALES, SCALES)
MEANS = [1.0, -2.0, 0.5]

MULTIVARIATE = {
    "MvNormal": ((MEANS, np.linalg.cholesky(COVARIANCE)), stats.multivariate_normal(MEANS, COVARIANCE)),
    "Multinomial": ((8.0, CHANCES), stats.multinomial(8, CHANCES)),
    "Dirichlet": (([2.0, 0.7, 4.0],), stats.dirichlet([2, 0.7, 4])),
}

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
