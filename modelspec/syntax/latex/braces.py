"""Braces and what takes them: fractions, roots, accents, subscripts and superscripts."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from modelspec.messages import Span, SpecError
from modelspec.syntax.latex.commands import is_independence
from modelspec.syntax.limits import MOST_NESTING, too_deep
from modelspec.syntax.statements import closes_nothing, unclosed
from modelspec.syntax.tokens import Token, cover, sign, split_at_commas

ROW = "i"
_FRACTIONS = (r"\frac", r"\dfrac", r"\tfrac")
_BARS = (r"\bar", r"\overline")
_ACCENTS = {r"\hat": "hat", r"\widehat": "hat", r"\tilde": "tilde", r"\widetilde": "tilde"}
_TRANSPOSES = (r"\top", r"\intercal", r"\prime")
_INVERSES = {"logit": "inv_logit", "Phi": "probit"}


@dataclass(frozen=True)
class _Group:
    """What was between two braces, already read."""

    tokens: list[Token]
    span: Span
    type: str = "GROUP"


type _Queue = deque[Token | _Group]


def read_groups(tokens: Iterable[Token]) -> list[Token]:
    """The same mathematics with round and square brackets alone. What can't be read is left for the grammar to meet."""
    openers: list[Token] = []
    levels: list[_Queue] = [deque()]
    for token in tokens:
        if token.type == "{":
            if len(openers) == MOST_NESTING:
                raise SpecError(too_deep(token.span))
            openers.append(token)
            levels.append(deque())
        elif token.type != "}":
            levels[-1].append(token)
        elif openers:
            group = _Group(_read(levels.pop()), cover(openers.pop(), token))
            levels[-1].append(group)
        else:
            raise SpecError(closes_nothing(token))
    if openers:
        raise SpecError(unclosed(openers[-1]))
    return _read(levels[0])


def _read(queue: _Queue) -> list[Token]:
    read: list[Token] = []
    while queue:
        item = queue.popleft()
        if isinstance(item, _Group):
            tokens = _bracketed(item) if len(item.tokens) > 1 and _next(queue) == "^" else item.tokens
        else:
            tokens = _command(item, queue) if item.type == "MACRO" else [item]
        if len(tokens) == 1 and tokens[0].type in ("NAME", "BAR"):
            tokens = _with_scripts(tokens[0], queue)
        elif len(tokens) == 1 and tokens[0].type == "^":
            tokens = _superscript(tokens[0], queue)
        elif len(tokens) == 1 and tokens[0].type == "_" and (below := _argument(queue)):
            tokens = _bracketed(below, "[]")
        read += tokens
    return read


def _next(queue: _Queue, ahead: int = 0) -> str:
    return queue[ahead].type if ahead < len(queue) else ""


def _argument(queue: _Queue, one_digit: bool = False) -> _Group | None:
    if _next(queue) not in ("GROUP", "NAME", "NUMBER"):
        return None
    item = queue.popleft()
    if isinstance(item, _Group):
        return item
    if one_digit and item.type == "NUMBER" and item.value[1:].isdigit() and item.value[0] != ".":
        queue.appendleft(replace(item, value=item.value[1:]))
        item = replace(item, value=item.value[0])
    return _Group([item], item.span)


def _bracketed(group: _Group, pair: str = "()") -> list[Token]:
    return [sign(pair[0], group), *group.tokens, sign(pair[1], group)]


def _call(function: str, command: Token, argument: _Group) -> list[Token]:
    return [Token("NAME", function, command.span, "font"), *_bracketed(argument)]


def _command(command: Token, queue: _Queue) -> list[Token]:
    known = (*_FRACTIONS, *_BARS, *_ACCENTS, r"\sqrt", r"\overset", r"\stackrel")
    if command.value not in known or not (first := _argument(queue, one_digit=True)):
        return [command]
    names = [token for token in first.tokens if token.type == "NAME"]
    is_name = len(names) == len(first.tokens) == 1
    if command.value == r"\sqrt":
        return _call("sqrt", command, first)
    if command.value in _BARS:
        return [Token("BAR", names[0].value, cover(command, first))] if is_name else _call("mean", command, first)
    if command.value in _ACCENTS and is_name:
        return [Token("NAME", f"{names[0].value}_{_ACCENTS[command.value]}", cover(command, first), "symbol")]
    if command.value in _FRACTIONS and (second := _argument(queue, one_digit=True)):
        quotient = [*_bracketed(first), sign("/", command), *_bracketed(second)]
        return _bracketed(_Group(quotient, cover(command, second)))
    return [] if command.value in (r"\overset", r"\stackrel") and is_independence(first.tokens) else [command]


def _superscript(mark: Token, queue: _Queue) -> list[Token]:
    above = queue[0] if queue else mark
    tokens = above.tokens if isinstance(above, _Group) else [above]
    if len(tokens) == 1 and tokens[0].type == "MACRO" and tokens[0].value in _TRANSPOSES:
        return [sign("'", queue.popleft())]
    if isinstance(above, _Group):
        queue.popleft()
        return [mark, *_bracketed(above)]
    return [mark]


def _with_scripts(name: Token, queue: _Queue) -> list[Token]:
    """A name with its subscripts, which either join it or index it."""
    if function := _raised_function(name, queue):
        return function
    power: _Queue = deque()
    if _next(queue) == "^" and _next(queue, 1) in ("GROUP", "NUMBER") and _next(queue, 2) == "_":
        power.extend([queue.popleft(), queue.popleft()])  # `\sigma^2_a` is `\sigma_a^2`
    words, span = [name.value], name.span
    indexes: list[Token] = []
    while _next(queue) == "_" and _next(queue, 1) in ("GROUP", "NAME", "NUMBER") and not indexes:
        queue.popleft()
        below = _argument(queue) or _Group([], span)
        joined, indexes = _subscript(below)
        words += joined
        span = cover(name, below) if joined else span
    queue.extendleft(reversed(power))
    is_letter = name.style == "bare" and len(name.value) == 1 and len(words) > 1
    value = ("" if name.style == "function" else "_").join(words)
    return [Token(name.type, value, span, "symbol" if is_letter else name.style), *indexes]


def _raised_function(name: Token, queue: _Queue) -> list[Token]:
    """An inverse link, or an upright `e` to a power."""
    if _next(queue) != "^" or len(queue) < 2 or not isinstance(above := queue[1], _Group):
        return []
    inverse = _INVERSES.get(name.value) if [token.value for token in above.tokens] == ["-", "1"] else None
    if inverse and _next(queue, 2) == "(":
        tokens = [Token("NAME", inverse, cover(name, above), "font")]
    elif (name.value, name.style) == ("e", "font"):
        tokens = _call("exp", name, above)
    else:
        return []
    del queue[1], queue[0]
    return tokens


def _subscript(below: _Group) -> tuple[list[str], list[Token]]:
    """The words that join the name, and the tokens that index it."""
    if not below.tokens or any(token.type not in ("NAME", "NUMBER", ",") for token in below.tokens):
        return [], _bracketed(below, "[]")
    rows = [token for token in below.tokens if token.is_word(ROW)]
    parts = ([token for token in part if not token.is_word(ROW)] for part in split_at_commas(below.tokens))
    return [_joined(part) for part in parts if part], _bracketed(_Group(rows[:1], below.span), "[]") if rows else []


def _joined(tokens: Sequence[Token]) -> str:
    return "".join(token.value.removesuffix(".") for token in tokens)
