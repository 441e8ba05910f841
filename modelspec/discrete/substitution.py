"""An expression written out for a list of its cells, with a number in place of each discrete element that is read.

Only the parts that read a discrete element are written out. The rest is worked out once, and picked from.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.discrete.lines import blank_evaluator
from modelspec.discrete.unknowns import Index, Unknowns
from modelspec.distributions import FAMILIES
from modelspec.functions.operations import EVERY_AXIS, OPERATIONS, Array
from modelspec.ir.facts.censoring import Mask
from modelspec.rewrites.algebra import product

MOST_READ = 20_000_000  # cells times the elements that each reads; nothing so tangled could be summed

type Valuation = Callable[[Index], Array]  # of elements, with the list along the first axis. None is read where -1.


class Tangled(Exception):
    """An expression reads more discrete elements at once than can be listed."""


class Structure:
    """What is the same for every list of cells: the shape of each expression, and whether it reads an element."""

    def __init__(self, model: ir.Model, unknowns: Unknowns) -> None:
        self.model, self.unknowns, self.evaluator = model, unknowns, blank_evaluator(model)
        self.value = cache(lambda node: self.evaluator(node)[0])
        self.names = set(unknowns.names) | {one.name for one in model.outcomes if one.imputed in unknowns.names}
        self._reads: dict[ir.Expr, bool] = {}
        self._known: dict[ir.Expr, bool] = {}
        for definition in model.definitions:
            if self.reads_element(definition.value):
                self.names.add(definition.name)

    def reads_element(self, expression: ir.Expr) -> bool:
        for node in () if expression in self._reads else ir.nodes(expression):
            own = isinstance(node, ir.Ref) and node.name in self.names
            self._reads[node] = own or any(self._reads[operand] for operand in node.operands)
        return self._reads[expression]

    def is_known(self, expression: ir.Expr) -> bool:
        return self.model.is_known(expression, self._known)


@dataclass(frozen=True, eq=False)
class Cells:
    """A list of places on the leading axes of an expression. Where it is not `live`, the value is never used."""

    index: tuple[Index, ...]
    live: Mask
    _parts: dict[tuple[int, int], "Cells"] = field(default_factory=dict, init=False)

    def part(self, start: int, stop: int) -> "Cells":
        """On some of the axes. It is the same object each time, so that what is shared stays shared."""
        if (start, stop) == (0, len(self.index)):
            return self
        return self._parts.setdefault((start, stop), Cells(self.index[start:stop], self.live))

    def last(self, count: int) -> "Cells":
        return self.part(len(self.index) - max(count, 0), len(self.index))


class Substitution:
    """A result has the list as its first axis, unless it is the same all along it, and then the axes not indexed.

    `listed` holds the constants that lie along the list, `whole` the parts whose own first axis is the list, and
    `watched` the results for the nodes in `watch`.
    While `surveying`, an index that is discrete counts as reading all that it could pick.
    """

    def __init__(
        self, structure: Structure, valuation: Valuation, watch: Collection[ir.Expr] = (), surveying: bool = False
    ) -> None:
        self.structure, self.model = structure, structure.model
        self.valuation, self.watch, self.surveying = valuation, watch, surveying
        self.listed: set[ir.Expr] = set()
        self.whole: set[ir.Expr] = set()
        self.watched: list[ir.Expr] = []
        self._done: dict[tuple[ir.Expr | str, Cells], ir.Expr] = {}

    def __call__(self, node: ir.Expr, cells: Cells) -> ir.Expr:
        key = (node.name if isinstance(node, ir.Ref) else node, cells)
        if key not in self._done:
            self._done[key] = self._written(node, cells)
            if node in self.watch:
                self.watched.append(self._done[key])
        return self._done[key]

    def _written(self, node: ir.Expr, cells: Cells) -> ir.Expr:
        if not self.structure.reads_element(node):
            return self._picked(node, cells)
        match node:
            case ir.Ref(name):
                return self._reference(self.model.owners[name], node.rank, cells)
            case ir.Take():
                return self._take(node, cells)
            case ir.Lookup():
                return self._folded(node.with_operands((self(node.key, cells),)))
            case ir.LogDensity():
                return self._density(node, cells)
            case ir.Apply("fill", (column, ir.Ref(gaps))):
                return self._filled(self.structure.value(column), gaps, cells)
            case ir.Apply("where", (test, _, _)) if self.structure.is_known(test) and len(cells.index) == node.rank:
                return self._choice(node, cells)
            case ir.Apply("matvec", (matrix, vector)) if cells.index:
                return self._folded(ir.apply("sum", self._folded(self(matrix, cells) * self(vector, cells.last(0)))))
            case ir.Apply():
                return self._operation(node, cells)
        raise Tangled

    def _picked(self, node: ir.Expr, cells: Cells) -> ir.Expr:
        """Of what reads no discrete element."""
        if self.structure.is_known(node):
            values = self.structure.value(node)
            return self._along_list(values[_within(cells, values.shape)]) if cells.index else ir.const(values)
        if not cells.index:
            return node
        inner = self.model.resolved(node)
        if isinstance(inner, ir.Take) and all(map(self.structure.is_known, inner.positions)):
            return self._take(inner, cells)  # so that rows with the same labels are seen to be the same
        shape = self.structure.value(node).shape
        if len(cells.index) == 1 < shape[0] and np.array_equal(cells.index[0], np.arange(shape[0])):
            self.whole.add(node)
            return node
        return ir.take(node, *map(self._along_list, _within(cells, shape)))

    def _reference(self, owner: ir.Variable, rank: int, cells: Cells) -> ir.Expr:
        if isinstance(owner, ir.Outcome):
            assert owner.imputed is not None
            return self._filled(self.model.data[owner.name].values, owner.imputed, cells)
        shape = self.model.shape(owner.dims)
        if isinstance(owner, ir.Parameter):
            numbers = self.structure.unknowns.starts[owner.name] + np.arange(math.prod(shape)).reshape(shape)
            return self._along_list(self.valuation(_elements(numbers, cells)))
        trailing = shape[len(cells.index) :]
        value = self._operand(owner.value, cells, len(trailing))
        if trailing and self.structure.value(owner.value).shape != shape:
            return self._folded(value + ir.const(np.zeros(trailing)))
        return value

    def _filled(self, column: Array, gaps: str, cells: Cells) -> ir.Expr:
        missing = np.isnan(column)
        numbers = np.where(missing, self.structure.unknowns.starts[gaps] + np.cumsum(missing) - 1, -1)
        given = column[_within(cells, column.shape)]
        filled = np.where(np.isnan(given), self.valuation(_elements(numbers, cells)), given)
        return self._along_list(np.where(np.isnan(filled), np.nanmin(column), filled))

    def _take(self, node: ir.Take, cells: Cells) -> ir.Expr:
        rank = max(position.rank for position in node.positions)
        if len(cells.index) < rank:
            return self._whole_take(node, cells, rank)
        own, index, live = cells.part(0, rank), [], cells.live
        for position in node.positions:
            found = self._operand(position, own, 0)
            if not isinstance(found, ir.Const):
                raise Tangled
            places = np.broadcast_to(found.value, live.shape)
            live = live & ~np.isnan(places)
            index.append(np.nan_to_num(places).astype(np.intp))
        if self.surveying and any(map(self.structure.reads_element, node.positions)):
            self(node.base, Cells((), live))
        return self(node.base, Cells((*index, *cells.index[rank:]), live))

    def _whole_take(self, node: ir.Take, cells: Cells, rank: int) -> ir.Expr:
        """Where a cell has a whole vector of positions."""
        trailing = rank - len(cells.index)
        base = self(node.base, cells.last(0))
        positions = [self._operand(position, cells, trailing) for position in node.positions]
        if base.rank > node.base.rank:
            positions.insert(0, _counter(cells, trailing))
        return self._folded(ir.take(base, *positions))

    def _choice(self, node: ir.Apply, cells: Cells) -> ir.Expr:
        test, yes, no = node.arguments
        chosen = self._operand(test, cells, 0)
        assert isinstance(chosen, ir.Const)
        holds = chosen.value != 0
        if (holds | ~cells.live).all() or (~holds | ~cells.live).all():
            return self._operand(yes if (holds & cells.live).any() else no, cells, 0)
        first = self._operand(yes, replace(cells, live=cells.live & holds), 0)
        second = self._operand(no, replace(cells, live=cells.live & ~holds), 0)
        return self._folded(ir.apply("where", chosen, first, second))

    def _density(self, node: ir.LogDensity, cells: Cells) -> ir.Expr:
        family, trailing = FAMILIES[node.family], node.rank - len(cells.index)
        events = [family.rank, *(argument.rank for argument in family.arguments)]
        pairs = list(zip(node.operands, events, strict=True))
        operands = tuple(self._operand(operand, cells, trailing + event) for operand, event in pairs)
        rank = max(0, *(operand.rank - event for operand, event in zip(operands, events, strict=True)))
        return self._folded(replace(node.with_operands(operands), rank=rank))

    def _operation(self, node: ir.Apply, cells: Cells) -> ir.Expr:
        record = OPERATIONS[node.operation]
        own = record.without_tables(node.arguments)
        rank = max(operand.rank for operand in own)
        if record.across == EVERY_AXIS and node.operation != "matvec":
            raise Tangled
        separate = max(rank - record.across, 0)  # the leading axes along which each cell is on its own
        if len(cells.index) > separate:
            whole, rest = self(node, cells.part(0, separate)), cells.part(separate, len(cells.index))
            places = map(self._along_list, _within(rest, self.structure.value(node).shape[separate:]))
            first = [_counter(cells, 0)] if whole.rank > node.rank - separate else []
            return self._folded(ir.take(whole, *first, *places))
        operands = [self._operand(operand, cells, rank - len(cells.index)) for operand in own]
        if node.operation == "matvec":
            return self._folded(ir.apply("sum", self._folded(operands[0] * operands[1])))
        if len(cells.index) == rank and (simpler := _simplified(node.operation, operands)):
            return self._folded(simpler)
        return self._folded(ir.apply(node.operation, *operands, *node.arguments[len(own) :]))

    def _operand(self, node: ir.Expr, cells: Cells, trailing: int) -> ir.Expr:
        """Ready to broadcast with others, of which the largest has `trailing` axes that aren't indexed."""
        written = self(node, cells.last(node.rank - trailing))
        if node.rank < trailing and written.rank > node.rank:
            return self._folded(ir.take(written, _counter(cells, trailing - node.rank)))
        return written

    def _along_list(self, values: NDArray) -> ir.Const:
        constant = ir.const(values)
        self.listed.add(constant)
        return constant

    def _folded(self, node: ir.Expr) -> ir.Expr:
        """A constant, if its operands are."""
        if not node.operands or not all(isinstance(operand, ir.Const) for operand in node.operands):
            return node
        values = self.structure.evaluator(node)[0]
        return ir.const(values) if self.listed.isdisjoint(node.operands) else self._along_list(values)


