"""Families of vectors and matrices."""

import math
from functools import partial

import numpy as np
from numpy.random import Generator

from modelspec.distributions import stable
from modelspec.distributions.algebra import SymbolicAlgebra, Term
from modelspec.distributions.constructions import LARGEST_EXACT_COUNT, Shape, special, stabilised, undefined
from modelspec.distributions.families import real
from modelspec.distributions.families.categories import PROBABILITIES, SCORES
from modelspec.distributions.families.counts import TRIALS
from modelspec.distributions.records import Family, Form, Formulas, InPyMC, Numerics, Spelling, StableForm, argument
from modelspec.functions.links import in_numpy
from modelspec.functions.operations import OPERATIONS, Array
from modelspec.functions.ranges import (
    CORRELATION,
    CORRELATION_FACTOR,
    COUNT,
    COVARIANCE,
    COVARIANCE_FACTOR,
    POSITIVE,
    SIMPLEX,
)

_MEAN = argument("mean mu Mu loc", rank=1)
_FACTOR = argument("chol L cholesky scale_tril", COVARIANCE_FACTOR, rank=2)
_SCALES = argument("sd sigma", POSITIVE, rank=1)
_CORRELATION = argument("corr Rho R", CORRELATION, rank=2)
_BY_COVARIANCE = Form((_MEAN, argument("cov Sigma covariance", COVARIANCE, rank=2)))
_BY_CORRELATION = Form((_MEAN, _CORRELATION, _SCALES))
_BY_CORRELATION_FACTOR = Form((_MEAN, argument("corr_chol L_Rho", CORRELATION_FACTOR, rank=2), _SCALES))
_ETA = argument("eta", POSITIVE)


def _log_diagonal(matrices: Array) -> Array:
    return np.log(np.diagonal(matrices, axis1=-2, axis2=-1))


def _times(matrices: Array, vectors: Array) -> Array:
    """Rows that share a matrix go through one matrix product."""
    if matrices.ndim > 2 and vectors.ndim > 1 and matrices.shape[-3] == 1:
        return vectors @ matrices[..., 0, :, :].mT
    return np.matvec(matrices, vectors)


def _whitened(x: Array, mean: Array, factor: Array) -> Array:
    deviations = x - mean
    if deviations.shape[:-1] == factor.shape[:-2]:  # an inverse pays only where vectors share it
        return OPERATIONS["solve_lower"].numpy(factor, deviations)
    return _times(np.linalg.inv(factor), deviations)


def _normal_lpdf(x: Array, mean: Array, factor: Array) -> Array:
    z = _whitened(x, mean, factor)
    return -0.5 * (np.vecdot(z, z) + factor.shape[-1] * math.log(2 * math.pi)) - _log_diagonal(factor).sum(-1)


def _multinomial_lpdf(x: Array, n: Array, p: Array) -> Array:
    terms = special.xlogy(x, p) - special.gammaln(x + 1)
    return np.where(x.sum(-1) == n, special.gammaln(n + 1) + terms.sum(-1), -np.inf)


def _multinomial_draw(rng: Generator, shape: Shape, n: Array, p: Array) -> Array:
    p, usual = p / p.sum(-1, keepdims=True), n < LARGEST_EXACT_COUNT
    drawn = rng.multinomial(np.where(usual, n, 0).astype(np.int64), p, shape[:-1])
    return np.where(usual[..., None], drawn, np.round(n[..., None] * p))


def _dirichlet_lpdf(x: Array, alpha: Array) -> Array:
    x, alpha = np.broadcast_arrays(x, alpha)
    return (special.xlogy(alpha - 1, x) - special.gammaln(alpha)).sum(-1) + special.gammaln(alpha.sum(-1))


def _t_variance(nu: Array, mean: Array, factor: Array) -> Array:
    stretch = np.where(nu > 2, nu / (nu - 2), np.inf)
    return np.zeros_like(mean) + (factor**2).sum(-1) * stretch[..., None]


