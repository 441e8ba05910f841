"""What a parameter does in a model: a standardised effect, the spread of a set of effects, or the place of a step."""

import math

from modelspec import distributions
from modelspec.functions.operations import STEPS
from modelspec.ir.distributions import Custom, Plain, families_of
from modelspec.ir.expressions import Apply, Const, Expr, Ref, Take, nodes
from modelspec.ir.facts.structure import bounds_of
from modelspec.ir.model import Definition, Model, Parameter

PRODUCTS = ("mul", "div", "matmul", "matvec")


def is_location_scale(prior: Plain) -> bool:
    """Whether a shifted and stretched value is of the same family, on the whole line."""
    family = distributions.FAMILIES[prior.family]
    has_both = None not in (family.location, family.scale)
    return has_both and family.lower is None and not family.rank and family.support.lower == -math.inf


def is_standard_set(parameter: Parameter) -> bool:
    """Whether it is a set of values with location 0 and a fixed scale, as in `z[g] ~ StudentT(4, 0, 2)`."""
    return _fixed_scale(parameter) is not None


def has_unit_scale(parameter: Parameter) -> bool:
    """Whether it is a standard set whose scale is 1, and so says nothing of how large the effects are."""
    scale = _fixed_scale(parameter)
    return scale is not None and bool((scale.value == 1).all())


def _fixed_scale(parameter: Parameter) -> Const | None:
    prior = parameter.prior
    if not (parameter.dims and isinstance(prior, Plain) and is_location_scale(prior)):
        return None
    family = distributions.FAMILIES[prior.family]
    location, scale = prior.arguments[family.location or 0], prior.arguments[family.scale or 0]
    is_centred = isinstance(location, Const) and not location.value.any()
    return scale if is_centred and isinstance(scale, Const) else None


def group_scales(model: Model) -> dict[str, Parameter]:
    """The name of each unknown spread of a set of parameters, with that set. The form may be centred or not."""
    found: dict[str, Parameter] = {}
    for effects in model.parameters:
        for plain in families_of(effects.prior) if effects.dims else ():
            location = distributions.FAMILIES[plain.family].location
            spreads = [argument for position, argument in enumerate(plain.arguments) if position != location]
            found |= dict.fromkeys(_spreads_in(model, *spreads), effects)
    standard = {parameter.name: parameter for parameter in model.parameters if is_standard_set(parameter)}
    formulas = [expression for variable in model.variables.values() for expression in variable.expressions]
    for node in nodes(*formulas) if standard else ():
        if not (isinstance(node, Apply) and node.operation in PRODUCTS):
            continue
        sets = {name for name in standard.keys() & model.ancestors(node) if _is_scaled_by(model, standard[name], node)}
        factors = [operand for operand in node.operands if not sets & model.ancestors(operand)]
        if node.operation in ("mul", "div"):
            factors = [factor for factor in factors if not _reads_rows(model, factor)]
        if sets:
            found = dict.fromkeys(_spreads_in(model, *factors), standard[min(sets)]) | found
    return found


def _is_scaled_by(model: Model, effects: Parameter, product: Apply) -> bool:
    """Whether `product` sets the spread of `effects`, as `(x - c[g]) / width` doesn't that of `c`."""
    if has_unit_scale(effects) and product.operation != "div":
        return True
    operands = map(model.resolved, product.operands)
    bare = [operand.base if isinstance(operand, Take) else operand for operand in operands]
    return any(isinstance(operand, Ref) and operand.name == effects.name for operand in bare)


def _reads_rows(model: Model, expression: Expr) -> bool:
    return any(model.row_axis(model.dims_of(name)) for name in model.ancestors(expression))


def _spreads_in(model: Model, *expressions: Expr) -> list[str]:
    """The parameters there that are positive, or are made so by `exp`."""
    read = model.ancestors(*expressions)
    exponentials = [node for node in _nodes_behind(model, *expressions) if _is_call(node, {"exp"})]
    logs = model.ancestors(*exponentials)
    return [
        parameter.name
        for parameter in model.parameters
        if parameter.name in read and not parameter.hidden and (bounds_of(parameter)[0] >= 0 or parameter.name in logs)
    ]


def steps(model: Model) -> dict[str, list[Expr]]:
    """The name of each parameter that the density compares or rounds, with the operations that do so."""
    found: dict[str, list[Expr]] = {}
    for node in _nodes_behind(model, *(expression for part in model.densities for expression in part.expressions)):
        for name in sorted(model.ancestors(node)) if _is_call(node, STEPS) else ():
            if isinstance(model.variables.get(name), Parameter):
                found.setdefault(name, []).append(node)
    return found


def is_top_level(model: Model, parameter: Parameter) -> bool:
    """Whether its prior depends on no other parameter."""
    return not any(isinstance(model.variables.get(name), Parameter) for name in model.ancestors(*parameter.expressions))


def may_be_improper(parameter: Parameter) -> bool:
    """Whether the user's prior for it is flat or `custom`, over a range with no end."""
    flat = any(not distributions.FAMILIES[plain.family].proper for plain in families_of(parameter.prior))
    bounded = all(map(math.isfinite, bounds_of(parameter)))
    return (flat or isinstance(parameter.prior, Custom)) and not (bounded or parameter.imputes)


def _is_call(node: Expr, operations: set[str]) -> bool:
    return isinstance(node, Apply) and node.operation in operations


def _nodes_behind(model: Model, *expressions: Expr) -> list[Expr]:
    """The nodes of `expressions`, and of the definitions that they use."""
    read = model.ancestors(*expressions)
    formulas = [
        owner.value for name, owner in model.variables.items() if name in read and isinstance(owner, Definition)
    ]
    return list(nodes(*expressions, *formulas))
