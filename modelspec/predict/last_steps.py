"""A long series cut down to the rows that a forecast reads, so that its steps don't carry the whole history."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.ir.facts.recursions import opened, recursions_of
from modelspec.ir.facts.ties import ties_of
from modelspec.ir.recursions.linear import as_linear
from modelspec.ir.recursions.node import Input
from modelspec.ir.substitution import substituted
from modelspec.simulate.blocks import count_draws, in_blocks, widest
from modelspec.stats.random_streams import generator

type Index = NDArray[np.intp]

FEWEST_ROWS = 1000  # fitted ones; fewer are carried along in a tenth of a second
STEPS_TO_FORGET = 2000  # in which a state that keeps 97% of its past loses even a start that is `FAR` off
FAR = 1e15  # beyond any state that is likely


@dataclass(frozen=True, eq=False)
class LastSteps:
    """The `model` on the rows `kept`: the new ones, and the fitted `rows` that those read.

    A recursion takes up from its fitted states: `states` names the parameter that must be given each state's values.
    """

    model: ir.Model
    rows: Index
    states: dict[str, str]
    kept: Index


def last_steps(whole: ir.Model, new: Index) -> LastSteps | None:
    """The cut for the rows `new`, which come last in their units.

    None if the series is short, or if more than lags tie its rows.
    A latent series is not cut: the posterior holds all of it anyway.
    """
    assert whole.clock is not None
    axis, total = whole.clock.rows, len(whole.clock.steps)
    has_row_unknowns = any(axis in parameter.dims for parameter in whole.parameters)
    if total - len(new) < FEWEST_ROWS or whole.factors or has_row_unknowns or _is_tied_without_lags(whole):
        return None
    kept = _rows_read(whole, new)
    is_fitted = ~np.isin(kept, new)
    places = np.full(total + 1, np.nan)  # the last stands for a time before the start
    places[kept] = np.arange(len(kept))
    states = {name: f"{name}: fitted" for recursion in recursions_of(whole).values() for name in recursion.names}

    def on_kept(node: ir.Expr) -> ir.Expr:
        match node:
            case ir.Const(value) if value.shape[:1] == (total,):
                return ir.const(value[kept])
            case ir.Lag(base, (ir.Const(rows),)):
                return node.with_operands((base, ir.const(places[np.nan_to_num(rows, nan=-1).astype(np.intp)])))
            case ir.Recursion():
                return _taken_up(node, kept, is_fitted, states)
        return node

    model = substituted(ir.take_rows(whole, axis, kept), on_kept)
    given = {
        name: ir.Parameter(name, (axis,), ir.FLAT, whole.variables[state].span, hidden=True)
        for state, name in states.items()
    }
    return LastSteps(replace(model, variables=given | dict(model.variables)), kept[is_fitted], states, kept)


def fitted_states(model: ir.Model, pooled: ir.Pooled, names: list[str], rows: Index) -> ir.Pooled:
    """Some states of recursions, in some of the last `rows`. Only draws that don't forget their past run all of it."""
    assert model.clock is not None
    draws = count_draws(pooled)
    found = {name: np.full((draws, len(rows)), np.nan) for name in names}
    if names and all(map(as_linear, recursions_of(model).values())):
        found |= _from_any_start(model, pooled, names, rows)
    unsettled = np.flatnonzero(
        np.any([np.zeros(draws, bool), *(np.isnan(own).any(axis=1) for own in found.values())], axis=0)
    )
    if len(unsettled):
        some = {name: values[unsettled] if len(values) > 1 else values for name, values in pooled.items()}
        for name, values in _on_rows(model, some, len(unsettled), names, rows).items():
            found[name][unsettled] = values
    return found


