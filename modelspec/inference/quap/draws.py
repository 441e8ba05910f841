"""Draws from the Gaussian that stay within the model's bounds, so that predictions can be made from each."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.functions.ranges import Range
from modelspec.inference.analytic import Gaussian
from modelspec.inference.quap.peak import USE_NUTS, GaussianPeak
from modelspec.ir import Pooled
from modelspec.ir.facts.outcome_rows import covered_rows
from modelspec.ir.facts.value_range import value_range
from modelspec.messages import Finding, Problem, SpecError, listing
from modelspec.simulate.blocks import in_blocks, widest
from modelspec.simulate.forward import shown_name
from modelspec.simulate.freezing import distribution_log_density

BATCH = 1000  # at least, so that the share outside is known well enough
MOST_OUTSIDE = 0.9
NOTABLE, GRAVE = 0.01, 0.1

type Faults = dict[str, Array]  # by variable, whether each draw is outside its bounds


def draw_within_bounds(
    peak: GaussianPeak, gaussian: Gaussian, count: int, rng: Generator
) -> tuple[Pooled, list[Finding]]:
    """Draws that fall outside are drawn again. If nearly all do, they are taken where there are no bounds instead."""
    model, size = peak.model, len(peak.point)

    def on_own_scale() -> Pooled:
        noise = rng.standard_normal((max(count, BATCH), size))
        return {one.name: _own_scale(model, one, gaussian, noise) for one in model.parameters}

    def unbounded() -> Pooled:
        values = peak.values_at(peak.point + rng.standard_normal((max(count, BATCH), size)) @ peak.loadings.T)
        return {one.name: values[one.name] for one in model.parameters}

    notes: list[Finding] = []
    for propose in (on_own_scale, unbounded):
        values = propose()
        faults = _faults(model, values)
        notes = notes or _report(model, faults)
        if _outside(faults).mean() <= MOST_OUTSIDE:
            kept = _inside(values, faults)
            while len(next(iter(kept.values()))) < count:
                values = propose()
                more = _inside(values, _faults(model, values))
                kept = {name: np.concatenate([value, more[name]]) for name, value in kept.items()}
            return {name: value[:count] for name, value in kept.items()}, notes
    message = f"Nearly all of the quadratic approximation lies where {_blamed(model, faults)} would be impossible."
    raise SpecError(Problem("quap-boundary", message, fix=USE_NUTS))


def correlation_behind(model: ir.Model, parameter: ir.Parameter) -> str | None:
    """The name of the user's correlation matrix, if `parameter` is its hidden Cholesky factor."""
    return shown_name(model, parameter) if parameter.hidden and _is_factor(parameter) else None


def _is_factor(parameter: ir.Parameter) -> bool:
    return any(plain.record.support.structure == "correlation factor" for plain in ir.families_of(parameter.prior))


def _own_scale(model: ir.Model, parameter: ir.Parameter, gaussian: Gaussian, noise: Array) -> Array:
    """NaN for a matrix that is no correlation."""
    correlation = correlation_behind(model, parameter)
    name = correlation or parameter.name
    values = gaussian.modes[name] + np.inner(noise, gaussian.loadings[name])
    if correlation:
        return ir.Evaluator(model, {name: values})(ir.apply("cholesky", ir.Ref(name, rank=len(parameter.dims))))
    if _is_factor(parameter):  # each row has length 1
        below = np.tril(values, -1)
        with np.errstate(invalid="ignore"):
            return below + np.sqrt(1 - (below**2).sum(axis=-1, keepdims=True)) * np.eye(values.shape[-1])
    return values


def _outside(faults: Faults) -> np.ndarray:
    return np.any(list(faults.values()), axis=0)


def _inside(values: Pooled, faults: Faults) -> Pooled:
    kept = ~_outside(faults)
    return {name: value[kept] for name, value in values.items()}


def _faults(model: ir.Model, values: Pooled) -> Faults:
    """A parameter outside its support, or an outcome's argument outside its range."""
    arguments = _unguarded_arguments(model)

    def find(block: Pooled, count: int) -> Faults:
        evaluator = ir.Evaluator(model, block)
        allowed = [(one.name, test) for one in model.parameters for test in _allowed(one, evaluator)]
        allowed += [
            (one.name, within.holds(evaluator(argument)) | unused) for one, argument, within, unused in arguments
        ]
        faults = {name: np.zeros(count) for name, _ in allowed}
        for name, test in allowed:
            faults[name] += ~test.reshape(len(test), -1).all(axis=1)
        return faults

    names = [*values, *(outcome.name for outcome, *_ in arguments)]
    return in_blocks(values, len(next(iter(values.values()))), widest(model, names), find)


def _allowed(parameter: ir.Parameter, evaluator: ir.Evaluator) -> list[np.ndarray]:
    model, value = evaluator.model, evaluator.variable(parameter.name)
    tests = [(value > parameter.lower) & (value < parameter.upper)]
    tests += [np.diff(value) > 0] if parameter.ordered else []
    densities = [(parameter.prior, value)] if not _is_factor(parameter) else []
    densities += [
        (one.distribution, evaluator(one.value))
        for one in model.factors
        if parameter.name in model.ancestors(one.value)
    ]
    return tests + [distribution_log_density(distribution, evaluator, at) > -np.inf for distribution, at in densities]


def _unguarded_arguments(model: ir.Model) -> list[tuple[ir.Outcome, ir.Expr, Range, np.ndarray]]:
    """The bounded arguments that can leave their range, each with the rows where it isn't used."""
    found = []
    for outcome in model.outcomes:
        for case in outcome.cases:
            for argument, allowed in _bounded_arguments(case.distribution):
                if model.is_known(argument) or value_range(model, argument).is_within(allowed):
                    continue
                unused = ~covered_rows(model, outcome, case) if case.where and argument.rank else np.array(False)
                found.append((outcome, argument, allowed, unused))
    return found


def _bounded_arguments(distribution: ir.Distribution) -> Iterator[tuple[ir.Expr, Range]]:
    for plain in ir.families_of(distribution):
        for record, argument in zip(plain.record.arguments, plain.arguments, strict=True):
            if not record.rank and np.isfinite([record.range.lower, record.range.upper]).any():
                yield argument, record.range


def _blamed(model: ir.Model, faults: Faults) -> str:
    """A parameter that is out of bounds also spoils what reads it, so the outcomes are named only if they add to it."""
    shares = {name: np.count_nonzero(fault) for name, fault in faults.items()}
    worst = [model.variables[name] for name, share in shares.items() if share >= max(shares.values()) / 5]
    named = [f"`{shown_name(model, one)}`" for one in worst if isinstance(one, ir.Parameter)]
    return listing(named or [f"the distribution of `{one.name}`" for one in worst], last="or")


def _report(model: ir.Model, faults: Faults) -> list[Finding]:
    share = _outside(faults).mean()
    if share < NOTABLE:
        return []
    message = (
        f"{share:.0%} of the quadratic approximation lies where {_blamed(model, faults)} would be impossible. The "
        'summary describes the whole Gaussian, and the draws keep within the bounds. `method="nuts"` is more accurate.'
    )
    return [Finding("quap-bounds", "warning" if share >= GRAVE else "note", message)]
