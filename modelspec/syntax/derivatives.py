"""The left side of a differential equation in each spelling, and the brackets that give a state its time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from modelspec.syntax.tokens import BINDERS, Token, cover, mistake, type_at

USUAL_CLOCK = "t"  # of `\dot{x}` and `x'`, which name none


def declared_states(statements: Sequence[Sequence[Token]]) -> dict[str, str]:
    """The clock of each name that has a differential equation."""
    derivatives = filter(None, (_derivative(_left_side(tokens)) for tokens in statements))
    return {state.value: clock.value for state, clock in derivatives}


def mark_derivative(tokens: list[Token]) -> list[Token]:
    """A statement that starts with a derivative, as `RATE state clock = ...`. Any other stays as it is."""
    left = _left_side(tokens)
    derivative = _derivative(left)
    if derivative is None:
        _refuse_other_derivatives(left)
        return tokens
    if tokens[len(left)].type == "~":
        fix = "Write `=`. For noise, put the state in an outcome's line, as in `y ~ Normal(H, sigma)`."
        raise mistake("bad-derivative", "A derivative has a formula, not a distribution.", tokens[len(left)], fix)
    return [Token("RATE", "d", cover(left[0], left[-1])), *derivative, *tokens[len(left) :]]


def mark_times(tokens: Sequence[Token], clocks: Mapping[str, str], in_print: bool) -> Iterator[Token]:
    """Marks the bracket of `H(0)` and `H(t)`, where `H` is a state. In print, `N (1 - N / K)` is still a product."""
    for place, token in enumerate(tokens):
        yield token
        if place == 0 and token.value in clocks and [token.type for token in tokens[1:5]] == ["[", "NAME", "]", "("]:
            fix = f"Write `{token.value}(0) = a[group]`, with `a[group] ~ ...`, for a start of each label's own."
            raise mistake("bad-start", "A start has no index.", tokens[1], fix)
        if token.type != "NAME" or token.value not in clocks or type_at(tokens, place + 1) != "(":
            continue
        if type_at(tokens, place - 1) == "~" or _opens_list(tokens, place + 1):  # a distribution such as `N(0, 1)`
            continue
        first = place + 2 + (type_at(tokens, place + 2) == "-")
        is_single = type_at(tokens, first + 1) == ")"
        is_delay = tokens[place + 2].is_word(clocks[token.value]) and type_at(tokens, place + 3) == "-"
        if not in_print or is_single or is_delay or place == 0:
            yield Token("APPLIED", "(", tokens[place + 1].span)


def _opens_list(tokens: Sequence[Token], opener: int) -> bool:
    depth = 0
    for token in tokens[opener:]:
        depth += (token.type in ("(", "[")) - (token.type in (")", "]"))
        if not depth or (depth == 1 and token.type == ","):
            break
    return bool(depth)


def _left_side(tokens: Sequence[Token]) -> Sequence[Token]:
    return tokens[: next((place for place, token in enumerate(tokens) if token.type in BINDERS), 0)]


def _derivative(left: Sequence[Token]) -> tuple[Token, Token] | None:
    """The state and the clock of `dH/dt`, `d(H)/d(t)`, `d/dt H`, `dH(t)/dt`, `\\dot{H}` or `H'`."""
    words = [token for token in left if token.type not in ("(", ")")]
    types = [token.value if token.type == "MACRO" else token.type for token in words]
    if types[:2] in ([r"\dot", "NAME"], ["NAME", "'"]) and types[2:] in ([], ["NAME"]):
        state, *clock = (token for token in words if token.type == "NAME")
        return state, clock[0] if clock else replace(state, value=USUAL_CLOCK)
    if types.count("/") != 1 or types.count("NAME") != len(types) - 1:
        return None
    above, below = _after_d(words[: types.index("/")]), _after_d(words[types.index("/") + 1 :])
    if above is None or not below:
        return None
    clock_name, named = below[0], [*above, *below[1:]]
    if not named or [token.value for token in named[1:]] not in ([], [clock_name.value]):
        return None
    return named[0], clock_name


def _after_d(names: Sequence[Token]) -> list[Token] | None:
    """The names after a `d`, which may be joined to the first of them."""
    if not names or names[0].style == "quoted" or not names[0].value.startswith("d"):
        return None
    first, *others = names
    if first.value == "d":
        return others
    return [replace(first, value=first.value[1:]), *others]


def _refuse_other_derivatives(left: Sequence[Token]) -> None:
    words = [token for token in left if token.type not in ("(", ")")]
    types = [token.type for token in words]
    is_quotient = "/" in types[:-1] and "|" not in types
    is_quotient = is_quotient and all(words[place].value.startswith("d") for place in (0, types.index("/") + 1))
    if (is_quotient and "^" in types) or types[:3] == ["NAME", "'", "'"] or (words and words[0].value == r"\ddot"):
        fix = "Write two equations of the first order: `dx/dt = v` and `dv/dt = ...`."
        raise mistake("bad-derivative", "Only first derivatives can be written.", left[0], fix)
    if is_quotient and "[" in types:
        fix = "Leave the index out. A right side or a start that reads `k[group]` gives a system for each label."
        raise mistake("bad-derivative", "A state has no index.", words[types.index("[")], fix)
