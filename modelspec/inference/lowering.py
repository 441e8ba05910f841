"""What the engine needs of a model."""

from typing import Any

from modelspec import ir
from modelspec.engine.graphs import graph_work
from modelspec.ir.facts.parameter_roles import is_top_level
from modelspec.pymc_backend import lower


def lowered(model: ir.Model, idiomatic: bool = False) -> Any:
    """The PyMC model. If `idiomatic`, it is as a user would write it."""
    with graph_work():
        return lower(model, deterministics=idiomatic).pymc


def top_level_names(model: ir.Model) -> frozenset[str]:
    """The names that the top-level parameters have in the PyMC model."""
    return frozenset(ir.stored_name(parameter.name) for parameter in model.parameters if is_top_level(model, parameter))
