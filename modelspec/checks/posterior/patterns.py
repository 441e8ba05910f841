"""What is left in the mean of the residuals: an offset, a trend, a curve, groups, or an interaction."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from modelspec.checks.posterior.predictors import Grouping, NumericColumn
from modelspec.checks.posterior.residuals import Residuals
from modelspec.checks.posterior.significance import chi_squared, chi_squared_score
from modelspec.checks.words import line_of
from modelspec.functions.operations import Array
from modelspec.messages import Finding
from modelspec.messages.numbers import percent

FEWEST_ROWS = 8
MOST_REPORTED = 3
REFITS = 8
LEAST_EXPLAINED, SLIGHT = 0.01, 0.05  # of the residuals' variance: a large table makes trifles significant
LARGEST_SCORE = 3.5  # so that one row can't make a pattern
MOST_PAIRED = 8  # predictors, for interactions


@dataclass(frozen=True, eq=False)
class Pattern:
    """`fitted` has its size in each row. `statistic` is chi-squared with `df` if there is no such pattern.

    `refit` finds the same kind of pattern in other residuals.
    """

    statistic: float
    df: int
    fitted: Array
    refit: Callable[["Scores"], "Pattern"]
    columns: tuple[NumericColumn | Grouping, ...] = ()


class Scores:
    """Weighted least squares on residuals. Any extra variance in them raises the bar for every pattern."""

    def __init__(self, residuals: Residuals, less: Array | float = 0.0) -> None:
        self.weight = residuals.weight
        self.values = (residuals.mean - less * self.weight).clip(-LARGEST_SCORE, LARGEST_SCORE)
        self.root, self.total = np.sqrt(self.weight), float(self.weight.sum())
        self.dispersion = max(1.0, float(self.values @ self.values) / self.total)
        self.ones = np.ones(len(self.values))

    def along(self, given: list[Array], tested: list[Array], *columns: NumericColumn) -> Pattern:
        """What the vectors `tested` explain beyond those `given`."""
        design = np.column_stack([*given, *tested]) * self.root[:, None]
        basis, triangle = np.linalg.qr(design)
        new = abs(np.diagonal(triangle)) > 1e-7 * np.linalg.norm(design, axis=0)[: len(triangle)]
        basis = basis[:, len(given) :][:, new[len(given) :]] / self.root[:, None]
        sizes = self.values @ basis
        statistic = float(sizes @ sizes) / self.dispersion
        return Pattern(statistic, max(len(sizes), 1), basis @ sizes, lambda other: other.along(given, tested), columns)

    def between(self, grouping: Grouping, predictor: NumericColumn | None = None) -> Pattern:
        """Differences between groups: in level, or in their slopes on `predictor`."""
        codes, x = grouping.codes, self.ones
        if predictor is not None:
            x = predictor.standard
            x = x - (np.bincount(codes, x * self.weight) / np.bincount(codes, self.weight))[codes]
        sums, information = np.bincount(codes, self.values * x), np.bincount(codes, self.weight * x * x)
        informed = information > 1e-8
        sizes = np.where(informed, sums / information - sums.sum() / information.sum(), 0)
        columns = (grouping,) if predictor is None else (grouping, predictor)
        statistic = float(information @ sizes**2) / self.dispersion
        df = max(int(informed.sum()) - 1, 1)
        return Pattern(statistic, df, sizes[codes] * x, lambda other: other.between(grouping, predictor), columns)


def mean_patterns(
    residuals: Residuals, predictors: list[NumericColumn], groupings: list[Grouping], level: float
) -> tuple[list[Finding], Residuals]:
    """The strongest pattern is reported and taken out before the next is sought, so that one fault is told once.

    A fault pulls the fit off the other rows, so an offset or a trend is not sought once one has been taken out.
    """
    findings: list[Finding] = []
    told: set[tuple[str, ...]] = set()
    if residuals.adjusted and residuals.size >= FEWEST_ROWS:
        residuals = residuals.less(Scores(residuals).along([], _line(residuals, predictors)).fitted)
    while residuals.size >= FEWEST_ROWS and len(findings) < MOST_REPORTED:
        scores = Scores(residuals)
        clear = [
            (code, pattern)
            for code, tried in _candidates(scores, predictors, groupings, straight=not residuals.adjusted).items()
            for pattern in tried
            if chi_squared(pattern.statistic, pattern.df) < level / len(tried)
            and pattern.statistic - pattern.df > LEAST_EXPLAINED * scores.total
            and tuple(column.name for column in pattern.columns) not in told
        ]
        if not clear:
            break
        code, pattern = max(clear, key=lambda one: chi_squared_score(one[1].statistic, one[1].df))
        explained, message = (pattern.statistic - pattern.df) / scores.total, _MESSAGES[code](residuals, pattern)
        slight = f" It accounts for only {percent(explained)} of the residuals' variance." if explained < SLIGHT else ""
        findings.append(Finding(code, "note" if slight else "warning", message + slight, residuals.series.line))
        told.add(tuple(column.name for column in pattern.columns))
        residuals = _taken_out(residuals, pattern, predictors)
    return findings, residuals


def _line(residuals: Residuals, predictors: list[NumericColumn]) -> list[Array]:
    return [np.ones(residuals.size), *(one.standard for one in predictors)][: residuals.size // 4]


def _taken_out(residuals: Residuals, pattern: Pattern, predictors: list[NumericColumn]) -> Residuals:
    """The slopes that were fitted have absorbed some of the pattern, so they are fitted again along with it."""
    line, total = _line(residuals, predictors), pattern.fitted
    for _ in range(REFITS):
        total = total + Scores(residuals, total).along([], line).fitted
        total = total + pattern.refit(Scores(residuals, total)).fitted
    return residuals.less(total)


def _candidates(
    scores: Scores, predictors: list[NumericColumn], groupings: list[Grouping], straight: bool
) -> dict[str, list[Pattern]]:
    ones, paired = scores.ones, predictors[:MOST_PAIRED]
    products = [
        scores.along([ones, first.standard, second.standard], [first.standard * second.standard], first, second)
        for first, second in combinations(paired, 2)
    ]
    slopes = [scores.between(grouping, one) for grouping, one in product(groupings[:MOST_PAIRED], paired)]
    return {
        "posterior-offset": [scores.along([], [ones])] if straight else [],
        "posterior-trend": [scores.along([ones], [one.standard], one) for one in predictors if straight],
        "posterior-curve": [pattern for one in predictors for pattern in _curves(scores, one)],
        "posterior-groups": [scores.between(grouping) for grouping in groupings],
        "posterior-interaction": products + slopes,
    }


def _curves(scores: Scores, predictor: NumericColumn) -> Iterator[Pattern]:
    """One bend, and several."""
    x, line = predictor.standard, [scores.ones, predictor.standard]
    if predictor.distinct > 2:
        yield scores.along(line, [x * x], predictor)
    if (degree := min(6, predictor.distinct - 2, len(x) // 8)) > 1:
        yield scores.along(line, [np.cos(np.pi * k * predictor.ranks) for k in range(1, degree + 1)], predictor)


def _runs(residuals: Residuals, size: float) -> str:
    direction = "higher" if size > 0 else "lower"
    return f"`{residuals.series.name}` runs {direction} than the model predicts"


def _offset(residuals: Residuals, pattern: Pattern) -> str:
    return (
        f"On the whole, {_runs(residuals, pattern.fitted[0])}. "
        "Give the model an intercept, or if it has one, check that its prior isn't holding it back."
    )


def _trend(residuals: Residuals, pattern: Pattern) -> str:
    (x,) = pattern.columns
    assert isinstance(x, NumericColumn)
    runs, advice = _runs(residuals, np.dot(pattern.fitted, x.standard)), f"Give `{x.name}` a slope."
    if x.slope:
        uncentred = f", or centre `{x.name}`" if abs(x.values.mean()) > 3 * x.values.std() else ""
        advice = (
            f"A prior may be holding its slope back: widen {line_of(residuals.series.model, x.slope.span)}{uncentred}."
        )
    return f"Where `{x.name}` is high, {runs}, so some of its effect is missed. {advice}"


def _curve(residuals: Residuals, pattern: Pattern) -> str:
    (x,) = pattern.columns
    assert isinstance(x, NumericColumn)
    smooth = f"a smooth: add `f({x.name})`, with `f({x.name}) ~ Smooth(sd)` and a prior on `sd`"
    shape, advice = "the model misses first one way and then the other", f"Try {smooth}"
    if pattern.df == 1:
        shape = f"at both ends, {_runs(residuals, np.dot(pattern.fitted, x.standard**2))}"
        logged = f"`log({x.name})`, " if x.values.min() > 0 else ""
        advice = f"Try {logged}a term in `{x.name}^2`, or {smooth}"
    return f"A curve is left in the residuals of `{residuals.series.name}` against `{x.name}`: {shape}. {advice}."


def _groups(residuals: Residuals, pattern: Pattern) -> str:
    (group,) = pattern.columns
    assert isinstance(group, Grouping)
    sums = np.bincount(group.codes, pattern.fitted) / np.sqrt(np.bincount(group.codes))
    name, high, low = residuals.series.name, group.labels[sums.argmax()], group.labels[sums.argmin()]
    found = f"`{name}` differs by `{group.name}` more than the model allows: it runs high for {high} and low for {low}."
    if group.used:
        return f"{found} Give each `{group.name}` its own intercept, or if it has one, a wider prior."
    prior = f", with `a[{group.name}] ~ Normal(a_bar, tau)`" if len(group.labels) > 4 else ""
    return f"{found} Try an intercept for each, as in `a[{group.name}]`{prior}."


def _interaction(residuals: Residuals, pattern: Pattern) -> str:
    first, second = pattern.columns
    term = f"b[{first.name}] * {second.name}" if isinstance(first, Grouping) else f"c * {first.name} * {second.name}"
    return (
        f"The effect of `{second.name}` on `{residuals.series.name}` changes with `{first.name}`, more than the model "
        f"allows. Try a term such as `{term}`."
    )


_MESSAGES = {
    "posterior-offset": _offset,
    "posterior-trend": _trend,
    "posterior-curve": _curve,
    "posterior-groups": _groups,
    "posterior-interaction": _interaction,
}
