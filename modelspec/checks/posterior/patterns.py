"""What is left in the mean of the residuals: an offset, a trend, a curve, groups, or an interaction."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations, product, starmap

import numpy as np

from modelspec.checks.posterior.least_squares import Pattern, Scores, straight_line, taken_out
from modelspec.checks.posterior.predictors import MOST_PAIRED, Columns, Grouping, NumericColumn
from modelspec.checks.posterior.residuals import Residuals
from modelspec.checks.posterior.serial import Order
from modelspec.functions.operations import Array

FEWEST_ROWS = 8  # four for each of a level and a slope
MOST_REPORTED = 3  # each is sought in what the others leave, which grows rougher
LEAST_EXPLAINED = 0.01  # of the residuals' variance: a large table makes trifles significant
MOST_CROSSED = 30  # labels in the smaller of two crossed columns, each of which is a column of a regression
FEW_WAVES, MANY_WAVES = 6, 18  # half-waves: what one sees as a curve, and what a small spline leaves
ROWS_PER_WAVE = 8  # so that the waves leave most of the rows' freedom
MOST_DOSES = 6  # numeric labels beyond this are likelier ids


@dataclass(frozen=True)
class FoundPattern:
    """A `pattern` in the `scores`, under the `code` of its kind."""

    code: str
    pattern: Pattern
    scores: Scores

    @property
    def names(self) -> frozenset[str]:
        return frozenset(column.name for column in self.pattern.columns)


def offsets(scores: Scores, columns: Columns) -> Iterator[Pattern]:
    """With no intercept the slopes have stood in for one, so it is also tried along with them."""
    yield scores.along([], [scores.ones])
    if columns.numbers and not columns.has_intercept:
        yield scores.along([column.values for column in columns.numbers[: len(scores.ones) // 4]], [scores.ones])


def trends(scores: Scores, columns: Columns) -> Iterator[Pattern]:
    """A line through the origin leaves one, which is told as the missing intercept."""
    for column in columns.numbers:
        if columns.has_intercept or column.slope is None:
            yield scores.along([scores.ones], [column.standard], column)


def curves(scores: Scores, columns: Columns) -> Iterator[Pattern]:
    """One bend, and several."""
    for column in columns.numbers:
        line = [scores.ones, column.standard]
        if column.distinct > 2:
            yield scores.along(line, [column.standard**2], column)
        if len(several := waves(column, FEW_WAVES)) > 1:
            yield scores.along(line, several, column)
        if len(columns.numbers) == 1 and len(many := waves(column, MANY_WAVES)) == MANY_WAVES:
            yield scores.along(line, many, column)


def waves(column: NumericColumn, most: int) -> list[Array]:
    count = min(most, column.distinct - 2, len(column.values) // ROWS_PER_WAVE)
    return [np.cos(np.pi * k * column.ranks) for k in range(1, count + 1)]


def groups(scores: Scores, columns: Columns) -> Iterator[Pattern]:
    """Numbers that may be measurements are taken for ids only if their size explains under half of the differences."""
    yield from map(scores.between, columns.groupings)
    for grouping in columns.doubtful:
        pattern, amount = scores.between(grouping), grouping.as_numbers
        assert amount is not None
        by_size = scores.along([scores.ones], [amount.standard, amount.standard**2, amount.ranks])
        if scores.explained(by_size) < scores.explained(pattern) / 2:
            yield pattern


def interactions(scores: Scores, columns: Columns) -> Iterator[Pattern]:
    """Among the columns that the model reads: of two numbers, of a label and a number, and of two labels.

    Labels that are numbers, such as doses, are also tried as numbers, which takes far fewer rows to show.
    """
    numbers = columns.numbers[:MOST_PAIRED]
    used = [grouping for grouping in columns.groupings if grouping.used][:MOST_PAIRED]
    doses = [grouping.as_numbers for grouping in used if 2 < len(grouping.labels) <= MOST_DOSES]
    for first, second in combinations([*numbers, *filter(None, doses)], 2):
        line = [scores.ones, first.standard, second.standard]
        yield scores.along(line, [first.standard * second.standard], first, second)
    yield from starmap(scores.between, product(used, numbers))
    yield from _crossed(scores, combinations(used, 2))


def spare_interactions(scores: Scores, columns: Columns) -> Iterator[Pattern]:
    """Of a column that the model reads with labels that it doesn't."""
    used = [grouping for grouping in columns.groupings if grouping.used][:MOST_PAIRED]
    spare = [grouping for grouping in columns.groupings if not grouping.used][:MOST_PAIRED]
    yield from starmap(scores.between, product(spare, columns.numbers[:MOST_PAIRED]))
    yield from _crossed(scores, product(spare, used))


