"""Reading an expression: from the syntax tree to the IR, with its dimensions."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import pairwise

import numpy as np

from modelspec import ir
from modelspec.frontend.expressions import matrices
from modelspec.frontend.expressions.calls import read_call
from modelspec.frontend.expressions.conditions import COMPARISONS, is_condition
from modelspec.frontend.expressions.function_values import read_applied
from modelspec.frontend.expressions.indexing import read_index
from modelspec.frontend.expressions.labels import in_label_order, is_per_row, per_label
from modelspec.frontend.expressions.lags import at_cells, is_written_out, read_timed
from modelspec.frontend.expressions.lost_order import require_order
from modelspec.frontend.expressions.states import read_state, read_state_at
from modelspec.frontend.expressions.summaries import summary
from modelspec.frontend.mistakes import AlreadyReported, Mistake, quoted
from modelspec.frontend.names.unknown_names import CONSTANTS
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Typed, broadcast, derived, elementwise
from modelspec.functions.links import LINKS
from modelspec.ir.facts.discrete import is_settled_by_discrete
from modelspec.messages import DataError, listing, nearest
from modelspec.syntax import tree


@dataclass
class Reader(Scope):
    """It keeps what it has read, since some rules read an operand twice, which would double the work at each depth."""

    _readings: dict[tuple, Typed] = field(default_factory=dict)

    def read(self, node: tree.Expr) -> Typed:
        if not isinstance(node, tree.Operation | tree.Call | tree.Index):
            return replace(self._read(node), node=node)
        key = (
            id(node),
            self.context.defining,
            self.context.part,
            self.context.grouping,
            self.context.star_means,
            self.context.cells,
        )
        if key not in self._readings:
            self._readings[key] = replace(self._read(node), node=node)
        return self._readings[key]

    def _read(self, node: tree.Expr) -> Typed:
        match node:
            case tree.Number(value):
                return Typed(ir.const(value))
            case tree.Name():
                return self._name(node)
            case tree.Bar(name) if name in self.roles.headers:
                return summary("mean", self, tree.Name(name, span=node.span))
            case tree.Bar(name):
                return self._name(tree.Name(f"{name}_bar", span=node.span))
            case tree.Unary("!", tree.Name("Y")) if self.context.in_custom and self.context.outcome is not None:
                return self.context.outcome
            case tree.Unary(operator, operand):
                return elementwise(lambda f, x: -x if operator == "-" else f("eq", x, 0.0), [self.number(operand)])
            case tree.Operation(operands, operators):
                return _OPERATORS[operators[0]](self, operands, operators)
            case tree.Call():
                return read_call(self, node)
            case tree.Index():
                return read_timed(self, node) or read_index(self, node)
            case tree.Applied(tree.Name(name)) if name in self.roles.equations or name in self.roles.broken:
                return read_state_at(self, node, read_value)
            case tree.Applied():
                return read_applied(self, node)
        raise _misplaced(node)

    def _name(self, node: tree.Name) -> Typed:
        name = node.id
        if name not in self.symbols:
            if name in CONSTANTS and not self.roles.is_variable(name) and name not in self.roles.headers:
                return Typed(ir.const(CONSTANTS[name]))
            raise AlreadyReported
        typed = replace(self.symbols[name], node=node)
        if self.context.cells and typed.dims and typed.dims[0].along_rows and is_written_out(self, name):
            return self._written_out(name)
        if self.context.cells:
            return at_cells(self, typed)
        if self.context.grouping and not typed.dims and name in self.roles.definitions:
            self._summarise_over_labels(name)
        if not is_per_row(self, typed):
            return in_label_order(self, typed)
        if typed.column is not None:
            return per_label(self, typed)
        if name not in self.roles.definitions or not typed.dims[0].along_rows:
            return typed
        key = (name, self.context.grouping)
        if key not in self._readings:
            with self.setting(in_row_definition=True):
                self._readings[key] = read_value(self, self.roles.definitions[name])
        return self._readings[key]

    def _written_out(self, name: str) -> Typed:
        """A per-row definition, read afresh at the cells of the context."""
        key = (name, self.context.cells)
        if key not in self._readings:
            self._readings[key] = read_value(self, self.roles.definitions[name])
        return self._readings[key]

    def _summarise_over_labels(self, name: str) -> None:
        """Read the summaries of data in a single number's definition as if they stood in this `a[g]` line."""
        key = (name, self.context.grouping)
        if key in self._readings:
            return
        self._readings[key] = self.symbols[name]
        for part in tree.walk(self.roles.definitions[name].value):
            if not isinstance(part, tree.Name | tree.Call | tree.Bar):
                continue
            names = {inner.id for inner in tree.walk(part) if isinstance(inner, tree.Name | tree.Bar)}
            is_known = all(self.symbols[inner].known for inner in names & self.symbols.keys())
            is_number = isinstance(part, tree.Name) and part.id in self.symbols and not self.symbols[part.id].dims
            if is_number or (is_known and not isinstance(part, tree.Name)):
                with self.setting(in_row_definition=True), suppress(DataError, Mistake):  # it varies within a label
                    self.read(part)


