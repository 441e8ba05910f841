"""Models in the styles that a course in regression works through, against their densities written out by hand."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logsumexp, softmax

import modelspec as ms
from tests.pymc_backend.densities import logp_at

rng = np.random.default_rng(3)
X, Y, Z = rng.normal(size=(3, 6))
G, H = np.array([1, 1, 2, 2, 3, 3]), np.array([2, 1, 1, 2, 2, 1])
COUNTS, HITS, RANKS = np.array([0, 3, 1, 0, 7, 2]), np.array([0, 1, 1, 0, 1, 0]), np.array([1, 3, 2, 2, 3, 1])
BASIS, DISTANCES = rng.random((6, 4)), abs(X[:, None] - X)
DATA = {
    **{"x": X, "y": Y, "z": Z, "g": G, "h": H, "k": COUNTS, "d": HITS, "r": RANKS, "B": BASIS, "D": DISTANCES},
    **{"N": 6, "place": np.arange(1, 7), "t": abs(Y), "gappy": np.where(G == 2, np.nan, X)},
}
FACTOR, SCALES = np.linalg.cholesky([[1, 0.4], [0.4, 1]]), np.array([0.7, 1.3])
COVARIANCE = SCALES[:, None] * FACTOR @ FACTOR.T * SCALES
V3, V4, V6, M23, M32 = (rng.normal(size=size) for size in (3, 4, 6, (2, 3), (3, 2)))
LKJ = np.log(0.5)  # of a 2 x 2 correlation, with eta = 1


def normal(value, mean=0, sd=1):
    return stats.norm.logpdf(value, mean, sd).sum()


def joint(value, mean, covariance):
    return np.sum(stats.multivariate_normal.logpdf(value - mean, cov=covariance))


def bernoulli(log_odds):
    return stats.bernoulli.logpmf(HITS, expit(log_odds)).sum()


def poisson(log_rate, counts=COUNTS):
    return stats.poisson.logpmf(counts, np.exp(log_rate)).sum()


def ordinal(phi, cuts):
    below = expit(np.r_[-np.inf, cuts, np.inf] - phi[:, None])
    return np.log(np.diff(below)[np.arange(6), RANKS - 1]).sum()


CASES = {
    "index variables": (
        "y ~ dnorm(mu, s), mu <- a[g] + b[h]*(x - mean(x)), a[g] ~ dnorm(0, 1), b[h] ~ dnorm(0, 1), s ~ dunif(0, 5)",
        {"a": V3, "b": SCALES, "s": 2},
        normal(Y, V3[G - 1] + SCALES[H - 1] * (X - X.mean()), 2) + normal(V3) + normal(SCALES) - np.log(5),
    ),
    "a spline": (
        "y ~ dnorm(mu, 1), mu <- a + B %*% w, a ~ dnorm(0, 1), w ~ dnorm(0, 1)",
        {"a": 0.3, "w": V4},
        normal(Y, 0.3 + BASIS @ V4) + normal(0.3) + normal(V4),
    ),
    "a square basis": (
        "y ~ dnorm(mu, 1), mu <- x + D %*% w, w ~ dnorm(0, 1)",
        {"w": V6},
        normal(Y, X + DISTANCES @ V6) + normal(V6),
    ),
    "two outcomes in a chain": (
        "y ~ dnorm(b*z + e*x, 1), z ~ dnorm(f*x, 1), c(b, e, f) ~ dnorm(0, 1)",
        {"b": 1, "e": 2, "f": 3},
        normal(Y, Z + 2 * X) + normal(Z, 3 * X) + normal([1, 2, 3]),
    ),
    "a softmax": (
        "r ~ dcategorical(p), p <- softmax(s1, s2, 0), s1 <- a[1] + b*x, s2 <- a[2], a ~ dnorm(0, 1), b ~ dnorm(0, 1)",
        {"a": SCALES, "b": 0.5},
        np.log(softmax(np.c_[0.7 + X / 2, np.full(6, 1.3), np.zeros(6)], 1)[np.arange(6), RANKS - 1]).sum()
        + normal([*SCALES, 0.5]),
    ),
    "a scientific rate": (
        "k ~ dgampois(m, phi), m <- exp(a[h])*t^b[h]/e, a[h] ~ dnorm(0, 1), b[h] ~ dexp(1), c(e, phi) ~ dexp(1)",
        {"a": -SCALES, "b": SCALES, "e": 2, "phi": 3},
        stats.nbinom.logpmf(COUNTS, 3, 3 / (3 + np.exp(-SCALES[H - 1]) * abs(Y) ** SCALES[H - 1] / 2)).sum()
        + normal(SCALES)
        - 7,
    ),
    "a beta-binomial": (
        "k ~ dbetabinom(9, p, th), logit(p) <- a[h], a[h] ~ dnorm(0, 1), transpars> th <<- phi + 2, phi ~ dexp(1)",
        {"a": SCALES, "phi": 1},
        stats.betabinom.logpmf(COUNTS, 9, 3 * expit(SCALES[H - 1]), 3 * expit(-SCALES[H - 1])).sum()
        + normal(SCALES)
        - 1,
    ),
    "extra zeros by hand": (
        """k|k>0 ~ custom(log1m(p) + poisson_lpmf(k|lambda)),
        k|k==0 ~ custom(log_mix(p, 0, poisson_lupmf(0|lambda))),
        logit(p) <- ap, log(lambda) <- al, c(ap, al) ~ dnorm(0, 1)""",
        {"ap": 0, "al": 1},
        np.log((COUNTS == 0) / 2 + stats.poisson.pmf(COUNTS, np.e) / 2).sum() + normal([0, 1]),
    ),
    "a monotonic effect": (
        """r ~ ordered_logistic(phi, kappa), phi <- b*sum(delta_j[1:g]) + x, kappa ~ normal(0, 1), b ~ normal(0, 1),
        vector[3]: delta_j <<- append_row(0, delta), simplex[2]: delta ~ dirichlet(c(2, 2))""",
        {"kappa": [-1, 1], "b": 2, "delta": [0.3, 0.7]},
        ordinal(2 * np.array([0, 0.3, 1])[G - 1] + X, [-1, 1]) + normal([-1, 1, 2]) + stats.beta.logpdf(0.3, 2, 2),
    ),
    "varying slopes": (
        """y ~ normal(a_g[g] + b_g[g]*x, 1), c(a_g, b_g)[g] ~ multi_normal(c(a, b), Rho, s),
        c(a, b) ~ normal(0, 1), s ~ exponential(1), Rho ~ lkj_corr(1)""",
        {"a_g_b_g": M32, "a": 1, "b": 2, "s": SCALES, "Rho_cholesky": FACTOR},
        normal(Y, M32[G - 1, 0] + M32[G - 1, 1] * X) + joint(M32, [1, 2], COVARIANCE) + normal([1, 2]) - 2 + LKJ,
    ),
    "as many slopes as groups": (
        """d ~ dbinom(1, p), logit(p) <- v[h, 1] + v[h, 2]*x, vector[2]: v[h] ~ multi_normal(0, Rho, s),
        s ~ dexp(1), Rho ~ dlkjcorr(1)""",
        {"v": M32[:2], "s": SCALES, "Rho_cholesky": FACTOR},
        bernoulli(M32[H - 1, 0] + M32[H - 1, 1] * X) + joint(M32[:2], 0, COVARIANCE) - 2 + LKJ,
    ),
    "non-centred slopes": (
        """d ~ binomial(1, p), logit(p) <- v[g, h], transpars> matrix[g, 2]: v <- compose_noncentered(s, L, u),
        matrix[2, g]: u ~ normal(0, 1), vector[2]: s ~ dexp(1), cholesky_factor_corr[2]: L ~ lkj_corr_cholesky(1),
        gq> matrix[2, 2]: Rho <<- Chol_to_Corr(L)""",
        {"u": M23, "s": SCALES, "L": FACTOR},
        bernoulli((SCALES[:, None] * FACTOR @ M23).T[G - 1, H - 1]) + normal(M23) - 2 + LKJ,
    ),
    "an instrument": (
        """c(y, x) ~ multi_normal(c(my, mx), Rho, s), my <- b*x, mx <- e*z, c(b, e) ~ normal(0, 1),
        Rho ~ lkj_corr(1), s ~ exponential(1)""",
        {"b": 1, "e": 2, "s": SCALES, "Rho_cholesky": FACTOR},
        joint(np.c_[Y, X], np.c_[X, 2 * Z], COVARIANCE) + normal([1, 2]) - 2 + LKJ,
    ),
    "social relations": (
        """k ~ poisson(out), d ~ poisson(back),
        log(out) <- v[g, 1] + v[r, 2] + tie[place, 1], log(back) <- v[r, 1] + v[g, 2] + tie[place, 2],
        vector[2]: v[G] ~ multi_normal(0, Rho, s), Rho ~ lkj_corr(1), s ~ exponential(1),
        transpars> matrix[N, 2]: tie <- compose_noncentered(rep_vector(q, 2), L, u), matrix[2, N]: u ~ normal(0, 1),
        cholesky_factor_corr[2]: L ~ lkj_corr_cholesky(1), q ~ exponential(1)""",
        {"v": M32, "s": SCALES, "Rho_cholesky": FACTOR, "L": FACTOR, "q": 0.5, "u": [X, Z]},
        poisson(M32[G - 1, 0] + M32[RANKS - 1, 1] + (FACTOR @ [X, Z])[0] / 2)
        + poisson(M32[RANKS - 1, 0] + M32[G - 1, 1] + (FACTOR @ [X, Z])[1] / 2, HITS)
        + (joint(M32, 0, COVARIANCE) + normal([X, Z]) - 2.5 + 2 * LKJ),
    ),
    "a Gaussian process": (
        """k ~ dpois(exp(f[place])), vector[6]: f ~ multi_normal(0, S), matrix[6, 6]: S <- cov_GPL2(D, eta, rho, 0.01),
        c(eta, rho) ~ dexp(1)""",
        {"f": V6, "eta": 1, "rho": 2},
        poisson(V6) + joint(V6, 0, np.exp(-2 * DISTANCES**2) + np.eye(6) / 100) - 3,
    ),
    "a non-centred Gaussian process": (
        """k ~ dpois(exp(f[place] + x)), transpars> vector[6]: f <<- L*u, vector[6]: u ~ normal(0, 1),
        transpars> matrix[6, 6]: L <<- cholesky_decompose(S), transpars> matrix[6, 6]: S <- cov_GPL1(D, 1, rho, 0.01),
        rho ~ dexp(1)""",
        {"u": V6, "rho": 2},
        poisson(np.linalg.cholesky(np.exp(-2 * DISTANCES) + np.eye(6) / 100) @ V6 + X) + normal(V6) - 2,
    ),
    "a phylogeny": (
        """y ~ multi_normal(mu, S), mu <- b*x, matrix[N, N]: S <- cov_Pagel(R, lambda)*v, R <- exp(-D),
        b ~ normal(0, 1), v ~ exponential(1), lambda ~ beta(1, 1)""",
        {"b": 1, "v": 2, "lambda": 0.5},
        joint(Y, X, np.exp(-DISTANCES) + np.eye(6)) + normal(1) - 2,
    ),
    "measurement error": (
        """y ~ dnorm(y_true, t), vector[N]: y_true ~ dnorm(mu, 1), mu <- b*x_true[i],
        x ~ dnorm(x_true, 0.5), vector[N]: x_true ~ dnorm(0, 1), b ~ dnorm(0, 1)""",
        {"y_true": Z, "x_true": V6, "b": 2},
        normal(Y, Z, abs(Y)) + normal(Z, 2 * V6) + normal(X, V6, 0.5) + normal([*V6, 2]),
    ),
    "imputation": (
        "y ~ dnorm(b*gappy, 1), gappy ~ dnorm(nu, 1), c(b, nu) ~ dnorm(0, 1)",
        {"b": 2, "nu": 1, "gappy_impute": X[2:4]},
        normal(Y, 2 * X) + normal(X, 1) + normal([2, 1]),
    ),
    "joint imputation": (
        """y ~ dnorm(b*full, 1), both ~ multi_normal(c(0, 1), Rho, s), matrix[6, 2]: both <<- append_col(z, full),
        vector[6]: full <- merge_missing(gappy, holes), b ~ dnorm(0, 1), Rho ~ lkj_corr(1), s ~ exponential(1)""",
        {"b": 2, "holes": X[2:4], "s": SCALES, "Rho_cholesky": FACTOR},
        normal(Y, 2 * X) + joint(np.c_[Z, X], [0, 1], COVARIANCE) + normal(2) - 2 + LKJ,
    ),
    "a missing switch": (
        """k|d==1 ~ poisson(exp(b*x)),
        k|d==0 ~ custom(log_sum_exp(log(q) + poisson_lpmf(k | exp(b)), log(1 - q) + poisson_lpmf(k | 1))),
        b ~ normal(0, 1), q ~ beta(1, 1)""",
        {"b": 1, "q": 0.5},
        poisson(X[HITS == 1], COUNTS[HITS == 1])
        + logsumexp(stats.poisson.logpmf(COUNTS[HITS == 0], [[np.e], [1]]), 0, 0.5).sum()
        + normal(1),
    ),
    "censoring": (
        """t|d==1 ~ exponential(lambda), t|d==0 ~ custom(exponential_lccdf(!Y | lambda)),
        lambda <- 1.0/mu, log(mu) <- a[h], a[h] ~ normal(0, 1)""",
        {"a": SCALES},
        (-HITS * SCALES[H - 1] - abs(Y) / np.exp(SCALES[H - 1])).sum() + normal(SCALES),
    ),
    "geometry": (
        "t ~ dlnorm(mu, 1), exp(mu) <- 3.14*e*p^2*g^3, p ~ beta(1, 1), e ~ exponential(1)",
        {"p": 0.2, "e": 2},
        stats.lognorm.logpdf(abs(Y), 1, scale=3.14 * 2 * 0.04 * G**3).sum() - 2,
    ),
}


@pytest.mark.parametrize("style", CASES)
def test_the_log_density(style):
    spec, point, expected = CASES[style]
    model = ms.Model(f"alist({spec})", DATA | {"G": 3})
    assert not [note for note in model.fittable().notes if note.severity != "note"]
    assert logp_at(model.to_pymc(), point) == pytest.approx(expected, rel=1e-9)
