"""What a column of text stands for: numbers, truth values, dates or labels. Works on the distinct values alone."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from modelspec.messages import counted
from modelspec.tables.column import Column
from modelspec.tables.dates import DURATION_NOTE, Parts, date_column, date_parts, duration_days, readings
from modelspec.tables.numerals import is_number, plain_numeral, proven_mark
from modelspec.tables.problems import first_place, quoted, refusal

MISSING = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "."}  # among numbers, in any case
MISSING_LABELS = {"NA", "#N/A", "<NA>", "NaN", "nan", "NULL"}  # in a file, which has no other way to say it
TOTALS = {"Total", "TOTAL", "total", "Totals", "Subtotal", "Grand Total", "Grand total"}
TRUTHS = {"false": 0.0, "true": 1.0}
LONG_NUMBER_NOTE = (
    "Column `{name}` has whole numbers too long to compute with exactly, so it is read as labels. "
    "If they are amounts, give them in larger units."
)
TEXT_NUMBER_NOTE = "Column `{name}` is text, but all its values are numbers, so it is read as numbers."
UNCOMPUTED = "=(no stored value)"  # stands for such a formula in a sheet
AS_LABELS = "if the column holds labels, start each with a letter or pass it as a categorical"

_INVISIBLE = str.maketrans({"\u200b": None, "\ufeff": None, "\u200e": None, "\u200f": None, "\xa0": " "})
_PADDED = re.compile(r"0\d+")
_WITH_UNIT = re.compile(r"(?:(?:USD|EUR|GBP|CHF|CNY|R\$)|[-+<>~≤≥$€£¥₹('=\" ])*\d[\d.,' ]*(?:[^\d]{1,12}[23]?)?")
_SPREADSHEET_ERROR = re.compile(r"#[^\sa-z]{3,12}[!?]|#GETTING_DATA|Err:\d{3}|#{4,}")  # `#REF!`, in any language
_GENOTYPE = re.compile(r"(?:([a-z])\1)+")

type Origin = Literal["file", "strings", "numbers"]  # cells with no types, a column of strings, long whole numbers


@dataclass(frozen=True)
class Texts:
    """A column whose cells are `distinct[codes]`."""

    name: str
    distinct: Sequence[str]
    codes: NDArray[np.integer]
    origin: Origin = "strings"
    decimal: str | None = None  # the decimal mark that the rest of the file proves
    point_may_group: bool = False  # `1.234` can be 1234, as in a file with semicolons or a sheet's text

    def cite(self, text: str) -> str:
        """`"abc" in row 3`."""
        return quoted(text) + self.place(text)

    def place(self, text: str) -> str:
        return first_place(self._among({text}))

    def count(self, texts: set[str]) -> int:
        return int(self._among(texts).sum())

    def column(self, meanings: dict[str, float], *notes: str, levels: tuple[str, ...] | None = None) -> Column:
        """Texts with no meaning are missing."""
        values = np.array([meanings.get(text, np.nan) for text in self.distinct], dtype=float)
        return Column(self.name, np.asarray(values[self.codes]), levels, notes=notes)

    def _among(self, texts: set[str]) -> NDArray[np.bool_]:
        return np.asarray(np.array([text in texts for text in self.distinct])[self.codes])


def trimmed(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return text.rstrip("\0").strip()  # a field of fixed width may be padded with NULs


def is_missing(text: str) -> bool:
    return text.lower() in MISSING


def was_text(column: Column) -> bool:
    """Whether the column's numbers were given as strings, by a source that could have given numbers."""
    return TEXT_NUMBER_NOTE.format(name=column.name) in column.notes


def text_column(texts: Texts) -> Column:
    texts = replace(texts, distinct=[trimmed(text) for text in texts.distinct])
    filled = [text for text in dict.fromkeys(texts.distinct) if not is_missing(text)]
    if UNCOMPUTED in filled:
        raise refusal(
            "uncomputed-formula",
            f"Column `{texts.name}` has a formula{texts.place(UNCOMPUTED)} whose value is not stored in the file.",
            "Open the workbook in a spreadsheet program, have it recalculate, and save it.",
        )
    if not filled and any(text.lower() == "none" for text in texts.distinct):
        return _labels(texts)
    if all(text.lower() in TRUTHS for text in filled):
        return texts.column({text: TRUTHS[text.lower()] for text in filled}, *missing_notes(texts))
    numbers = set(filter(is_number, filled))
    if _is_mostly(texts, numbers, filled, "number"):
        return _numbers(texts, filled)
    dates = {text: parts for text in filled if (parts := date_parts(text))}
    if _is_mostly(texts, set(dates), filled, "date"):
        return _dates(texts, dates)
    durations = {text: days for text in filled if (days := duration_days(text)) is not None}
    if _is_mostly(texts, set(durations), filled, "duration"):
        return texts.column(durations, DURATION_NOTE.format(name=texts.name), *missing_notes(texts))
    if error := next(filter(_SPREADSHEET_ERROR.fullmatch, filled), None):
        raise refusal(
            "spreadsheet-error",
            f"Column `{texts.name}` has {texts.cite(error)}, which is a spreadsheet's error and no label.",
            "Correct the formula in that cell, or leave the cell empty if its value is missing.",
        )
    return _labels(texts, *_number_like_notes(texts, filled, numbers))


