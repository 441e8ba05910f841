"""Which parameters are effects with a hierarchy, and the centre and the spread of that hierarchy."""

import math
from collections.abc import Sequence

from modelspec.ir.distributions import Distribution, Plain, families_of
from modelspec.ir.expressions import Apply, Const, Data, Expr, Lookup, apply, nodes
from modelspec.ir.facts.parameter_roles import has_unit_scale, is_standard_set
from modelspec.ir.facts.products import MATRIX_PRODUCTS, Multiplier, Products
from modelspec.ir.facts.structure import bounds_of, event_rank, nodes_behind
from modelspec.ir.facts.ties import ties_of
from modelspec.ir.model import Model, Parameter


def group_effects(model: Model) -> list[Parameter]:
    """The parameters with a value for each label whose prior is learnt: it reads unknowns, or an unknown scales them.

    Those with a fixed prior are not among them, nor are the steps of a random walk, which has no centre,
    nor a function for each label, which stays as fitted.
    """
    expressions = [part for variable in model.variables.values() for part in variable.expressions]
    steps = model.ancestors(*(node for node in nodes(*expressions) if _is_call(node, "cumsum")))
    multipliers = Products(model).multipliers
    functions = {function.parameter.name for function in model.functions.values()}
    found = []
    for parameter in model.parameters:
        labelled = {dim for dim in parameter.dims if model.axes[dim].kind == "labels"}
        if not labelled or parameter.name in functions or model.row_axis(parameter.dims):
            continue
        if labelled & ties_of(model).in_fit and (parameter.name in steps or centre_of(parameter.prior) is None):
            continue
        is_learnt = not all(map(model.is_known, parameter.expressions)) and not _is_shifted(model, parameter)
        if is_learnt or _is_non_centred(model, parameter, multipliers[parameter.name]):
            found.append(parameter)
    return found


def group_scales(model: Model) -> dict[str, Parameter]:
    """The name of each unknown spread of a set of parameters, with that set. The form may be centred or not."""
    found: dict[str, Parameter] = {}
    for effects in model.parameters:
        for plain in families_of(effects.prior) if effects.dims else ():
            spreads = [argument for at, argument in enumerate(plain.arguments) if at != plain.record.location]
            found |= dict.fromkeys(_positive_parameters(model, *spreads), effects)
    multipliers = Products(model).multipliers
    for effects in filter(is_standard_set, model.parameters):
        factors = [by.factor for by in multipliers[effects.name] if _sets_spread(model, effects, by)]
        for name in _positive_parameters(model, *factors):
            found.setdefault(name, effects)
    return found


def centre_of(prior: Distribution) -> Expr | None:
    """The value at which an effect's deviation is 0, for a family with a location; None for another."""
    if not isinstance(prior, Plain):
        return None
    if prior.record.is_normal_on == "log":
        return apply("exp", prior.arguments[0])
    family = prior.record
    return None if family.location is None or family.lower is not None else prior.arguments[family.location]


def _is_shifted(model: Model, effects: Parameter) -> bool:
    """Whether a fixed prior is only moved by other coefficients of the same outcome, as in `Normal(20 - 3 * b, 10)`.

    That is a prior for the effects at a predictor's mean, and pools nothing.
    """
    centre = centre_of(effects.prior)
    if centre is None or not all(model.is_known(part) for part in effects.expressions if part is not centre):
        return False
    unknowns = model.ancestors(centre) & {parameter.name for parameter in model.parameters}
    read_by_outcomes = [model.ancestors(*outcome.expressions) for outcome in model.outcomes]
    return bool(unknowns) and any(effects.name in read and unknowns <= read for read in read_by_outcomes)


def _is_centred_on_zero(parameter: Parameter) -> bool:
    centre = centre_of(parameter.prior)
    return isinstance(centre, Const) and not centre.value.any() and bounds_of(parameter) == (-math.inf, math.inf)


def _is_non_centred(model: Model, effects: Parameter, multipliers: list[Multiplier]) -> bool:
    """Whether it is the `z` of `tau * z`, where `tau` is a standard deviation or a Cholesky factor and no more."""
    if not _is_centred_on_zero(effects):
        return False
    factors = [multiplier.factor for multiplier in multipliers if multiplier.is_direct]
    return any(_is_scale(model, factor) and not _varies_with_predictor(model, factor) for factor in factors)


def _sets_spread(model: Model, effects: Parameter, multiplier: Multiplier) -> bool:
    """Whether a factor is placed to scale the effects. `width` in `(x - c[g]) / width` isn't, nor is a predictor."""
    if not multiplier.is_direct and (multiplier.operation == "div" or not has_unit_scale(effects)):
        return False
    if multiplier.operation in MATRIX_PRODUCTS:
        return True
    if multiplier.is_direct:
        return not _varies_with_predictor(model, multiplier.factor)
    # In `slope[item] * (ability[person] - difficulty[item])`, no spread is learnt.
    return not any(model.row_axis(model.dims_of(name)) for name in model.ancestors(multiplier.factor))


def _varies_with_predictor(model: Model, factor: Expr) -> bool:
    """Whether it reads a column of the rows, other than as an index."""
    behind = nodes_behind(model, factor)
    columns = {node.name for node in behind if isinstance(node, Data)}
    indexes = {node.column for node in behind if isinstance(node, Lookup)}
    return any(model.row_axis(model.data[name].dims) for name in columns - indexes)


def _is_scale(model: Model, factor: Expr) -> bool:
    """Whether it reads parameters, and each is positive or is a matrix of correlations."""
    read = model.ancestors(factor)
    parameters = [parameter for parameter in model.parameters if parameter.name in read]
    guarded = _read_through(model, [factor], "exp", "cholesky")
    return bool(parameters) and all(
        parameter.name in guarded or bounds_of(parameter)[0] >= 0 or event_rank(parameter.prior) == 2
        for parameter in parameters
    )


def _positive_parameters(model: Model, *expressions: Expr) -> list[str]:
    """The user's parameters there that are positive, or are made so by `exp`."""
    read, logs = model.ancestors(*expressions), _read_through(model, expressions, "exp")
    shown = [parameter for parameter in model.parameters if parameter.name in read and not parameter.hidden]
    return [parameter.name for parameter in shown if bounds_of(parameter)[0] >= 0 or parameter.name in logs]


def _read_through(model: Model, expressions: Sequence[Expr], *operations: str) -> set[str]:
    """The names that `expressions` read inside any of the `operations`."""
    return model.ancestors(*(node for node in nodes_behind(model, *expressions) if _is_call(node, *operations)))


def _is_call(node: Expr, *operations: str) -> bool:
    return isinstance(node, Apply) and node.operation in operations
