"""The log density of each row given the other rows and the continuous parameters, with discrete unknowns summed out.

It is the sum with the row over the sum without it. Where an unknown belongs to one row, that is the row's own sum.
"""

from collections.abc import Sequence

import numpy as np

from modelspec import ir
from modelspec.discrete.chances import log_chances, log_sum
from modelspec.discrete.cuts import cuts_at_draws
from modelspec.discrete.lines import Line, lines_of, lines_reading
from modelspec.discrete.summing_out import sum_of_lines
from modelspec.discrete.unknowns import find_unknowns
from modelspec.functions.operations import Array
from modelspec.pymc_backend.facts import Facts
from modelspec.rewrites.algebra import total

# In place of the log of 0, so that values which only this row rules out keep a chance to be divided by. Sums of it
# are still good to eight decimals.
ALL_BUT_IMPOSSIBLE = -1e7


def sum_into(
    densities: Array, model: ir.Model, outcomes: Sequence[ir.Outcome], over: Sequence[ir.Parameter], pooled: ir.Pooled
) -> None:
    """Sum the parameters `over` out of the outcomes' log `densities`, as (draws, rows), in the rows that read them."""
    unknowns = find_unknowns(model, over, cuts_at_draws(model, over, pooled), within_data=False)
    scored = _as_one_line([line for outcome in outcomes for line in lines_of(Facts(model), outcome)])
    others = [line for line in lines_reading(model, unknowns.names) if not any(line.part is one for one in outcomes)]
    summed = sum_of_lines(model, unknowns, [scored, *others], merges=False)
    groups = summed.terms[scored]
    for block, values, chances in log_chances(summed, [terms.source for terms in groups], pooled, len(densities)):
        for terms, own, chance in zip(groups, values, chances, strict=True):
            cells = terms.cells.reshape(len(terms.rows), -1)
            densities[block, terms.rows] = -log_sum(np.where(cells < 0, -np.inf, (chance - own)[:, cells]))


def _as_one_line(lines: list[Line]) -> Line:
    density = total(ir.apply("where", ir.const(line.mask), line.density, 0.0) for line in lines)
    mask = np.asarray(np.any([line.mask for line in lines], axis=0))
    return Line(lines[0].part, ir.apply("maximum", density, ALL_BUT_IMPOSSIBLE), mask, lines[0].span)
