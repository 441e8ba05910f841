"""Which lines tie the rows or labels of an axis together, so that none can be dropped, reordered or added alone.

A joint distribution ties the axes of its one value, as its record's `rank` says, and an operation those that it works
`across`. Rows are also tied by picking one by its position, and by a vector of a fixed length that runs along them.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import assert_never
from weakref import WeakKeyDictionary

from modelspec.distributions import FAMILIES
from modelspec.functions.operations import OPERATIONS
from modelspec.ir.distributions import Censored, Custom, Distribution, Mixture, Plain, Truncated, interval_of
from modelspec.ir.equations import Solution
from modelspec.ir.expressions import Apply, Const, Data, Expr, Lag, LogDensity, Lookup, Ref, Take, nodes
from modelspec.ir.facts.linked import linked_sets
from modelspec.ir.model import Definition, Factor, Model, Outcome, Parameter, Variable
from modelspec.ir.recursions.node import Recursion

type Line = Variable | Factor
type _Dims = tuple[str | None, ...]  # None is an axis of length 1, which broadcasts

_UNNAMED = ""  # an axis of a constant, or one that an operation makes


@dataclass(frozen=True)
class Ties:
    """The axes of rows or labels that are tied.

    `by_line` has those of each line that ties any. Along an axis that is tied `in_fit`, the fit depends on just which
    elements there are. `anywhere` adds the rows that are tied by a per-row definition `beside_fit`, which no density
    reads: a share of a total can be worked out on other rows, but only on all of them at once.
    """

    by_line: Mapping[Line, frozenset[str]]
    in_fit: frozenset[str] = frozenset()
    anywhere: frozenset[str] = frozenset()
    beside_fit: frozenset[str] = frozenset()

    def of(self, lines: Iterable[Line]) -> frozenset[str]:
        """The axes that any of `lines` ties."""
        return frozenset(axis for line in lines for axis in self.by_line.get(line, ()))


_known: WeakKeyDictionary[Model, Ties] = WeakKeyDictionary()


def ties_of(model: Model) -> Ties:
    """The model's ties, worked out once."""
    if model not in _known:
        _known[model] = _find_ties(model)
    return _known[model]


def leading_axis(model: Model, expression: Expr) -> str | None:
    """The name of an expression's first axis. None for a single value, and for an axis that a constant brings."""
    dims = _AxisTracer(model).dims(expression)
    return (dims[0] or None) if dims else None


def _find_ties(model: Model) -> Ties:
    lines: list[Line] = [*model.variables.values(), *model.factors]
    by_line = {line: axes for line in lines if (axes := _tied_by(model, line))}
    for linked in linked_sets(model):
        if axes := frozenset(dim for dim in linked.effects.dims if model.axes[dim].kind in ("rows", "labels")):
            by_line[linked.effects] = axes
    if not by_line:
        return Ties({})
    fitted = model.ancestors(*(root for line in model.densities for root in line.expressions))
    per_row = model.ancestors(*(Ref(line.name) for line in model.definitions if model.row_axis(line.dims)))
    in_fit: set[str] = set()
    anywhere: set[str] = set()
    beside_fit = {line.name for line in model.definitions if not line.is_parameter} - fitted
    for line, axes in by_line.items():
        if not isinstance(line, Definition) or line.name not in beside_fit:
            in_fit |= axes
        elif line.name in per_row:
            anywhere |= axes
            in_fit |= {axis for axis in axes if model.axes[axis].kind == "labels"}  # new ones join the fitted ones
    return Ties(by_line, frozenset(in_fit), frozenset(in_fit | anywhere), frozenset(beside_fit))


def _tied_by(model: Model, line: Line) -> frozenset[str]:
    """The axes of rows or labels that the line itself ties, apart from the definitions that it reads."""
    tracer = _AxisTracer(model)
    match line:
        case Definition(value=Take(positions=(Const() as places,)), is_parameter=True) if places.rank:
            # Put together element by element, as one with a reference level is.
            tracer.tied.update(axis for axis in line.dims if model.axes[axis].kind == "labels")
        case Definition():
            tracer.lined_up([line.dims, tracer.dims(line.value)])
        case Parameter():
            tracer.follow(line.dims, line.prior)
        case Outcome():
            for case in line.cases:
                tracer.follow(line.dims, case.distribution)
            conditions = [case.where for case in line.cases]
            formulas = [model.data[column].formula for column in line.columns if column in model.data]
            for expression in filter(None, (*conditions, *formulas)):
                tracer.dims(expression)
        case Factor():
            tracer.follow(tracer.dims(line.value), line.distribution)
        case _:
            assert_never(line)
    return frozenset(tracer.tied)


