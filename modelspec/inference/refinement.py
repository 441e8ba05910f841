"""Whether a large Gaussian process has nodes enough for its posterior, and the model with more if it has not."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.functions.kernels import coordinates, correlations
from modelspec.functions.operations import Array
from modelspec.inference.missed_turns import nodes_for_residuals
from modelspec.inference.posterior import Posterior
from modelspec.ir.interpolation import choose_nodes, interpolation_weights
from modelspec.ir.substitution import substituted
from modelspec.ir.unknown_functions import MOST_NODES
from modelspec.messages import Problem, SpecError

MOST_ERROR = 0.02  # the interpolation's variance as a share of the posterior's: 1% of a posterior sd
AIMED_ERROR = MOST_ERROR / 2  # so that the next fit, with other draws, passes too
UNCOVERED = 0.1  # the share of the draws in which the error may be larger: a prior can allow any length at all
GROWTH = 1.2  # of the number of nodes, from one trial to the next
DRAWS_READ = 200  # for the posterior's variance, to a tenth
LENGTHS_TRIED = 40
POINTS_READ = 300


def refined(posterior: Posterior, is_first: bool) -> ir.Model | None:
    """The model with more nodes for each process that needs them. None if the posterior stands as it is.

    Turns that fall between the first nodes pass for noise, and leave the lengths long, so its residuals count.
    """
    model = posterior.model
    for name, process in posterior.model.functions.items():
        if isinstance(process, ir.GaussianProcess) and process.weights is not None:
            fitted = posterior.model.inputs.learnt[process.learnt_as].astype(np.intp)
            if len(fitted) == len(process.places):
                continue
            nodes = nodes_for_residuals(posterior, process) if is_first else None
            if nodes is None:
                nodes = _nodes_for_lengths(posterior, name, process, fitted)
            model = model if nodes is None else _with_nodes(model, name, process, nodes)
    return None if model is posterior.model else model


def _nodes_for_lengths(
    posterior: Posterior, name: str, process: ir.GaussianProcess, fitted: NDArray[np.intp]
) -> NDArray[np.intp] | None:
    error = _Error(posterior, name, process)
    if error.is_below(MOST_ERROR, fitted):
        return None
    count, nodes = len(fitted), fitted
    while len(nodes) <= len(fitted) or not error.is_below(AIMED_ERROR, nodes):
        count = math.ceil(GROWTH * count)
        more = choose_nodes(process.places, count)
        if len(more) > MOST_NODES:
            if not error.is_below(MOST_ERROR, nodes):
                raise _too_fine(posterior.model, name)
            break
        nodes = more
    return nodes


class _Error:
    """The variance of a process about its interpolation from some nodes, as a share of its posterior variance."""

    def __init__(self, posterior: Posterior, name: str, process: ir.GaussianProcess) -> None:
        pooled = posterior.pooled
        step = max(1, math.prod(posterior.chains_and_draws) // DRAWS_READ)
        evaluator = ir.Evaluator(posterior.model, {key: draws[::step] for key, draws in pooled.items()})
        self._process, self._wanted = process, slice(None, None, max(1, len(process.places) // POINTS_READ))
        values = evaluator.variable(name)[..., self._wanted]
        self._variances = _detrended_variances(values, process.points.value[self._wanted])
        scales = [evaluator(part) for part in (process.sd, process.length, process.period)]
        tried = range(0, len(values), max(1, len(values) // LENGTHS_TRIED))
        self._scales = [[scale[draw % len(scale)] for scale in scales] for draw in tried]

    def is_below(self, limit: float, nodes: NDArray[np.intp]) -> bool:
        """Whether it is that small with these nodes, in nearly all draws."""
        kernel, weights = self._process.kernel, interpolation_weights(self._process.places, nodes, self._wanted)
        misses = 0
        for sd, lengths, period in self._scales:
            points = coordinates(kernel, self._process.points.value, lengths, period)
            between = correlations(kernel, points[self._wanted], points[nodes])
            among = correlations(kernel, points[nodes], points[nodes])
            missed = 1 + np.vecdot(weights, weights @ among - 2 * between)
            misses += bool(np.mean(sd**2 * missed / self._variances) > limit)
            if misses > UNCOVERED * len(self._scales):
                return False
        return True


def _detrended_variances(values: Array, points: Array) -> Array:
    """At each point, and for the label that is known best. A line is left out, since other terms may cancel it."""
    trend = np.linalg.qr(np.column_stack([np.ones(len(points)), points - points.mean(axis=0)]))[0]
    variances = (values - values @ trend @ trend.T).var(axis=0)
    return variances.reshape(-1, len(points)).min(axis=0)


def _with_nodes(model: ir.Model, name: str, coarse: ir.GaussianProcess, nodes: NDArray[np.intp]) -> ir.Model:
    fine = coarse.on_nodes(nodes)
    changed: dict[ir.Expr | None, ir.Expr | None] = {coarse.nodes: fine.nodes, coarse.weights: fine.weights}
    model = substituted(model, lambda node: changed.get(node) or node)
    parameter = model.variables[fine.parameter.name]
    assert isinstance(parameter, ir.Parameter)
    axis = replace(model.axes[parameter.dims[-1]], labels=np.arange(1, len(nodes) + 1))
    return replace(
        model,
        axes={**model.axes, axis.name: axis},
        variables={**model.variables, parameter.name: replace(parameter, prior=fine.prior)},
        functions={**model.functions, name: fine},
        inputs=replace(model.inputs, learnt={**model.inputs.learnt, fine.learnt_as: nodes.astype(float)}),
    )


def _too_fine(model: ir.Model, name: str) -> SpecError:
    message = (
        f"`{name}` varies too finely for its {len(model.axes[model.dims_of(name)[-1]].labels):,} points: "
        f"following it would take more than the limit of {MOST_NODES} nodes."
    )
    fix = (
        "Use a smoother kernel, or a prior that keeps the length away from 0, "
        f"or round the inputs to at most {MOST_NODES} distinct points."
    )
    return SpecError(Problem("too-large", message, model.variables[name].span, fix), model.spec.source)
