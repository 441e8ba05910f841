"""Restricting a parameter to the range of the argument that it is passed as."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.frontend.lines.fixed_elements import free_elements
from modelspec.frontend.lines.right_side import families_in
from modelspec.frontend.mistakes import Mistake
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Dim, Typed
from modelspec.frontend.state import DirectUse
from modelspec.functions.operations import STEPS
from modelspec.functions.ranges import Range
from modelspec.ir.facts.discrete import is_discrete
from modelspec.syntax import tree

_PRIOR_FOR = {
    "simplex": "Write `simplex[K]: {} ~ Dirichlet(2)`, or pass `softmax(...)` of free scores.",
    "correlation": "Write `{} ~ LKJCorr(2)`.",
    "correlation factor": "Write `{} ~ lkj_corr_cholesky(2)`.",
}
_COVARIANCE_FIX = "Write `MvNormal(mean, Rho, sigma)`, with `Rho ~ LKJCorr(2)` and `sigma ~ Exponential(1)`."


def apply_supports(scope: Scope) -> None:
    covered: dict[tuple[str, float, float], NDArray[np.bool_]] = {}
    for constraint in scope.given.spec.constraints:
        with scope.collecting():
            scope.uses.in_ranges.append(_as_use(scope, constraint))
    for use in sorted(scope.uses.in_ranges, key=lambda use: use.range.structure == "ordered"):
        with scope.collecting():
            if use.range.structure == "ordered":
                _order(scope, use)
            elif use.range.structure:
                _check_structure(scope, use)
            elif use.range.whole:
                _check_whole(scope, use)
            elif math.isfinite(use.range.lower) or math.isfinite(use.range.upper):
                for parameter, cells in _parameters_in(scope, use.value.expr):
                    shape = tuple(scope.draft.dims[key].size for key in parameter.dims)
                    mask = covered.setdefault((parameter.name, use.range.lower, use.range.upper), np.zeros(shape, bool))
                    mask[cells] = True
                    if mask.all():
                        _restrict(scope, parameter.name, use)


def _as_use(scope: Scope, constraint: tree.Constraint) -> DirectUse:
    name = constraint.name
    if name.id not in scope.roles.random or name.id in scope.roles.headers:
        message = f"`constraints=` names `{name.id}`, which is not a parameter."
        raise Mistake("unknown-name", message, name.span, "Check the name, or drop the constraint.")
    lower = -math.inf if constraint.lower is None else constraint.lower
    upper = math.inf if constraint.upper is None else constraint.upper
    return DirectUse(scope.number(name), Range(f"from {lower:g} to {upper:g}", lower, upper), "named in `constraints=`")


def _resolved(scope: Scope, expression: ir.Expr) -> ir.Expr:
    """Look through definitions."""
    while isinstance(expression, ir.Ref) and isinstance(
        one := scope.draft.variables.get(expression.name), ir.Definition
    ):
        expression = one.value
    return expression


def _parameter(scope: Scope, expression: ir.Expr) -> ir.Parameter | None:
    resolved = _resolved(scope, expression)
    variable = scope.draft.variables.get(resolved.name) if isinstance(resolved, ir.Ref) else None
    return variable if isinstance(variable, ir.Parameter) else None


def _free_elements(scope: Scope, expression: ir.Expr) -> ir.Parameter | None:
    """The free elements of a parameter that has fixed ones, where `expression` is it, or it by label."""
    if isinstance(expression, ir.Take) and not all(isinstance(part, ir.Const) for part in expression.positions):
        expression = _resolved(scope, expression.base)
    free = free_elements(expression)
    return None if free is None else _parameter(scope, free)


def _stacked(expression: ir.Expr) -> tuple[ir.Expr, ...]:
    return expression.arguments if isinstance(expression, ir.Apply) and expression.operation == "stack" else ()


def _parameters_in(scope: Scope, expression: ir.Expr) -> Iterator[tuple[ir.Parameter, tuple]]:
    """The parameters whose elements make up `expression` unchanged, each with an index of those elements."""
    expression = _resolved(scope, expression)
    if parameter := _parameter(scope, expression):
        yield parameter, ()
    elif free := _free_elements(scope, expression):
        yield free, ()
    elif isinstance(expression, ir.Take) and not all(map(scope.model.is_known, expression.positions)):
        yield from _parameters_in(scope, expression.base)  # a discrete unknown can pick any element
    elif isinstance(expression, ir.Take):
        positions = np.broadcast_arrays(*(scope.evaluate(position) for position in expression.positions))
        present = ~np.isnan(sum(positions))
        cells = tuple(position[present].astype(np.intp) for position in positions)
        if parameter := _parameter(scope, expression.base):
            yield parameter, cells
        elif (parts := _stacked(_resolved(scope, expression.base))) and len(cells) == expression.base.rank == 1:
            for position in np.unique(cells[0]):
                yield from _parameters_in(scope, parts[position])
    else:
        for part in _stacked(expression):
            yield from _parameters_in(scope, part)


def _check_whole(scope: Scope, use: DirectUse) -> None:
    if _varies_continuously(scope, use.value.expr):
        verb = "is" if _parameter(scope, use.value.expr) else "depends on"
        message = f"{use.value.text} {verb} a parameter, but {use.role} must be {use.range.words}."
        fix = "Use a column, a number or a discrete unknown. Check the order of the arguments."
        raise Mistake("not-data", message, use.value.span, fix)


def _varies_continuously(scope: Scope, expression: ir.Expr) -> bool:
    """Whether a parameter reaches its value without being rounded or compared."""
    pending, seen = [expression], set()
    while pending:
        node = _resolved(scope, pending.pop())
        if (parameter := _parameter(scope, node)) and not is_discrete(scope.model, parameter):
            return True
        if node not in seen and not (isinstance(node, ir.Apply) and node.operation in STEPS):
            seen.add(node)
            pending += node.operands
    return False


def _restrict(scope: Scope, name: str, use: DirectUse) -> None:
    parameter, within, text = scope.draft.variables[name], use.range, use.value.text
    assert isinstance(parameter, ir.Parameter)
    least, most = ir.bounds_of(parameter)
    if within.lower <= least and most <= within.upper:
        return
    if max(least, within.lower) >= min(most, within.upper):
        message = f"{text} is {use.role}, which must be {within.words}, but its prior allows no such value."
        raise Mistake("impossible-prior", message, parameter.span, "Change the prior.")
    if any(family.support.structure for family in families_in(parameter.prior)):
        return
    lower = within.lower if within.lower > least else parameter.lower
    scope.draft.variables[name] = replace(
        parameter, lower=lower, upper=within.upper if within.upper < most else parameter.upper
    )
    message = f"{text} is {use.role}, so its prior is cut to keep it {within.words}."
    scope.note("restricted", message, parameter.span)


def _check_structure(scope: Scope, use: DirectUse) -> None:
    parameter, wanted = _parameter(scope, use.value.expr), use.range.structure
    if parameter is None:
        return
    has = {family.support.structure for family in families_in(parameter.prior)}
    if wanted not in has and not (wanted == "covariance factor" and "correlation factor" in has):
        message = f"{use.value.text} is {use.role}, which must be {use.range.words}, but its prior doesn't make it so."
        fix = _PRIOR_FOR.get(wanted or "", _COVARIANCE_FIX).format(parameter.name)
        raise Mistake("wrong-kind", message, use.value.span, fix)


def _order(scope: Scope, use: DirectUse) -> None:
    expression = _resolved(scope, use.value.expr)
    if _free_elements(scope, expression):
        message = f"{use.value.text} must be in increasing order, so an element can't be fixed."
        fix = "Write the others as steps from it, as in `c(0, cumsum(steps))` with `steps` positive."
        raise Mistake("defines-element", message, use.value.span, fix)
    if isinstance(expression, ir.Take) and len(expression.positions) < expression.base.rank:
        expression = expression.base  # cutpoints for each group
    if parameter := _parameter(scope, expression):
        if parameter.dims and not any(family.support.structure for family in families_in(parameter.prior)):
            scope.draft.variables[parameter.name] = replace(parameter, ordered=True)
        return
    parts = [_parameter(scope, part) for part in _stacked(expression)]
    scalars = [part for part in parts if part and not part.dims]
    if len(parts) > 1 and len({part.name for part in scalars}) == len(parts):
        _order_scalars(scope, scalars)


def _order_scalars(scope: Scope, scalars: list[ir.Parameter]) -> None:
    """They become the elements of one ordered vector, and keep their priors as factors."""
    ends = np.array([ir.static_bounds(scalar.prior) for scalar in scalars])
    lower = max(ends[0, 0], scalars[0].lower)
    upper = min(ends[-1, 1], scalars[-1].upper)
    name, dims = scope.fresh_name("_".join(scalar.name for scalar in scalars)), scope.keys((Dim(len(scalars)),))
    scope.draft.variables[name] = ir.Parameter(name, dims, ir.FLAT, scalars[0].span, lower, upper, True, True)
    vector = Typed(ir.Ref(name, rank=1))
    for position, scalar in enumerate(scalars):
        shown, value = not scalar.hidden, ir.take(vector.expr, position)
        scope.draft.variables[scalar.name] = ir.Definition(scalar.name, (), value, scalar.span, shown, shown)
        scope.draft.factors.append(ir.Factor(ir.Ref(scalar.name), scalar.prior, scalar.span))
