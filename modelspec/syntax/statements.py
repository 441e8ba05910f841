"""Where each statement ends, and whether its brackets pair up."""

from collections.abc import Iterator, Sequence

from modelspec.messages import Problem, SpecError
from modelspec.syntax.limits import MOST_NESTING, too_deep
from modelspec.syntax.tokens import BINDERS, CLOSER, INFIX, OPERAND_ENDS, Token, mistake, type_at


def split_statements(tokens: Sequence[Token]) -> Iterator[list[Token]]:
    """The tokens of each statement, without line ends."""
    position = 0
    while position < len(tokens):
        if tokens[position].type in ("NEWLINE", ";", ",", "}"):
            position += 1
            continue
        end = _statement_end(tokens, position)
        yield [token for token in tokens[position:end] if token.type != "NEWLINE"]
        position = end


def _statement_end(tokens: Sequence[Token], start: int) -> int:
    depth, last_break = 0, 0
    complete = tokens[start].is_word("expect") and type_at(tokens, start + 1) not in (",", "[", "|")
    for position in range(start, len(tokens)):
        kind = tokens[position].type
        if not depth and (kind in (";", "}") or (kind == "," and complete)):
            return position
        if kind in ("UNCLOSED", "FOREIGN") or (kind == "{" and not depth and not complete):
            return position + 1
        if last_break and (depth or complete) and _binds_afresh(tokens, position, last_break, depth):
            return last_break  # an earlier line was left unfinished, and this one starts afresh
        if kind == "NEWLINE" and tokens[position - 1].type != "NEWLINE":
            if not depth and not _goes_on(tokens, position):
                return position
            last_break = position
        depth = max(0, depth + (kind in ("(", "[", "{")) - (kind in (")", "]", "}")))
        complete = complete or (kind in BINDERS and not depth)
    return len(tokens)


def _binds_afresh(tokens: Sequence[Token], position: int, line_end: int, depth: int) -> bool:
    """Whether this is the `~` or `=` of a new statement, not a keyword's `=` or a mistyped `x < -1`."""
    kind = tokens[position].type
    if kind not in BINDERS or not depth:
        return kind == "~"
    if kind == "=":
        is_keyword = tokens[position - 2].type in (",", "(") or tokens[position - 1].type == "NEWLINE"
        return tokens[line_end - 1].type in OPERAND_ENDS and not is_keyword
    return kind != "<-" or not tokens[position - 1].touches(tokens[position])


def _goes_on(tokens: Sequence[Token], line_end: int) -> bool:
    following = line_end
    while type_at(tokens, following) == "NEWLINE":
        following += 1
    last = tokens[line_end - 1].type
    after_shape = last == ":" and type_at(tokens, line_end - 2) == "]"
    return last in INFIX or last in (",", "!") or after_shape or type_at(tokens, following) in INFIX


def check_brackets(tokens: Sequence[Token]) -> None:
    opened: list[Token] = []
    for token in tokens:
        if token.type in CLOSER:
            opened.append(token)
            if len(opened) > MOST_NESTING:
                raise SpecError(too_deep(token.span))
        elif token.type in CLOSER.values():
            _check_pair(opened.pop() if opened else None, token)
    if opened:
        raise SpecError(unclosed(opened[-1]))


def _check_pair(opener: Token | None, closer: Token) -> None:
    if opener is None:
        raise SpecError(closes_nothing(closer))
    if (wanted := CLOSER[opener.type]) != closer.type:
        message = f"This `{closer.type}` comes while a `{opener.type}` is still open."
        raise mistake("unmatched-bracket", message, closer, f"Close the `{opener.type}` with `{wanted}`.")


def closes_nothing(closer: Token) -> Problem:
    fix = "Remove it, or add the opening bracket that it belongs to."
    return Problem("unmatched-bracket", f"This `{closer.type}` closes nothing.", closer.span, fix)


def unclosed(opener: Token) -> Problem:
    fix = f"Add `{CLOSER.get(opener.type, '}')}` where the bracket should end."
    return Problem("unclosed-bracket", f"This `{opener.type}` is never closed.", opener.span, fix)
