"""The one walk over a model, which every backend shares."""

from dataclasses import dataclass
from typing import Any

import pymc as pm

from modelspec import ir
from modelspec.pymc_backend.backend import Backend, Idiomatic
from modelspec.pymc_backend.building import Building
from modelspec.pymc_backend.densities import log_density
from modelspec.pymc_backend.outcomes import add_outcome, add_unobserved
from modelspec.pymc_backend.parameters import add_parameter


@dataclass(frozen=True)
class Lowered:
    """`rvs` holds the free variable of each parameter."""

    pymc: Any
    rvs: dict[str, Any]


def lower(model: ir.Model, deterministics: bool = False) -> Lowered:
    """The model for sampling, or with `deterministics` the one that a person would write. Their densities are equal."""
    building = build(model, Idiomatic() if deterministics else Backend())
    variables = building.tensors.variables
    return Lowered(building.pymc, {parameter.name: variables[parameter.name] for parameter in model.parameters})


def build(model: ir.Model, backend: Backend) -> Building:
    with pm.Model(model=None) as pymc_model:
        building = Building(model, backend, pymc_model)
        simulated = _simulated(model, backend.idiomatic)
        for variable in model.variables.values():
            if isinstance(variable, ir.Parameter):
                add_parameter(building, variable)
            elif isinstance(variable, ir.Definition):
                if backend.idiomatic and (variable.stored or variable.is_parameter):
                    _add_stored(building, variable)
            elif variable.observed:
                add_outcome(building, variable)
            elif simulated.intersection(variable.columns):
                add_unobserved(building, variable)
        for factor in model.factors:
            name = factor.value.name if isinstance(factor.value, ir.Ref) else f"line_{factor.span.line}"
            density = log_density(building.facts, factor.distribution, factor.value)
            building.potential(building.fresh(f"{name}_density"), building.tensors(density))
    return building


def _simulated(model: ir.Model, idiomatic: bool) -> set[str]:
    """The outcomes without data that the model needs: those that the rest reads, or all if none has data."""
    unobserved = {column for outcome in model.outcomes if not outcome.observed for column in outcome.columns}
    if not unobserved or (idiomatic and not any(outcome.observed for outcome in model.outcomes)):
        return unobserved
    readers: list[ir.Variable | ir.Factor] = [
        *model.parameters,
        *model.factors,
        *(outcome for outcome in model.outcomes if outcome.observed),
    ]
    roots = [expression for reader in readers for expression in reader.expressions]
    roots += [definition.value for definition in model.definitions if definition.stored and idiomatic]
    return unobserved & model.ancestors(*roots, through=(ir.Definition, ir.Outcome))


def _add_stored(building: Building, definition: ir.Definition) -> None:
    backend, name = building.backend, ir.stored_name(definition.name)
    value = building.tensors.spread(building.tensors(definition.value), building.model.shape(definition.dims))
    value = backend.pt.as_tensor(value) if building.facts.known(definition.value) else value
    stored = backend.pm.Deterministic(name, value, **building.dims(definition.dims))
    building.tensors.variables[definition.name] = backend.keep(stored, name)
