"""Linear predictors in any likelihood, and how much each row says about them, measured at some posterior draws.

This serves what `predictors` doesn't know: mixtures, censoring, custom densities, nonlinear means.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.ir import Pooled
from modelspec.ir.facts.linear_form import LinearReader
from modelspec.ir.facts.linear_terms import Atom, Linear, add
from modelspec.ir.facts.structure import nodes_behind
from modelspec.ir.substitution import substituted
from modelspec.rewrites.algebra import logarithm, ref
from modelspec.rewrites.editing import with_variables
from modelspec.rewrites.reparameterise.effects import find_effects
from modelspec.rewrites.reparameterise.predictors import LinearPredictor, normal_scoring

type RowScorer = Callable[[ir.Model, str], Callable[[Pooled], Array]]  # to an outcome's log density, (draws, rows)

DRAWS = 12
MOST_PROBES = 8  # in one row
STEP = 0.5  # in posterior sds of the predictor; wide enough to smooth a kink


@dataclass(frozen=True, eq=False)
class Probe:
    """A part of the written model along the rows `axis`. It, or its log if `logged`, is `linear` in what is wanted."""

    node: ir.Expr
    axis: str
    linear: Linear
    logged: bool


def find_probes(
    written: ir.Model, read: LinearReader, is_wanted: Callable[[Linear], bool], outcomes: list[ir.Outcome]
) -> list[Probe]:
    """The largest such parts of the `outcomes`. The model that is `read` shares the written one's expressions."""
    found: dict[object, Probe | None] = {}
    pending = [(one, outcome.dims[0]) for outcome in _scored(outcomes) for one in outcome.expressions]
    while pending:
        node, axis = pending.pop()
        node = written.resolved(node)
        if (key := _key(node)) not in found and node.rank and not written.is_known(node):
            found[key] = _probe(read, node, axis, is_wanted) if node.rank == 1 else None
            pending += [] if found[key] or isinstance(node, ir.Take) else [(one, axis) for one in node.operands]
    return [probe for probe in found.values() if probe]


def probes_of_effects(written: ir.Model, read: LinearReader) -> list[Probe]:
    """Those that are linear in a standard effect of the non-centred model, which is `read`."""

    def is_wanted(linear: Linear) -> bool:
        """A term that curves in another effect has to be taken apart, and so has the sum that it is in."""
        effects = {effect.atom for effect in find_effects(read, [linear])}
        others = [term.atom for term in linear.terms if term.atom not in effects]
        return bool(effects) and not any(_curves_in_an_effect(read, atom, linear.shape) for atom in others)

    return find_probes(written, read, is_wanted, written.outcomes)


def _curves_in_an_effect(read: LinearReader, atom: Atom, rows: tuple[int, ...]) -> bool:
    if atom.shape != rows:
        return False
    picked = [node for node in nodes_behind(read.model, atom.expression) if isinstance(node, ir.Take)]
    return any(find_effects(read, [read(node)]) for node in picked)


def _scored(outcomes: list[ir.Outcome]) -> Iterator[ir.Outcome]:
    """The outcomes that have one log density for each row."""
    for outcome in outcomes:
        if outcome.observed and len(outcome.dims) == 1 + ir.event_rank(outcome.cases[0].distribution):
            yield outcome


def _key(node: ir.Expr) -> object:
    return node.name if isinstance(node, ir.Ref) else node


def _probe(read: LinearReader, node: ir.Expr, axis: str, is_wanted: Callable[[Linear], bool]) -> Probe | None:
    for logged in (False, True) if isinstance(node, ir.Take) else (False,):
        linear = read(logarithm(read.model, node) if logged else node)
        if linear.shape == read.model.shape([axis]) and is_wanted(linear):
            return Probe(node, axis, linear, logged)
    return None


