"""An outcome that is predicted by a recursion which has already taken in that same value."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from modelspec import ir
from modelspec.frontend.mistakes import Mistake
from modelspec.ir.facts.lagged_rows import known_test
from modelspec.ir.facts.recursions import recursions_of
from modelspec.ir.recursions.node import Input


def check_own_present(model: ir.Model, outcome: ir.Outcome) -> None:
    """Smoothing updates `level[t]` with `y[t]`. As the mean of `y[t]` it would fit perfectly, and mean nothing."""
    general = [case.distribution for case in outcome.cases if not isinstance(case.distribution, ir.Custom)]
    arguments = [root for line in general for plain in ir.families_of(line) for root in plain.arguments]
    read = _read_at_present(model, arguments)
    for recursion in recursions_of(model).values():
        for state in read.intersection(recursion.names):
            if not _read_at_present(model, _general_inputs(model, recursion, state)).isdisjoint(outcome.columns):
                assert model.clock is not None
                earlier = f"{state}[{', '.join([*model.clock.unit_names, model.clock.name])} - 1]"
                message = f"`{outcome.name}` is predicted from `{state}`, which has already taken in that same value."
                raise Mistake("reads-own-value", message, outcome.span, f"Predict it from `{earlier}`.")


def _general_inputs(model: ir.Model, recursion: ir.Recursion, state: str) -> Iterator[ir.Expr]:
    """What a state reads in the latest row. A start may well be the first value itself."""
    formula, latest = recursion.formulas[recursion.names.index(state)], np.argmax(recursion.ages)
    for leaf, rows in recursion.rows_reading([formula], partial(known_test, model)).items():
        if isinstance(leaf, Input) and rows[latest] and recursion.ages[latest]:
            yield recursion.inputs[leaf.position]


def _read_at_present(model: ir.Model, roots: Iterable[ir.Expr]) -> set[str]:
    """The names that per-row `roots` read in their own row, through definitions, but not through a recursion."""
    seen: set[ir.Expr] = set()
    pending = list(roots)
    while pending:
        node = pending.pop()
        if node in seen or not node.rank or isinstance(node, ir.Lag | ir.Recursion):
            continue
        seen.add(node)
        owner = model.owners.get(node.name) if isinstance(node, ir.Ref) else None
        pending += [owner.value] if isinstance(owner, ir.Definition) else node.operands
    return {node.name for node in seen if isinstance(node, ir.Ref)}
