"""Least squares on residuals: how much of them a line, some groups or a table of cells would explain."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc

from modelspec.checks.posterior.predictors import Grouping, NumericColumn
from modelspec.checks.posterior.residuals import Residuals
from modelspec.checks.posterior.significance import chi_squared_score
from modelspec.functions.operations import Array

LARGEST_SCORE = 3.5  # so that one row can't make a pattern
REFITS = 8  # rounds of fitting a pattern and a line in turn, by which the two have settled


@dataclass(frozen=True, eq=False)
class Pattern:
    """`fitted` has its size in each row. It has `df` free values, and explains the sum of `squares`.

    `refit` finds the same kind of pattern in other residuals.
    """

    squares: float
    df: int
    fitted: Array
    refit: Callable[["Scores"], "Pattern"]
    columns: tuple[NumericColumn | Grouping, ...] = ()


class Scores:
    """Residuals as the response of a weighted regression."""

    def __init__(self, residuals: Residuals, less: Array | float = 0.0) -> None:
        self.residuals, self.weight = residuals, residuals.weight
        values = residuals.mean - less * self.weight
        largest = LARGEST_SCORE * max(1.0, float(np.mean(abs(values))) * np.sqrt(np.pi / 2))
        self.values = values.clip(-largest, largest)
        self.root, self.total = np.sqrt(self.weight), float(self.weight.sum())
        self.squares = float(self.values @ self.values)
        self.dispersion = max(1.0, self.squares / self.total)
        self.ones = np.ones(len(self.values))

    def p_value(self, pattern: Pattern, inflation: float = 1.0) -> float:
        """By the F test against what the pattern leaves, so that extra variance raises the bar for every pattern.

        Counts and censored values, whose scores are only expected ones, get no credit for too little variance.
        """
        df = self.residuals.free - pattern.df
        if df < 1:
            return 1.0
        noise = max(self.squares - pattern.squares, 1e-12) / df
        if not self.residuals.is_exact:
            noise = max(1.0, self.dispersion * (1 - self.explained(pattern)))
        return float(fdtrc(pattern.df, df, pattern.squares / (pattern.df * noise * inflation)))

    def strength(self, pattern: Pattern) -> float:
        return chi_squared_score(pattern.squares / self.dispersion, pattern.df)

    def explained(self, pattern: Pattern) -> float:
        """The share of the variance, beyond what chance gives."""
        return min((pattern.squares / self.dispersion - pattern.df) / self.total, 0.99)

    def along(self, given: list[Array], tested: list[Array], *columns: NumericColumn | Grouping) -> Pattern:
        """What the vectors `tested` explain beyond those `given`."""
        basis = self._orthonormal(np.column_stack(tested), given)
        sizes = self.values @ basis
        squares, df = float(sizes @ sizes), max(len(sizes), 1)
        return Pattern(squares, df, basis @ sizes, lambda other: other.along(given, tested), columns)

    def between(self, grouping: Grouping, predictor: NumericColumn | None = None) -> Pattern:
        """Differences between groups: in level, or in their slopes on `predictor`."""
        codes, x = grouping.codes, self.ones
        if predictor is not None:
            x = self._within(codes, predictor.standard)
        sums, information = np.bincount(codes, self.values * x), np.bincount(codes, self.weight * x * x)
        informed = information > 1e-8
        sizes = np.where(informed, sums / information - sums.sum() / information.sum(), 0)
        columns = (grouping,) if predictor is None else (grouping, predictor)
        squares, df = float(information @ sizes**2), max(int(informed.sum()) - 1, 1)
        return Pattern(squares, df, sizes[codes] * x, lambda other: other.between(grouping, predictor), columns)

    def crossed(self, many: Grouping, few: Grouping) -> Pattern:
        """What a level for each pair of labels explains beyond a level for each label. Nested labels leave nothing."""
        _, cells = np.unique(many.codes * len(few.labels) + few.codes, return_inverse=True)
        dummies = [self._within(many.codes, 1.0 * (few.codes == code)) for code in range(1, len(few.labels))]
        basis = self._orthonormal(np.column_stack(dummies), [])
        additive = self._means(many.codes, self.values) + basis @ (self.values @ basis)
        df = int(cells.max()) + 1 - len(many.labels) - basis.shape[1]
        fitted = (self._means(cells, self.values) - additive) * (df > 0)
        squares = float(self.weight @ fitted**2)
        return Pattern(squares, max(df, 1), fitted, lambda other: other.crossed(many, few), (many, few))

    def _means(self, codes: NDArray[np.intp], weighted: Array) -> Array:
        return (np.bincount(codes, weighted) / np.bincount(codes, self.weight))[codes]

    def _within(self, codes: NDArray[np.intp], values: Array) -> Array:
        deviations = values - self._means(codes, values * self.weight)
        return np.where(abs(deviations) > 1e-9, deviations, 0)

    def _orthonormal(self, tested: Array, given: list[Array]) -> Array:
        design = np.column_stack([*given, tested]) * self.root[:, None]
        basis, triangle = np.linalg.qr(design)
        new = abs(np.diagonal(triangle)) > 1e-7 * np.linalg.norm(design, axis=0)[: len(triangle)]
        if not new.all() and len(triangle) == design.shape[1]:  # QR invents a direction for a column that adds none
            kept = design[:, new] / self.root[:, None]
            count = int(new[: len(given)].sum())
            return self._orthonormal(kept[:, count:], [*kept[:, :count].T]) if new.any() else kept
        return basis[:, len(given) :][:, new[len(given) :]] / self.root[:, None]


def straight_line(residuals: Residuals, predictors: list[NumericColumn]) -> list[Array]:
    """A constant and the predictors, with four rows or more for each."""
    return [np.ones(residuals.size), *(predictor.standard for predictor in predictors)][: residuals.size // 4]


def taken_out(residuals: Residuals, pattern: Pattern, predictors: list[NumericColumn]) -> Residuals:
    """The slopes that were fitted have absorbed some of the pattern, so they are fitted again along with it."""
    line, total = straight_line(residuals, predictors), pattern.fitted
    for _ in range(REFITS):
        total = total + Scores(residuals, total).along([], line).fitted
        total = total + pattern.refit(Scores(residuals, total)).fitted
    return residuals.less(total, pattern.df)
