"""A column of whole numbers or of regular dates, as steps from its first time."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from modelspec.messages import DataError, rows_named
from modelspec.tables.column import Column
from modelspec.tables.problems import refusal

MOST_STEPS = 1_000_000  # as many as a model may have parameters
_SECONDS_IN_DAY = 86_400
_QUARTER = re.compile(r"(\d{4})[- ]?Q([1-4])")
_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([T ][\d:.]+)?)?")


@dataclass(frozen=True)
class Calendar:
    """Step `k` is at `origin + k * stride`, in the `unit`.

    Months count from 1970, and fall on the `day` of the month, or on its last day if that is earlier.
    Times that were given as text keep their `spelling`.
    """

    unit: Literal["number", "second", "month"]
    origin: int
    stride: int = 1
    day: int = 1
    spelling: Literal["number", "date", "month", "quarter"] = "number"

    def labels(self, steps: NDArray[np.intp]) -> NDArray:
        """The times of some steps, as the clock's column has them."""
        counts = self.origin + self.stride * steps.astype(np.int64)
        if self.unit == "number":
            return counts
        if self.spelling == "quarter":
            return np.array([f"{1970 + month // 12}Q{month % 12 // 3 + 1}" for month in counts.tolist()])
        if self.spelling == "month":
            return np.array(np.datetime_as_string(counts.astype("datetime64[M]")).tolist())
        moments = _in_months(counts, self.day) if self.unit == "month" else counts.astype("datetime64[s]")
        if self.spelling == "date":
            return np.array(np.datetime_as_string(moments, unit="auto").tolist())
        days = moments.astype(np.int64) / _SECONDS_IN_DAY
        return days.astype(np.int64) if np.all(days == np.round(days)) else days

    def shown(self, labels: NDArray) -> NDArray:
        """Times as a person reads them: dates that a column holds as numbers of days are dates again."""
        if self.unit == "number" or self.spelling != "number":
            return labels
        moments = np.rint(labels * _SECONDS_IN_DAY).astype("datetime64[s]")
        return moments if np.any(labels % 1) else moments.astype("datetime64[D]")


def time_steps(column: Column) -> tuple[NDArray[np.intp], Calendar]:
    """Each row's step, from 0, and the times that steps stand for."""
    name, values = column.name, column.values
    if values.ndim != 1:
        raise _not_a_clock(name, "is not a single column")
    if len(missing := np.flatnonzero(np.isnan(values))):
        message = f"The clock `{name}` is missing in {rows_named((missing + 1).tolist())}."
        raise refusal("bad-clock", message, "Fill in the times, or remove those rows.")
    if column.levels is not None:
        counts, calendar = _from_labels(column)
    elif column.holds_dates:
        counts, calendar = _from_moments(name, np.rint(values * _SECONDS_IN_DAY).astype("datetime64[s]"), "number")
    elif len(broken := np.flatnonzero(values != np.round(values))):
        raise _not_a_clock(name, f"is {values[broken[0]]:g} in row {broken[0] + 1}")
    else:
        counts, calendar = values, Calendar("number", int(values.min()))
    steps = (counts - calendar.origin) // calendar.stride
    if steps.max() >= MOST_STEPS:
        message = f"The clock `{name}` spans {steps.max() + 1:,.0f} steps, and the limit is {MOST_STEPS:,}."
        raise refusal("too-large", message, "One step is a difference of 1. Number the times 1, 2, 3, or give dates.")
    return steps.astype(np.intp), calendar


def _not_a_clock(name: str, reason: str) -> DataError:
    message = f"A clock holds whole numbers or regular dates, but `{name}` {reason}."
    fix = "Number the times 1, 2, 3 in a column. If the rows are in order, use a name that is no column, such as `t`."
    return refusal("bad-clock", message, fix)


def _from_labels(column: Column) -> tuple[NDArray, Calendar]:
    used, codes = np.unique(column.values.astype(np.intp), return_inverse=True)
    levels = [(column.levels or ())[code] for code in used]
    if all(isinstance(level, int) for level in levels):
        numbers = np.array(levels)[codes]
        return numbers, Calendar("number", int(numbers.min()))
    texts = list(map(str, levels))
    quarters = [match for text in texts if (match := _QUARTER.fullmatch(text))]
    if len(quarters) == len(texts):
        months = np.array([(int(match[1]) - 1970) * 12 + 3 * (int(match[2]) - 1) for match in quarters])
        return months[codes], Calendar("month", int(months.min()), 3, spelling="quarter")
    try:
        moments = np.array([text if _ISO_DATE.fullmatch(text) else "?" for text in texts], "datetime64[s]")
    except ValueError:
        raise _not_a_clock(column.name, f"holds labels, such as {levels[0]!r}") from None
    are_months = all(len(text) == len("2024-03") for text in texts)
    return _from_moments(column.name, moments[codes], "month" if are_months else "date")


def _from_moments(
    name: str, moments: NDArray, spelling: Literal["number", "date", "month"]
) -> tuple[NDArray, Calendar]:
    """Dates are regular if the shortest wait between two is the usual one, and every other is a multiple of it."""
    months = moments.astype("datetime64[M]")
    day = int((moments - months).astype("timedelta64[D]").astype(np.int64).max()) + 1
    by_month = bool(np.all(_in_months(months.astype(np.int64), day) == moments))
    counts = (months if by_month else moments).astype(np.int64)
    distinct, first_rows = np.unique(counts, return_index=True)
    waits = np.diff(distinct)
    stride = int(waits.min()) if len(waits) else 1
    lengths, frequencies = np.unique(waits, return_counts=True)
    if len(waits) and (np.any(waits % stride) or frequencies[0] < frequencies.max()):
        usual = lengths[frequencies.argmax()]
        odd = np.flatnonzero(waits % usual)[0]
        before, after = np.datetime_as_string(moments[first_rows[odd : odd + 2]], unit="auto")
        message = f"The dates in `{name}` are not regular: the step from {before} to {after} is unlike the others."
        fix = "Round them to days, weeks, months, quarters or years, or number the times 1, 2, 3 in a column."
        raise refusal("irregular-dates", message, fix)
    return counts, Calendar("month" if by_month else "second", int(distinct[0]), stride, day, spelling)


def _in_months(months: NDArray, day: int) -> NDArray:
    starts, ends = (
        own.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64) for own in (months, months + 1)
    )
    return np.minimum(starts + day - 1, ends - 1).astype("datetime64[D]").astype("datetime64[s]")
