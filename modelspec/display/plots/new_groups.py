"""Weighted runs of a model that together stand for every new group of its hierarchy."""

from collections.abc import Iterator

from modelspec import ir
from modelspec.display.plots.columns import Response
from modelspec.ir.facts.generating import generating_expressions
from modelspec.predict import Predictive
from modelspec.predict.integration import Quadrature, Rule, Strata, allows_quadrature, random_inputs
from modelspec.simulate.forward import Forward
from modelspec.stats.random_streams import generator

# Gauss-Hermite nodes for each of so many effects. The same nodes serve every row and draw, so curves stay smooth.
ORDERS = {0: 1, 1: 20, 2: 9, 3: 5, 4: 4}
STRATA = 200  # where there are more effects, or they have no quantiles


def weighted_runs(predictive: Predictive, response: Response) -> Iterator[tuple[ir.Evaluator, float]]:
    """Evaluators for the outcome's distribution, with weights that add up to 1. With no new group, there is one."""
    model = predictive.model
    outcome = model.owners[response.name]
    assert isinstance(outcome, ir.Outcome)
    inputs = random_inputs(predictive, response.axis, outcome.columns)
    size = sum(entry.size for entry in inputs)
    is_smooth = allows_quadrature(predictive, inputs) and not any(entry.is_whole for entry in inputs)
    rule: Rule = Quadrature(ORDERS[size]) if is_smooth and size in ORDERS else Strata(STRATA)
    rng = generator(predictive.seed, "plot new groups")
    start = Forward(model, predictive.values, predictive.draws, rng, predictive.rebound.held)
    read = sorted(model.variables_read(*generating_expressions(outcome)))
    for run, weight in rule.runs(start, inputs):
        run.prepare(read)
        yield run.evaluator, weight.item()