def _is_mostly(texts: Texts, fitting: set[str], filled: list[str], kind: str) -> bool:
    """Whether the column is of this kind. If half of it or more is, the rest is an error."""
    strays = [text for text in filled if text not in fitting]
    if not strays or not fitting:
        return not strays
    count = texts.count(set(strays))
    if count > texts.count(fitting):
        return False
    is_only_first = texts.origin == "file" and count == 1 and texts.distinct[texts.codes[0]] == strays[0]
    if is_only_first and not _SPREADSHEET_ERROR.fullmatch(strays[0]):
        raise refusal(
            "text-in-numbers",
            f"Column `{texts.name}` holds {kind}s, but has {texts.cite(strays[0])}, which may be a row of units.",
            f"Delete a row of units; otherwise correct the value, or leave the cell empty; {AS_LABELS}.",
        )
    others = f", and text in {counted(count - 1, 'more row')}" if count > 1 else ""
    raise refusal(
        "text-in-numbers",
        f"Column `{texts.name}` holds {kind}s, but has {texts.cite(strays[0])}{others}.",
        f"Write a plain {kind} there, or leave it empty if it is missing; {AS_LABELS}.",
    )


def missing_notes(texts: Texts) -> list[str]:
    unusual = (text for text in dict.fromkeys(texts.distinct) if is_missing(text) and text not in ("", "NA"))
    return [f"Column `{texts.name}` has {texts.cite(text)}, read as missing." for text in unusual]


def _numbers(texts: Texts, filled: list[str]) -> Column:
    decimal = _decimal_mark(texts, filled)
    notes = []
    plain = {text: plain_numeral(text, decimal) or "" for text in filled}
    meanings = {text: float(numeral) for text, numeral in plain.items()}
    if all(numeral.lstrip("+-").isdigit() for numeral in plain.values()) and any(map(_loses_digits, plain.values())):
        return _labels(texts, LONG_NUMBER_NOTE.format(name=texts.name), numeric=True)
    if padded := [text for text in filled if _PADDED.fullmatch(text)]:
        if note := _twin_note(texts, padded, meanings):
            return _labels(texts, note, numeric=True)
        notes.append(f"Column `{texts.name}` is read as numbers, so {texts.cite(padded[0])} loses its leading zeros.")
    elif texts.origin == "strings":
        notes.append(TEXT_NUMBER_NOTE.format(name=texts.name))
    return texts.column(meanings, *notes, *missing_notes(texts))


def _loses_digits(whole: str) -> bool:
    return len(whole) > 15 and f"{abs(float(whole)):.0f}" != whole.lstrip("+-0")


def _twin_note(texts: Texts, padded: list[str], meanings: dict[str, float]) -> str | None:
    """Why `007` and `7` are kept apart."""
    spellings: dict[float, list[str]] = {}
    for text, number in meanings.items():
        spellings.setdefault(number, []).append(text)
    for text in padded:
        if twins := [other for other in spellings[meanings[text]] if other != text]:
            return (
                f"Column `{texts.name}` has both {texts.cite(text)} and {texts.cite(twins[0])}, so it is read as "
                "labels. If they are numbers, remove the leading zeros."
            )
    return None


def _decimal_mark(texts: Texts, filled: list[str]) -> str:
    """The column's own values decide, then the rest of the file."""
    marked = [text for text in filled if "," in text or "." in text or not text.isascii()]
    proofs = {mark: text for text in reversed(marked) if (mark := proven_mark(text))}
    if len(proofs) == 2:
        raise refusal(
            "ambiguous-number",
            f"Column `{texts.name}` mixes two ways to write numbers: "
            f"{texts.cite(proofs['.'])} and {texts.cite(proofs[','])}.",
            "Use one decimal mark throughout, and no thousands separators.",
        )
    decimal = next(iter(proofs), texts.decimal)
    unclear = [
        text for text in marked if plain_numeral(text, ".") != plain_numeral(text, ",") and not proven_mark(text)
    ]
    if not unclear:
        return decimal or "."
    with_comma = [text for text in unclear if "," in text]
    with_point = [text for text in unclear if "," not in text]
    if with_comma and decimal != "," and "," not in proofs.get(".", ""):
        raise _ambiguous_number(texts, with_comma[0], ",")
    if with_point and decimal == "," and "." not in proofs.get(",", ""):
        raise _ambiguous_number(texts, with_point[0], ".")
    if with_point and decimal is None and texts.point_may_group:
        raise _ambiguous_number(texts, with_point[0], ".")
    return decimal or "."


