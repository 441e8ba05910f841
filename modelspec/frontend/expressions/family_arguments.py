"""A family's arguments: their sizes, their ranges, and their conversion to the family's own."""

from dataclasses import dataclass, replace

import numpy as np

from modelspec import distributions, ir
from modelspec.distributions.records import Argument, Family
from modelspec.distributions.telling_names import other_reading
from modelspec.frontend.expressions import matrices
from modelspec.frontend.mistakes import AlreadyReported, Mistake
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Dim, Typed, broadcast, derived, meet
from modelspec.frontend.state import DirectUse
from modelspec.functions.links import LINKS
from modelspec.functions.ranges import Range
from modelspec.messages import Problem
from modelspec.syntax import tree


@dataclass(frozen=True)
class Wanted:
    """What the left side asks of a distribution: the last dimension of one value, or a number of categories."""

    event: Dim | None = None
    categories: int | None = None


def bind(call: tree.Call, stan: bool = False) -> "distributions.Binding":
    binding = distributions.bind(call, stan)
    if isinstance(binding, Problem):
        raise Mistake.of(binding)
    return binding


def bind_unambiguously(scope: Scope, call: tree.Call, stan: bool = False) -> "distributions.Binding":
    """As `bind`, but the arguments' own names must not say that another reading is meant."""
    binding, roles = bind(call, stan), scope.roles
    has_first = roles.is_variable("sigma1") or "sigma1" in roles.headers
    numbered_sigmas = has_first or {"sigma", "sigma2"} <= roles.random.keys()
    if problem := other_reading(call, binding, numbered_sigmas):
        raise Mistake.of(problem)
    return binding


def implied_size(scope: Scope, binding: "distributions.Binding") -> int | None:
    """The length of one value, where an argument with a size of its own settles it."""
    for argument, node in zip(binding.form.arguments, binding.values, strict=True):
        unsettled = isinstance(node, tree.Name) and node.id in scope.draft.sized_by_use
        if argument.rank and not unsettled and (dims := scope.number(node).dims):
            return dims[-1].size
    return None


def read_arguments(scope: Scope, binding: "distributions.Binding", wanted: Wanted) -> list[Typed]:
    """The family's own arguments. Each one's mistakes are reported."""
    family, form = binding.family, binding.form
    size = wanted.event.size if wanted.event and family.rank else None
    if family.categories is not None and wanted.categories:
        size = wanted.categories + family.categories
    elif size is None and family.rank:
        size = implied_size(scope, binding)
    values = []
    for argument, node in zip(form.arguments, binding.values, strict=True):
        with scope.collecting(node.span):
            values.append(_read_argument(scope, family, argument, node, size, wanted.event))
    if len(values) < len(form.arguments):
        raise AlreadyReported
    if family.takes_covariance_factor:
        others = len(family.arguments) - 2
        return [*values[:others], *_mean_and_factor(scope, form.arguments[others:], values[others:])]
    if form.convert:
        values = _converted(scope, binding, values)
    if family.lower is not None and family.upper is not None:
        check_order(scope, values[family.lower], values[family.upper], may_be_equal=family.support.whole)
    return values


def _read_argument(
    scope: Scope, family: Family, argument: Argument, node: tree.Expr, size: int | None, event: Dim | None
) -> Typed:
    over_data = event is not None and (event.along_rows or event.labelled) and family.takes_covariance_factor
    size = argument.size or size
    sized = argument.rank and size and not (over_data and argument.rank == 1)
    typed = scope.shaped(node, (size or 0,) * argument.rank) if sized else scope.number(node)
    if family.categories is not None and argument.rank:
        _check_by_category(scope, typed, family)
    if argument.size and typed.shape[-1:] != (size,):
        message = f"The {argument.name} of {family.name} are {size} numbers, but {typed.text} is {typed.describe()}."
        raise Mistake("wrong-shape", message, typed.span, f"Give one name a prior, or list {size} values in `c(...)`.")
    if argument.link == "softmax":
        matrices.of_rank(typed, 1, 2)
        return derived(ir.apply("softmax", typed.expr), typed.dims, typed)
    if argument.link:
        return derived(LINKS[argument.link].inverse(ir.apply, typed.expr), typed.dims, typed)
    check_range(scope, typed, argument.range, f"the {argument.name} of {family.name}")
    if typed.rank >= argument.rank:
        return typed
    if argument.rank == 1 and size and (size == 1 or not argument.range.structure):
        return replace(typed, expr=typed.expr * ir.const(np.ones(size)), dims=(Dim(size),))
    raise size_unknown(node, argument.range)


