"""The rows and draws that a check works on, so that its cost is bounded."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.ir import Pooled
from modelspec.simulate import row_sample
from modelspec.simulate.blocks import count_draws
from modelspec.stats.random_streams import generator

MOST_ROWS = 2000  # in an array that has every draw
MOST_CELLS = 20_000_000


def on_fewer_rows(model: ir.Model, pooled: Mapping[str, Array], most: int, seed: int) -> tuple[ir.Model, Pooled]:
    """A random sample of each long table, with the draws that go with it. Rows that depend on each other all stay."""
    rng, values = generator(seed, "checked rows"), dict(pooled)
    while (sample := row_sample(model, most, rng))[0] is not None:
        axis, index = str(sample[0]), sample[1]
        model, values = ir.take_rows(model, axis, index), ir.take_draws(model, axis, index, values)
    return model, values


def sampled_rows(model: ir.Model, sample: ir.Model) -> str | None:
    """`a random 2,000 of the 50,000 rows`; None where all were used."""
    if model.clock and (steps := sample.axes[model.clock.axis].size) < model.axes[model.clock.axis].size:
        return f"the first {steps:,} of the {model.axes[model.clock.axis].size:,} times"
    cut = [name for name, axis in model.axes.items() if axis.kind == "rows" and sample.axes[name].size < axis.size]
    used, total = (sum(one.axes[name].size for name in cut) for one in (sample, model))
    return f"a random {used:,} of the {total:,} rows" if cut else None


def thinned(pooled: Mapping[str, Array], most: int) -> Pooled:
    """At most that many draws, evenly spaced."""
    step = math.ceil(count_draws(pooled) / max(most, 1))
    return {name: value[::step] for name, value in pooled.items()}


def has_custom(outcome: ir.Outcome) -> bool:
    return any(isinstance(case.distribution, ir.Custom) for case in outcome.cases)


def without_custom(model: ir.Model) -> ir.Model:
    """An outcome with a `custom` line has no draws. Here it simulates as NaN, so that the others can be simulated."""
    unknown = ir.Plain("Normal", (ir.const(np.nan), ir.const(1)))
    blank = {one.name: replace(one, cases=(ir.Case(unknown, one.span),)) for one in model.outcomes if has_custom(one)}
    return replace(model, variables={**model.variables, **blank}) if blank else model