def _dirichlet_variance(alpha: Array) -> Array:
    total = alpha.sum(-1, keepdims=True)
    return alpha * (total - alpha) / (total**2 * (total + 1))


def _dirichlet_draw(rng: Generator, shape: Shape, alpha: Array) -> Array:
    """Gamma draws on the log scale, since those with a small shape round to 0."""
    logs = np.log(rng.standard_gamma(alpha + 1, shape)) - rng.standard_exponential(shape) / alpha
    return special.softmax(logs, axis=-1)


def _lkj_log_volume(eta: Array, size: int) -> Array:
    """The log of the integral of det(R)^(eta - 1) (Lewandowski, Kurowicka and Joe, 2009)."""
    below = np.arange(1, size)
    return (below * special.betaln(eta[..., None] + (below - 1) / 2, 0.5)).sum(-1)


def _lkj_lpdf(matrix: Array, eta: Array) -> Array:
    log_determinant = 2 * _log_diagonal(OPERATIONS["cholesky"].numpy(matrix)).sum(-1)
    density = (eta - 1) * log_determinant - _lkj_log_volume(eta, matrix.shape[-1])
    return np.where(np.isnan(log_determinant), -np.inf, density)


def _lkj_factor_lpdf(factor: Array, eta: Array) -> Array:
    """The density of the entries below the diagonal, as in Stan."""
    size = factor.shape[-1]
    powers = np.arange(size)[::-1] + 2 * eta[..., None] - 2
    return (powers * _log_diagonal(factor)).sum(-1) - _lkj_log_volume(eta, size)


def _lkj_factor_draw(rng: Generator, shape: Shape, eta: Array) -> Array:
    """Each row is a direction: normal entries, and a chi entry on the diagonal."""
    size = shape[-1]
    rows = np.tril(rng.standard_normal(shape), -1)
    squares = 2 * rng.standard_gamma(eta[..., None] + (size - 1 - np.arange(size)) / 2, shape[:-1])
    rows[..., range(size), range(size)] = np.sqrt(squares.clip(1e-300))
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def _lkj_draw(rng: Generator, shape: Shape, eta: Array) -> Array:
    factor = _lkj_factor_draw(rng, shape, eta)
    return factor @ factor.mT


def _normal_formula(f: SymbolicAlgebra, x: Term, mean: Term, factor: Term) -> Term | None:
    """PyMC multiplies the factor out and factorises it again."""
    if factor.rank > 2 or max(x.rank, mean.rank) > 2:
        return None
    z, diagonal = f("whiten", factor, x - mean), f("diagonal", factor)
    density = -0.5 * f("sum", z * z) - f("sum", f("log", diagonal) + stable.HALF_LOG_2PI)
    return f.only_where([f("gt", f("min", diagonal), 0.0)], density)


MV_NORMAL = Family(
    "MvNormal",
    (_MEAN, _FACTOR),
    "Correlated normals, from a covariance, from correlations and standard deviations, or from a Cholesky factor.",
    Numerics(
        _normal_lpdf,
        lambda rng, shape, mean, factor: _times(factor, rng.standard_normal(shape)) + mean,
        lambda mean, factor: mean,
        variance=lambda mean, factor: np.zeros_like(mean) + (factor**2).sum(-1),
    ),
    InPyMC("MvNormal", "mu chol", shortcut=("cholesky", "cov")),
    rank=1,
    location=0,
    is_normal_on="identity",
    formulas=Formulas(_normal_formula),
    aliases="MultiNormal MultivariateNormal MVN",
    spellings=(
        Spelling(
            "dmvnorm multinormal1",
            (Form((_MEAN, argument("cov Sigma sigma", COVARIANCE, rank=2))), _BY_CORRELATION),
        ),
        Spelling("dmvnorm2", (Form((_MEAN, _SCALES, _CORRELATION)),)),
        Spelling("multi_normal_cholesky multinormal_chol", (Form((_MEAN, _FACTOR)), _BY_CORRELATION_FACTOR)),
    ),
    forms=(_BY_CORRELATION_FACTOR,),
    usual=_BY_COVARIANCE,
    longer=_BY_CORRELATION,
    marginal=lambda mean, factor: ("Normal", mean, np.linalg.norm(factor, axis=-1)),
    in_sequence=lambda x, mean, factor: special.ndtr(_whitened(x, mean, factor)),
)


