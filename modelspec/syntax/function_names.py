"""Functions that have a prior. Only a name that a line such as `f(x) ~ GP(...)` introduces is read as one."""

from collections.abc import Collection, Iterator, Sequence

from modelspec.syntax.hints.misspellings import folded
from modelspec.syntax.tokens import Token, type_at

GP, SMOOTH = "GP", "Smooth"
_PRIORS = {"gp": GP, "dgp": GP, "gaussianprocess": GP, "smooth": SMOOTH, "dsmooth": SMOOTH}


def function_prior(name: str) -> str | None:
    """`GP` or `Smooth`, if `name` is a spelling of one."""
    return _PRIORS.get(folded(name))


def declared_functions(statements: Sequence[Sequence[Token]]) -> set[str]:
    """The names of the functions that the statements give a prior."""
    names = set()
    for tokens in statements:
        tilde = next((place for place, token in enumerate(tokens) if token.type == "~"), len(tokens))
        has_prior = type_at(tokens, tilde + 1) == "NAME" and function_prior(tokens[tilde + 1].value)
        if has_prior and tokens[0].type == "NAME" and type_at(tokens, _after_index(tokens, 0)) == "(":
            names.add(tokens[0].value)
    stems = {name.rpartition("_")[0] for name in names}  # a book's `f_j(x) ~` is used as `f_{g[i]}(x_i)`
    for tokens in statements if names else ():
        indexed = [
            place for place, token in enumerate(tokens) if token.value in stems and type_at(tokens, place + 1) == "["
        ]
        names |= {tokens[place].value for place in indexed if type_at(tokens, _after_index(tokens, place)) == "("}
    return names


def mark_applications(tokens: Sequence[Token], functions: Collection[str]) -> Iterator[Token]:
    """Marks the bracket that opens the inputs of one of the `functions`, which is then no product or index."""
    named = [place for place, token in enumerate(tokens) if token.type == "NAME" and token.value in functions]
    openers = {_after_index(tokens, place) for place in named if type_at(tokens, place - 1) != "~"}
    for place, token in enumerate(tokens):
        if place in openers and token.type == "(":
            yield Token("APPLIED", "(", token.span)
        yield token


def _after_index(tokens: Sequence[Token], name: int) -> int:
    """The position after a name, and after its square brackets if it has any."""
    if type_at(tokens, name + 1) != "[":
        return name + 1
    depth = 0
    for place in range(name + 1, len(tokens)):
        depth += (tokens[place].type == "[") - (tokens[place].type == "]")
        if not depth:
            return place + 1
    return len(tokens)