def read_value(scope: Scope, line: tree.Assign) -> Typed:
    """The right side of a definition, with its link undone."""
    if (name := line.target.names[0].id) in scope.roles.equations:
        return read_state(scope, name, read_value)
    with scope.setting(star_means=None if line.operator == "=" else "@"):
        link = line.target.wrapper
        if link is None:
            return scope.read(line.value)
        if link.id not in LINKS:
            fix = f"The links are {listing([f'`{name}`' for name in LINKS], 10)}."
            raise Mistake("unknown-link", f"`{link.id}` is not a link.", link.span, fix)
        return elementwise(LINKS[link.id].inverse, [scope.number(line.value)])


def read_condition(scope: Scope, node: tree.Expr) -> Typed:
    """A condition that picks rows, as 0 or 1."""
    condition = scope.number(node)
    if not condition.known:
        message = f"{condition.text} has unknowns, but only the data can pick rows."
        fix = "For a change that depends on a parameter, use `ifelse(...)`."
        if is_settled_by_discrete(scope.model, condition.expr):
            fix += " For a choice between two families, write `Mixture(p, ..., ...)` with the chance of the first."
        raise Mistake("not-data", message, node.span, fix)
    return replace(_join([condition], "minimum"), node=node)


def _misplaced(node: tree.Expr) -> Mistake:
    if isinstance(node, tree.Hole):
        fix = "Put a number here, or add `expect` lines and let `modelspec suggest` (`ms.suggest`) choose one."
        return Mistake("open-argument", "This `?` is a prior still to be chosen.", node.span, fix)
    if isinstance(node, tree.Text):
        fix = (
            'A label can be compared, `sex == "F"`, or be an index, `a["oak"]`. For a column, use back-quotes or none.'
        )
        return Mistake("misplaced-label", f"{quoted(node)} is text, but a number is needed here.", node.span, fix)
    return Mistake(
        "misplaced-range", "A range belongs in a subscript, as in `v[1:3]`.", node.span, "For a product, use `*`."
    )


def _sum(scope: Scope, nodes: tuple[tree.Expr, ...], operators: tuple[str, ...]) -> Typed:
    terms = [scope.number(node) for node in nodes]
    expressions, dims = broadcast(terms)
    if operators == ("-",):
        return derived(expressions[0] - expressions[1], dims, *terms)
    signed = [-term if sign == "-" else term for sign, term in zip(("+", *operators), expressions, strict=True)]
    return derived(ir.apply("add", *signed), dims, *terms)


def _product(scope: Scope, nodes: tuple[tree.Expr, ...], operators: tuple[str, ...]) -> Typed:
    result = scope.number(nodes[0])
    for operator, node in zip(operators, nodes[1:], strict=True):
        operator = ".*" if operator == "*" and scope.context.star_means == ".*" else operator
        by_matrix = operator == "@" or (operator == "*" and scope.context.star_means == "@" and result.is_row)
        if operator == "@" and not result.dims and node is nodes[1]:
            result = scope.shaped(nodes[0], scope.number(node).shape[:1])
        right = scope.shaped(node, result.shape[-1:]) if operator == "@" else scope.number(node)
        if (
            operator == "*"
            and result.dims
            and right.dims
            and (by_matrix or right.is_row or 2 in (result.rank, right.rank))
        ):
            _check_star(scope, result, right)
            by_matrix = True
        if by_matrix and (right.dims or operator == "@"):
            is_outer = right.is_row and result.rank == 1 and not result.is_row
            result = matrices.outer(result, right) if is_outer else matrices.product(scope, result, right)
        else:
            operation = "div" if operator == "/" else "mul"
            result = elementwise(lambda f, a, b, operation=operation: f(operation, a, b), [result, right])
    return result


