"""Why a model has no draws."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from modelspec import ir
from modelspec.messages import Problem, Span, SpecError


class CannotSimulate(Exception):
    """The model has no draws to give. `reason` is a clause in lower case, with no full stop."""

    def __init__(self, reason: str, span: Span | None = None) -> None:
        super().__init__(reason, span)
        self.reason, self.span = reason, span

    def __str__(self) -> str:
        return self.reason

    def as_mistake(self, model: ir.Model, fix: str) -> SpecError:
        problem = Problem("cannot-simulate", f"Values can't be drawn, because {self.reason}.", self.span, fix)
        return SpecError(problem, model.spec.source)


@contextmanager
def drawing(name: str, span: Span) -> Iterator[None]:
    """Say which variable could not be simulated. Overflow is a result here, so NumPy stays quiet about it."""
    try:
        with np.errstate(all="ignore"):
            yield
    except CannotSimulate as error:
        raise (error if error.span else CannotSimulate(f"`{name}` has {error.reason}", span)) from None
