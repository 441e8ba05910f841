"""What print leaves out of one statement: the sign of a product, and a function's brackets."""

from collections.abc import Iterator, Sequence

from modelspec.syntax.tokens import CLOSER, OPERAND_ENDS, OPERAND_STARTS, Token, mistake, sign, type_at

_GREEK_FUNCTIONS = ("Phi", "Gamma")
_LETTER_FUNCTIONS = ("c", "t")
_KEYWORDS = ("and", "or", "not", "if", "else", "for", "in")


def spell_products(tokens: Sequence[Token], latex: bool) -> Iterator[Token]:
    r"""`\beta \log x` as `beta * log(x)`. The brackets of `tokens` must pair up."""
    tokens = list(_with_brackets(_round_brackets(tokens)))
    lists = _lists(tokens)
    for position, token in enumerate(tokens):
        is_clock = type_at(tokens, position - 2) == "RATE"
        if position and not is_clock and _multiplies(tokens[position - 1], token, position in lists, latex):
            yield Token("BESIDE", "*", token.span)
        yield token


def _closers(tokens: Sequence[Token]) -> dict[int, int]:
    closers, opened = {}, []
    for position, token in enumerate(tokens):
        if token.type in CLOSER:
            opened.append(position)
        elif token.type in CLOSER.values():
            closers[opened.pop()] = position
    return closers


def _round_brackets(tokens: Sequence[Token]) -> list[Token]:
    """Square brackets that index nothing are round ones."""
    rounded = list(tokens)
    for start, end in _closers(tokens).items():
        indexes = type_at(tokens, start - 1) in OPERAND_ENDS | {"[", "TRUNCATE", "?"}
        if tokens[start].type == "[" and (not indexes or tokens[start - 1].style == "function"):
            rounded[start], rounded[end] = sign("(", tokens[start]), sign(")", tokens[end])
    return rounded


def _with_brackets(tokens: Sequence[Token]) -> Iterator[Token]:
    closers, last = _closers(tokens), -1
    for position, token in enumerate(tokens):
        yield token
        if position == last:
            yield sign(")", token)
        elif _is_function(token) and type_at(tokens, position + 1) in ("NAME", "NUMBER", "BAR") and position > last:
            last = closers[position + 2] if type_at(tokens, position + 2) == "[" else position + 1
            if type_at(tokens, last + 1) in OPERAND_STARTS | {"^", "/"}:
                message = f"It isn't clear how much `{token.value}` applies to."
                raise mistake("ambiguous-function", message, token, f"Add brackets, as in `{token.value}(x)`.")
            yield sign("(", token)


def _is_function(token: Token) -> bool:
    return token.type == "NAME" and token.style == "function"


def _lists(tokens: Sequence[Token]) -> set[int]:
    """Where the brackets open that can only hold a call's arguments."""
    lists: set[int] = set()
    opened: list[int] = []
    for position, token in enumerate(tokens):
        if opened and (token.type in (",", "=", "GIVEN") or (token.type == ")" and opened[-1] == position - 1)):
            lists.add(opened[-1])
        if token.type in CLOSER:
            opened.append(position)
        elif token.type in CLOSER.values():
            opened.pop()
    return lists


def _multiplies(left: Token, right: Token, opens_list: bool, latex: bool) -> bool:
    """A number is never the second factor: `Normal(0 1)` lacks a comma."""
    if left.type not in OPERAND_ENDS - {"STRING"} or right.type not in ("NAME", "BAR", "(") or opens_list:
        return False
    if left.is_word(*_KEYWORDS) or (right.is_word(*_KEYWORDS) and right.style == "bare") or _is_function(left):
        return False
    if (left.type, right.type) != ("NAME", "("):
        return True
    if left.style == "bare" and left.value in _LETTER_FUNCTIONS:
        if latex:
            fix = rf"Write `{left.value} \cdot (...)` to multiply, or `\operatorname{{{left.value}}}(...)`."
            raise mistake("ambiguous-product", f"`{left.value}(...)` could be a product or a function.", left, fix)
        return False
    return (
        left.value not in _GREEK_FUNCTIONS if left.style == "symbol" else left.style == "bare" and len(left.value) == 1
    )
