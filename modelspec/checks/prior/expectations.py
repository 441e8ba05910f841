"""Judging an `expect` line."""

import math
from dataclasses import replace

from modelspec import ir
from modelspec.checks.new_priors import NewPrior
from modelspec.checks.prior.symptoms import Symptom
from modelspec.checks.spec_edit import SpecEdit
from modelspec.checks.words import line_of, quote
from modelspec.distributions.families.real import NORMAL
from modelspec.ir.facts.expected_bounds import bounds_of, by_quantity
from modelspec.messages.numbers import digits_for, percent
from modelspec.simulate import share_met

ENOUGH = 0.95


def expectation_symptom(evaluator: ir.Evaluator, expectation: ir.Expectation) -> Symptom:
    """Its severity is "pass" where the line is met."""
    model = evaluator.model

    def unmet(simulation: ir.Evaluator) -> float:
        return 1 - share_met(simulation.model, expectation, simulation.values)

    met = 1 - unmet(evaluator)
    shown = f"{math.floor(1000 * met) / 10}%" if 0.94 < met < ENOUGH else percent(met)
    text, reads = quote(model, expectation.span), sorted(model.ancestors(expectation.condition) & model.owners.keys())
    symptom = Symptom(
        "prior-expect",
        "pass",
        f"{shown} of the prior draws meet {text}.",
        expectation.span.line,
        tuple(reads),
        unmet,
        tolerable=0.02,
        harmless=0.04,
    )
    if met >= ENOUGH - 1e-9:
        return symptom
    message = f"Only {shown} of the prior draws meet {text}, and 95% should."
    quantity, low, high = _limits(model, expectation)
    target = (low + high) / 2 if math.isfinite(high - low) else _inside(evaluator, quantity, low, high)
    symptom = replace(symptom, severity="fail", message=message if met else f"No prior draw meets {text}.")
    owner = model.owners[quantity.name] if isinstance(quantity, ir.Ref) else None
    if isinstance(owner, ir.Parameter) and all(map(model.is_known, owner.expressions)):
        prior = _prior_within(model, owner, low, high)
        advice = (
            f"Change {line_of(model, owner.span)}: try `{prior}`." if prior else f"Change {line_of(model, owner.span)}."
        )
        fix = SpecEdit(model).set_prior(owner.name, prior).text() if prior and not owner.hidden else None
        return replace(symptom, advice=advice, line=owner.span.line, fix=fix)
    return replace(symptom, quantity=quantity, target=target)


def _limits(model: ir.Model, expectation: ir.Expectation) -> tuple[ir.Expr | None, float, float]:
    """The first quantity that is compared with numbers, and the range that they leave it."""
    own = [bound for bound in bounds_of(model) if model.expectations[bound.expectation] is expectation]
    if not own:
        return None, -math.inf, math.inf
    bounds = by_quantity(own)[0]
    low = max((bound.limit for bound in bounds if bound.side > 0), default=-math.inf)
    high = min((bound.limit for bound in bounds if bound.side < 0), default=math.inf)
    return (bounds[0].quantity, low, high) if low < high else (None, -math.inf, math.inf)


def _inside(evaluator: ir.Evaluator, quantity: ir.Expr | None, low: float, high: float) -> float | None:
    """A value that clears a single limit by enough for the prior's present spread."""
    if quantity is None:
        return None
    spread = float(evaluator(quantity).std())
    return (low + 2.5 * spread if math.isfinite(low) else high - 2.5 * spread) if math.isfinite(spread) else None


def _prior_within(model: ir.Model, parameter: ir.Parameter, low: float, high: float) -> str | None:
    """A prior that keeps between those limits and within the parameter's own bounds; None if they don't meet."""
    lower, upper = ir.bounds_of(parameter)
    is_range, low, high = math.isfinite(high - low), max(low, lower), min(high, upper)
    if not low < high:
        return None
    if is_range:
        middle, sd = (low + high) / 2, (high - low) / 5  # which leaves out 1.2%
        arguments = (float(f"{middle:.{digits_for(middle, sd)}g}"), float(f"{sd:.2g}"))
        return NewPrior(NORMAL, arguments, lower, upper).text
    base = ir.untruncated(parameter.prior)
    if not isinstance(base, ir.Plain) or any(part.rank or not isinstance(part, ir.Const) for part in base.arguments):
        return None
    return NewPrior(base.record, tuple(float(ir.known_value(model, part)) for part in base.arguments), low, high).text
