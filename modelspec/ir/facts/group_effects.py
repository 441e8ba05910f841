"""Which parameters are effects with a hierarchy, and where the centre of that hierarchy is."""

import math

from modelspec.ir.distributions import Distribution, Plain, families_of
from modelspec.ir.expressions import Apply, Const, Data, Expr, Lookup, Ref, Take, apply, nodes
from modelspec.ir.facts.parameter_roles import PRODUCTS
from modelspec.ir.facts.structure import bounds_of
from modelspec.ir.facts.ties import ties_of
from modelspec.ir.model import Definition, Model, Parameter

# Besides products, the operations through which `tau * z` is still an effect scaled by `tau`.
_REARRANGING = ("neg", "transpose", "column", "stack")


def group_effects(model: Model) -> list[Parameter]:
    """The parameters with a value for each label whose prior is learnt: it reads unknowns, or an unknown scales them.

    Those with a fixed prior are not among them, nor are the steps of a random walk, which has no centre.
    """
    expressions = [part for variable in model.variables.values() for part in variable.expressions]
    every = list(nodes(*expressions))
    steps = model.ancestors(*(node for node in every if isinstance(node, Apply) and node.operation == "cumsum"))
    scaled = _scaled_by_unknowns(model, every)
    found = []
    for parameter in model.parameters:
        labelled = {dim for dim in parameter.dims if model.axes[dim].kind == "labels"}
        if not labelled or model.row_axis(parameter.dims):
            continue
        if labelled & ties_of(model).in_fit and (parameter.name in steps or centre_of(parameter.prior) is None):
            continue
        is_learnt = not all(map(model.is_known, parameter.expressions))
        if is_learnt or (parameter.name in scaled and _is_centred_on_zero(parameter)):
            found.append(parameter)
    return found


def centre_of(prior: Distribution) -> Expr | None:
    """The value at which an effect's deviation is 0, for a family with a location; None for another."""
    if not isinstance(prior, Plain):
        return None
    if prior.record.is_normal_on == "log":
        return apply("exp", prior.arguments[0])
    family = prior.record
    return None if family.location is None or family.lower is not None else prior.arguments[family.location]


def _is_centred_on_zero(parameter: Parameter) -> bool:
    centre = centre_of(parameter.prior)
    return isinstance(centre, Const) and not centre.value.any() and bounds_of(parameter) == (-math.inf, math.inf)


def _scaled_by_unknowns(model: Model, every: list[Expr]) -> set[str]:
    """The parameters that are a factor of a product whose other factor is an unknown scale."""
    factors: dict[Expr, set[str]] = {}
    scaled: set[str] = set()
    for node in every:
        factors[node] = set()
        match node:
            case Ref(name) if isinstance(owner := model.owners[name], Definition):
                factors[node] = factors.get(owner.value, set())
            case Ref(name):
                factors[node] = {name}
            case Take(base):
                factors[node] = factors[base]
            case Apply(operation, operands) if operation in (*PRODUCTS, *_REARRANGING):
                factors[node] = set().union(*(factors[operand] for operand in operands))
                if operation in PRODUCTS and any(_is_scale(model, operand) for operand in operands):
                    scaled |= factors[node]
    return scaled


def _is_scale(model: Model, expression: Expr) -> bool:
    """Whether it is unknown, is a standard deviation or a Cholesky factor, and doesn't vary with a predictor."""
    names = model.ancestors(expression)
    owners = [model.owners[name] for name in names if name in model.owners]
    parameters = [owner for owner in owners if isinstance(owner, Parameter)]
    every = list(nodes(expression, *(owner.value for owner in owners if isinstance(owner, Definition))))
    indexes = {node.column for node in every if isinstance(node, Lookup)}
    if not parameters or any(
        isinstance(node, Data) and node.name not in indexes and model.row_axis(model.data[node.name].dims)
        for node in every
    ):
        return False
    positive = model.ancestors(*(n for n in every if isinstance(n, Apply) and n.operation in ("exp", "cholesky")))
    return all(
        parameter.name in positive
        or bounds_of(parameter)[0] >= 0
        or any(plain.record.rank == 2 for plain in families_of(parameter.prior))
        for parameter in parameters
    )
