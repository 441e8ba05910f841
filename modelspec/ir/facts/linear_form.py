"""Expressions read as linear in whatever they are linear in: through definitions, and multiplying out."""

from collections.abc import Set
from functools import partial
from itertools import product as pairs

import numpy as np
from numpy.typing import NDArray

from modelspec.functions.operations import OPERATIONS, Array
from modelspec.ir.evaluate import Evaluator, aligned
from modelspec.ir.expressions import Apply, Data, Expr, Ref, Take, nodes, take
from modelspec.ir.facts.linear_terms import ONE, ZERO, Atom, Linear, Shape, Term, add, multiply
from modelspec.ir.model import Definition, Model

MOST_TERMS = 2500
MOST_PRODUCTS = 64  # of terms, when two sums of unknowns are multiplied out
MOVES = ("transpose", "column", "flatten", "stack", "concatenate")


def linear_form(model: Model, expression: Expr) -> Linear:
    """`expression` as numbers times its smallest parts that have unknowns and aren't linear, plus an offset."""
    return LinearReader(model)(expression)


class LinearReader:
    """The linear forms of expressions of one model, which share their atoms.

    Given the axis `rows`, what doesn't run along it is an atom. Otherwise atoms are as small as they can be.
    The variables and outcome columns that are `opaque` are atoms too, whatever their formulas or data.
    """

    def __init__(self, model: Model, rows: str | None = None, opaque: Set[str] = frozenset()) -> None:
        self.model, self.rows, self.opaque = model, rows, opaque
        unknown = [parameter.name for parameter in model.parameters]
        unknown += [column for outcome in model.outcomes if not outcome.observed for column in outcome.columns]
        any_values = {name: np.ones((1, *model.shape(model.dims_of(name)))) for name in unknown}  # for shapes
        self._evaluate = Evaluator(model, any_values)
        self._unknown: set[Expr] = set()
        self._along_rows: set[Expr] = set()
        self._read: dict[Expr, Linear | None] = {}  # None for what is known, or not linear
        self._atoms: dict[object, Linear] = {}
        self._products: dict[frozenset[tuple[Atom, int | None]], Atom] = {}

    def __call__(self, expression: Expr) -> Linear:
        used = self.model.ancestors(expression)
        with np.errstate(all="ignore"):
            for node in nodes(*(one.value for one in self.model.definitions if one.name in used), expression):
                if node not in self._read:
                    self._read[node] = self._visit(node)
        return self._linear(expression)

    def whole(self, expression: Expr) -> Linear:
        """`expression` as one atom."""
        key = expression.name if isinstance(expression, Ref) else expression
        if key not in self._atoms:
            self._atoms[key] = self.as_atom(expression, expression in self._along_rows)
        return self._atoms[key]

    def as_atom(self, expression: Expr, along_rows: bool) -> Linear:
        """The form of what is not taken apart. A subclass may know a shorter one."""
        return Linear.of(Atom(expression, self.shape(expression)))

    def shape(self, expression: Expr) -> Shape:
        if isinstance(expression, Ref):
            return self.model.shape(self.model.dims_of(expression.name))
        return self._value(expression).shape

    def _value(self, expression: Expr) -> Array:
        return np.asarray(self._evaluate(expression)[0], float)

    def _linear(self, node: Expr) -> Linear:
        if node in self._unknown:
            return self._read[node] or self.whole(node)
        value = self._value(node)
        return Linear(value.shape, value)

    def _visit(self, node: Expr) -> Linear | None:
        if isinstance(node, Data | Ref):
            unknown, along_rows = self._is_unknown(node), self.rows in self.model.dims_of(node.name)
        else:
            unknown, along_rows = (
                not flagged.isdisjoint(node.operands) for flagged in (self._unknown, self._along_rows)
            )
        self._unknown.update([node] if unknown else [])
        self._along_rows.update([node] if along_rows else [])
        linear = self._take_apart(node) if unknown and (along_rows or self.rows is None) else None
        return linear if linear and len(linear.terms) <= MOST_TERMS else None

    def _is_unknown(self, leaf: Data | Ref) -> bool:
        if isinstance(leaf, Data):
            return False
        owner = self.model.owners[leaf.name]
        reads_unknown = isinstance(owner, Definition) and owner.value in self._unknown
        return leaf.name in self.opaque or reads_unknown or not self.model.is_known(leaf)

    def _take_apart(self, node: Expr) -> Linear | None:
        match node:
            case Ref(name) if name in self.opaque:
                return None
            case Ref(name) if isinstance(owner := self.model.owners[name], Definition):
                value = self._linear(owner.value)
                return Linear(self.shape(node), value.offset, value.terms)
            case Take(base, positions) if self._unknown.isdisjoint(positions):
                index = tuple(np.nan_to_num(self._value(position)).astype(np.intp) for position in positions)
                return self._linear(base).moved(lambda array: array[index])
            case Apply(operation, arguments):
                return self._apply(operation, arguments)
        return None

    def _apply(self, operation: str, arguments: tuple[Expr, ...]) -> Linear | None:
        linear, first, last = self._linear, arguments[0], arguments[-1]
        match operation:
            case "add":
                return add([*map(linear, arguments)])
            case "sub":
                return add([linear(first), linear(last).times(-ONE)])
            case "neg":
                return linear(first).times(-ONE)
            case "mul":
                return self._multiply(
                    [*map(self._factor if len(self._unknown & {*arguments}) > 1 else linear, arguments)]
                )
            case "div" if last not in self._unknown:
                return linear(first).times(np.asarray(1 / self._value(last)))
            case "div" if last not in self._along_rows:
                return self._multiply([linear(first), self.whole(1 / last)])
            case "where" if first not in self._unknown:
                test = self._value(first) != 0
                yes = linear(arguments[1]).moved(lambda array: np.where(test, array, 0))
                return add([yes, linear(last).moved(lambda array: np.where(test, 0, array))])
            case "sum":
                return _weighted_sum(linear(first), None)
            case "matvec" if first not in self._unknown:
                return _weighted_sum(linear(last), self._value(first))
            case "weigh_by_label" if self._unknown.isdisjoint(arguments[:-1]):
                labels = np.nan_to_num(self._value(arguments[1])[..., 0]).astype(np.intp)
                return _weighted_sum(linear(last).moved(lambda array: array[labels]).times(self._value(first)), None)
            case _ if operation in MOVES:
                parts = [*map(linear, arguments)]
                shapes = [part.shape for part in parts]
                return add([part.moved(partial(_placed, operation, shapes, k)) for k, part in enumerate(parts)])
        return None

    def _factor(self, node: Expr) -> Linear:
        """In a product of unknowns, nothing is gained by multiplying out a sum of single numbers."""
        linear = self._linear(node)
        return self.whole(node) if not node.rank and len(linear.terms) + bool(linear.offset) > 1 else linear

    def _multiply(self, factors: list[Linear]) -> Linear | None:
        result = factors[0]
        for factor in factors[1:]:
            crossed = list(pairs(result.terms, factor.terms))
            if len(crossed) > MOST_PRODUCTS or any(one.index.ndim and other.index.ndim for one, other in crossed):
                return None
            products = Linear(factor.shape, ZERO, tuple(self._product(*pair) for pair in crossed))
            scaled = Linear(factor.shape, ZERO, factor.terms).times(result.offset)
            parts = [result.times(factor.offset), scaled, products]
            result = add([Linear(part.shape, part.offset, _live(part.terms)) for part in parts])
        return result

    def _product(self, left: Term, right: Term) -> Term:
        """One of the two is in a single element, which goes into the other's atom."""
        single, other = (right, left) if left.index.ndim or not right.atom.shape else (left, right)
        element = int(single.index) if single.atom.shape else None
        key = frozenset({(single.atom, element), (other.atom, None)})
        if key not in self._products:
            number = single.atom.expression if element is None else take(single.atom.vector, element)
            self._products[key] = Atom(number * other.atom.expression, other.atom.shape)
        return Term(self._products[key], other.index, multiply(left.weight, right.weight))


def _live(terms: tuple[Term, ...]) -> tuple[Term, ...]:
    return tuple(term for term in terms if term.weight.ndim or term.weight)


def _placed(operation: str, shapes: list[Shape], place: int, array: NDArray) -> NDArray:
    """The operation on `array` as operand number `place`, with zeros for the others."""
    operands = [array[None] if k == place else np.zeros((1, *shape)) for k, shape in enumerate(shapes)]
    return OPERATIONS[operation].numpy(*aligned(operands))[0]


def _weighted_sum(linear: Linear, matrix: Array | None) -> Linear | None:
    """The sum along the last axis, or the product of `matrix` with a vector."""
    if linear.shape[-1] > MOST_TERMS:
        return None
    parts = [linear.moved(partial(np.take, indices=k, axis=-1)) for k in range(linear.shape[-1])]
    return add(parts if matrix is None else [part.times(column) for part, column in zip(parts, matrix.T, strict=True)])