def _crossed(scores: Scores, pairs: Iterable[tuple[Grouping, Grouping]]) -> Iterator[Pattern]:
    for pair in pairs:
        few, many = sorted(pair, key=lambda grouping: len(grouping.labels))
        if len(few.labels) <= MOST_CROSSED:
            yield scores.crossed(many, few)


@dataclass(frozen=True)
class Search:
    """The patterns to try for the finding `code`, and their `shares` of the false alarms."""

    code: str
    tries: Callable[[Scores, Columns], Iterator[Pattern]]
    shares: int = 1


SEARCHES = (
    Search("posterior-offset", offsets),
    Search("posterior-trend", trends),
    Search("posterior-curve", curves),
    Search("posterior-groups", groups),
    Search("posterior-interaction", interactions, shares=3),  # a designed experiment has few rows to show one
    Search("posterior-interaction", spare_interactions),
)
STRAIGHT = ("posterior-offset", "posterior-trend")


def mean_patterns(
    residuals: Residuals, columns: Columns, order: Order | None, level: float
) -> tuple[list[FoundPattern], Residuals]:
    """The strongest pattern is taken out before the next is sought, so that one fault is told once.

    A fault pulls the fit off the other rows, so an offset or a trend is not sought once one has been taken out.
    The residuals are correlated along `order`, if there is one.
    """
    found: list[FoundPattern] = []
    if residuals.size < FEWEST_ROWS:
        return found, residuals
    if residuals.adjusted and columns.has_intercept:
        residuals = residuals.less(Scores(residuals).along([], straight_line(residuals, columns.numbers)).fitted)
    while len(found) < MOST_REPORTED:
        scores, told = Scores(residuals), [earlier.names for earlier in found]
        is_straightened = bool(found) or (residuals.adjusted and columns.has_intercept)
        clear = []
        for search in SEARCHES:
            tried = [] if is_straightened and search.code in STRAIGHT else [*search.tries(scores, columns)]
            if search.code == "posterior-curve" and _lacks_intercept(found, columns) and not residuals.is_exact:
                continue  # through a link, a line that is forced through 0 leaves a bend too
            each = level * search.shares / max(len(tried), 1)
            kept = [pattern for pattern in tried if _is_clear(scores, pattern, order, each)]
            clear += [FoundPattern(search.code, pattern, scores) for pattern in kept]
        if not (clear := [candidate for candidate in clear if candidate.names not in told]):
            break
        found.append(max(clear, key=lambda candidate: scores.strength(candidate.pattern)))
        residuals = taken_out(residuals, found[-1].pattern, columns.numbers)
    return found, residuals


def _lacks_intercept(found: list[FoundPattern], columns: Columns) -> bool:
    return not columns.has_intercept and any(earlier.code == "posterior-offset" for earlier in found)


def _is_clear(scores: Scores, pattern: Pattern, order: Order | None, level: float) -> bool:
    if not (scores.explained(pattern) > LEAST_EXPLAINED and scores.p_value(pattern) < level):
        return False
    return order is None or scores.p_value(pattern, _inflation(scores, pattern, order)) < level


def _inflation(scores: Scores, pattern: Pattern, order: Order) -> float:
    """How many times more a pattern this smooth would explain by chance, given the residuals' serial correlation.

    That is the correlation that the pattern leaves; or all of it, where it accounts for a curve better by AIC.
    """
    correlation = order.correlation(scores.values - pattern.fitted * scores.weight)
    if not any(isinstance(column, Grouping) for column in pattern.columns):
        whole = order.correlation(scores.values)
        share = min(pattern.squares / (scores.dispersion * scores.total), 0.999)
        gain_of_pattern = -len(scores.values) * np.log1p(-share) - 2 * pattern.df
        if -len(order.later) * np.log1p(-min(whole**2, 0.999)) - 2 > gain_of_pattern:
            correlation = whole
    smoothness = order.correlation(pattern.fitted) if np.ptp(pattern.fitted) > 1e-9 else 1.0
    shared = float(np.clip(correlation * smoothness, 0, 0.99))
    return (1 + shared) / (1 - shared)
