"""Judging an `expect` line."""

import math
from dataclasses import replace

from modelspec import ir
from modelspec.checks.prior.symptoms import Symptom
from modelspec.checks.words import line_of, quote
from modelspec.ir.facts.expected_bounds import bounds_of, by_quantity
from modelspec.messages.numbers import digits_for, number, percent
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
        0.02,
    )
    if met >= ENOUGH - 1e-9:
        return symptom
    message = f"Only {shown} of the prior draws meet {text}, and 95% should."
    quantity, low, high = _limits(model, expectation)
    target = (low + high) / 2 if math.isfinite(high - low) else _inside(evaluator, quantity, low, high)
    symptom = replace(symptom, severity="fail", message=message if met else f"No prior draw meets {text}.")
    owner = model.owners[quantity.name] if isinstance(quantity, ir.Ref) else None
    if isinstance(owner, ir.Parameter) and all(map(model.is_known, owner.expressions)):
        advice = f"Change {line_of(model, owner.span)}: try {_prior_within(owner, low, high)}."
        return replace(symptom, advice=advice, line=owner.span.line)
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


def _prior_within(parameter: ir.Parameter, low: float, high: float) -> str:
    if math.isfinite(high - low):
        middle, sd = (low + high) / 2, (high - low) / 5
        cut = "" if ir.bounds_of(parameter)[0] == -math.inf else f" T[{number(ir.bounds_of(parameter)[0])}, ]"
        return f"`Normal({number(middle, digits_for(middle, sd), False)}, {number(sd, 2, False)}){cut}`"
    limits = ", ".join(f"{end:g}" if math.isfinite(end) else "" for end in (low, high))
    return f"adding `T[{limits}]` to it" + (", or a `LogNormal` prior, which is always positive" if low == 0 else "")
