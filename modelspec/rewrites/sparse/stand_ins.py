"""A Gaussian stand-in for all that a model says of a block. It only guides a change of variables, so it may be rough.

A first guess comes from the data alone. A better one is measured at some draws from the posterior.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from modelspec import distributions, ir
from modelspec.functions.operations import Array
from modelspec.ir.facts.linear_terms import ONE, Linear, Term, add
from modelspec.ir.facts.parameter_roles import is_location_scale
from modelspec.rewrites.algebra import logarithm
from modelspec.rewrites.compress.least_squares import split_scale
from modelspec.rewrites.observations import PlainObservations, plain_observations
from modelspec.rewrites.reparameterise.predictors import LinearPredictor, find_predictors, normal_scoring
from modelspec.rewrites.reparameterise.probing import RowScorer, measure
from modelspec.rewrites.sparse.affine import Block
from modelspec.rewrites.sparse.blocks import Structure, reads_linearly
from modelspec.rewrites.sparse.residuals import Residuals

LOG_SIZE_MEAN = -0.635  # of log |z| for a standard Normal z
LOG_SIZE_VARIANCE = np.pi**2 / 8
SMALLEST_SIZE = 0.05  # as a share of the typical size, so that a residual of 0 has a logarithm
STEP = 0.25  # in units of a residual's scale; wide enough to smooth a kink
LEAST_WEIGHT = 1e-4  # of a heavy-tailed row, so that no series is cut in two


@dataclass(frozen=True, eq=False)
class Rows:
    """Each element of `linear`, over its element of any unknown `scale`, is standard Normal."""

    linear: Linear
    scale: Term | None = None


@dataclass(frozen=True, eq=False)
class Evidence:
    """Draws of a model's parameters, and the way to score its outcomes' rows."""

    pooled: ir.Pooled
    scorer: RowScorer


def stand_in(structure: Structure, block: Block, evidence: Evidence | None) -> list[Rows]:
    rows = [_of_residuals(structure, line, evidence) for line in structure.lines(block)]
    if evidence:
        predictors = measure(structure.model, structure.probes(block), evidence.pooled, evidence.scorer)
    else:
        predictors = list(_guessed(structure, block))
    rows += [_of_predictor(predictor) for predictor in predictors]
    return [each for each in rows if each.linear.is_finite and reads_linearly(block, each.linear)]


def _of_residuals(structure: Structure, line: Residuals, evidence: Evidence | None) -> Rows:
    known, unknown = split_scale(structure.read, line.scale, line.kept)
    weights = _tail_weights(structure, line, evidence.pooled) if evidence and not line.plain.record.is_normal else ONE
    return Rows(line.linear.times(np.asarray(np.sqrt(weights) / known)), unknown)


def _tail_weights(structure: Structure, line: Residuals, pooled: ir.Pooled) -> Array:
    """For each row, the precision of the Normal whose pull on the residual is nearest to the family's, at the draws."""
    evaluate, family = ir.Evaluator(structure.model, pooled), line.plain.record

    def on_rows(expression: ir.Expr) -> Array:
        values = ir.raise_rank(evaluate(expression), line.kept.ndim)
        return np.broadcast_to(values, (len(values), *line.kept.shape))[:, line.kept]

    residuals = line.linear.offset
    for term in line.linear.terms:
        residuals = residuals + term.weight * evaluate(term.atom.vector)[:, np.atleast_1d(term.index)]
    standard, arguments = residuals / on_rows(line.scale), list(map(on_rows, line.plain.arguments))
    arguments[family.location or 0], arguments[family.scale or 0] = np.zeros((1, 1)), np.ones((1, 1))
    below, above = (distributions.log_density(family, "lpdf", standard + step, *arguments) for step in (-STEP, STEP))
    pulls = (below - above) / (2 * STEP)
    return np.nan_to_num((pulls * standard).mean(axis=0) / (standard**2).mean(axis=0), nan=1).clip(min=LEAST_WEIGHT)


def _of_predictor(predictor: LinearPredictor) -> Rows:
    information, step = predictor.scoring(predictor.start)
    residual = add([predictor.linear, Linear(predictor.start.shape, -(predictor.start + np.nan_to_num(step)))])
    return Rows(residual.times(np.sqrt(information)))


def _guessed(structure: Structure, block: Block) -> Iterator[LinearPredictor]:
    left = structure.unexplained(block)
    lines = [line for line in plain_observations(structure.model) if line.case in left]
    yield from find_predictors(structure.read, [line for line in lines if not is_location_scale(line.plain)])
    yield from (_log_scale(structure, line) for line in lines if is_location_scale(line.plain))


def _log_scale(structure: Structure, line: PlainObservations) -> LinearPredictor:
    """The log of a residual's size is the log of its scale plus noise, as in Harvey's fit of stochastic volatility."""
    scale = line.plain.arguments[line.plain.record.scale or 0]
    sizes = np.abs(line.values - np.median(line.values))
    target = np.log(np.hypot(sizes, SMALLEST_SIZE * sizes.mean())) - LOG_SIZE_MEAN
    scoring = partial(normal_scoring, np.full(len(target), 1 / LOG_SIZE_VARIANCE), target)
    linear = structure.read(logarithm(structure.model, scale)).on_rows(line.kept)
    return LinearPredictor(linear, scoring, target, dispersed=False)
