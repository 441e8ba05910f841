"""The rows and values that one `~` line of an outcome scores."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.functions.links import LINKS, in_numpy
from modelspec.functions.operations import Array
from modelspec.ir.facts.outcome_rows import covered_rows


@dataclass(frozen=True, eq=False)
class Observations:
    """`values` are those of the `kept` rows, on the scale of `plain`. `log_slope` is that of getting them there."""

    outcome: ir.Outcome
    case: ir.Case
    plain: ir.Plain
    kept: NDArray[np.bool_]
    values: Array
    log_slope: float


def plain_observations(model: ir.Model) -> Iterator[Observations]:
    """Each line that gives a column a plain family. A LogNormal comes as the Normal of its logarithm."""
    for outcome in model.outcomes:
        if len(outcome.dims) == 1 and outcome.columns == (outcome.name,) and outcome.observed and not outcome.counts:
            found = (_observations(model, outcome, case) for case in outcome.cases)
            yield from (one for one in found if one and len(one.values))


def _observations(model: ir.Model, outcome: ir.Outcome, case: ir.Case) -> Observations | None:
    plain, column = case.distribution, model.data[outcome.name].values
    if not isinstance(plain, ir.Plain):
        return None
    kept = ~np.isnan(column) & covered_rows(model, outcome, case)
    values, log_slope, links = column[kept] - outcome.first_category, 0.0, [outcome.transform]
    if plain.record.is_normal_on == "log":
        plain, links = ir.normal(*plain.arguments), [*links, "log"]
    with np.errstate(all="ignore"):
        for link in (LINKS[name] for name in links if name):
            assert link.log_slope is not None
            values, log_slope = link.forward(in_numpy, values), log_slope + link.log_slope(in_numpy, values).sum()
    return Observations(outcome, case, plain, kept, values, log_slope)
