"""The sets of effects in a model that have a `ZeroSumNormal` or an `ICAR` prior."""

from dataclasses import dataclass, replace

from modelspec.ir.expressions import Expr
from modelspec.ir.linked_effects import LinkedEffects
from modelspec.ir.model import Definition, Model, Parameter, Variable


@dataclass(frozen=True)
class LinkedSet:
    """The user's `effects` are the `linking` map of the hidden `weights`."""

    effects: Definition
    weights: Parameter
    linking: LinkedEffects

    @property
    def sd(self) -> Expr:
        return self.weights.expressions[1]


def linked_sets(model: Model) -> list[LinkedSet]:
    found = []
    for weights in model.parameters:
        for effects in model.definitions if weights.gives else ():
            if weights.gives and effects.is_parameter and weights.name in model.ancestors(effects.value, through=()):
                found.append(LinkedSet(effects, weights, weights.gives))
    return found


def unlinked(model: Model, sets: list[LinkedSet]) -> Model:
    """The model in which these effects are independent and `Normal(0, sd)`, and so have the same centre."""
    variables = dict(model.variables)
    for linked in sets:
        effects = linked.effects
        variables[effects.name] = Parameter(effects.name, effects.dims, linked.weights.prior, effects.span)
        del variables[linked.weights.name]
    return replace(model, variables=variables) if sets else model


def relinked(model: Model, sets: list[LinkedSet]) -> Model:
    """Undoes `unlinked`, for those of the effects that are still plain parameters."""
    by_name = {linked.effects.name: linked for linked in sets}
    variables: dict[str, Variable] = {}
    for name, variable in model.variables.items():
        if name in by_name and isinstance(variable, Parameter) and not variable.stands_for:
            weights = by_name[name].weights
            variables |= {weights.name: weights, name: by_name[name].effects}
        else:
            variables[name] = variable
    return replace(model, variables=variables) if sets else model
