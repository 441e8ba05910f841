"""Linear predictors in any likelihood, and how much each row says about them, measured at some posterior draws.

This serves what `predictors` doesn't know: mixtures, censoring, custom densities, nonlinear means.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from modelspec import ir
from modelspec.library.operations import Array
from modelspec.rewrites.algebra import logarithm, ref, resolved
from modelspec.rewrites.editing import fresh_name, substituted, with_variables
from modelspec.rewrites.effects import find_effects
from modelspec.rewrites.linear import Linear
from modelspec.rewrites.linear_reader import LinearReader
from modelspec.rewrites.predictors import Predictor

type Pooled = Mapping[str, Array]
type RowScorer = Callable[[ir.Model, str], Callable[[Pooled], Array]]  # to an outcome's log density, (draws, rows)

DRAWS = 12
STEP = 0.5  # in posterior sds of the predictor; wide enough to smooth a kink


@dataclass(frozen=True, eq=False)
class Probe:
    """A part of the written model along the rows `axis`. It, or its log if `logged`, is `linear` in an effect."""

    node: ir.Expr
    axis: str
    linear: Linear
    logged: bool


def find_probes(written: ir.Model, read: LinearReader) -> list[Probe]:
    """The largest such parts. `read` is of the non-centred model, which shares the written one's expressions."""
    found: dict[object, Probe | None] = {}
    pending = [(one, outcome.dims[0]) for outcome in _scored(written) for one in outcome.expressions]
    while pending:
        node, axis = pending.pop()
        node = resolved(written, node)
        if (key := _key(node)) not in found and node.rank and not written.is_known(node):
            found[key] = _probe(read, node, axis) if node.rank == 1 else None
            pending += [] if found[key] or isinstance(node, ir.Take) else [(one, axis) for one in node.operands]
    return [probe for probe in found.values() if probe]


def _scored(model: ir.Model) -> Iterator[ir.Outcome]:
    """The outcomes that have one log density for each row."""
    for outcome in model.outcomes:
        if outcome.observed and len(outcome.dims) == 1 + ir.event_rank(outcome.cases[0].distribution):
            yield outcome


def _key(node: ir.Expr) -> object:
    return node.name if isinstance(node, ir.Ref) else node


def _probe(read: LinearReader, node: ir.Expr, axis: str) -> Probe | None:
    for logged in (False, True) if isinstance(node, ir.Take) else (False,):
        linear = read(logarithm(read.model, node) if logged else node)
        if linear.shape == read.model.shape([axis]) and find_effects(read, (term.atom for term in linear.terms)):
            return Probe(node, axis, linear, logged)
    return None


def measure(written: ir.Model, probes: list[Probe], pooled: Pooled, scorer: RowScorer) -> list[Predictor]:
    """Each probe is nudged up and down in all rows at once, for the slope and curvature of each row's log density."""
    chosen = np.linspace(0, len(next(iter(pooled.values()))) - 1, DRAWS).astype(int)
    draws = {name: values[chosen] for name, values in pooled.items()}
    with np.errstate(all="ignore"):
        found = [_measured(written, probe, draws, scorer) for probe in probes]
    return [predictor for predictor in found if predictor]


def _measured(written: ir.Model, probe: Probe, draws: Pooled, scorer: RowScorer) -> Predictor | None:
    nudged, nudge = _nudged(written, probe)
    readers = [
        one for one in _scored(nudged) if one.dims[0] == probe.axis and nudge in nudged.ancestors(*one.expressions)
    ]
    functions = [scorer(nudged, outcome.name) for outcome in readers]
    eta = ir.Evaluator(written, draws)(ir.apply("log", probe.node) if probe.logged else probe.node)
    step = STEP * eta.std(axis=0)
    down, level, up = (
        np.sum([function({**draws, nudge: np.broadcast_to(sign * step, eta.shape)}) for function in functions], axis=0)
        for sign in (-1, 0, 1)
    )
    slope, curvature = (up - down).mean(axis=0) / (2 * step), (2 * level - up - down).mean(axis=0) / step**2
    kept = np.isfinite(slope + curvature)
    if not np.any(curvature[kept] > 0):
        return None
    information = curvature[kept].clip(min=1e-6 * curvature[kept].max())
    start = eta.mean(axis=0)[kept]
    target = start + slope[kept] / information
    return Predictor(probe.linear.on_rows(kept), lambda eta: (information, target - eta), start, dispersed=False)


def _nudged(written: ir.Model, probe: Probe) -> tuple[ir.Model, str]:
    span = written.outcomes[0].span
    nudge = ir.Parameter(fresh_name(written, "nudge"), (probe.axis,), ir.Plain("Flat"), span, hidden=True)

    def change(node: ir.Expr) -> ir.Expr:
        if _key(node) != _key(probe.node):
            return node
        return node * ir.apply("exp", ref(nudge)) if probe.logged else node + ref(nudge)

    return with_variables(substituted(written, change), nudge), nudge.name
