"""Series that grow without bound when they are simulated from the prior, and the priors that let them."""

from collections.abc import Iterator

import numpy as np

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.ir.facts.recursions import opened
from modelspec.messages import Finding, Severity, names
from modelspec.messages.numbers import percent
from modelspec.simulate.forward import shown_name
from modelspec.simulate.past import formulas_of, stepped_with

# Between the halves of a series, a random walk's reach grows about 1.4-fold and a cubic trend's 8-fold.
EXPLOSIVE_GROWTH = 30
FEWEST_STEPS = 12  # in fewer, the first half is often small by chance
WARNING_SHARE, NOTE_SHARE = 0.25, 0.05  # a standard Normal prior on an autoregression's slope gives about 0.3


def explosions(evaluator: ir.Evaluator) -> Iterator[tuple[Finding, frozenset[str]]]:
    """A finding for each set of series that feed each other and explode, with their names."""
    model, seen = evaluator.model, set[str]()
    drawn: list[ir.Variable] = [*model.parameters, *model.outcomes]
    for variable in drawn:
        if variable.name in seen or not (members := stepped_with(model, variable, ())):
            continue
        seen |= members
        name = variable.columns[0] if isinstance(variable, ir.Outcome) else variable.name
        culprits = _multipliers(model, members)
        if not culprits or (share := _exploding_share(model, name, evaluator.variable(name))) < NOTE_SHARE:
            continue
        severity: Severity = "warning" if share >= WARNING_SHARE else "note"
        shown = shown_name(model, variable) if isinstance(variable, ir.Parameter) else name
        priors = names(list(dict.fromkeys(shown_name(model, culprit) for culprit in culprits)))
        message = (
            f"`{shown}` is explosive in {percent(share)} of the draws from the prior: it grows without bound, because "
            f"its past is multiplied by {priors}. A stable series needs a total effect of the past between -1 and 1, "
            "so try a narrower prior, or a bounded one such as `Uniform(-1, 1)`."
        )
        yield Finding("prior-explosive", severity, message, culprits[0].span.line), members


def _exploding_share(model: ir.Model, name: str, values: Array) -> float:
    """The share of draws whose reach from 0 multiplies between the halves of the series, or overflows."""
    assert model.clock is not None
    dims, count = model.dims_of(name), model.axes[model.clock.axis].size
    if count < FEWEST_STEPS:
        return 0.0
    steps = model.clock.steps
    if model.clock.axis in dims:
        values, steps = np.moveaxis(values, 1 + dims.index(model.clock.axis), 1), np.arange(count)
    reach = np.abs(values).reshape(len(values), len(steps), -1)
    early, late = (np.fmax.reduce(reach[:, half], axis=(1, 2)) for half in (steps < count // 2, steps >= count // 2))
    overflows = np.fmax(early, late) > 1e18  # counts stop there, and what follows is not a number
    return float(np.mean(overflows | ((late > EXPLOSIVE_GROWTH * early) & (early > 0))))


def _multipliers(model: ir.Model, members: frozenset[str]) -> list[ir.Parameter]:
    """The parameters that multiply what the `members` read of each other."""
    roots = [root for name in members for root in formulas_of(model, model.variables[name])]
    found: set[str] = set()
    for node in ir.nodes(*roots, *(formula for name, formula in opened(model).items() if name in members)):
        if isinstance(node, ir.Apply) and node.operation in ("mul", "matvec", "matmul", "pow"):
            reads = [model.ancestors(operand) for operand in node.operands]
            others = [read for read in reads if members.isdisjoint(read)]
            if len(others) < len(reads):
                found.update(*others)
    return sorted((own for own in model.parameters if own.name in found), key=lambda own: own.span.start)
