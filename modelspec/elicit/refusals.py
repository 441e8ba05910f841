"""What to say when the expectations are too few, or can't all be met."""

from collections.abc import Sequence

from modelspec import distributions, ir
from modelspec.checks.words import line_of
from modelspec.elicit.holes import OpenPrior
from modelspec.ir.facts.expected_bounds import Bound, bounds_of
from modelspec.messages import Problem, Span, SpecError, listing


def clash(model: ir.Model, *positions: int, priors: Sequence[Span] = (), best: float | None = None) -> SpecError:
    """The expectations at `positions` contradict each other, or the lines `priors`."""
    spans = [model.expectations[position].span for position in sorted(set(positions))]
    lines = listing([line_of(model, span) for span in spans])
    if len(spans) > 1:
        message, fix = f"{lines} clash: no prior meets both.", "Loosen one of them, or drop it."
    elif priors:
        message = f"{lines} clashes with {listing([line_of(model, span) for span in priors], last='or')}."
        fix = (
            "Loosen the expectation. Or open that prior: `?` for each number, a line for each name, or another family."
        )
    else:
        message, fix = f"{lines} can't be met by any prior.", "Loosen it. On an outcome, it must allow for chance too."
    message += "" if best is None else f" Under the best priors found, {best:.0%} of draws meet it."
    return SpecError(Problem("expectations-clash", message, spans[-1], fix), model.spec.source)


def one_sided(model: ir.Model, bound: Bound) -> SpecError:
    span, name = model.expectations[bound.expectation].span, getattr(bound.quantity, "name", "...")
    lacking, example = ("upper", f"{name} < HIGH") if bound.side > 0 else ("lower", f"{name} > LOW")
    message = f"This expectation has no {lacking} limit, so nothing says how wide the priors can be."
    fix = f"Add `expect {example}`, with a value that would surprise you."
    return SpecError(Problem("too-few-expectations", message, span, fix), model.spec.source)


def too_few(model: ir.Model, priors: list[OpenPrior]) -> SpecError:
    """One problem for each quantity that needs an expectation."""
    wanted: dict[str, list[OpenPrior]] = {}
    for prior in priors:
        wanted.setdefault(_quantity_for(model, prior), []).append(prior)
    problems = [
        Problem(
            "too-few-expectations",
            f"No expectation limits how wide the prior of {listing([f'`{one.name}`' for one in own])} can be.",
            own[0].holes[0].span,
            f"Add `expect LOW < {name} < HIGH`, with values just beyond those that you find plausible.",
        )
        for name, own in wanted.items()
    ]
    return SpecError(problems, model.spec.source)


def _quantity_for(model: ir.Model, prior: OpenPrior) -> str:
    """The outcome that the prior bears on; a probability, for one with few values; or else the parameter itself."""
    bounded = {getattr(bound.quantity, "name", None) for bound in bounds_of(model)}
    for outcome in model.outcomes:
        for plain in ir.families_of(outcome.cases[0].distribution):
            family = distributions.FAMILIES[plain.family]
            for value, argument in zip(plain.arguments, family.arguments, strict=True):
                if not prior.is_among(model.ancestors(value, through=(ir.Definition, ir.Parameter))):
                    continue
                if argument.range.upper == 1 and isinstance(value, ir.Ref) and value.name != prior.name:
                    return value.name
                few = family.categories is not None or family.support.upper == 1 or argument.range.upper == 1
                if not few and argument.name not in ("nu", "dispersion") and outcome.columns[0] not in bounded:
                    return outcome.columns[0]
    return prior.name