def _ambiguous_number(texts: Texts, text: str, mark: str) -> Exception:
    whole, fraction = text.replace(mark, ""), text.replace(mark, ".")
    return refusal(
        "ambiguous-number",
        f"Column `{texts.name}` has {texts.cite(text)}, which could be {whole} or {fraction}.",
        f"Save the numbers with no thousands separator ({whole}); a decimal mark is clear "
        f"with another count of decimals ({text}0).",
    )


def _dates(texts: Texts, dates: dict[str, Parts]) -> Column:
    found = readings(list(dates.values()))
    best = min(found, key=lambda days: days.count(None))
    rivals = [days for days in found if None not in days and days != best]
    doubts = [(text, "has a year of two digits") for text, parts in dates.items() if len(parts["year"]) < 4]
    doubts += [(text, "is not a possible date") for text, day in zip(dates, best, strict=True) if day is None]
    for rival in rivals:
        differing = (text for text, one, other in zip(dates, best, rival, strict=True) if one != other)
        doubts.append((next(differing), "could have the day or the month first"))
    if doubts:
        raise refusal(
            "ambiguous-date",
            f"Column `{texts.name}` has {texts.cite(doubts[0][0])}, which {doubts[0][1]}.",
            f"Write dates as year-month-day, such as 2024-02-01; {AS_LABELS}.",
        )
    meanings = {text: day for text, day in zip(dates, best, strict=True) if day is not None}
    return date_column(texts.name, texts.column(meanings).values, missing_notes(texts))


def _number_like_notes(texts: Texts, filled: list[str], numbers: set[str]) -> list[str]:
    if not numbers and 2 * sum(map(bool, map(_WITH_UNIT.fullmatch, filled))) < len(filled):
        return []
    stray = next(text for text in filled if text not in numbers)
    return [f"Column `{texts.name}` is read as labels, because {texts.cite(stray)} is not a plain number."]


def _labels(texts: Texts, *notes: str, numeric: bool = False) -> Column:
    labels = set(texts.distinct) - {""}
    markers = {text for text in labels if is_missing(text)}
    missing = markers if numeric else markers & MISSING_LABELS if texts.origin == "file" else set()
    levels = sorted(labels - missing)
    if numeric:
        levels.sort(key=lambda text: float(plain_numeral(text, ".") or plain_numeral(text, ",") or ""))
    remarks = [
        f"Column `{texts.name}` has {texts.cite(text)}, read as "
        + ("missing. If it is a label, rename it." if text in missing else "a label. If it is missing, leave it empty.")
        for text in sorted(markers)
    ]
    remarks += [
        f"Column `{texts.name}` has {texts.cite(text)}, read as a label. Delete any rows that sum up others."
        for text in sorted(labels & TOTALS)
    ]
    codes = {level: float(code) for code, level in enumerate(levels)}
    return texts.column(
        codes, *notes, *remarks, *_case_notes(texts, levels), *_look_alikes(texts, levels), levels=tuple(levels)
    )


def _case_notes(texts: Texts, levels: list[str]) -> list[str]:
    """Labels that differ only in case are an error in a file, but for genotypes (`AA`, `Aa`, `aa`)."""
    if not (pair := _twins(texts, levels, str.casefold)):
        return []
    message = f"Column `{texts.name}` has labels that differ only in case: {pair}."
    if texts.origin == "file" and not all(_GENOTYPE.fullmatch(level.lower()) for level in levels if level.isalpha()):
        raise refusal("label-case", message, "Spell them alike if they are one label, or rename one if they are two.")
    return [f"{message} They are kept apart."]


def _look_alikes(texts: Texts, levels: list[str]) -> list[str]:
    """Labels that differ only in spaces, a last full stop or the width of their letters."""
    pair = _twins(texts, levels, lambda level: "".join(unicodedata.normalize("NFKC", level).split()).rstrip("."))
    return [f"Column `{texts.name}` has labels that look alike: {pair}. They are kept apart."] if pair else []


def _twins(texts: Texts, levels: list[str], key: Callable[[str], str]) -> str:
    """The first two labels that have one `key`, with their rows."""
    seen: dict[str, str] = {}
    twins = ((first, level) for level in levels if (first := seen.setdefault(key(level), level)) != level)
    return " and ".join(map(texts.cite, next(twins, ())))
