"""Log densities of observations, for many draws at once, from the lowering's own expressions."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numpy.typing import NDArray

from modelspec import ir
from modelspec.engine.batch import batch_function
from modelspec.engine.graphs import graph_work
from modelspec.library.operations import Array
from modelspec.lowering.backend import Backend
from modelspec.lowering.facts import Facts
from modelspec.lowering.outcomes import part_density
from modelspec.lowering.parts import event_rank, parts_of
from modelspec.lowering.tensors import Tensors

type Pooled = Mapping[str, NDArray]


def pointwise(model: ir.Model, pooled: Pooled, outcome_name: str) -> Array:
    """The log-likelihood of each row for each draw, on the outcome's own scale; 0 in rows that aren't scored."""
    return pointwise_function(model, outcome_name)(pooled)


def pointwise_function(model: ir.Model, outcome_name: str) -> Callable[[Pooled], Array]:
    """`pointwise`, built once for use on many blocks of draws."""
    outcome = _outcome(model, outcome_name)
    scored = scored_rows(model, outcome_name)
    roots = [*outcome.expressions, *(ir.Ref(column) for column in outcome.columns)]
    with graph_work():
        tensors = _with_inputs(model, roots)
        parts = list(parts_of(tensors.facts, outcome))
        densities = _batched(tensors, [part_density(tensors, part) for part in parts])

    def evaluate(pooled: Pooled) -> Array:
        results = densities(pooled)
        if len(parts) == 1 and scored.all():
            return np.require(results[0], float, "W")
        total = np.zeros((_count(pooled), *scored.shape))
        for part, result in zip(parts, results, strict=True):
            total[:, part.rows.index if part.rows else ...] += result
        total[:, ~scored] = 0
        return total

    return evaluate


def scored_rows(model: ir.Model, outcome_name: str) -> NDArray[np.bool_]:
    """Which rows hold an observation that a case covers. An imputed value is not an observation."""
    outcome = _outcome(model, outcome_name)
    scored = np.zeros(model.shape(outcome.dims[: len(outcome.dims) - event_rank(outcome)]), dtype=bool)
    for part in parts_of(Facts(model), outcome):
        scored |= part.mask
    if outcome.imputed:
        scored &= ~np.isnan(model.data[outcome.columns[0]].values).reshape(*scored.shape, -1).all(axis=-1)
    return scored


def _outcome(model: ir.Model, name: str) -> ir.Outcome:
    outcome = model.owners[name]
    assert isinstance(outcome, ir.Outcome)
    return outcome


def _with_inputs(model: ir.Model, roots: Iterable[ir.Expr]) -> Tensors:
    """A plain input stands for each parameter that `roots` read."""
    needed = model.ancestors(*roots)
    needed |= {
        outcome.imputed for outcome in model.outcomes if outcome.imputed and needed.intersection(outcome.columns)
    }
    tensors = Tensors(model, Backend())
    for parameter in model.parameters:
        if parameter.name in needed:
            tensors.variables[parameter.name] = pt.tensor(dtype="float64", shape=model.shape(parameter.dims))
    return tensors


def _batched(tensors: Tensors, outputs: list[Any]) -> Callable[[Pooled], list[Array]]:
    names = list(tensors.variables)
    function = batch_function(list(tensors.variables.values()), list(map(pt.as_tensor, outputs))) if names else None

    def evaluate(pooled: Pooled) -> list[Array]:
        results = (
            function(*(pooled[name] for name in names)) if function else [np.asarray(one)[None] for one in outputs]
        )
        count = _count(pooled)
        return [one if len(one) == count else np.repeat(one, count, axis=0) for one in results]

    return evaluate


def _count(pooled: Pooled) -> int:
    return max(map(len, pooled.values()), default=1)
