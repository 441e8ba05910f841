"""Ranks, literal bounds, known parts and jumps of a model."""

import math
from collections.abc import Iterable

import numpy as np

from modelspec.functions.operations import STEPS
from modelspec.ir.distributions import Censored, Distribution, Mixture, Plain, Truncated, families_of
from modelspec.ir.evaluate import Evaluator
from modelspec.ir.expressions import Apply, Const, Expr, Ref, nodes
from modelspec.ir.model import Definition, Factor, Model, Parameter, Variable
from modelspec.ir.recursions.node import Recursion


def event_rank(distribution: Distribution) -> int:
    """The rank of one value."""
    return max((plain.record.rank for plain in families_of(distribution)), default=0)


def static_bounds(distribution: Distribution) -> tuple[float, float]:
    """Bounds on every element of every value, from the support and from literal arguments."""
    match distribution:
        case Plain():
            family = distribution.record
            lower, upper = (end if isinstance(end, Expr) else None for end in family.limits(distribution.arguments))
            return _narrowed((family.support.lower, family.support.upper), lower, upper)
        case Truncated(base, lower, upper):
            return _narrowed(static_bounds(base), lower, upper)
        case Censored(base):
            return static_bounds(base)
        case Mixture(_, components):
            lowers, uppers = zip(*map(static_bounds, components), strict=True)
            return min(lowers), max(uppers)
    return -math.inf, math.inf


def bounds_of(parameter: Parameter) -> tuple[float, float]:
    """Those of its prior and of its restrictions together."""
    lower, upper = static_bounds(parameter.prior)
    return max(lower, parameter.lower), min(upper, parameter.upper)


def _narrowed(bounds: tuple[float, float], lower: Expr | None, upper: Expr | None) -> tuple[float, float]:
    least = float(lower.value.min()) if isinstance(lower, Const) else -math.inf
    most = float(upper.value.max()) if isinstance(upper, Const) else math.inf
    return max(bounds[0], least), min(bounds[1], most)


def known_parts(model: Model, roots: Iterable[Expr]) -> list[Expr]:
    """The largest parts of `roots`, and of the definitions that they use, that the data alone settle."""
    known: dict[Expr, bool] = {}
    pending, found, seen = list(roots), [], set()
    while pending:
        if (node := pending.pop()) in seen:
            continue
        seen.add(node)
        if model.is_known(node, known):
            found.append(node)
        elif isinstance(node, Ref):
            owner = model.owners[node.name]
            pending += [owner.value] if isinstance(owner, Definition) else []
        elif not (isinstance(node, Apply) and node.operation == "fill"):  # its column is meant to have gaps
            pending += node.operands
    return found


def nodes_behind(model: Model, *expressions: Expr) -> list[Expr]:
    """The nodes of `expressions`, and of the definitions that they use."""
    read = model.ancestors(*expressions)
    formulas = [
        owner.value for name, owner in model.variables.items() if name in read and isinstance(owner, Definition)
    ]
    return list(nodes(*expressions, *formulas))


def first_jump(model: Model) -> tuple[Variable, list[str]] | None:
    """A line that compares or rounds parameters, and their names."""
    lines: list[Variable] = [*model.outcomes, *(one for one in model.definitions if not one.stored)]
    for line in lines:
        steps = filter(_takes_steps, nodes(*line.expressions))
        read = model.ancestors(*steps)
        if not read:
            continue
        stepped = [one.name for one in model.parameters if one.name in read and not one.hidden]
        if stepped and (not isinstance(line, Definition) or _is_in_density(model, line)):
            return line, stepped
    return None


def _is_in_density(model: Model, definition: Definition) -> bool:
    """One that only a differential equation uses is not: the solver has its own copy, and smooths a step in time."""
    parts: list[Variable | Factor] = [*model.outcomes, *model.parameters, *model.factors]
    return definition.name in model.ancestors(*(expression for part in parts for expression in part.expressions))


def _takes_steps(node: Expr) -> bool:
    if isinstance(node, Recursion):
        return any(map(_takes_steps, nodes(*node.formulas)))
    return isinstance(node, Apply) and node.operation in STEPS


def last_size(model: Model, expression: Expr) -> int:
    """The length of an expression's last axis."""
    stand_ins = {one.name: np.full((1, *model.shape(one.dims)), np.nan) for one in model.parameters}
    return Evaluator(model, stand_ins)(expression).shape[-1]
