"""The wording that this stage's errors share."""

import re

import numpy as np
from numpy.typing import NDArray

from modelspec.messages import DataError, Problem

LONGEST_QUOTE = 50

_NOT_ASCII = re.compile(r"[A-Za-z]{0,20}[^\0-\x7f][^\s,;|\"]*")


def refusal(code: str, message: str, fix: str = "") -> DataError:
    return DataError(Problem(code, message, fix=fix))


def unusable(name: str, what: str) -> DataError:
    return refusal(
        "unusable-column", f"Column `{name}` holds {what}, which a model can't use.", "Give numbers, labels or dates."
    )


def encoding_notes(text: str, encoding: str) -> tuple[str, ...]:
    """A word as it was read, where the encoding is a guess."""
    if text.isascii() or encoding.lower().startswith("utf"):
        return ()
    sample = quoted(next(_NOT_ASCII.finditer(text))[0])
    return (f"The file was read as {encoding}, which gives {sample}. If that is garbled, save it as UTF-8.",)


def quoted(value: object) -> str:
    """A value on one line, cut short, with no control characters."""
    text = "".join(char if char.isprintable() else " " for char in str(value)[: LONGEST_QUOTE + 1])
    return f'"{text}"' if len(text) <= LONGEST_QUOTE else f'"{text[:LONGEST_QUOTE]}..."'


def first_place(where: NDArray[np.bool_]) -> str:
    """` in row 3`, for the first true element; nothing for a scalar."""
    row, *rest = [int(at) + 1 for at in np.unravel_index(np.argmax(where), where.shape)] or [0]
    if rest:
        return f" at position {[row, *rest]}"
    return f" in row {row}" if row else ""
