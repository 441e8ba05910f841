"""LaTeX's commands as plain tokens, and the layout of a printed model taken away."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from modelspec.syntax.alphabet import GREEK_NAMES
from modelspec.syntax.tokens import BINDERS, INFIX, NUMBER, Token, sign, type_at

SIGNS = {
    "~": "sim thicksim",
    "*": "cdot times ast",
    "/": "div",
    ".*": "odot circ",
    "<": "lt",
    ">": "gt",
    "<=": "leq le leqslant",
    ">=": "geq ge geqslant",
    "!=": "neq ne",
    "=": "coloneqq triangleq",
    "<-": "leftarrow gets",
    "<<-": "twoheadleftarrow",
    "|": "lor vee mid vert",
    "&": "land wedge &",
    "!": "lnot neg",
    "(": "{ lbrace",
    ")": "} rbrace rvert",
    "[": "lbrack",
    "]": "rbrack",
    "DOTS": "dots ldots cdots",
    "NEWLINE": "cr newline",
}
FUNCTIONS = frozenset({"exp", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh", "min", "max"})
_RENAMED = {"ln": "log", "arcsin": "asin", "arccos": "acos", "arctan": "atan"}
_LINKS = ("log", "exp", "logit", "probit", "cloglog")
_SIGN_OF = {command: plain for plain, commands in SIGNS.items() for command in commands.split()}
_UNSEEN = re.compile(
    r"[ ,;:!>]|q?quad|(?:en|thin|med|thick)space|left|right|middle|[Bb]igg?[lrm]?|(?:display|text|script)style"
    r"|displaylines|nonumber|notag|limits|rm|bf|it|sf|cal|boldsymbol|bm|math[a-z]+|operatorname"
)
_SETTINGS = ("data:", "constraints:")
# `for j = 1, ..., J` says nothing that the data don't.
_RANGE = re.compile(
    r"(?:, )?(?:for |for all |\\forall |∀ )?\w+ (?:=|\\in|∈) (?:\( )?1 (?:, 2 )?(?:, )?… (?:, )?\w+(?: \))?"
)
_HEADING = re.compile(r"[\[(].{0,40}(?:priors?|likelihood|model|predictor|link).{0,40}[])]", re.IGNORECASE)
_LONGEST_RANGE = 16
_INDEPENDENT = re.compile(r"i\.?i\.?d\.?|ind(?:ep)?\.?")


def translate(tokens: Sequence[Token], latex: bool) -> Iterator[Token]:
    """The tokens of a model in Unicode or LaTeX, with only braces and what takes them left to read."""
    for is_break, run in groupby(tokens, lambda token: token.type == "NEWLINE"):
        row = list(run)
        if is_break:
            yield row[0]
            continue
        row = _without_remark(list(_commands(row)))
        yield from map(_words, _without_alignment(_without_ties(row)) if latex else row)


def _commands(row: Sequence[Token]) -> Iterator[Token]:
    for position, token in enumerate(row):
        before = row[position - 1].value if position and row[position - 1].type == "MACRO" else ""
        if (token.type, token.value) == ("MACRO", r"\lvert") or (before, token.type) == (r"\left", "|"):
            yield from (Token("NAME", "abs", token.span, "font"), sign("(", token))
        elif (before, token.type) == (r"\right", "|"):
            yield sign(")", token)
        elif (token.type, token.value) == ("STRAY", "√"):
            yield Token("NAME", "sqrt", token.span, "function")
        elif token.type in ("WORDS", "NAME") and not token.value:
            continue
        elif token.type != "MACRO":
            yield token
        elif not _UNSEEN.fullmatch(token.value[1:]):
            yield _command(token)


def _command(token: Token) -> Token:
    word = _RENAMED.get(token.value[1:], token.value[1:])
    if word in _SIGN_OF:
        return replace(token, type=_SIGN_OF[word])
    if word in FUNCTIONS:
        return Token("NAME", word, token.span, "function")
    if word.removeprefix("var") in GREEK_NAMES:
        return Token("NAME", word.removeprefix("var"), token.span, "symbol")
    return Token("NAME", "Inf", token.span, "font") if word == "infty" else token


def _without_remark(row: list[Token]) -> list[Token]:
    """Drops what follows a statement in print: a full stop, `[prior]`, or the range of an index."""
    if row and (row[-1].type, row[-1].value) == ("STRAY", "."):
        row = row[:-1]
    if type_at(row, len(row) - 1) == "WORDS" and _HEADING.fullmatch(row[-1].value):
        row = row[:-1]
    for start in range(max(1, len(row) - _LONGEST_RANGE), len(row)):
        if _RANGE.fullmatch(" ".join(map(_spelling, row[start:]))):
            return row[:start]
    return row


def _spelling(token: Token) -> str:
    return {"DOTS": "…", "(": "(", ")": ")"}.get(token.type, token.value)


def _without_ties(row: Sequence[Token]) -> list[Token]:
    """A bare `~` after a comma, or beside another `~` or an `=`, is LaTeX's fixed space."""
    return [
        token
        for position, token in enumerate(row)
        if (token.type, token.value) != ("~", "~")
        or not (type_at(row, position - 1) in BINDERS | {","} or type_at(row, position + 1) in BINDERS)
    ]


def _without_alignment(row: Sequence[Token]) -> Iterator[Token]:
    """A bare `&` between two values is "and". Any other only lines up the rows."""
    edges = INFIX | {"", "{", "}", ","}
    for position, token in enumerate(row):
        lines_up = type_at(row, position - 1) in edges or type_at(row, position + 1) in edges - {"-", "{"}
        lines_up = lines_up or (position == 1 and row[0].type == "WORDS" and row[0].value in ("expect", *_SETTINGS))
        if not (token.type == "&" and token.value in ("&", "&&") and lines_up):
            yield token


def _words(token: Token) -> Token:
    """What is in `\\text{...}`."""
    if token.type != "WORDS":
        return token
    if re.fullmatch(NUMBER, token.value):
        return replace(token, type="NUMBER")
    if token.value in _SETTINGS:
        return Token("SETTING", token.value[:-1], token.span)
    if token.value in ("and", "or"):
        return sign("&" if token.value == "and" else "|", token)
    return Token("NAME", token.value, token.span, "function" if token.value in _LINKS else "font")


def is_independence(tokens: Sequence[Token]) -> bool:
    """Whether this is the `iid` printed over a `~`."""
    return bool(_INDEPENDENT.fullmatch("".join(token.value for token in tokens)))