def _simplified(operation: str, operands: list[ir.Expr]) -> ir.Expr | None:
    """A product with a 0 or 1, or a choice, that comes out the same all along the list."""
    numbers = list(map(_number, operands))
    if all(isinstance(operand, ir.Const) for operand in operands):
        return None
    if operation == "where" and numbers[0] is not None:
        return operands[1] if numbers[0] else operands[2]
    if operation == "mul" and 0 in numbers:
        return ir.const(0)
    if operation == "mul" and 1 in numbers:
        return product(operand for operand, number in zip(operands, numbers, strict=True) if number != 1)
    return None


def _number(expression: ir.Expr) -> float | None:
    """The value of a constant whose elements are all the same."""
    if isinstance(expression, ir.Const) and expression.value.min() == expression.value.max():
        return float(expression.value.min())
    return None


def _within(cells: Cells, shape: tuple[int, ...]) -> tuple[Index, ...]:
    """The index into an array that broadcasts."""
    return tuple(places if size > 1 else places * 0 for places, size in zip(cells.index, shape, strict=False))


def _elements(numbers: Index, cells: Cells) -> Index:
    """The numbers of the elements at the cells, but -1 at those that aren't live."""
    shape = numbers.shape[len(cells.index) :]
    if len(cells.live) * math.prod(shape) > MOST_READ:
        raise Tangled
    return np.where(cells.live.reshape(-1, *(1,) * len(shape)), numbers[_within(cells, numbers.shape)], -1)


def _counter(cells: Cells, axes: int) -> ir.Const:
    """Each cell's place in the list, with more `axes` of length 1."""
    return ir.const(np.arange(len(cells.live)).reshape(-1, *(1,) * axes))