def _check_by_category(scope: Scope, typed: Typed, family: Family) -> None:
    has_prior = isinstance(typed.node, tree.Name) and typed.node.id in scope.roles.random
    if typed.dims and typed.dims[-1].along_rows and not typed.known and not has_prior:
        message = f"{typed.text} has one value for each row, but {family.name} needs one for each category here."
        fix = "Give a score for each category, as in `Categorical(softmax(s1, s2, 0))`. For 0 or 1, use `Bernoulli(p)`."
        if isinstance(typed.node, tree.Index):
            fix = f"For a set of chances in each group, declare it: `simplex[3]: {typed.text[1:-1]} ~ Dirichlet(2)`."
        if family.categories:
            fix = f"Put the linear model first and the cutpoints second: `{family.name}(phi, cuts)`."
        raise Mistake("wrong-shape", message, typed.span, fix)


def size_unknown(node: tree.Expr, within: Range) -> Mistake:
    name = node.id if isinstance(node, tree.Name) else "v"
    kind = {"simplex": "simplex", "ordered": "ordered", "correlation": "corr_matrix", None: "vector"}
    declaration = kind.get(within.structure, "cholesky_factor_corr")
    wanted = "vector" if declaration in ("simplex", "ordered", "vector") else "matrix"
    message = f"A {wanted} is needed here, and nothing says how large it is."
    return Mistake("unknown-size", message, node.span, f"Declare the size, as in `{declaration}[3]: {name} ~ ...`.")


def check_range(scope: Scope, typed: Typed, within: Range, role: str) -> None:
    """Check a constant now, and leave a column to be checked row by row. An unknown will be restricted."""
    if not typed.known:
        scope.uses.in_ranges.append(DirectUse(typed, within, role))
        return
    if typed.dims and typed.dims[0].along_rows:
        return
    value = scope.value(typed)
    if np.isnan(value).any() and not isinstance(typed.expr, ir.Const):
        return  # reported as a missing value
    wrong = value[~within.holds(value)]
    if not len(wrong) and within.has_structure(value).all():
        return
    found = typed.text
    if len(wrong) and found.strip("`").lower() != f"{wrong[0]:g}":
        found += f", which {'holds' if typed.dims else 'is'} {wrong[0]:g}"
    fix = "Change the value, or check the order of the arguments."
    if typed.node == tree.Name("pi") and "pi" not in scope.symbols:
        fix = "If `pi` is a parameter, give it a prior, such as `pi ~ Beta(1, 1)`."
    if not within.holds(np.array(np.inf)) and len(wrong) and np.isinf(wrong[0]):
        fix = "Use a finite number. For a prior with no bounds, write `Flat()` or `HalfFlat()`."
    message = f"{role[0].upper()}{role[1:]} must be {within.words}, but is {found}."
    raise Mistake("impossible-constant", message, typed.span, fix)


def check_order(scope: Scope, lower: Typed, upper: Typed, may_be_equal: bool = False) -> None:
    if not (lower.known and upper.known) or lower.dims or upper.dims:
        return
    width = scope.value(upper) - scope.value(lower)
    if width < 0 or (width == 0 and not may_be_equal):
        message = f"The lower bound, {lower.text}, must be below the upper bound, {upper.text}."
        raise Mistake("impossible-constant", message, lower.span, "Put the smaller one first.")


def _converted(scope: Scope, binding: "distributions.Binding", values: list[Typed]) -> list[Typed]:
    assert binding.form.convert is not None
    if any(argument.rank for argument in binding.form.arguments):
        by_expression = {typed.expr: typed for typed in values}
        return [by_expression[result] for result in binding.form.convert(*by_expression)]  # only reordered
    expressions = broadcast(values)[0] if values else []
    converted = []
    for argument, result in zip(binding.family.arguments, binding.form.convert(*expressions), strict=True):
        expression = ir.as_expr(result)
        inside = set(ir.nodes(expression))
        operands = [typed for typed, one in zip(values, expressions, strict=True) if one in inside]
        dims = broadcast(values)[1][-expression.rank :] if expression.rank else ()
        typed = derived(expression, dims, *operands)
        if isinstance(expression, ir.Const) and not argument.range.holds(expression.value).all():
            message = (
                f"No {binding.family.name} has these values: its {argument.name} would be "
                f"{expression.value.flat[0]:g}, and must be {argument.range.words}."
            )
            raise Mistake("impossible-constant", message, values[0].span, "Change one of them.")
        converted.append(typed)
    return converted


def _mean_and_factor(scope: Scope, arguments: tuple[Argument, ...], values: list[Typed]) -> list[Typed]:
    """Every spelling of a mean and a covariance, or a scale matrix, becomes the mean and a Cholesky factor."""
    mean, *others = values
    roles = {argument.range.structure: typed for argument, typed in zip(arguments[1:], others, strict=True)}
    scales = roles.pop(None, None)
    (structure, matrix), *_ = roles.items()
    factor = matrices.square(matrix) if "factor" in str(structure) else matrices.cholesky(scope, matrix)
    if scales is not None:
        factor = matrices.scale_rows(scope, scales, factor)
    for dim in factor.dims:
        meet(mean, mean.dims[-1], matrix, dim)
    return [mean, replace(factor, node=matrix.node)]
