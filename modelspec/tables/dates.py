"""Dates, as days since 1970."""

import datetime as dt
import re
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from modelspec.tables.column import Column

DATE_NOTE = "Column `{name}` holds dates, read as days since 1970-01-01."
DURATION_NOTE = "Column `{name}` holds durations, read as days."
EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905

_TIME = r"(?:[T, ]+(?P<time>\d\d?:\d\d[\d:.]*(?: ?(?:Z|UTC|[AP]M|[+-][\d:]+))?))?"
_FORMS = [
    re.compile(form + _TIME, re.IGNORECASE | re.ASCII)
    for form in (
        r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?",
        r"(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?P<year>\d{4})",
        r"(?P<first>\d\d?)/(?P<second>\d\d?)/(?P<year>\d\d)",
        r"(?P<day>\d\d?)[-. ]*(?P<month>[a-z]{3,9})[-., ]*(?P<year>\d{4}|\d\d)",
        r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})",
    )
]

_DURATION = re.compile(r"(-?\d{1,9}) days?,? \+?(\d\d?):(\d\d):(\d\d(?:\.\d+)?)", re.ASCII)

type Parts = dict[str, str]


def days_since_1970(moment: dt.datetime) -> float:
    """A time with no zone is taken as it stands; one with a zone, in UTC."""
    return (moment.replace(tzinfo=moment.tzinfo or dt.UTC) - EPOCH) / dt.timedelta(days=1)


def date_column(name: str, days: NDArray[np.float64], notes: Sequence[str] = ()) -> Column:
    return Column(name, days, notes=(DATE_NOTE.format(name=name), *notes), holds_dates=True)


def dates_as_labels(column: Column) -> Column:
    """Labels such as `2024-03-01`, in order of time."""
    present, codes = np.isfinite(column.values), np.full(column.values.shape, np.nan)
    moments, codes[present] = np.unique(np.rint(column.values[present] * 86_400e6), return_inverse=True)
    labels = np.datetime_as_string(moments.astype("datetime64[us]"), unit="auto").tolist()
    notes = tuple(note for note in column.notes if note != DATE_NOTE.format(name=column.name))
    return Column(column.name, codes, tuple(labels), notes=notes)


def duration_text(duration: dt.timedelta) -> str:
    """`1 days 06:00:00`, as pandas writes it."""
    return f"{duration.days} days {duration - dt.timedelta(duration.days)}"


def duration_days(text: str) -> float | None:
    """The days in a text such as `duration_text` gives."""
    match = _DURATION.fullmatch(text)
    if match is None:
        return None
    days, hours, minutes, seconds = map(float, match.groups())
    return (((days * 24 + hours) * 60 + minutes) * 60 + seconds) / 86_400


def date_parts(text: str) -> Parts | None:
    """The fields of a text that is shaped like a date."""
    for form in _FORMS:
        if match := form.fullmatch(text):
            parts = match.groupdict("")
            return parts if "month" not in parts or _month(parts["month"]) is not None else None
    return None


def readings(dates: Sequence[Parts]) -> list[list[float | None]]:
    """The days with the day first and, where that can differ, with the month first. None for an impossible date."""
    orders = [("first", "second"), ("second", "first")][: 1 + any("first" in parts for parts in dates)]
    return [list(map(_reader(*order), dates)) for order in orders]


def _reader(day: str, month: str) -> Callable[[Parts], float | None]:
    def read(parts: Parts) -> float | None:
        fields = int(parts["year"]), _month(parts.get("month") or parts[month]), int(parts.get("day") or parts[day])
        try:
            date = dt.date(fields[0], fields[1] or 0, fields[2])
            return days_since_1970(dt.datetime.combine(date, _time(parts["time"].upper())))
        except ValueError:
            return None

    return read


def _month(text: str) -> int | None:
    if text.isdigit():
        return int(text)
    return next((number for number, month in enumerate(MONTHS, 1) if month.startswith(text.lower())), None)


def _time(text: str) -> dt.time:
    clock = text.replace(" ", "").replace("UTC", "Z").rstrip("APM") or "00:00"
    time = dt.time.fromisoformat(clock if clock[2] == ":" else f"0{clock}")
    return time.replace(hour=time.hour % 12 + 12 * text.endswith("PM")) if text.endswith("M") else time
