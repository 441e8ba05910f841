"""Regressions with more predictors than rows, and a scale for each coefficient, as under a horseshoe prior."""

from dataclasses import dataclass, replace

import numpy as np

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.ir.facts.structure import bounds_of, nodes_behind, static_bounds
from modelspec.rewrites.algebra import operands_of, ref
from modelspec.rewrites.editing import as_definition, is_unconstrained, upstream, with_variables


@dataclass(frozen=True, eq=False)
class WideRegression:
    """`product` is `design` times the coefficients. They follow from `vectors`, which have an element for each."""

    product: ir.Apply
    design: Array
    vectors: list[ir.Parameter]

    @property
    def coefficients(self) -> ir.Expr:
        return self.product.arguments[1]


def find_wide_regression(model: ir.Model) -> WideRegression | None:
    scales = [parameter for parameter in model.parameters if len(parameter.dims) == 1 and bounds_of(parameter)[0] == 0]
    for node in _outcome_nodes(model) if scales else ():
        if not (isinstance(node, ir.Apply) and node.operation == "matvec" and model.is_known(node.arguments[0])):
            continue
        design, read = ir.known_value(model, node.arguments[0]), upstream(model, node.arguments[1])
        if design.ndim != 2 or design.shape[1] <= len(design) or not np.isfinite(design).all():
            continue
        vectors = [
            each for each in model.parameters if each.name in read and model.shape(each.dims) == design.shape[1:]
        ]
        if any(vector in scales for vector in vectors):
            return WideRegression(node, design, vectors)
    return None


def has_binary_outcomes(model: ir.Model) -> bool:
    """Whether each row is a yes or a no. So few of those pin no coefficient, and standardising it gains nothing."""
    lines = [case.distribution for outcome in model.outcomes for case in outcome.cases]
    return all(
        isinstance(line, ir.Plain) and line.record.support.whole and static_bounds(line) == (0, 1) for line in lines
    )


def with_centred_design(model: ir.Model, wide: WideRegression) -> ir.Model:
    """The intercept is sampled at the predictors' means, where it stays as coefficients come and go."""
    intercept = _intercept(model, wide)
    if intercept is None:
        return model
    moved = replace(intercept, name=model.fresh_name(f"{intercept.name}_at_mean"), prior=ir.FLAT, hidden=True)
    shift = ir.apply("sum", ir.const(wide.design.mean(axis=0)) * wide.coefficients)
    definition, prior = as_definition(intercept, ref(moved) - shift)
    return with_variables(model, moved, definition, factors=[prior] if intercept.expressions else [])


def _intercept(model: ir.Model, wide: WideRegression) -> ir.Parameter | None:
    """A free number that is added to the product, and that the coefficients don't read."""
    read = upstream(model, wide.coefficients)
    sums = [operands_of(model, "add", node) for node in _outcome_nodes(model)]
    added = {term.name for terms in sums if wide.product in terms for term in terms if isinstance(term, ir.Ref)}
    numbers = [parameter for parameter in model.parameters if not parameter.dims and is_unconstrained(parameter)]
    return next((number for number in numbers if number.name in added - read), None)


def _outcome_nodes(model: ir.Model) -> list[ir.Expr]:
    return nodes_behind(model, *(expression for outcome in model.outcomes for expression in outcome.expressions))