def measure(written: ir.Model, probes: list[Probe], pooled: Pooled, scorer: RowScorer) -> list[LinearPredictor]:
    """The probes are nudged in all rows at once, for the slopes and curvatures of each row's log density."""
    chosen = np.linspace(0, len(next(iter(pooled.values()))) - 1, DRAWS).astype(int)
    draws = {name: values[chosen] for name, values in pooled.items()}
    predictors: list[LinearPredictor] = []
    for axis in dict.fromkeys(probe.axis for probe in probes):
        with np.errstate(all="ignore"):
            along = [probe for probe in probes if probe.axis == axis][:MOST_PROBES]
            predictors += _measured(written, along, draws, scorer)
    return predictors


def _measured(written: ir.Model, probes: list[Probe], draws: Pooled, scorer: RowScorer) -> Iterator[LinearPredictor]:
    """One predictor for each eigenvector of a row's curvature: along those, the probes don't interact."""
    evaluate = ir.Evaluator(written, draws)
    values = [evaluate(ir.apply("log", probe.node) if probe.logged else probe.node) for probe in probes]
    means, steps = np.mean(values, axis=1), STEP * np.std(values, axis=1)
    density = _nudged_density(written, probes, draws, scorer)
    slopes, curvatures = _differences(lambda signs: density(signs[:, None] * steps), len(probes))
    kept = np.isfinite(curvatures).all(axis=(1, 2)) & (steps > 0).all(axis=0)
    strengths, directions = np.linalg.eigh(curvatures[kept])
    for strength, direction in zip(strengths.T, directions.T, strict=True) if np.any(strengths > 0) else ():
        information, weights = strength.clip(min=1e-6 * strengths.max()), direction / steps[:, kept]
        linear = add([probe.linear.on_rows(kept).times(weight) for probe, weight in zip(probes, weights, strict=True)])
        start = (weights * means[:, kept]).sum(axis=0)
        target = start + (direction * slopes[:, kept]).sum(axis=0) / information
        yield LinearPredictor(linear, partial(normal_scoring, information, target), start, dispersed=False)


def _differences(density: Callable[[Array], Array], size: int) -> tuple[Array, Array]:
    """Slopes as (probes, rows) and negated second derivatives as (rows, probes, probes), over unit steps."""
    units, level = np.eye(size), density(np.zeros(size))
    up, down = (np.array([density(sign * unit) for unit in units]) for sign in (1, -1))
    curvatures = np.zeros((len(level), size, size))
    curvatures[:, range(size), range(size)] = bends = (2 * level - up - down).T
    for i, j in combinations(range(size), 2):
        together = 2 * level - density(units[i] + units[j]) - density(-units[i] - units[j])
        curvatures[:, i, j] = curvatures[:, j, i] = (together - bends[:, i] - bends[:, j]) / 2
    return (up - down) / 2, curvatures


def _nudged_density(
    written: ir.Model, probes: list[Probe], draws: Pooled, scorer: RowScorer
) -> Callable[[Array], Array]:
    """From what is added to the probes, (probes, rows), to each row's log density averaged over the draws."""
    axis, span = probes[0].axis, written.outcomes[0].span
    nudges = {
        _key(probe.node): (
            ir.Parameter(written.fresh_name(f"nudge{k}"), (axis,), ir.FLAT, span),
            probe.logged,
        )
        for k, probe in enumerate(probes)
    }

    def change(node: ir.Expr) -> ir.Expr:
        if _key(node) not in nudges:
            return node
        nudge, logged = nudges[_key(node)]
        return node * ir.apply("exp", ref(nudge)) if logged else node + ref(nudge)

    parameters = [nudge for nudge, _ in nudges.values()]
    nudged = with_variables(substituted(written, change), *parameters)
    functions = [scorer(nudged, outcome.name) for outcome in _scored(nudged.outcomes) if outcome.dims[0] == axis]

    def density(moves: Array) -> Array:
        moved = {one.name: np.tile(move, (DRAWS, 1)) for one, move in zip(parameters, moves, strict=True)}
        return np.sum([function({**draws, **moved}).mean(axis=0) for function in functions], axis=0)

    return density
