"""Serial correlation: residuals that follow those before them, along a time column or the rows' order."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from modelspec.checks.posterior.least_squares import LARGEST_SCORE
from modelspec.checks.posterior.predictors import MOST_PAIRED, Columns, Grouping, NumericColumn
from modelspec.checks.posterior.residuals import Residuals
from modelspec.checks.posterior.series import Index, Series
from modelspec.checks.posterior.significance import critical_score, ranks
from modelspec.functions.operations import Array
from modelspec.tables.regular_times import is_one_step, is_regular, usual_step

FEWEST_PAIRS = 19  # of neighbours: with fewer, even a correlation of 0.8 is within chance
LEAST_CORRELATION = 0.1  # which is 1% of the variance, the least that is told of any pattern
MOST_LAGS = 3
SORTED = 3.0  # the normal score of an excess of rises over falls that shows rows sorted by the outcome
LONGEST_RUN = 0.2  # of the rows, with one value: more shows that the zeros, say, were put together
RANK_OF_OUTCOME = 0.999  # a spare column that follows the outcome's order this closely is its rank


@dataclass(frozen=True, eq=False)
class Order:
    """The rows at the positions `later` come one `step` after those at `earlier`, for the same `unit` if there is one.

    Without a `time` it is the rows' own order.
    """

    earlier: Index
    later: Index
    time: NumericColumn | None = None
    unit: Grouping | None = None
    step: float = 1.0

    def correlation(self, values: Array) -> float:
        """Between neighbours, on average over any draws."""
        centred = values - values.mean(axis=-1, keepdims=True)
        largest = LARGEST_SCORE * centred.std()
        first, second = (centred[..., rows].clip(-largest, largest) for rows in (self.earlier, self.later))
        return float(np.sum(first * second) / max(np.sqrt(np.sum(first**2) * np.sum(second**2)), 1e-300))

    def lags_needed(self, values: Array) -> int:
        """The order of the autoregression with the least AIC."""
        before = np.full(len(values) + 1, -1)  # the last is what comes before a row that has none before it
        before[self.later] = self.earlier
        rows = [np.arange(len(values))]
        for _ in range(MOST_LAGS):
            if np.count_nonzero(before[rows[-1]] >= 0) < max(FEWEST_PAIRS, 0.7 * len(self.later)):
                break  # each lag costs every unit a row, and short panels have few to give
            rows.append(before[rows[-1]])
        present, *past = (values[positions[rows[-1] >= 0]] for positions in rows)
        costs = []
        for lags in range(1, len(past) + 1):
            design = np.column_stack(past[:lags])
            left = present - design @ np.linalg.lstsq(design, present)[0]
            costs.append(len(left) * np.log(left @ left + 1e-300) + 2 * lags)
        return 1 + int(np.argmin(costs))


def serial_order(residuals: Residuals, orders: list[Order], level: float) -> Order | None:
    """The order along which the residuals are most clearly correlated, if there is one. A time wins over the rows.

    Taking a pattern out leaves neighbours opposed, so then only a positive correlation counts.
    """
    clear = {}
    for order in orders:
        correlation = order.correlation(residuals.some_scores)
        size = abs(correlation)
        if residuals.adjusted:  # little may be left but the draws' own variation, which neighbours share
            size = min(correlation, order.correlation(residuals.mean))
        score = size * np.sqrt(len(order.later))
        if size > LEAST_CORRELATION and score > critical_score(level, len(orders)):
            clear[order] = (order.time is not None, score)
    return max(clear, key=clear.__getitem__, default=None)


def orders_of(series: Series, columns: Columns) -> list[Order]:
    """The ways in which these rows could be a series, or a series for each unit."""
    if series.axis is None or len(series.rows) <= FEWEST_PAIRS:
        return []
    groupings = [*columns.groupings, *columns.doubtful]
    times = [column for column in columns.times if not _ranks_outcome(column, series)]
    times += [*columns.numbers, *filter(None, (grouping.as_numbers for grouping in groupings))]
    orders = [order for time in times[: 2 * MOST_PAIRED] for order in _along(time, groupings[:MOST_PAIRED])]
    orders += _by_row(series, columns)
    distinct: list[Order] = []
    for order in orders:
        is_repeat = any(np.array_equal(order.later, other.later) for other in distinct)
        if len(order.later) >= FEWEST_PAIRS and not is_repeat:
            distinct.append(order)
    return distinct


def _ranks_outcome(column: NumericColumn, series: Series) -> bool:
    return bool(abs(np.corrcoef(column.ranks, ranks(series.observed))[0, 1]) > RANK_OF_OUTCOME)


def _along(time: NumericColumn, groupings: list[Grouping]) -> Iterator[Order]:
    """A time that repeats needs a unit within which it doesn't."""
    values, size = time.values, len(time.values)
    if time.distinct < 3 or not (np.all(values == np.round(values)) or is_regular(values)):
        return
    units: list[Grouping | None] = [None]
    if time.distinct < size:
        units = [unit for unit in groupings if unit.name != time.name and len(unit.labels) * time.distinct >= size]
    for unit in units:
        codes = np.zeros(size, np.intp) if unit is None else unit.codes
        rows = np.lexsort((values, codes))
        same_unit, gaps = np.diff(codes[rows]) == 0, np.diff(values[rows])
        if same_unit.any() and gaps[same_unit].min() > 0:
            step = usual_step(gaps[same_unit])
            neighbours = np.flatnonzero(same_unit & is_one_step(gaps, step))
            yield Order(rows[neighbours], rows[neighbours + 1], time, unit, step)


def _by_row(series: Series, columns: Columns) -> Iterator[Order]:
    """Not where the table was sorted by something that is no time, or `weights` repeat its rows.

    Categories are left out too, since a table sorted by one within groups can't be told from a series.
    """
    assert series.axis is not None
    if series.axis.kind != "rows" or series.is_categorical or series.model.inputs.weights:
        return
    numbers, changes = series.axis.labels[series.rows], np.sign(np.diff(series.observed))
    if len(np.unique(numbers)) < len(numbers):
        return
    moves = np.count_nonzero(changes)
    if abs(changes.sum()) >= min(moves, SORTED * np.sqrt(moves / 3)):  # by chance, its variance is moves / 3
        return
    longest = np.diff(np.flatnonzero(np.r_[1, changes, 1])).max()
    if longest > max(FEWEST_PAIRS, LONGEST_RUN * len(numbers)):
        return
    tied = [np.diff(column.values) for column in columns.numbers if column.distinct < len(numbers)]
    if not any(gaps.min() >= 0 or gaps.max() <= 0 for gaps in tied if np.count_nonzero(gaps) > 1):
        neighbours = np.flatnonzero(np.diff(numbers) == 1)
        yield Order(neighbours, neighbours + 1)
