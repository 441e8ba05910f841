"""The frozen, resolved model: names, shapes, labels, supports and spans."""

from modelspec.ir.distributions import (
    Censored,
    Custom,
    Distribution,
    Mixture,
    Plain,
    Truncated,
    expressions_of,
    families_of,
    map_expressions,
)
from modelspec.ir.evaluate import Evaluator, aligned, known_value, raise_rank
from modelspec.ir.expressions import (
    Apply,
    Const,
    Data,
    Expr,
    LogDensity,
    Lookup,
    Ref,
    Take,
    apply,
    as_expr,
    const,
    fold,
    nodes,
    substitute,
    take,
)
from modelspec.ir.facts.structure import bounds_of, event_rank, first_jump, known_parts, last_size, static_bounds
from modelspec.ir.model import (
    Axis,
    Case,
    Definition,
    Expectation,
    Factor,
    Inputs,
    Model,
    Outcome,
    Parameter,
    Values,
    Variable,
    stored_name,
)
from modelspec.ir.rows import take_draws, take_rows

__all__ = [
    "Apply", "Axis", "Case", "Censored", "Const", "Custom", "Data", "Definition", "Distribution", "Evaluator",
    "Expectation", "Expr", "Factor", "Inputs", "LogDensity", "Lookup", "Mixture", "Model", "Outcome", "Parameter",
    "Plain", "Ref", "Take", "Truncated", "Values", "Variable", "aligned", "apply", "as_expr", "bounds_of", "const",
    "event_rank", "expressions_of", "families_of", "first_jump", "fold", "known_parts", "known_value", "last_size",
    "map_expressions", "nodes", "raise_rank", "static_bounds", "stored_name", "substitute", "take", "take_draws",
    "take_rows",
]  # fmt: skip
