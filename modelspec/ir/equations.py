"""Systems of ordinary differential equations, and the expression for a state's value."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from modelspec.functions.operations import COMPARISONS, STEPS
from modelspec.ir.expressions import Apply, Const, Data, Expr, Lookup, Ref, Take, fold
from modelspec.messages import NOWHERE, Span

type Step = float | tuple[str, tuple[int, ...]]  # a number, or an operation and the positions of its operands
type Applying = Callable[..., Any]  # applies a named operation, in NumPy, PyTensor or the IR

# Relative, for each step. The error at the end is then about 1e-4, which few data can tell. Each fit checks that.
FIRST_TOLERANCE = 1e-5


@dataclass(frozen=True)
class System:
    """The right sides, as a list of values: the clock, the states, the inputs, and then one for each of the `steps`.

    An input is the same at all times. `rates` are the positions of the states' derivatives in that list.
    A fit keeps its `tolerance` in `Inputs.learnt`, under `learnt_as`.
    """

    clock: str
    states: tuple[str, ...]
    input_signs: tuple[int, ...]  # 1 or -1 for an input that is known never to be below or above 0, and otherwise 0
    steps: tuple[Step, ...]
    rates: tuple[int, ...]
    tolerance: float = FIRST_TOLERANCE
    learnt_as: str = ""
    span: Span = field(default=NOWHERE, compare=False)

    @property
    def input_count(self) -> int:
        return len(self.input_signs)

    @property
    def first_step(self) -> int:
        return 1 + len(self.states) + self.input_count

    @cached_property
    def reads(self) -> list[frozenset[int]]:
        """For each value, the positions of the clock and the states that it depends on."""
        reads = [frozenset({position}) for position in range(1 + len(self.states))] + [frozenset()] * self.input_count
        for step in self.steps:
            operands = step[1] if isinstance(step, tuple) else ()
            reads.append(frozenset().union(*(reads[operand] for operand in operands)))
        return reads

    @property
    def tests_a_state(self) -> bool:
        """Whether a right side compares or rounds a state."""
        steps = zip(self.steps, self.reads[self.first_step :], strict=True)
        return any(isinstance(step, tuple) and step[0] in STEPS and read - {0} for step, read in steps)

    def values(self, f: Applying, given: Sequence[Any]) -> list[Any]:
        """The whole list, from the clock, the states and the inputs."""
        values = list(given)
        for step in self.steps:
            values.append(f(step[0], *(values[operand] for operand in step[1])) if isinstance(step, tuple) else step)
        return values

    def switches(self, f: Applying, values: Sequence[Any]) -> list[tuple[Any, Any]]:
        """Where the clock makes a right side jump or bend: a level that changes there, and the value that moves it."""
        found = []
        for position, step in enumerate(self.steps, self.first_step):
            if not isinstance(step, tuple) or self.reads[position] != {0}:
                continue
            operation, operands = step[0], [values[operand] for operand in step[1]]
            if operation not in (*STEPS, "abs", "minimum", "maximum"):
                continue
            gap = f("sub", *operands) if operation in (*COMPARISONS, "minimum", "maximum") else operands[0]
            found.append((values[position] if operation in STEPS else f("lt", gap, 0.0), gap))
        return found


@dataclass(frozen=True, eq=False)
class Solution(Expr):
    """One state of a system, for each element of its `arguments`, which are single values or lie along one axis.

    They are the time, the time of the start, each state's start, and the inputs. Elements that differ only in their
    time lie on one path, which is solved once. The value is NaN before the start, and from where the solver fails.
    """

    system: System
    state: int
    arguments: tuple[Expr, ...]

    @property
    def operands(self) -> tuple[Expr, ...]:
        return self.arguments

    def with_operands(self, operands: tuple[Expr, ...]) -> Expr:
        return replace(self, arguments=operands, rank=max(operand.rank for operand in operands))

    @property
    def name(self) -> str:
        return self.system.states[self.state]


def structure_of(expression: Expr) -> tuple:
    """A key that is equal for two readings of the same formula, such as `k[group]` in two lines."""

    def describe(node: Expr, operands: list[tuple]) -> tuple:
        match node:
            case Apply(name) | Lookup(name) | Ref(name) | Data(name):
                return type(node), name, *operands
            case Const(value) if not node.rank:
                return (float(value),)
        return (Take, *operands) if type(node) is Take else (node,)

    return fold(expression, describe)