def _check_star(scope: Scope, left: Typed, right: Typed) -> None:
    if scope.context.star_means is None:
        message = f"`*` between {left.describe()} and {right.describe()} could mean two things."
        raise Mistake(
            "ambiguous-product", message, right.span, "Write `@` for the matrix product, or `.*` for each element."
        )


def _power(scope: Scope, nodes: tuple[tree.Expr, ...], operators: tuple[str, ...]) -> Typed:
    return elementwise(lambda f, base, exponent: base**exponent, [scope.number(node) for node in nodes])


def _logic(scope: Scope, nodes: tuple[tree.Expr, ...], operators: tuple[str, ...]) -> Typed:
    return _join([scope.number(node) for node in nodes], "minimum" if operators[0] == "&" else "maximum")


def _join(conditions: list[Typed], operation: str) -> Typed:
    def formula(f: Callable[..., ir.Expr], *parts: ir.Expr) -> ir.Expr:
        return reduce(
            lambda a, b: f(operation, a, b), (part if is_condition(part) else f("ne", part, 0.0) for part in parts)
        )

    return elementwise(formula, conditions)


def _comparison(scope: Scope, nodes: tuple[tree.Expr, ...], operators: tuple[str, ...]) -> Typed:
    links = [
        _compare(scope, left, operator, right)
        for (left, right), operator in zip(pairwise(nodes), operators, strict=True)
    ]
    return links[0] if len(links) == 1 else _join(links, "minimum")


def _compare(scope: Scope, left: tree.Expr, operator: str, right: tree.Expr) -> Typed:
    sides = [None if isinstance(node, tree.Text) else scope.read(node) for node in (left, right)]
    labelled = next((side for side in sides if side and side.levels is not None), None)
    if labelled is None:
        operands = [side or scope.number(node) for side, node in zip(sides, (left, right), strict=True)]
    else:
        column = scope.given.columns.get(labelled.column or "")
        if operator not in ("==", "!=") and not (column and column.ordered):
            require_order(scope, labelled.column)
            raise Mistake(
                "labels-as-number", f"The labels in {labelled.text} have no order.", labelled.span, "Use `==` or `!=`."
            )
        operands = [_in_codes(labelled, side, node) for side, node in zip(sides, (left, right), strict=True)]
    return elementwise(lambda f, a, b: f(COMPARISONS[operator], a, b), operands)


def _in_codes(labelled: Typed, side: Typed | None, node: tree.Expr) -> Typed:
    """One side of a comparison, as positions in the levels of `labelled`."""
    levels = labelled.levels or ()
    if side is not None and side.levels is not None:
        codes = {level: code for code, level in enumerate(levels)}
        table = np.array([codes.get(level, -1) for level in side.levels])
        return side if side.levels == levels else replace(side, expr=ir.take(ir.const(table), side.expr))
    label = node.value if isinstance(node, tree.Text | tree.Number) else None
    if label not in levels:
        guess = nearest(str(label), map(str, levels)) or levels[0]
        message = f"{labelled.text} has no label {quoted(node)}. Its labels are {listing(levels, 12)}."
        raise Mistake("unknown-label", message, node.span, f'Use one of them, such as `"{guess}"`.')
    return Typed(ir.const(levels.index(label)))


_OPERATORS = {
    **dict.fromkeys(("+", "-"), _sum),
    **dict.fromkeys(("*", "/", "@", ".*"), _product),
    **dict.fromkeys(("&", "|"), _logic),
    **dict.fromkeys(COMPARISONS, _comparison),
    "^": _power,
}