def _t_lpdf(x: Array, nu: Array, mean: Array, factor: Array) -> Array:
    z = _whitened(x, mean, factor)
    return stable.multivariate_t(in_numpy, np.vecdot(z, z), factor.shape[-1], nu) - _log_diagonal(factor).sum(-1)


def _t_draw(rng: Generator, shape: Shape, nu: Array, mean: Array, factor: Array) -> Array:
    stretch = np.sqrt(nu / 2 / rng.standard_gamma(nu / 2, shape[:-1]))
    return _times(factor, rng.standard_normal(shape)) * stretch[..., None] + mean


def _t_in_sequence(x: Array, nu: Array, mean: Array, factor: Array) -> Array:
    """Each earlier element adds a degree of freedom, and says how wide the rest are."""
    z, nu = _whitened(x, mean, factor), nu[..., None]
    freedom, earlier = nu + np.arange(z.shape[-1]), np.cumsum(z * z, axis=-1) - z * z
    return special.stdtr(freedom, z * np.sqrt(freedom / (nu + earlier)))


def _t_formula(f: SymbolicAlgebra, x: Term, nu: Term, mean: Term, factor: Term) -> Term | None:
    if factor.rank > 2 or max(x.rank, mean.rank) > 2:
        return None
    z, diagonal = f("whiten", factor, x - mean), f("diagonal", factor)
    density = stable.multivariate_t(f, f("sum", z * z), f.last_size(factor), nu) - f("sum", f("log", diagonal))
    return f.only_where([f("gt", f("min", diagonal), 0.0)], density)


_T_SCALES = argument("scales sigma", POSITIVE, rank=1)

MV_STUDENT_T = Family(
    "MvStudentT",
    (real.NU, _MEAN, _FACTOR),
    "Correlated values with heavy tails. Their covariance is the scale matrix times nu / (nu - 2).",
    Numerics(
        _t_lpdf,
        _t_draw,
        lambda nu, mean, factor: np.where(nu[..., None] > 1, mean, np.nan),
        variance=_t_variance,
    ),
    InPyMC("MvStudentT", "nu mu chol", shortcut=("cholesky", "scale")),
    rank=1,
    location=1,
    formulas=Formulas(_t_formula),
    aliases="MultiStudentT MultivariateStudentT MultivariateT",
    spellings=(Spelling("multi_student_t_cholesky", (Form((real.NU, _MEAN, _FACTOR)),)),),
    forms=(Form((real.NU, _MEAN, _BY_CORRELATION_FACTOR.arguments[1], _T_SCALES)),),
    usual=Form((real.NU, _MEAN, argument("scale Sigma", COVARIANCE, rank=2))),
    longer=Form((real.NU, _MEAN, _CORRELATION, _T_SCALES)),
    marginal=lambda nu, mean, factor: ("StudentT", nu[..., None], mean, np.linalg.norm(factor, axis=-1)),
    in_sequence=_t_in_sequence,
)

MULTINOMIAL = Family(
    "Multinomial",
    (TRIALS, PROBABILITIES),
    "The count in each category, from n trials.",
    stabilised(
        Numerics(
            _multinomial_lpdf,
            _multinomial_draw,
            lambda n, p: n[..., None] * p,
            variance=lambda n, p: n[..., None] * p * (1 - p),
        ),
        StableForm(lambda f, k, n, p: (n,), stable.multinomial),
    ),
    InPyMC("Multinomial", "n p"),
    COUNT,
    rank=1,
    total=0,
    spellings=(Spelling("dmultinom"),),
    forms=(Form((TRIALS, SCORES)),),
    chance=lambda f, n, p: p,
    marginal=lambda n, p: ("Binomial", n[..., None], p),
)

