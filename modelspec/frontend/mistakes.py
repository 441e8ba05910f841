"""Collecting a spec's mistakes, so that all of them are reported at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from modelspec.messages import DataError, Problem, Span, SpecError
from modelspec.syntax import to_text
from modelspec.syntax.tree import Expr


class Mistake(Exception):
    """Stops the reading of one expression or line."""

    def __init__(self, code: str, message: str, span: Span | None, fix: str) -> None:
        self.problem = Problem(code, message, span, fix)

    @staticmethod
    def of(problem: Problem) -> "Mistake":
        return Mistake(problem.code, problem.message, problem.span, problem.fix)


class AlreadyReported(Exception):
    """The expression uses a name whose own mistake has been recorded."""


@dataclass
class Mistakes:
    source: str
    in_spec: list[Problem] = field(default_factory=list)
    in_data: list[Problem] = field(default_factory=list)
    unsized: dict[str, Mistake] = field(default_factory=dict)  # vectors and matrices whose size is still to come

    def add(self, code: str, message: str, span: Span | None, fix: str) -> None:
        self.in_spec.append(Problem(code, message, span, fix))

    @contextmanager
    def collecting(self, span: Span | None = None) -> Iterator[None]:
        """Record a mistake raised inside, and carry on after the block. `span` places one that has no place."""
        try:
            yield
        except Mistake as mistake:
            self.in_spec.append(mistake.problem)
        except DataError as error:
            self.in_data += [replace(problem, span=problem.span or span) for problem in error.problems]
        except AlreadyReported:
            pass

    def raise_any(self) -> None:
        in_spec = self.in_spec
        if self.unsized:  # mistakes of shape may only follow from these
            in_spec = [problem for problem in in_spec if problem.code not in ("bad-index", "wrong-shape")]
            in_spec += [mistake.problem for mistake in self.unsized.values()]
        if in_spec or self.in_data:
            distinct = {(problem.message, problem.fix): problem for problem in reversed(in_spec + self.in_data)}
            raise (SpecError if in_spec else DataError)(distinct.values(), self.source)


def quoted(expression: Expr) -> str:
    """An expression in back-quotes, short enough for a sentence."""
    text = to_text(expression).replace("`", "")
    return f"`{text}`" if len(text) <= 48 else f"`{text[:44]} ...`"
