"""Expressions of the IR. They know their rank but no sizes, so that they apply to any rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from modelspec.functions.operations import OPERATIONS


@dataclass(frozen=True, eq=False)
class Expr:
    """Compared by identity. Arithmetic operators build new nodes."""

    rank: int = field(default=0, kw_only=True, repr=False)

    @property
    def operands(self) -> tuple["Expr", ...]:
        return ()

    def with_operands(self, operands: tuple["Expr", ...]) -> "Expr":
        return self

    def __add__(self, other: "Operand") -> "Expr":
        return apply("add", self, other)

    def __radd__(self, other: float) -> "Expr":
        return apply("add", other, self)

    def __sub__(self, other: "Operand") -> "Expr":
        return apply("sub", self, other)

    def __rsub__(self, other: float) -> "Expr":
        return apply("sub", other, self)

    def __mul__(self, other: "Operand") -> "Expr":
        return apply("mul", self, other)

    def __rmul__(self, other: float) -> "Expr":
        return apply("mul", other, self)

    def __truediv__(self, other: "Operand") -> "Expr":
        return apply("div", self, other)

    def __rtruediv__(self, other: float) -> "Expr":
        return apply("div", other, self)

    def __pow__(self, other: "Operand") -> "Expr":
        return apply("pow", self, other)

    def __neg__(self) -> "Expr":
        return apply("neg", self)


type Operand = Expr | float


@dataclass(frozen=True, eq=False)
class Const(Expr):
    """A literal, or something learnt from the fitted data, such as a column's mean.

    Data that are picked by position, as in `u[g]`, keep the expression that they are a `copy_of`.
    """

    value: NDArray[np.float64]
    copy_of: Expr | None = field(default=None, kw_only=True, repr=False)


@dataclass(frozen=True, eq=False)
class Data(Expr):
    """An entry of `Model.data`, as given: never simulated or imputed."""

    name: str


@dataclass(frozen=True, eq=False)
class Ref(Expr):
    """A parameter, a definition or an outcome's column; the last is observed, imputed or simulated."""

    name: str


@dataclass(frozen=True, eq=False)
class Apply(Expr):
    """One of `functions.operations`."""

    operation: str
    arguments: tuple[Expr, ...]

    @property
    def operands(self) -> tuple[Expr, ...]:
        return self.arguments

    def with_operands(self, operands: tuple[Expr, ...]) -> Expr:
        return apply(self.operation, *operands)

    @property
    def is_elementwise(self) -> bool:
        record = OPERATIONS[self.operation]
        return not (record.across or record.tables) and self.rank == max(one.rank for one in self.arguments)


@dataclass(frozen=True, eq=False)
class Lookup(Expr):
    """The positions, from 0, of `key`'s values among the labels of `axis`. `key` holds no unknowns.

    `column` names the key in messages. Where that column has levels, the key's values are positions in them.
    """

    axis: str
    key: Expr
    column: str

    @property
    def operands(self) -> tuple[Expr, ...]:
        return (self.key,)

    def with_operands(self, operands: tuple[Expr, ...]) -> Expr:
        return replace(self, key=operands[0], rank=operands[0].rank)


@dataclass(frozen=True, eq=False)
class Take(Expr):
    """`base[i, j, ...]` on the leading axes, with positions from 0 that broadcast together, as in NumPy."""

    base: Expr
    positions: tuple[Expr, ...]

    @property
    def operands(self) -> tuple[Expr, ...]:
        return (self.base, *self.positions)

    def with_operands(self, operands: tuple[Expr, ...]) -> Expr:
        return take(*operands)


@dataclass(frozen=True, eq=False)
class Lag(Take):
    """A per-row `base` in other rows of the same unit, which are `steps` earlier where that is the same for all.

    The one position is a `Const`, NaN before the start. An outcome in `base` is as observed or imputed.
    """

    steps: int = field(default=0, kw_only=True)

    def with_operands(self, operands: tuple[Expr, ...]) -> Expr:
        return replace(self, base=operands[0], positions=operands[1:]) if operands[0].rank else operands[0]


@dataclass(frozen=True, eq=False)
class LogDensity(Expr):
    """A family's `lpdf`, `lcdf` or `lccdf` at `value`, for each element."""

    kind: str
    family: str
    value: Expr
    arguments: tuple[Expr, ...]

    @property
    def operands(self) -> tuple[Expr, ...]:
        return (self.value, *self.arguments)

    def with_operands(self, operands: tuple[Expr, ...]) -> Expr:
        return replace(self, value=operands[0], arguments=operands[1:])


def const(value: ArrayLike) -> Const:
    array = np.asarray(value, dtype=float)
    return Const(array, rank=array.ndim)


def as_expr(operand: Operand) -> Expr:
    return operand if isinstance(operand, Expr) else const(operand)


def apply(operation: str, *operands: Operand) -> Expr:
    """An operation on scalar constants is done at once."""
    record, arguments = OPERATIONS[operation], tuple(map(as_expr, operands))
    scalars = [argument.value[None] for argument in arguments if isinstance(argument, Const) and not argument.rank]
    if len(scalars) == len(arguments):
        with np.errstate(all="ignore"):
            return const(record.numpy(*scalars)[0])
    return Apply(operation, arguments, rank=record.rank(*(argument.rank for argument in arguments)))


def take(base: Expr, *positions: Operand) -> Take:
    found = tuple(map(as_expr, positions))
    return Take(base, found, rank=max(position.rank for position in found) + base.rank - len(found))


def nodes(*roots: Expr) -> Iterator[Expr]:
    """Each distinct node at or below `roots`, operands first. A `Ref` is not followed."""
    seen: set[Expr] = set()
    pending = [(root, False) for root in reversed(roots)]
    while pending:
        node, expanded = pending.pop()
        if expanded:
            yield node
        elif node not in seen:
            seen.add(node)
            pending += [(node, True), *((operand, False) for operand in reversed(node.operands))]


def fold[T](root: Expr, combine: Callable[[Expr, list[T]], T]) -> T:
    """Compute `combine(node, results of its operands)` from the leaves up, without recursion.

    A result is dropped after its last use, since it may be a large array.
    """
    order = list(nodes(root))
    last_user = {operand: node for node in order for operand in node.operands}
    results: dict[Expr, T] = {}
    for node in order:
        results[node] = combine(node, [results[operand] for operand in node.operands])
        for operand in node.operands:
            if last_user[operand] is node:
                results.pop(operand, None)
    return results[root]


def substitute(root: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Rebuild `root` from the leaves up, passing each node through `change`."""

    def rebuild(node: Expr, operands: list[Expr]) -> Expr:
        return change(node if tuple(operands) == node.operands else node.with_operands(tuple(operands)))

    return fold(root, rebuild)
