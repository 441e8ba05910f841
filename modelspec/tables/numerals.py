"""Numbers as people write them."""

import re
import unicodedata

_SIGNS = str.maketrans(dict.fromkeys("−–‒‐‑", "-") | {"’": "'"})
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)


def _pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    thousands = rf"[1-9]\d{{0,2}}(?P<gap>[{grouping} '])\d{{3}}(?:(?P=gap)\d{{3}})*"
    lakhs = rf"[1-9]\d?(?:{grouping}\d\d)+{grouping}\d{{3}}"
    return re.compile(rf"[+-]?(?:(?:\d+|{thousands}|{lakhs})(?:{decimal}\d*)?|{decimal}\d+)(?:[eE][+-]?\d+)?")


_PATTERNS = {".": _pattern(r"\.", ","), ",": _pattern(",", r"\.")}
_TO_PLAIN = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}


def plain_numeral(text: str, decimal: str) -> str | None:
    """`text` as `float` reads it, if it is a number whose decimal mark is `decimal`."""
    if not text.isascii() and not any(unicodedata.category(char) == "No" for char in text):  # 10² is not 102
        text = unicodedata.normalize("NFKC", text).translate(_SIGNS)
    if _PATTERNS[decimal].fullmatch(text):
        return text.translate(_TO_PLAIN[decimal])
    return text if _INFINITY.fullmatch(text) and text.isascii() else None


def is_number(text: str) -> bool:
    return plain_numeral(text, ".") is not None or plain_numeral(text, ",") is not None


def proven_mark(text: str) -> str | None:
    """The decimal mark that `text` must have: `0,5` and `1.234,5` prove a comma, `1,234` proves nothing."""
    marks = [mark for mark in ".," if plain_numeral(text, mark) is not None]
    return marks[0] if len(marks) == 1 else None
