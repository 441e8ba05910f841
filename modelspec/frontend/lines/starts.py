"""Definitions whose start lines take the place of the general line on the first rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.frontend.expressions.reader import read_value
from modelspec.frontend.mistakes import AlreadyReported, Mistake
from modelspec.frontend.names.timing import Start
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Typed, elementwise
from modelspec.syntax import tree


def read_with_starts(scope: Scope, name: str) -> Typed:
    """A definition's value: that of each start on its rows, and that of the general line on the others."""
    value, timing, timeline = read_value(scope, scope.roles.definitions[name]), scope.roles.timing, scope.timeline
    if timing is None or name not in scope.roles.starts:
        return value
    if timeline is None:
        raise AlreadyReported
    starts = [start for start in timing.starts[name] if isinstance(start.line, tree.Assign)]
    masks = [timeline.start_rows(start.times) for start in starts]
    check_apart(name, starts, masks)
    for start, mask in zip(starts, masks, strict=True):
        assert isinstance(start.line, tree.Assign)
        parts = [Typed(ir.const(mask), (timeline.rows,)), read_value(scope, start.line), value]
        value = replace(elementwise(lambda f, *own: f("where", *own), parts), node=value.node)
    return value


def check_apart(name: str, starts: Sequence[Start], masks: Sequence[NDArray[np.bool_]]) -> None:
    """Each start must have times, and none that another has."""
    for number, (start, mask) in enumerate(zip(starts, masks, strict=True)):
        if not mask.any():
            message = f"This start of `{name}` is for no time that the data have."
            raise Mistake("bad-start", message, start.times.span, "Check the time, or drop the line.")
        for earlier, other in zip(starts[:number], masks, strict=False):
            if np.any(mask & other):
                message = f"`{name}` has two starts for one time, here and on line {earlier.line.span.line}."
                raise Mistake("bad-start", message, start.times.span, "Keep one.")
