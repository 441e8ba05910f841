"""A positive series whose steps multiply, as a population's do, is linear in its logarithms."""

import math
from dataclasses import replace

from modelspec import ir
from modelspec.ir.substitution import substituted
from modelspec.rewrites.algebra import logarithm, operands_of, product, ref, total
from modelspec.rewrites.editing import with_variables


def on_log_scale(model: ir.Model) -> ir.Model:
    """The same posterior, in which each LogNormal series is `exp` of a Normal one, and `log` undoes `exp`."""
    series = [parameter for parameter in model.parameters if parameter.series]
    for parameter in series:
        model = _with_logged_series(model, parameter)
    return substituted(model, lambda node: _without_log_of_exp(model, node)) if series else model


def _with_logged_series(model: ir.Model, series: ir.Parameter) -> ir.Model:
    """The Jacobian of `exp` is what a LogNormal's density lacks of a Normal's."""
    if (series.lower, series.upper) != (0, math.inf):
        return model
    logs = replace(series, name=model.fresh_name(f"{series.name}_logs"), lower=-math.inf, hidden=True)
    factors = []
    for factor in model.factors:
        match factor:
            case ir.Factor() if factor.series != series.name:
                factors.append(factor)
            case ir.Factor(ir.Take(ir.Ref(), cells), ir.Plain() as plain) if plain.record.is_normal_on == "log":
                factors.append(
                    ir.Factor(ir.take(ref(logs), *cells), ir.normal(*plain.arguments), factor.span, logs.name)
                )
            case _:
                return model
    definition = ir.Definition(
        series.name, series.dims, ir.apply("exp", ref(logs)), series.span, is_parameter=not series.hidden
    )
    return with_variables(replace(model, factors=tuple(factors)), logs, definition)


def _without_log_of_exp(model: ir.Model, node: ir.Expr) -> ir.Expr:
    """Factors that are no exponentials stay together under the log, since only their product need be positive."""
    if not isinstance(node, ir.Apply) or node.operation != "log":
        return node
    factors = operands_of(model, "mul", node.arguments[0])
    powers = [factor for factor in factors if _is_exponential(model, factor)]
    if not powers or model.is_known(node):
        return node
    rest = product(factor for factor in factors if factor not in powers)
    return total([ir.apply("log", rest), *(logarithm(model, power) for power in powers)])


def _is_exponential(model: ir.Model, expression: ir.Expr) -> bool:
    match model.resolved(expression):
        case ir.Take(base):
            return _is_exponential(model, base)
        case ir.Apply("exp"):
            return True
    return False
