"""A rough Gaussian approximation of the coefficients' posterior, by penalised quasi-likelihood."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from modelspec.functions.operations import Array
from modelspec.rewrites.design import Columns
from modelspec.rewrites.reparameterise.effects import Effect
from modelspec.rewrites.reparameterise.predictors import LinearPredictor

ROUNDS = 12
FEWEST_ROUNDS = 3
SETTLED = 0.001  # mean squared change of the predictors in a round, in units of a row's own variance
DENSE_WORK = 2e6  # rows times columns squared, below which dense arrays cost less than sparse ones
MOST_WORK = 2e9  # multiplications in one round, with sparse arrays
MOST_DENSE = 400  # columns of a system that is solved directly
LEAST_POOLED = 0.2  # an effect's variance is kept above this share of its groups' sampling variance
TAIL_WEIGHT = 4  # the degrees of freedom that heavy-tailed rows are weighted with

type Matrix = Array | sparse.csr_array


@dataclass(frozen=True, eq=False)
class Pilot:
    """The log-likelihood is near `target'c - c'(information)c / 2`, at one dispersion for each predictor.

    `precision` is the diagonal of the priors'.
    """

    coefficients: Array
    information: Matrix
    target: Array
    precision: Array
    dispersions: list[float]


def fit_pilot(predictors: list[LinearPredictor], effects: list[Effect], columns: Columns) -> Pilot | None:
    """None if it would take too long, or the numbers overflow."""
    rows, terms = sum(len(one.start) for one in predictors), max(len(one.linear.terms) for one in predictors)
    as_arrays = rows * columns.size**2 <= DENSE_WORK or columns.size <= 2 * terms
    if rows * terms**2 > MOST_WORK * (10 if as_arrays else 1):
        return None
    designs = [columns.matrix(one.linear) for one in predictors]
    fits = [
        _Rows(one, design.toarray() if as_arrays else design) for one, design in zip(predictors, designs, strict=True)
    ]
    groups = [columns.spans[effect.atom].start + places for effect in effects for places in _sharing_a_scale(effect)]
    coefficients, variances = np.zeros(columns.size), np.full(len(groups), np.nan)
    for done in range(1, ROUNDS + 1):
        parts, targets = zip(*(fit.normal_equations() for fit in fits), strict=True)
        information, squares = sum(parts[1:], parts[0]), sum(fit.ridge for fit in fits)
        diagonal, target = information.diagonal(), np.sum(targets, axis=0)
        if not np.isfinite(diagonal + target).all():
            return None
        precision = squares + 1e-10 * diagonal + 1e-300
        for k, places in enumerate(groups):
            noise = 1 / (diagonal[places].mean() or 1.0)
            variances[k] = 10 * noise if np.isnan(variances[k]) else max(variances[k], LEAST_POOLED * noise)
            precision[places] = 1 / variances[k]
        coefficients = _solve(information, precision, target, coefficients)
        learnt = diagonal / (diagonal + precision)
        variances = np.array([(coefficients[places] ** 2).sum() / learnt[places].sum() for places in groups])
        dispersions = [fit.dispersion for fit in fits]
        if max([fit.update(coefficients, learnt) for fit in fits]) < SETTLED and done >= FEWEST_ROUNDS:
            break
    return Pilot(coefficients, information, target, precision, dispersions) if np.isfinite(coefficients).all() else None


def _sharing_a_scale(effect: Effect) -> list[np.ndarray]:
    return list(effect.blocks.T) if effect.correlated and len(effect.atom.shape) == 2 else [effect.blocks.ravel()]


class _Rows:
    """One predictor's rows, as the fit goes on."""

    def __init__(self, predictor: LinearPredictor, design: Matrix) -> None:
        self.predictor, self.design, self.eta = predictor, design, predictor.start
        self.weights, self.steps = predictor.scoring(self.eta)
        squares = (design * design).sum(axis=0)
        self.used = squares > 0
        spread = float(np.mean(self.weights * (self.eta - self.eta.mean()) ** 2))
        self.dispersion = spread if predictor.dispersed and spread > 0 else 1.0
        # A weak prior, on the scale of the predictor, keeps separated rows from running away.
        self.ridge = 0.01 * squares / len(self.eta) / (np.mean(self.eta**2) + self.dispersion / self.weights.mean())

    def normal_equations(self) -> tuple[Matrix, Array]:
        weights = self.weights / self.dispersion
        if self.predictor.heavy_tails:
            weights = weights * (TAIL_WEIGHT + 1) / (TAIL_WEIGHT + weights * self.steps**2)
        self.used_weights = weights
        weighted = (self.design * weights[:, None]).T
        return weighted @ self.design, weighted @ (self.eta + self.steps - self.predictor.linear.offset)

    def update(self, coefficients: Array, learnt: Array) -> float:
        """Returns how far the predictor moved."""
        before, self.eta = self.eta, self.design @ coefficients + self.predictor.linear.offset
        self.weights, self.steps = self.predictor.scoring(self.eta)
        if self.predictor.dispersed:
            weights = self.used_weights * self.dispersion if self.predictor.heavy_tails else self.weights
            freedom = max(len(self.eta) - learnt[self.used].sum(), 0.2 * len(self.eta))
            self.dispersion = max(float(weights @ self.steps**2) / freedom, 1e-3 * self.dispersion)
        return float(np.mean(self.used_weights * (self.eta - before) ** 2))


def _solve(information: Matrix, precision: Array, target: Array, guess: Array) -> Array:
    scale = (information.diagonal() + precision) ** -0.5
    if len(target) <= MOST_DENSE or isinstance(information, np.ndarray):
        matrix = dense(information) + np.diag(precision)
        return scale * np.linalg.solve(scale * matrix * scale[:, None], scale * target)
    matrix = information + sparse.diags_array(precision)
    return cg(matrix, target, guess, rtol=1e-9, maxiter=300, M=sparse.diags_array(scale**2))[0]


def dense(matrix: Matrix) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
