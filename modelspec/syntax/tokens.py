"""Tokens, and the ways in which every pass looks at a run of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from modelspec.messages import Problem, Span, SpecError

NUMBER = r"(?:[0-9]+(?:\.(?![.*])[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
CLOSER = {"(": ")", "[": "]"}
BINDERS = frozenset({"~", "=", "<-", "<<-"})
COMPARISONS = frozenset({"<", "<=", ">", ">=", "==", "!="})
INFIX = BINDERS | COMPARISONS | {"+", "-", "*", "/", "@", ".*", "%*%", "^", "&", "|"}
OPERAND_STARTS = frozenset({"NAME", "NUMBER", "STRING", "BAR", "("})
OPERAND_ENDS = frozenset({"NAME", "NUMBER", "STRING", "BAR", ")", "]", "'"})

# How a name was written: bare, in back-quotes, as a Greek or subscripted letter, in a LaTeX font, or as `\log`.
type Style = Literal["bare", "quoted", "symbol", "font", "function"]


@dataclass(frozen=True, slots=True)
class Token:
    """`type` is a word in capitals, or else the plain spelling of a sign."""

    type: str
    value: str
    span: Span
    style: Style = "bare"

    def is_word(self, *words: str) -> bool:
        return self.type == "NAME" and self.style != "quoted" and self.value in words

    def touches(self, following: "Token") -> bool:
        return self.span.end == following.span.start


class Located(Protocol):
    @property
    def span(self) -> Span: ...


def cover(first: Located, last: Located) -> Span:
    return Span(first.span.start, max(first.span.end, last.span.end), first.span.line)


def sign(spelling: str, place: Located) -> Token:
    """A token that the user did not type, blamed on `place`."""
    return Token(spelling, spelling, place.span)


def type_at(tokens: Sequence[Token], position: int) -> str:
    return tokens[position].type if 0 <= position < len(tokens) else ""


def with_depths(tokens: Sequence[Token]) -> Iterator[tuple[int, Token]]:
    """Each token with the number of brackets round it. A bracket is outside its own pair."""
    depth = 0
    for token in tokens:
        depth -= token.type in (")", "]")
        yield depth, token
        depth += token.type in CLOSER


def split_at_commas(tokens: Sequence[Token]) -> list[list[Token]]:
    parts: list[list[Token]] = [[]]
    for depth, token in with_depths(tokens):
        if token.type == "," and depth == 0:
            parts.append([])
        else:
            parts[-1].append(token)
    return [part for part in parts if part]


def mistake(code: str, message: str, place: Located, fix: str) -> SpecError:
    """An error that ends the reading of one statement. The parser gathers them."""
    return SpecError(Problem(code, message, place.span, fix))