class _AxisTracer:
    """Follows named axes through expressions, and collects in `tied` those whose elements get mixed."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.tied: set[str] = set()

    def dims(self, expression: Expr) -> _Dims:
        found: dict[Expr, _Dims] = {}
        for node in nodes(expression):
            found[node] = self._of_node(node, [found[operand] for operand in node.operands])
        return found[expression]

    def follow(self, value: _Dims, distribution: Distribution) -> None:
        """Take in a `~` line whose left side has the axes `value`."""
        match distribution:
            case Plain(family, arguments):
                self._of_density(family, [value, *map(self.dims, arguments)])
            case Truncated(base, first, second) | Censored(base, first, second):
                self.follow(value, base)
                bounds = (first, second, *interval_of(distribution))
                self.lined_up([value, *(self.dims(bound) for bound in bounds if bound)])
            case Mixture(weights, components):
                self.lined_up([value, self._across(self.dims(weights), 1)])
                for component in components:
                    self.follow(value, component)
            case Custom(density):
                self.lined_up([value, self.dims(density)])
            case _:
                assert_never(distribution)

    def lined_up(self, operands: Sequence[_Dims]) -> _Dims:
        """The axes of operands that broadcast together, from the right."""
        result: list[str | None] = []
        for place in range(-max(map(len, operands)), 0):
            meeting = {dims[place] for dims in operands if len(dims) >= -place} - {None}
            rows = [axis for axis in meeting if self._kind(axis) == "rows"]
            labels = [axis for axis in meeting if self._kind(axis) == "labels"]
            if len(meeting) > 1:
                self._tie(rows)
            result.append(min(rows or labels or meeting, key=str, default=None))
        return tuple(result)

    def _of_node(self, node: Expr, operands: list[_Dims]) -> _Dims:
        match node:
            case Const(value):
                return tuple(None if size == 1 else _UNNAMED for size in value.shape)
            case Data(name) | Ref(name):
                return self.model.dims_of(name)
            case Lookup():
                return operands[0]
            case Take():
                base, *positions = operands
                self._tie(axis for axis in base[: len(positions)] if self._kind(axis) == "rows")
                if isinstance(node, Lag) and node.steps:
                    return base
                return self.lined_up(positions) + base[len(positions) :]
            case Recursion():
                assert self.model.clock is not None
                self._tie([self.model.clock.rows])
                return (self.model.clock.rows, _UNNAMED)
            case LogDensity(family=family):
                return self._of_density(family, operands)
            case Solution():
                return self.lined_up(operands)
        assert isinstance(node, Apply)
        return self._of_operation(node, operands)

    def _of_density(self, name: str, operands: list[_Dims]) -> _Dims:
        """`operands` are the value and then the arguments."""
        family = FAMILIES[name]
        ranks = [family.rank, *(argument.rank for argument in family.arguments)]
        return self.lined_up([self._across(dims, rank) for dims, rank in zip(operands, ranks, strict=False)])

    def _of_operation(self, node: Apply, operands: list[_Dims]) -> _Dims:
        first, last = operands[0], operands[-1]
        match node.operation:
            case "column":
                return (*first, None)
            case "stack":
                return (*self.lined_up(operands), _UNNAMED)
            case "transpose":
                return (*first[:-2], first[-1], first[-2])
            case "matvec":
                self._tie([first[-1], last[-1]])
                return first[:-1]
            case "matmul":
                self._tie([first[-1], last[-2]])
                return (*self.lined_up([first[:-2], last[:-2]]), first[-2], last[-1])
            case "pick":  # as a `Take` along the last axis
                self._tie(axis for axis in first[-1:] if self._kind(axis) == "rows")
                return self.lined_up([first[:-1], last[:-1]])
            case "fill":  # an axis of missing values follows its column's rows
                if [self._kind(axis) for axis in last] != ["missing"]:
                    self._tie(first)
                return first
        record = OPERATIONS[node.operation]
        untouched = self.lined_up([self._across(dims, record.across) for dims in record.without_tables(operands)])
        return untouched + (_UNNAMED,) * (node.rank - len(untouched))

    def _across(self, dims: _Dims, count: int) -> _Dims:
        """Tie the last `count` axes, and return the others."""
        start = max(len(dims) - count, 0)
        self._tie(dims[start:])
        return dims[:start]

    def _tie(self, axes: Iterable[str | None]) -> None:
        self.tied.update(axis for axis in axes if axis and self._kind(axis) in ("rows", "labels"))

    def _kind(self, axis: str | None) -> str | None:
        return self.model.axes[axis].kind if axis else None
