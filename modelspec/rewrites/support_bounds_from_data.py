"""Bounds that the data put on a parameter which is an end of the outcome's support, as in `y ~ Uniform(0, theta)`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.ir.facts.outcome_rows import observed_rows


def within_data(model: ir.Model) -> ir.Model:
    """The same posterior, with no cliff for a sampler to fall off. Its prior is not the user's: only sample it."""
    variables = dict(model.variables)
    for end, bound in _ends(model):
        parameter = variables.get(end.name) if isinstance(end, ir.Ref) and not end.rank else None
        if isinstance(parameter, ir.Parameter):
            lower, upper = max(parameter.lower, bound[0]), min(parameter.upper, bound[1])
            least, most = ir.static_bounds(parameter.prior)
            if max(lower, least) < min(upper, most):  # else the sampler says that it can't start
                variables[parameter.name] = replace(parameter, lower=lower, upper=upper)
    return replace(model, variables=variables)


def _ends(model: ir.Model) -> Iterator[tuple[ir.Expr, tuple[float, float]]]:
    """Each end of a support, with the range that the observed values leave it."""
    for outcome in model.outcomes:
        for case in outcome.cases:
            if outcome.transform or not isinstance(case.distribution, ir.Plain):
                continue
            lower, upper = case.distribution.limits
            if isinstance(lower, ir.Const) and isinstance(upper, ir.Const):
                continue
            values = model.observed(outcome)[observed_rows(model, outcome, case)]
            yield lower, (-np.inf, float(values.min(initial=np.inf)))
            yield upper, (float(values.max(initial=-np.inf)), np.inf)
