"""The lines of a formula, and whether a text is a formula or a spec."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from modelspec.messages import ModelspecError, Span
from modelspec.syntax import parse

if TYPE_CHECKING:
    from modelspec.tables import Table

HEADING = "# From the formula: "

# The calls that have a meaning as a term in R, brms or Bambi, whether or not they have one here.
TERM_CALLS = frozenset({
    "C", "T", "S", "factor", "as.factor", "relevel", "poly", "center", "offset", "mo", "s", "gp", "bs", "ns", "te",
    "ti", "t2", "hsgp", "me", "mi", "cs", "ar", "ma", "arma", "car",
})  # fmt: skip

_QUOTED = r"""`[^`\n]*`|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
_QUOTED_OR_COMMENT = re.compile(rf"{_QUOTED}|#.*")
_BRMS_CALL = re.compile(r"\s*(?:bf|brmsformula)\((.*)\)\s*", re.DOTALL)
_CALL = re.compile(r"(?<![\w.])([\w.]+)\s*\(")
_NAME = re.compile(r"`([^`]*)`|([\w.]+)")


@dataclass(frozen=True)
class Line:
    """The two sides of a `~`, as places in the formula's text."""

    left: Span
    right: Span


def without_comments(text: str) -> str:
    """The text with spaces in place of its comments, so that every place in it stays the same."""
    return _QUOTED_OR_COMMENT.sub(lambda found: " " * len(found[0]) if found[0][0] == "#" else found[0], text)


def span_of(text: str, start: int, end: int) -> Span:
    """The characters `start:end`, less the spaces round them."""
    part = text[start:end]
    start += len(part) - len(part.lstrip())
    return Span(start, start + len(part.strip()), text.count("\n", 0, start) + 1)


def formula_lines(text: str) -> list[Line]:
    """The lines of `text`, or none if it has a statement that is not `left ~ right`.

    A line carries on inside brackets, and across an operator at either side of a break.
    """
    plain = without_comments(text)
    masked = _masked(plain)
    wrapped = _BRMS_CALL.fullmatch(masked)
    start, end = wrapped.span(1) if wrapped else (0, len(masked))
    lines = []
    for first, last in _statements(masked, start, end):
        if masked.count("~", first, last) != 1:
            return []
        tilde = masked.index("~", first, last)
        lines.append(Line(span_of(plain, first, tilde), span_of(plain, tilde + 1, last)))
    return lines


def _masked(text: str) -> str:
    """The text with what is quoted blanked out, so that a bracket or a `~` in a name is not seen."""
    return re.sub(_QUOTED, lambda found: "?" * len(found[0]), text).replace("∼", "~")


def _statements(masked: str, start: int, end: int) -> list[tuple[int, int]]:
    pieces, depth = [], 0
    for mark in re.compile(r"[][(){};,\n]").finditer(masked, start, end):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if depth <= 0 and mark[0] in ";,\n":
            pieces.append((start, mark.start()))
            start = mark.end()
    statements: list[tuple[int, int]] = []
    is_open = False
    for first, last in [*pieces, (start, end)]:
        if not (piece := masked[first:last].strip()):
            continue
        if statements and (is_open or piece[0] in "~+-*/:|"):
            first = statements.pop()[0]
        statements.append((first, last))
        is_open = piece[-1] in "~+-*/:|"
    return statements


def could_be_formula(text: str) -> bool:
    """Whether every line has a `~`, and none has a distribution after it, or a slip for one."""
    sides = _right_sides(text)
    return bool(sides) and not any(map(_has_distribution, sides))


def _right_sides(text: str) -> list[str]:
    masked = _masked(without_comments(text))
    return [masked[line.right.start : line.right.end] for line in formula_lines(text)]


def _has_distribution(side: str) -> bool:
    if "\\" in side or "=" in re.sub(r"[({].*[)}]", "", side, flags=re.DOTALL):
        return True  # LaTeX, or a definition on the same line
    calls = [name for name in _CALL.findall(side) if name not in TERM_CALLS]
    if not calls:
        return False
    if side[0].isupper() and side.startswith(calls[0]) and calls[0] not in ("I", "Phi"):
        return True  # the usual spec, known without importing NumPy
    from modelspec.distributions import is_distribution
    from modelspec.functions.records import FUNCTION_NAMES

    if _only_call(side) == calls[0] and calls[0] not in FUNCTION_NAMES:
        return not calls[0].startswith("np.")
    return any(is_distribution(name) and name not in FUNCTION_NAMES for name in calls)


def _only_call(side: str) -> str | None:
    """The name of the call that is the whole of `side`, if there is one."""
    call, depth = _CALL.match(side), 0
    for mark in re.finditer(r"[()]", side):
        depth += 1 if mark[0] == "(" else -1
        if not depth:
            return call[1] if call and mark.end() == len(side) else None
    return None


def is_formula(text: str, table: "Table") -> bool:
    """Whether `text` is to be read as a formula. One that is a valid spec, such as quap's `m ~ 2 * x`, is not."""
    if not table.names or not could_be_formula(text):
        return False
    left = formula_lines(text)[0].left
    names = [quoted or bare for quoted, bare in _NAME.findall(text, left.start, left.end)]
    from modelspec.distributions import is_distribution
    from modelspec.frontend import analyse
    from modelspec.frontend.names.headers import exact_header

    for side in _right_sides(text):
        if (name := _only_call(side)) and name not in TERM_CALLS and is_distribution(name):
            return False  # such as `exp(rate)`, which is a function too
    if any(exact_header(table, name) for name in names):
        return True  # in a spec, a column before a `~` needs a distribution
    try:
        analyse(parse(text), table)
    except ModelspecError:
        return True
    return False
