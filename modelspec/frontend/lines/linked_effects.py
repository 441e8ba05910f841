"""The lines `b[arm] ~ ZeroSumNormal(sd)` and `u[area] ~ ICAR(from, to, sd)`."""

from modelspec import ir
from modelspec.frontend.lines.left_side import Declared, names_element, read_target
from modelspec.frontend.lines.neighbours import read_map
from modelspec.frontend.lines.parameters import define_parameter, dims_from_use, given_twice
from modelspec.frontend.lines.prior_arguments import positive_argument, prior_arguments
from modelspec.frontend.mistakes import Mistake
from modelspec.frontend.names.roles import ICAR, wrapper_of
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Dim, Dims
from modelspec.ir.linked_effects import LinkedEffects, ZeroSumEffects
from modelspec.syntax import tree


def read_linked_effects(scope: Scope, name: str) -> None:
    """The effects become a linear map of hidden weights, each of which is `Normal(0, sd)`."""
    line, *others = scope.roles.random[name]
    if others:
        raise given_twice(name, line, others[0])
    prior, declared = wrapper_of(line.value), read_target(scope, line.target)
    _check_form(line, declared)
    arguments = linked_arguments(line)
    sd = positive_argument(scope, arguments.pop("sd"), f"the sd of {prior}", as_number=False)  # a `?` must stay
    linked: LinkedEffects | None
    if prior == ICAR:
        dims = declared.dims
        linked = read_map(scope, _axis_of_areas(line, dims), list(arguments.values()))
    else:
        dims = declared.dims or dims_from_use(scope, name)
        linked = _zero_sum(scope, line, name, dims)
    if linked is None:  # until the next reading, which knows all the labels or the size
        scope.declare(name, dims)
        return
    hidden, keys = scope.fresh_name(f"{name}_weights"), scope.keys((Dim(linked.weight_count),))
    scope.draft.variables[hidden] = ir.Parameter(hidden, keys, ir.normal(0, sd), line.span, hidden=True, gives=linked)
    define_parameter(scope, line, name, dims, linked.effects(ir.Ref(hidden, rank=1)))


def linked_arguments(line: tree.Tilde) -> dict[str, tree.Expr]:
    """The prior's arguments by name, in their usual order. PyMC's `sigma` is `sd`."""
    call = line.value
    assert isinstance(call, tree.Call)
    names: tuple[str, ...] = ("sd",)
    if wrapper_of(call) == ICAR:
        given = {keyword.name for keyword in call.keywords}
        has_matrix = len(call.arguments) + len(call.keywords) == 2 and given.isdisjoint({"from", "to"})
        names = ("W", "sd") if has_matrix else ("from", "to", "sd")
    if any(keyword.name == "sigma" for keyword in call.keywords):
        names = (*names[:-1], "sigma")
    arguments = prior_arguments(call, names)
    return {name: arguments[name] for name in names[:-1]} | {"sd": arguments[names[-1]]}


def _check_form(line: tree.Tilde, declared: Declared) -> None:
    target, prior = line.target, wrapper_of(line.value)
    if line.conditions or line.truncation or target.wrapper or names_element(target) or declared.per_row:
        message = f"`{prior}` is the prior of a whole set of effects, with no condition, bounds, link or row subscript."
    elif declared.kind not in (None, "real", "vector", "matrix") or (declared.outer and declared.inner):
        message = f"With `{prior}`, the left side is a plain vector or matrix, or has indexes."
    else:
        return
    usual = "u[area] ~ ICAR(from, to, sd)" if prior == ICAR else "b[arm] ~ ZeroSumNormal(sd)"
    raise Mistake("cannot-wrap", message, line.span, f"Write it as in `{usual}`.")


def _axis_of_areas(line: tree.Tilde, dims: Dims) -> ir.Axis:
    if len(dims) != 1 or dims[0].axis is None:
        message = "`ICAR` needs one index on the left: the column that says which area each row is in."
        raise Mistake("bad-index", message, line.target.span, f"Write `{line.target.names[0].id}[area] ~ ICAR(...)`.")
    return dims[0].axis


def _zero_sum(scope: Scope, line: tree.Tilde, name: str, dims: Dims) -> ZeroSumEffects | None:
    if not dims:
        message = f"`{name}` sums to zero, but nothing says what it runs over."
        fix = f"Give it an index, `{name}[group] ~ ...`, or a size, `vector[3]: {name} ~ ...`."
        scope.mistakes.unsized[name] = Mistake("unknown-size", message, line.target.span, fix)
        return None
    for dim in dims:
        if dim.size == 1:
            single = f"`{dim.axis.column}` has only one label" if dim.axis else f"`{name}` has a size of 1"
            message = f"{single}, so effects that sum to zero would all be 0."
            raise Mistake("wrong-shape", message, line.target.span, f"Drop `{name}`, or use data with more labels.")
    return ZeroSumEffects(tuple(dim.size for dim in dims))