def _from_any_start(model: ir.Model, pooled: ir.Pooled, names: list[str], rows: Index) -> ir.Pooled:
    """The states of linear recursions, from the last steps alone. NaN where two far starts end apart."""
    clock = model.clock
    assert clock is not None
    ends = np.zeros(clock.units.max() + 1, np.intp)
    np.maximum.at(ends, clock.units, clock.steps)
    recent = np.flatnonzero(clock.steps > ends[clock.units] - STEPS_TO_FORGET)
    last = last_steps(model, recent) if np.isin(rows, recent).all() else None
    if last is None:
        return {}
    cut, places = ir.take_draws(model, clock.rows, last.kept, pooled), np.searchsorted(last.kept, rows)
    runs = []
    for size in (0, FAR):
        rng = generator(0, "far starts")
        starts = {name: size * rng.uniform(1, 2, (1, len(last.kept))) for name in last.states.values()}
        runs.append(_on_rows(last.model, cut | starts, count_draws(pooled), names, places))
    near, far = runs
    return {name: np.where(np.isclose(near[name], far[name], rtol=1e-10, atol=0), near[name], np.nan) for name in names}


def _on_rows(model: ir.Model, pooled: ir.Pooled, draws: int, names: list[str], rows: Index) -> ir.Pooled:
    def compute(block: ir.Pooled, count: int) -> ir.Pooled:
        evaluator = ir.Evaluator(model, block)
        return {name: np.broadcast_to(evaluator.variable(name)[:, rows], (count, len(rows))) for name in names}

    return in_blocks(pooled, draws, widest(model, names), compute)


def _is_tied_without_lags(whole: ir.Model) -> bool:
    assert whole.clock is not None
    total = len(whole.clock.steps)

    def at_present(node: ir.Expr) -> ir.Expr:
        match node:
            case ir.Const(value) if value.shape[:1] == (total,):
                return ir.const(value[:1])
            case ir.Lag(base):
                return base
            case ir.Recursion():
                return ir.apply("stack", ir.const(np.zeros(1)), *node.inputs)
        return node

    return whole.clock.rows in ties_of(substituted(whole, at_present)).anywhere


def _rows_read(whole: ir.Model, new: Index) -> Index:
    """The new rows, and those that they reach through lags. An outcome or a state in a fitted row reads no further."""
    assert whole.clock is not None
    states = opened(whole)
    formulas = {line.name: line.value for line in whole.definitions if line.name not in states}
    lines = [root for line in whole.densities for root in line.expressions]
    depths: dict[ir.Expr, int] = {}
    lags = []
    for node in ir.nodes(*formulas.values(), *states.values(), *lines):
        parts = [formulas[node.name]] if isinstance(node, ir.Ref) and node.name in formulas else node.operands
        depths[node] = max((depths.get(part, 0) for part in parts), default=0) + isinstance(node, ir.Lag)
        if isinstance(node, ir.Lag) and isinstance(positions := node.positions[0], ir.Const):
            lags.append(positions.value)
    kept = new
    for _ in range(max(depths.values())):
        read = np.concatenate([kept, *(rows[kept].ravel() if rows.ndim else rows[None] for rows in lags)])
        kept = np.unique(read[~np.isnan(read)]).astype(np.intp)
    return kept


def _taken_up(recursion: ir.Recursion, kept: Index, is_fitted: NDArray, states: dict[str, str]) -> ir.Recursion:
    """The recursion on the rows `kept`, with a start in each fitted row."""
    count = len(recursion.inputs)
    inputs = (*recursion.inputs, ir.const(is_fitted), *(ir.Ref(states[name], rank=1) for name in recursion.names))
    formulas = tuple(
        ir.apply("where", Input(count), Input(count + 1 + state), formula)
        for state, formula in enumerate(recursion.formulas)
    )
    units = recursion.units[kept]
    order = np.lexsort((recursion.ages[kept], units))
    ages = np.empty_like(order)
    ages[order] = np.arange(len(order)) - np.searchsorted(units[order], units[order])
    return replace(recursion, formulas=formulas, inputs=inputs, units=units, ages=ages)
