"""The arguments of a prior that is no family: that of a function, or of effects that are linked to each other."""

from modelspec import ir
from modelspec.frontend.expressions.family_arguments import check_range
from modelspec.frontend.mistakes import Mistake
from modelspec.frontend.scope import Scope
from modelspec.functions.ranges import POSITIVE
from modelspec.messages import listing
from modelspec.syntax import tree


def prior_arguments(
    prior: tree.Call, required: tuple[str, ...], optional: tuple[str, ...] = ()
) -> dict[str, tree.Expr]:
    """By name. Those that are `optional` must be named."""
    name = prior.function.id
    usage = f"Write `{name}({', '.join(required)})`."
    if optional:
        usage += f" It also takes {listing([f'`{key} =`' for key in optional])}."
    given: dict[str, tree.Expr] = {}
    for keyword in prior.keywords:
        if keyword.name in given:
            raise Mistake("argument-count", f"`{keyword.name}` is given twice.", keyword.span, usage)
        if keyword.name not in required + optional:
            raise Mistake("unknown-argument", f"`{name}` has no argument `{keyword.name}`.", keyword.span, usage)
        given[keyword.name] = keyword.value
    unnamed = [key for key in required if key not in given]
    if len(unnamed) != len(prior.arguments):
        message = f"`{name}` takes {listing([f'`{key}`' for key in required])}."
        raise Mistake("argument-count", message, prior.span, usage)
    return given | dict(zip(unnamed, prior.arguments, strict=True))


def positive_argument(scope: Scope, node: tree.Expr, role: str, size: int = 1, as_number: bool = True) -> ir.Expr:
    """A single positive number, or `size` of them. One that is known is worked out, if it is wanted `as_number`."""
    typed = scope.number(node)
    is_one_for_each = typed.shape == (size,) and not (typed.dims[0].labelled or typed.dims[0].along_rows)
    if typed.dims and not is_one_for_each:
        wanted = "a single number" if size == 1 else f"a single number, or {size} of them"
        message = f"{typed.text} is {typed.describe()}, but {role} must be {wanted}."
        raise Mistake(
            "shape-mismatch", message, node.span, "For a scale by label, multiply by it, as in `s[g] * f[g](x)`."
        )
    check_range(scope, typed, POSITIVE, role)
    if typed.known and as_number:
        return ir.const(scope.value(typed).squeeze())
    return ir.take(typed.expr, 0) if typed.shape == (1,) else typed.expr