DIRICHLET = Family(
    "Dirichlet",
    (argument("alpha a concentration", POSITIVE, rank=1),),
    "Probabilities that sum to 1, with means in proportion to `alpha`.",
    stabilised(
        Numerics(
            _dirichlet_lpdf,
            _dirichlet_draw,
            lambda alpha: alpha / alpha.sum(-1, keepdims=True),
            variance=_dirichlet_variance,
        ),
        StableForm(lambda f, x, alpha: (alpha,), stable.dirichlet),
    ),
    InPyMC("Dirichlet", "a"),
    SIMPLEX,
    rank=1,
    aliases="Dir",
    spellings=(Spelling("ddirichlet"),),
    marginal=lambda alpha: ("Beta", alpha, alpha.sum(axis=-1, keepdims=True) - alpha),
)

DIRICHLET_MULTINOMIAL = Family(
    "DirichletMultinomial",
    (TRIALS, *DIRICHLET.arguments),
    "Multinomial(n, p), with a new p from Dirichlet(alpha) for each value. For mean chances p, write `phi * p`.",
    stabilised(
        Numerics(
            partial(stable.dirichlet_multinomial, in_numpy),
            lambda rng, shape, n, alpha: _multinomial_draw(rng, shape, n, _dirichlet_draw(rng, shape, alpha)),
            lambda n, alpha: n[..., None] * alpha / alpha.sum(-1, keepdims=True),
        ),
        StableForm(lambda f, k, n, alpha: (n,), stable.dirichlet_multinomial_of_huge_counts),
        StableForm(lambda f, k, n, alpha: (alpha,), stable.dirichlet_multinomial),
    ),
    InPyMC("DirichletMultinomial", "n a"),
    COUNT,
    rank=1,
    total=0,
    aliases="DirMult",
    marginal=lambda n, alpha: ("BetaBinomial", n[..., None], alpha, alpha.sum(axis=-1, keepdims=True) - alpha),
)


def _lkj_formula(f: SymbolicAlgebra, factor: Term, eta: Term, of_factor: bool) -> Term:
    below = f.const(np.arange(f.last_size(factor))[::-1])
    powers = f("column", 2 * eta - 2) + (below if of_factor else 0.0)
    shapes = f("column", eta) + (below - 1) / 2
    log_betas = math.lgamma(0.5) - f("log_rising", f("where", below, shapes, 1.0), 0.5)
    return f("sum", powers * f("log", f("diagonal", factor))) - f("sum", below * log_betas)


LKJ_CORR = Family(
    "LKJCorr",
    (_ETA,),
    "A correlation matrix. All are equally likely at eta = 1, and a larger eta favours weak correlations.",
    Numerics(_lkj_lpdf, _lkj_draw, undefined),
    None,
    CORRELATION,
    rank=2,
    formulas=Formulas(lambda f, matrix, eta: _lkj_formula(f, f("cholesky", matrix), eta, of_factor=False)),
    factor_family="LKJCholesky",
    aliases="LKJ",
    spellings=(Spelling("dlkjcorr", defaults=(1,)),),
)

LKJ_CHOLESKY = Family(
    "LKJCholesky",
    (_ETA,),
    "The Cholesky factor of an LKJCorr(eta) matrix.",
    Numerics(_lkj_factor_lpdf, _lkj_factor_draw, undefined),
    InPyMC("LKJCorr", "eta", size_keyword="n"),
    CORRELATION_FACTOR,
    rank=2,
    formulas=Formulas(lambda f, factor, eta: _lkj_formula(f, factor, eta, of_factor=True)),
    aliases="LKJCorrCholesky LKJCorrChol",
)
