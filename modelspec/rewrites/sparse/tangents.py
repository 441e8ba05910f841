"""A series whose steps are not linear in its past, as a Ricker model's aren't, stands in by their tangents."""

from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.functions.operations import OPERATIONS
from modelspec.ir.facts.parameter_roles import is_location_scale
from modelspec.rewrites.algebra import total
from modelspec.rewrites.editing import is_unconstrained


def free_series(model: ir.Model) -> set[str]:
    """The names of the latent series that may take any real values."""
    return {parameter.name for parameter in model.parameters if parameter.series and is_unconstrained(parameter)}


def with_tangents(model: ir.Model, pooled: ir.Pooled) -> ir.Model:
    """The same density. Each curved function in a series' location is a line through the draws, plus what is left."""
    series, evaluate = free_series(model), ir.Evaluator(model, pooled)

    def straightened(node: ir.Expr) -> ir.Expr:
        if not isinstance(node, ir.Apply) or not node.is_elementwise or node.operation in ("add", "sub", "neg"):
            return node
        reading = [bool(series & model.ancestors(argument)) for argument in node.arguments]
        is_multiple = node.operation == "mul" or (node.operation == "div" and reading[0])
        is_choice = node.operation == "where" and model.is_known(node.arguments[0])
        if not any(reading) or (is_multiple and sum(reading) == 1) or is_choice:
            return node
        tangent = _tangent(node, evaluate)
        return tangent + ir.apply("negligible", node - tangent)

    def with_location(factor: ir.Factor) -> ir.Factor:
        plain = factor.distribution
        if factor.series not in series or not isinstance(plain, ir.Plain) or not is_location_scale(plain):
            return factor
        arguments, place = list(plain.arguments), plain.record.location or 0
        arguments[place] = ir.substitute(arguments[place], straightened)
        return replace(factor, distribution=replace(plain, arguments=tuple(arguments)))

    return replace(model, factors=tuple(map(with_location, model.factors)))


def _tangent(node: ir.Apply, evaluate: ir.Evaluator) -> ir.Expr:
    """Its slope in each argument is that of a regression on the draws of that one, with the others at their means."""
    function, draws = OPERATIONS[node.operation].numpy, ir.aligned([evaluate(argument) for argument in node.arguments])
    means = [values.mean(axis=0, keepdims=True) for values in draws]
    terms: list[ir.Expr] = [ir.const(function(*draws).mean(axis=0))]
    for place, argument in enumerate(node.arguments):
        moves = draws[place] - means[place]
        values = function(*means[:place], draws[place], *means[place + 1 :])
        slope = np.nan_to_num((moves * (values - values.mean(axis=0))).sum(axis=0) / np.square(moves).sum(axis=0))
        terms.append(ir.const(slope) * (argument - ir.const(means[place][0])))
    return total(terms)
