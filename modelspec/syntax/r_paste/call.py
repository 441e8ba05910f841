"""The R call round a pasted model: `m1 <- ulam(alist(...), data = ...)`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from modelspec.messages import Problem
from modelspec.syntax.statements import split_statements, unclosed
from modelspec.syntax.tokens import Token, cover, split_at_commas, type_at, with_depths

FITTERS = ("ulam", "quap", "map", "map2stan")


@dataclass
class Pasted:
    """`body` holds the statements, and `arguments` the call's other arguments."""

    body: list[Token]
    arguments: list[list[Token]] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def unwrap(tokens: list[Token]) -> Pasted:
    """Takes away `alist( ... )` and the call round it, if there are any."""
    calls = [position for position, token in enumerate(tokens[:-1]) if tokens[position + 1].type == "("]
    fitter = next((position for position in calls if tokens[position].is_word(*FITTERS)), len(tokens))
    opening = _solid(tokens[fitter + 2 :])[:1]
    lists = (
        at for at in calls if tokens[at].is_word("alist") or (tokens[at].is_word("list") and tokens[at] in opening)
    )
    if (start := next(lists, None)) is None:
        return Pasted(tokens)
    # A `~` is never inside a bracket, so counting from the last one gets past any earlier slip.
    last_tilde = max((at for at in range(start, len(tokens)) if tokens[at].type == "~"), default=start + 2)
    end = _closer(tokens, last_tilde)
    pasted = Pasted(tokens[start + 2 : end])
    if fitter < start and end < len(tokens):
        call_end = _closer(tokens, end + 1)
        around = [*tokens[fitter + 2 : start], tokens[start], *tokens[end + 1 : call_end]]
        pasted.arguments = [part for part in split_at_commas(_solid(around)) if part[-1] is not tokens[start]]
        start, end = fitter, call_end
    if end == len(tokens):
        pasted.problems.append(unclosed(tokens[start + 1]))
    for outside in (_before_assignment(tokens[:start]) if fitter >= start else [], tokens[end + 1 :]):
        _read_outside(outside, pasted)
    return pasted


def _solid(tokens: Sequence[Token]) -> list[Token]:
    return [token for token in tokens if token.type != "NEWLINE"]


def _closer(tokens: Sequence[Token], start: int) -> int:
    unopened = (at for at, (depth, token) in enumerate(with_depths(tokens[start:])) if depth < 0 and token.type == ")")
    return next((start + offset for offset in unopened), len(tokens))


def _before_assignment(tokens: list[Token]) -> list[Token]:
    """Without the `m1 <-` or `m1 <- rethinking::` at the end."""
    if [token.value for token in tokens[-3:]] == ["rethinking", ":", ":"]:
        tokens = tokens[:-3]
    solid = _solid(tokens)
    if type_at(solid, len(solid) - 1) in ("<-", "=") and type_at(solid, len(solid) - 2) == "NAME":
        return tokens[: tokens.index(solid[-2])]
    return tokens


def _read_outside(tokens: list[Token], pasted: Pasted) -> None:
    """Only `expect` lines may stand beside the call."""
    for statement in split_statements(tokens):
        if statement[0].is_word("expect") or statement[0].type == ")":
            pasted.body += [Token(";", ";", statement[0].span), *statement]
        else:
            fix = "Move it inside the `alist( ... )` if it is part of the model; if it is other R code, remove it."
            place = cover(statement[0], statement[-1])
            pasted.problems.append(Problem("outside-model", "This is outside the model's `alist`.", place, fix))
